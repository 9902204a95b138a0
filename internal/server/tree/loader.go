package tree

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/paddock-zk/paddock/internal/base/bytemap"
	"github.com/paddock-zk/paddock/internal/proto/wire"
	"github.com/paddock-zk/paddock/internal/server/acl"
)

// maxUnpacking is how many runs a Loader has in hand, and so how many cores it can use.
const maxUnpacking = 16

// A Loader fills an empty Tree from runs, or from nodes that come in the order of View.All. It is
// several times quicker than Put, and the result is smaller.
//
// Each run is unpacked by a goroutine of its own. The caller's joins the results to the Tree, in order.
type Loader struct {
	tree        *Tree
	latestTimer int64
	lists       []*acl.List
	nodes       bytemap.Builder[attachment]
	// jobs is a ring. The one at next is the oldest, or unused.
	jobs [maxUnpacking]loadJob
	next int
	err  error // the first

	// These are for Add.
	packer packer
	entry  []byte
}

// A loadJob is a run on its way into the Tree.
type loadJob struct {
	run       run
	unpacking sync.WaitGroup
	result    unpacked
	err       error
}

// NewLoader returns a Loader for t, of which only ACL may be called until Finish. The caller must
// call that. A node whose timer starts after latestTimer is refused.
func NewLoader(t *Tree, latestTimer int64) *Loader { return &Loader{tree: t, latestTimer: latestTimer} }

// Add stores copies of path, n and its data. An error may concern an earlier node.
func (l *Loader) Add(path []byte, n *Node) error {
	key := appendKey(l.entry[:0], depthOfBytes(path), path)
	e := n.encode(key)
	l.entry, e.Value = e.Value, e.Value[len(key):]
	if l.err == nil && !l.packer.add(key, e) {
		l.err = errOutOfOrder(key)
	}
	if l.packer.full() {
		l.startPacked()
	}
	return l.err
}

func errOutOfOrder(key []byte) error {
	return fmt.Errorf("the node %.200q is out of order", key[depthSize:])
}

func (l *Loader) startPacked() {
	job := l.nextJob()
	l.packer.take(&job.run)
	l.start(job)
}

// ReadRuns stores the nodes that [View.WriteRuns] wrote. It reads r to its end.
func (l *Loader) ReadRuns(r io.Reader) error {
	for l.err == nil {
		job := l.nextJob()
		for i, frame := range job.run.frames() {
			switch err := readFrame(r, frame); {
			case errors.Is(err, io.EOF) && i == 0:
				return l.err
			case errors.Is(err, io.EOF):
				return io.ErrUnexpectedEOF
			case err != nil:
				return err
			}
		}
		l.start(job)
	}
	return l.err
}

// readFrame reuses the frame's memory, and takes more only as bytes arrive. It returns io.EOF
// if r ends before the frame begins.
func readFrame(r io.Reader, frame *[]byte) error {
	var size uint32
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return err
	}
	b := bytes.NewBuffer((*frame)[:0])
	b.Grow(int(min(size, 2*runBytes)) + bytes.MinRead)
	_, err := io.CopyN(b, r, int64(size))
	if *frame = b.Bytes(); errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// nextJob returns a job that is free, once it has joined that job's last run to the Tree.
func (l *Loader) nextJob() *loadJob {
	job := &l.jobs[l.next]
	l.next = (l.next + 1) % len(l.jobs)
	job.unpacking.Wait()
	if l.err = cmp.Or(l.err, job.err); l.err == nil {
		l.err = l.join(&job.result)
	}
	job.result = unpacked{}
	return job
}

func (l *Loader) start(job *loadJob) {
	for d := wire.NewDecoder(job.run.lists); l.err == nil && len(d.Rest()) > 0; l.err = d.Err() {
		list := l.tree.ACL(d.ACLs())
		l.tree.acls.Use(list, +1) // until Finish, so that the pool has it before its nodes are counted
		l.lists = append(l.lists, list)
	}
	if lists := l.lists; l.err == nil {
		job.unpacking.Go(func() { job.result, job.err = unpack(&job.run, lists, l.latestTimer) })
	}
}

func (l *Loader) join(u *unpacked) error {
	if key, ok := l.nodes.Add(u.leaves); !ok {
		return errOutOfOrder(key)
	}
	t := l.tree
	t.digest, t.bytes, t.deepest = t.digest+u.digest, t.bytes+u.bytes, max(t.deepest, u.deepest)
	for _, use := range u.uses {
		t.acls.Use(use.list, use.nodes)
	}
	for i := range u.indexed {
		t.index(u.indexed[i].path, &u.indexed[i].node, +1)
	}
	return nil
}

// Finish gives the Tree its nodes. If it fails, the Tree must not be used.
func (l *Loader) Finish() error {
	l.startPacked()
	for range len(l.jobs) {
		l.nextJob()
	}
	for _, list := range l.lists {
		l.tree.acls.Use(list, -1)
	}
	l.tree.nodes = l.nodes.Map()
	return l.err
}
