// Package acl decides who may do what to a node.
//
// Logged writes are checked with it, so a change in any verdict needs a new state.Level.
package acl

import (
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/paddock-zk/paddock/internal/proto/wire"
)

// A List is a node's access control list. It never changes, so nodes share it.
type List struct {
	entries []wire.ACL
	anyone  wire.Perm
	index   *index // nil if the list is short
	sum     uint64
	key     string
	uses    int // belongs to the Pool
}

// Entries returns the list, which the caller must not change.
func (l *List) Entries() []wire.ACL { return l.entries }

// Sum returns a hash of the entries.
func (l *List) Sum() uint64 { return l.sum }

// Public reports whether everyone has one of the permissions in want.
func (l *List) Public(want wire.Perm) bool { return l.anyone&want != 0 }

// Masked returns the entries without the password hashes in digest ids.
func (l *List) Masked() []wire.ACL {
	masked := slices.Clone(l.entries)
	for i, e := range masked {
		if user, _, ok := strings.Cut(e.ID, ":"); ok && e.Scheme == Digest {
			masked[i].ID = user + ":x"
		}
	}
	return masked
}

// A Caller is who stands behind a request.
type Caller struct {
	Identities []wire.Identity
	// AnySASL, if it is not empty, is a name whose sasl entries the caller matches
	// too. It is no identity, so an auth entry does not stand for it.
	AnySASL string
	// Unchecked passes every list: the caller is a super user, or checks are off.
	Unchecked bool
}

// May reports whether l grants c one of the permissions in want.
func (c *Caller) May(want wire.Perm, l *List) bool {
	if l.Public(want) || c.Unchecked {
		return true
	}
	return l.grants(want, c.Identities...) || c.AnySASL != "" && l.grants(want, wire.Identity{Scheme: SASL, ID: c.AnySASL})
}

// grants reports whether an entry gives one of ids one of the permissions in want.
func (l *List) grants(want wire.Perm, ids ...wire.Identity) bool {
	if l.index != nil {
		return slices.ContainsFunc(ids, func(id wire.Identity) bool { return l.index.granted(id)&want != 0 })
	}
	for _, e := range l.entries {
		if e.Perms&want == 0 {
			continue
		}
		for _, id := range ids {
			if id.Scheme == e.Scheme && matches(id, e.ID) {
				return true
			}
		}
	}
	return false
}

// A Pool keeps one copy of each list that is in use.
type Pool struct {
	lists map[string]*List
	bytes int64
	key   []byte
}

// List returns a List of entries: the pool's own, if it has one.
func (p *Pool) List(entries []wire.ACL) *List {
	p.key = wire.AppendACLs(p.key[:0], entries)
	if l, ok := p.lists[string(p.key)]; ok {
		return l
	}
	l := &List{entries: entries, key: string(p.key), sum: xxhash.Sum64(p.key)}
	if len(entries) == 0 { // found only in old imported data, where it means open
		l.anyone = wire.PermAll
	}
	for _, e := range entries {
		if e.Scheme == World && e.ID == Anyone {
			l.anyone |= e.Perms
		}
	}
	if len(l.key) >= longList {
		l.index = newIndex(entries)
	}
	return l
}

// Use adds n, which may be negative, to the number of nodes that have l. The
// pool holds a list for as long as that number is above zero.
func (p *Pool) Use(l *List, n int) {
	was := l.uses
	l.uses += n
	switch {
	case was == 0:
		if p.lists == nil {
			p.lists = make(map[string]*List)
		}
		p.lists[l.key] = l
		p.bytes += int64(len(l.key))
	case l.uses == 0:
		if p.lists[l.key] == l {
			delete(p.lists, l.key)
		}
		p.bytes -= int64(len(l.key))
	}
}

// Bytes returns the encoded size of the lists that are in use.
func (p *Pool) Bytes() int64 { return p.bytes }

// Summary returns a Pool that has p's Bytes and none of its lists. It is only to be asked for that.
func (p *Pool) Summary() Pool { return Pool{bytes: p.bytes} }

// Len returns the number of lists held.
func (p *Pool) Len() int { return len(p.lists) }
