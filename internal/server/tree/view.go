package tree

import (
	"bytes"
	"encoding/binary"
	"iter"
	"strings"

	"github.com/paddock-zk/paddock/internal/base/bytemap"
	"github.com/paddock-zk/paddock/internal/proto/zpath"
)

// A View is a set of nodes.
type View struct {
	// nodes is in order of depth and then of path, so a node's children are neighbours
	// and no node needs a list of them.
	nodes bytemap.Map[attachment]
	// latest may have a later version of one of them. It is nil in a frozen View.
	latest *latestNode
	// deepest is at least the depth of every node.
	deepest int
	// ephemerals has, under its owner, exactly the nodes that have one.
	ephemerals index
	expiry     expiryIndex
}

const (
	depthSize = 4
	// shortKey is the room for a key on the stack. A longer one costs an allocation.
	shortKey = 256
)

func depth(path string) int {
	if path == zpath.Root {
		return 0
	}
	return strings.Count(path, "/")
}

func appendKey[S string | []byte](b []byte, depth int, path S) []byte {
	return append(binary.BigEndian.AppendUint32(b, uint32(depth)), path...)
}

// Get returns a copy of the node at path, or nil. The copy is on the caller's stack unless the caller keeps it.
func (v *View) Get(path string) *Node { return v.Load(path, new(Node)) }

// Load is Get with the copy in n.
func (v *View) Load(path string, n *Node) *Node {
	if v.latest.is(path) {
		*n = v.latest.node
		return n
	}
	e, ok := v.nodes.Get(appendKey(make([]byte, 0, shortKey), depth(path), path))
	if !ok {
		return nil
	}
	n.decode(e)
	return n
}

// Len returns the number of nodes.
func (v *View) Len() int { return v.nodes.Len() }

// Children returns the names of the children of n, the node at path, in order.
func (v *View) Children(path string, n *Node) []string {
	names := make([]string, 0, n.Children)
	var all strings.Builder // spares each name an allocation
	for name := range v.ChildNames(path) {
		if all.Cap()-all.Len() < len(name) {
			all.Reset()
			all.Grow(max(len(name), min(len(name)*(cap(names)-len(names)), 16<<10)))
		}
		all.Write(name)
		names = append(names, all.String()[all.Len()-len(name):])
	}
	return names
}

// ChildNames yields the names of the children of path, in order. Each is valid only until the next.
func (v *View) ChildNames(path string) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		prefix := zpath.Join(path, "")
		for child := range v.atDepth(depth(path)+1, prefix) {
			if !yield(child[len(prefix):]) {
				return
			}
		}
	}
}

// Below yields every node under path, parents before their children.
func (v *View) Below(path string) iter.Seq2[string, Node] {
	return func(yield func(string, Node) bool) {
		var n Node
		prefix := zpath.Join(path, "")
		for d, deeper := depth(path)+1, true; deeper; d++ {
			deeper = false
			for p, e := range v.atDepth(d, prefix) {
				if v.decode(p, e, &n); !yield(string(p), n) {
					return
				}
				deeper = deeper || n.Children > 0
			}
		}
	}
}

// CountBelow returns the number of nodes under path. It visits none of them, and
// takes two searches for each level.
func (v *View) CountBelow(path string) (count int) {
	first := zpath.Join(path, "")
	end := first[:len(first)-1] + string('/'+1)
	for d := depth(path) + 1; d <= v.deepest; d++ {
		here := v.nodes.Rank(appendKey(nil, d, end)) - v.nodes.Rank(appendKey(nil, d, first))
		if here == 0 {
			break
		}
		count += here
	}
	return count
}

// LevelsBelow returns a bound on how many levels of nodes there are under path.
func (v *View) LevelsBelow(path string) int { return max(v.deepest-depth(path), 0) }

// All yields every node, in order of depth and then of path.
func (v *View) All() iter.Seq2[string, Node] {
	return func(yield func(string, Node) bool) {
		for path, n := range v.Scan() {
			if !yield(string(path), *n) {
				return
			}
		}
	}
}

// Scan is All without garbage: the path and the node are valid only until the next.
func (v *View) Scan() iter.Seq2[[]byte, *Node] {
	return func(yield func([]byte, *Node) bool) {
		var n Node
		for key, e := range v.nodes.From(nil) {
			if v.decode(key[depthSize:], e, &n); !yield(key[depthSize:], &n) {
				return
			}
		}
	}
}

// atDepth yields the paths that start with prefix. Each is valid only until the next.
func (v *View) atDepth(d int, prefix string) iter.Seq2[[]byte, entry] {
	return func(yield func([]byte, entry) bool) {
		first := appendKey(make([]byte, 0, depthSize+len(prefix)), d, prefix)
		for key, e := range v.nodes.From(first) {
			if !bytes.HasPrefix(key, first) || !yield(key[depthSize:], e) {
				return
			}
		}
	}
}
