package frontend

import (
	"crypto/sha256"
	"sync"
)

// A bodyKey names the contents of a large reply. Equal keys mean equal bytes, so
// the connections that send them can share one copy. One field is set, or none
// for contents that are not shared.
type bodyKey struct {
	data      *byte // the start of a node's data, which never changes
	children  listKey
	multiRead [sha256.Size]byte
}

// A listKey names one version of a node's list of children.
type listKey struct {
	replacements    int64 // see store.Published
	path            string
	czxid, pzxid    int64
	cversion, count int32
}

// bodies are the contents of the large replies that clients have yet to read.
// Each is counted against the budget once, however many connections send it.
type bodies struct {
	budget budget

	mu   sync.Mutex
	held map[bodyKey]*body
	// listSizes remembers the sizes of a few long lists, so that a crowd that asks
	// for one does not each walk it.
	listSizes map[listKey]func() int
}

const keptListSizes = 64

// A body is the large part of a reply.
type body struct {
	owner *bodies
	key   bodyKey
	claim *claim
	users int // guarded by owner.mu

	built sync.Once
	bytes []byte
}

// use returns the body with this key, if it is held. If not, it calls admit for a
// granted claim, which the new body takes over, and returns nil if there is none.
func (b *bodies) use(key bodyKey, admit func() *claim) *body {
	b.mu.Lock()
	defer b.mu.Unlock()
	found := b.held[key]
	if found == nil {
		granted := admit()
		if granted == nil {
			return nil
		}
		found = &body{owner: b, key: key, claim: granted}
		if key != (bodyKey{}) {
			b.held[key] = found
		}
	}
	found.users++
	return found
}

// listSize returns what measure does, and calls it only if the list is not remembered.
func (b *bodies) listSize(key listKey, measure func() int) int {
	b.mu.Lock()
	size := b.listSizes[key]
	if size == nil {
		if len(b.listSizes) == keptListSizes {
			clear(b.listSizes)
		}
		size = sync.OnceValue(measure)
		b.listSizes[key] = size
	}
	b.mu.Unlock()
	return size()
}

// contents returns the bytes, which the first user builds.
func (b *body) contents(build func() []byte) []byte {
	b.built.Do(func() { b.bytes = build() })
	return b.bytes
}

func (b *body) release() {
	b.owner.mu.Lock()
	defer b.owner.mu.Unlock()
	if b.users--; b.users == 0 {
		delete(b.owner.held, b.key)
		b.claim.release()
	}
}

func (b *body) source() *budget { return b.claim.budget }

func (c *claim) source() *budget { return c.budget }
