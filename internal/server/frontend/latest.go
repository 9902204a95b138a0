package frontend

import (
	"unsafe"

	"github.com/paddock-zk/paddock/internal/proto/wire"
	"github.com/paddock-zk/paddock/internal/server/state"
	"github.com/paddock-zk/paddock/internal/server/store"
	"github.com/paddock-zk/paddock/internal/server/watch"
)

// A read of the tree is answered from store.Latest, without the store's lock. That state lacks the
// batch that is being applied, whose replies and events the dispatcher is already queueing.
// So the dispatcher marks a send queue before it adds to it, and two rules keep the order:
//
//   - No reply joins a queue whose mark is later than the state that it was read from. So a
//     client reads its own writes and what it has had events for, and its zxids never go back.
//   - Nothing leaves a queue until the batch of its mark has ended. So no client can learn of
//     a write, and then miss it on another connection.
//
// A state is published only once all its events are queued, so they precede what is read from it.
//
// A read sets its watch with its queue locked, so the reply precedes the watch's event. The table
// of watches refuses one whose path the batch has changed already, as that event would be missed.

// A batchMark stands for one batch of commands, or for one part of a batch that the store pauses in.
// The zero value is earlier than every state.
type batchMark struct {
	publication store.Publication // the first that includes the commands
	// ended is closed when the store is next unlocked. The commands are published by then, unless
	// the last is long and unfinished. Its events must leave all the same, or they would pile up.
	ended chan struct{}
}

// follows reports whether s lacks the commands.
func (m batchMark) follows(s *store.Published) bool { return m.publication > s.Number }

// hasEnded writes to no memory, so connections that share a mark do not slow each other.
func (m batchMark) hasEnded() bool {
	select {
	case <-m.ended:
		return true
	default:
		return m.ended == nil
	}
}

func (m batchMark) awaitEnd() {
	if !m.hasEnded() {
		<-m.ended
	}
}

// mark says that whatever is queued from now on may tell of m's commands.
func (q *sendQueue) mark(m batchMark) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.queued.mark = m
}

// aheadOf reports whether the queue has told of a command that s lacks.
func (q *sendQueue) aheadOf(s *store.Published) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.queued.mark.follows(s)
}

// awaitMark waits until the commands that the queue has told of have had their batch end.
func (q *sendQueue) awaitMark() {
	q.mu.Lock()
	mark := q.queued.mark
	q.mu.Unlock()
	mark.awaitEnd()
}

// joinFrom calls add with mu held, to queue what was read from s. It reports false if
// the queue is ahead of s, or if add does.
func (q *sendQueue) joinFrom(s *store.Published, add func() bool) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return !q.queued.mark.follows(s) && add()
}

// pingFrom is joinFrom for the reply to a ping.
func (q *sendQueue) pingFrom(s *store.Published) bool {
	return q.joinFrom(s, func() bool {
		q.addReply(wire.XidPing, s.Zxid, &wire.Reply{Op: wire.OpPing})
		return true
	})
}

// readsTree reports whether op can be answered from store.Latest. The others that change no state
// need the lock. A sync does because it may have been told of a command by a listener.
func readsTree(op wire.Op) bool {
	switch op {
	case wire.OpGetData, wire.OpExists, wire.OpGetChildren, wire.OpGetChildren2,
		wire.OpGetACL, wire.OpGetAllChildrenNumber, wire.OpGetEphemerals, wire.OpMultiRead:
		return true
	}
	return false
}

// A readState is a published state to answer a read from.
type readState struct {
	*store.Published
	// seen is the version up to which the read is known to have seen the changes to its path.
	seen watch.Version
}

func (f *Frontend) latest() readState {
	s := f.store.Latest()
	return readState{s, watch.Version(s.Number)}
}

// lockedLatest is latest within a view that the read is not concerned to wait in.
func (f *Frontend) lockedLatest() readState { return readState{f.store.Latest(), watch.Current} }

// tryLookup is a short cut to trySmall for the commonest requests. It makes no garbage, so
// readers do not meet in the allocator, or start collections.
func (r *reader) tryLookup(xid int32, op wire.Op, body []byte) (answered bool) {
	if op != wire.OpGetData && op != wire.OpExists || !r.backlog.empty() {
		return false
	}
	path, watches, ok := wire.DecodeLookup(body)
	if !ok || watches {
		return false
	}
	// The path stays in the reader's buffer. Nothing keeps it once tryFrom has returned.
	req := wire.Request{Op: op, Path: unsafe.String(unsafe.SliceData(path), len(path))}
	return r.tryFrom(r.front.latest(), xid, &req) == replyQueued
}

// trySmall answers a read of the tree, and returns replyQueued or tooLarge. The backlog must be empty.
func (r *reader) trySmall(xid int32, req *wire.Request) tryResult {
	result := r.tryFrom(r.front.latest(), xid, req)
	if result == behindCommand {
		r.awaitMark()
		result = r.tryFrom(r.front.latest(), xid, req)
	}
	if result == behindCommand { // every batch may have an event for it, so only the lock is sure to end the wait
		r.view(r.concerned(req.Op, req.Path, req.Watch), func(*state.State) { result = r.tryFrom(r.front.lockedLatest(), xid, req) })
	}
	return result
}

func (r *reader) awaitMark() {
	defer r.startWait(waitsForServer)()
	r.out.awaitMark()
}

func (r *reader) tryFrom(s readState, xid int32, req *wire.Request) tryResult {
	if s.IsLongRead(req, r.session) {
		return tooLarge
	}
	var reply wire.Reply
	s.Read(req, r.session, &r.client.Credentials().Caller, &reply)
	size := reply.BodySize()
	if size > largeReply {
		return tooLarge
	}
	queued := r.out.joinFrom(s.Published, func() bool {
		if req.Watch && !r.watchAfter(req, &reply, s.seen) {
			return false
		}
		r.out.addReply(xid, s.Zxid, &reply)
		return true
	})
	if !queued {
		return behindCommand
	}
	if m := &r.front.activity; m.On() && reply.Code == wire.OK {
		m.Reply(r.source(), req, size)
	}
	return replyQueued
}
