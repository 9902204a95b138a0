package tree

import "slices"

// A latestNode is the node that a Tree last replaced, kept decoded. Changes often come in
// runs to one node, such as a counter or the parent of a queue. All of a run but the first
// are made here alone, and the last reaches the map when another node is replaced or the tree is frozen.
//
// Invariant: the map has the node's key, so only a reader of values needs to look here. The
// digest and the indexes are always up to date.
type latestNode struct {
	held     bool
	unstored bool // the map has an earlier version
	path     string
	node     Node

	pathHash, sum uint64
}

// is may be called on nil.
func (l *latestNode) is(path string) bool { return l != nil && l.held && l.path == path }

// replace puts a copy of n in the node's place, and points n at the copy's data.
func (l *latestNode) replace(n *Node) {
	if !n.keepLargeData() && !sameSlice(n.Data, l.node.Data) {
		n.Data = slices.Clip(slices.Clone(n.Data))
	}
	l.node, l.sum, l.unstored = *n, n.sum(l.pathHash), true
}

// holdLatest needs n to be as the map has it.
func (t *Tree) holdLatest(path string, pathHash uint64, n *Node, sum uint64) {
	if t.storeLatest(); t.latest == nil {
		t.latest = new(latestNode)
	}
	l := t.latest
	l.held, l.path, l.node, l.pathHash, l.sum = true, path, *n, pathHash, sum
}

// storeLatest brings the map up to date.
func (t *Tree) storeLatest() {
	if l := t.latest; l != nil && l.unstored {
		t.store(l.path, &l.node)
		l.unstored = false
	}
}

// dropLatest leaves the node to the map, and keeps none of its memory alive.
func (t *Tree) dropLatest() {
	if t.storeLatest(); t.latest != nil {
		*t.latest = latestNode{}
	}
}

// decode fills in n for an entry of the map.
func (v *View) decode(path []byte, e entry, n *Node) {
	if l := v.latest; l != nil && l.unstored && l.path == string(path) {
		*n = l.node
	} else {
		n.decode(e)
	}
}
