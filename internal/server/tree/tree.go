// Package tree stores nodes by path, with views that later changes leave alone.
//
// It keeps indexes and a digest that follow from the nodes, and enforces no
// rule of ZooKeeper's: the caller keeps parents and children consistent. Reads
// may run together; a change, or taking a view, needs the tree to itself.
//
// Nodes are stored as bytes, in maps that have almost no pointers, and are read as copies.
package tree

import (
	"github.com/cespare/xxhash/v2"

	"github.com/paddock-zk/paddock/internal/proto/wire"
	"github.com/paddock-zk/paddock/internal/server/acl"
)

// A Tree is a View that can change. The zero value is empty, without even a root.
type Tree struct {
	View

	// These, like the View's indexes, follow from the nodes alone, and Put and Remove keep
	// them so. Undoing a change, or loading a snapshot, therefore needs no care for them.
	quotas map[string]struct{} // the paths that have a limits node
	acls   acl.Pool
	digest uint64 // the sum of the nodes' hashes
	bytes  int64

	key, record []byte // reused by each change
}

// Freeze returns the nodes as they are now. It copies none of them.
func (t *Tree) Freeze() View {
	t.dropLatest()
	return View{nodes: t.nodes.Freeze(), deepest: t.deepest, ephemerals: t.ephemerals.freeze(), expiry: t.expiry.freeze()}
}

// Fork is Freeze with the digest and the size. The result is only to be read or frozen.
func (t *Tree) Fork() Tree {
	return Tree{View: t.Freeze(), acls: t.acls.Summary(), digest: t.digest, bytes: t.bytes}
}

// ACL returns the list to give a node that should have these entries.
func (t *Tree) ACL(entries []wire.ACL) *acl.List { return t.acls.List(entries) }

// Put stores a copy of node at path, with a copy of its data.
func (t *Tree) Put(path string, node Node) { t.Swap(path, &node, new(Node)) }

// Swap is Put for a caller that needs both versions. It points n at the stored data, and
// returns the node that n replaces, if any, in old.
func (t *Tree) Swap(path string, n, old *Node) *Node {
	if l := t.latest; l.is(path) {
		*old = l.node
		t.digest -= l.sum
		l.replace(n)
		t.digest += l.sum
	} else {
		before, replaced := t.store(path, n)
		pathHash := xxhash.Sum64String(path)
		sum := n.sum(pathHash)
		if t.digest += sum; !replaced {
			t.count(len(path), n, +1)
			t.index(path, n, +1)
			return nil
		}
		old.decode(before)
		t.digest -= old.sum(pathHash)
		t.holdLatest(path, pathHash, n, sum)
	}
	// The new node is counted first, so that an ACL both have stays in the pool.
	t.count(len(path), n, +1)
	t.count(len(path), old, -1)
	t.indexOwner(path, old.Owner(), n.Owner())
	t.expiry.update(path, old, -1)
	t.expiry.update(path, n, +1)
	return old
}

// store puts n in the map, and points it at the data there. It returns the entry that it replaced.
func (t *Tree) store(path string, n *Node) (before entry, replaced bool) {
	d, e := depth(path), n.encode(t.record[:0])
	t.key, t.record, t.deepest = appendKey(t.key[:0], d, path), e.Value, max(t.deepest, d)
	stored, before, replaced := t.nodes.Set(t.key, e)
	if n.large == nil && n.Data != nil {
		n.Data = stored[len(stored)-len(n.Data):]
	}
	return before, replaced
}

// Remove removes the node at path. It returns that node in old, or nil if there was none.
func (t *Tree) Remove(path string, old *Node) *Node {
	if t.latest.is(path) {
		t.dropLatest()
	}
	t.key = appendKey(t.key[:0], depth(path), path)
	before, removed := t.nodes.Delete(t.key)
	if !removed {
		return nil
	}
	old.decode(before)
	t.digest -= old.sum(xxhash.Sum64String(path))
	t.count(len(path), old, -1)
	t.index(path, old, -1)
	return old
}

// count adds n to the size and to the users of its ACL if sign is +1, and takes it out again if sign is -1.
func (t *Tree) count(pathLength int, n *Node, sign int) {
	t.bytes += int64(sign * (pathLength + len(n.Data)))
	t.acls.Use(n.ACL, sign)
}

// index is count for the indexes.
func (t *Tree) index(path string, n *Node, sign int) {
	if owner := n.Owner(); owner != 0 {
		t.ephemerals.update(owner, path, sign)
	}
	t.indexQuota(path, sign > 0)
	t.expiry.update(path, n, sign)
}

// Digest returns a hash of every node, whatever order they were put in.
func (t *Tree) Digest() uint64 { return t.digest }

// Bytes returns the size of all paths and data.
func (t *Tree) Bytes() int64 { return t.bytes }

// ACLBytes returns the encoded size of the ACLs, each counted once.
func (t *Tree) ACLBytes() int64 { return t.acls.Bytes() }
