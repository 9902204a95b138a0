package bytemap

import (
	"slices"
)

const maxChildren = 64

// An inner node has one child or more.
type inner[T comparable] struct {
	children   []node[T]
	bounds     bounds
	count      int // of the entries below it
	generation uint64
}

// bounds divide keys among the children of an inner node. They never change, so its copies share them.
type bounds struct {
	// lows has the low of each child but the first.
	lows   []string
	prefix string   // of all lows
	heads  []uint64 // of each low, past the prefix
}

func newBounds(lows []string) bounds {
	if len(lows) == 0 {
		return bounds{}
	}
	b := bounds{lows: lows, heads: make([]uint64, len(lows))}
	first := lows[0][:min(len(lows[0]), maxWeight)] // the limit keeps long lows from slowing a change to a short key
	b.prefix = first[:sharedLength(first, lows[len(lows)-1])]
	for i, low := range lows {
		var start [8]byte
		copy(start[:], low[len(b.prefix):])
		b.heads[i] = headOf(start[:], 0)
	}
	return b
}

// find returns the child that key belongs to, which is the number of lows that are not above it.
func (b *bounds) find(key []byte) int {
	if len(key) < len(b.prefix) || string(key[:len(b.prefix)]) != b.prefix {
		if string(key) < b.prefix {
			return 0
		}
		return len(b.lows)
	}
	head := headOf(key, len(b.prefix))
	low := countBelow(b.heads, head)
	high := low
	for high < len(b.heads) && b.heads[high] == head {
		high++
	}
	for low < high {
		if middle := (low + high) / 2; b.lows[middle] <= string(key) {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low
}

// newInner takes over its arguments.
func newInner[T comparable](children []node[T], lows []string, generation uint64) *inner[T] {
	n := &inner[T]{children: children, bounds: newBounds(lows), generation: generation}
	for _, child := range children {
		n.count += child.len()
	}
	return n
}

// unzip returns the nodes of parts, and the lows between those.
func unzip[T comparable](parts []part[T]) (nodes []node[T], lows []string) {
	nodes, lows = make([]node[T], len(parts)), make([]string, len(parts))
	for i, p := range parts {
		nodes[i], lows[i] = p.node, p.low
	}
	return nodes, lows[1:]
}

// rootOver adds levels of inner nodes until one node has all the parts.
func rootOver[T comparable](parts []part[T], generation uint64) node[T] {
	for len(parts) > 1 {
		var parents []part[T]
		for siblings := range slices.Chunk(parts, maxChildren) {
			children, lows := unzip(siblings)
			parents = append(parents, part[T]{siblings[0].low, newInner(children, lows, generation)})
		}
		parts = parents
	}
	return parts[0].node
}

func (n *inner[T]) len() int { return n.count }

func (n *inner[T]) rank(key []byte) (below int) {
	i := n.bounds.find(key)
	for _, child := range n.children[:i] {
		below += child.len()
	}
	return below + n.children[i].rank(key)
}

func (n *inner[T]) ascend(from []byte, key *[]byte, yield func([]byte, Entry[T]) bool) bool {
	for _, child := range n.children[n.bounds.find(from):] {
		if !child.ascend(from, key, yield) {
			return false
		}
		from = nil
	}
	return true
}

func (n *inner[T]) writable(e *editor[T]) node[T] {
	if n.generation == e.generation {
		return n
	}
	return &inner[T]{children: slices.Clone(n.children), bounds: n.bounds, count: n.count, generation: e.generation}
}

func (n *inner[T]) set(e *editor[T], key []byte, entry Entry[T]) []part[T] {
	i := n.bounds.find(key)
	n.children[i] = n.children[i].writable(e)
	parts := n.children[i].set(e, key, entry)
	if !e.found {
		n.count++
	}
	if len(parts) == 1 {
		n.children[i] = parts[0].node
	}
	if len(parts) <= 1 {
		return nil
	}

	nodes, between := unzip(parts)
	children, lows := slices.Concat(n.children[:i], nodes, n.children[i+1:]), slices.Concat(n.bounds.lows[:i], between, n.bounds.lows[i:])
	if len(children) <= maxChildren {
		n.children, n.bounds = children, newBounds(lows)
		return nil
	}
	half := len(children) / 2
	return []part[T]{
		{node: newInner(slices.Clone(children[:half]), slices.Clone(lows[:half-1]), e.generation)},
		{lows[half-1], newInner(slices.Clone(children[half:]), slices.Clone(lows[half:]), e.generation)},
	}
}

func (n *inner[T]) delete(e *editor[T], key []byte) {
	i := n.bounds.find(key)
	child := n.children[i].writable(e)
	n.children[i] = child
	if child.delete(e, key); !e.found {
		return
	}
	switch n.count--; {
	case n.count == 0: // the caller drops n
	case child.len() == 0:
		n.drop(i)
	case child.sparse() && !n.joinWithNext(e, i):
		n.joinWithNext(e, i-1)
	}
}

func (n *inner[T]) joinWithNext(e *editor[T], i int) bool {
	if i < 0 || i+1 == len(n.children) {
		return false
	}
	joined := n.children[i].join(e, part[T]{n.bounds.lows[i], n.children[i+1]})
	if joined != nil {
		n.children[i] = joined
		n.drop(i + 1)
	}
	return joined != nil
}

// drop removes a child. Its range of keys goes to the child before it, if there is one.
func (n *inner[T]) drop(i int) {
	n.children = slices.Delete(n.children, i, i+1)
	low := max(i-1, 0)
	n.bounds = newBounds(slices.Concat(n.bounds.lows[:low], n.bounds.lows[low+1:]))
}

func (n *inner[T]) sparse() bool { return len(n.children) < maxChildren/4 }

func (n *inner[T]) join(e *editor[T], next part[T]) node[T] {
	other, ok := next.node.(*inner[T])
	if !ok || len(n.children)+len(other.children) > maxChildren*3/4 {
		return nil
	}
	lows := slices.Concat(n.bounds.lows, []string{next.low}, other.bounds.lows)
	return newInner(slices.Concat(n.children, other.children), lows, e.generation)
}
