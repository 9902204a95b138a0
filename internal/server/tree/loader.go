package tree

import (
	"bytes"
	"fmt"
	"sync"

	"github.com/cespare/xxhash/v2"

	"github.com/paddock-zk/paddock/internal/base/bytemap"
)

const (
	// A run is full at either of these.
	runBytes, runNodes = 256 << 10, 2048
	// With this many runs between them, neither of a Loader's goroutines has to sleep and be woken for each.
	maxRuns = 16
)

// A Loader fills an empty Tree from nodes that come in the order of View.All. It is
// several times quicker than Put, and the result is smaller.
//
// Add encodes nodes into runs. A goroutine, which Finish ends, hashes and stores those that are full.
type Loader struct {
	tree    *Tree
	filling *run
	// Runs go to the goroutine through full, and come back through empty.
	full, empty chan *run
	storing     sync.WaitGroup

	// These belong to the goroutine.
	nodes  bytemap.Builder[attachment]
	digest uint64
	err    error
}

// A run is nodes that follow each other.
type run struct {
	bytes []byte // each key and then its record
	nodes []runNode
}

type runNode struct {
	keyEnd, recordEnd int
	attachment        attachment
}

// NewLoader returns a Loader for t, of which only ACL may be called until Finish. The caller must call that.
func NewLoader(t *Tree) *Loader {
	l := &Loader{tree: t, filling: new(run), full: make(chan *run, maxRuns), empty: make(chan *run, maxRuns)}
	for range maxRuns - 1 {
		l.empty <- new(run)
	}
	l.storing.Go(func() {
		for r := range l.full {
			l.store(r)
			l.empty <- r
		}
	})
	return l
}

// Add stores copies of path, n and its data.
func (l *Loader) Add(path []byte, n *Node) {
	t, r, d := l.tree, l.filling, 0
	if string(path) != "/" {
		d = bytes.Count(path, []byte{'/'})
	}
	if r.bytes == nil && t.bytes >= runBytes { // a small tree does without
		r.bytes, r.nodes = make([]byte, 0, runBytes+2*maxInline), make([]runNode, 0, runNodes)
	}
	withKey := appendKey(r.bytes, d, path)
	e := n.encode(withKey)
	r.bytes, r.nodes = e.Value, append(r.nodes, runNode{len(withKey), len(e.Value), e.Attachment})

	t.deepest = max(t.deepest, d)
	t.count(len(path), n, +1)
	if n.Kind != Persistent || bytes.HasSuffix(path, []byte(limitsSuffix)) { // no other node is in an index
		t.index(string(path), n, +1)
	}
	if len(r.bytes) >= runBytes || len(r.nodes) == runNodes {
		l.full <- r
		l.filling = <-l.empty
	}
}

func (l *Loader) store(r *run) {
	var n Node
	start := 0
	for _, at := range r.nodes {
		key, e := r.bytes[start:at.keyEnd], entry{Value: r.bytes[at.keyEnd:at.recordEnd], Attachment: at.attachment}
		if !l.nodes.Add(key, e) && l.err == nil {
			l.err = fmt.Errorf("the node %.200q is out of order", key[depthSize:])
		}
		n.decode(e)
		l.digest += n.sum(xxhash.Sum64(key[depthSize:]))
		start = at.recordEnd
	}
	r.bytes, r.nodes = r.bytes[:0], r.nodes[:0]
}

// Finish gives the Tree its nodes. If they were out of order it fails, and the Tree must not be used.
func (l *Loader) Finish() error {
	l.full <- l.filling
	close(l.full)
	l.storing.Wait()
	l.tree.nodes, l.tree.digest = l.nodes.Map(), l.digest
	return l.err
}
