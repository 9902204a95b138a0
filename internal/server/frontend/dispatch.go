package frontend

import (
	"errors"
	"fmt"

	"github.com/paddock-zk/paddock/internal/base/wake"
	"github.com/paddock-zk/paddock/internal/proto/wire"
	"github.com/paddock-zk/paddock/internal/server/state"
	"github.com/paddock-zk/paddock/internal/server/store"
)

var (
	errExpired = errors.New("the session has expired")
	errMoved   = errors.New("the session has a newer connection")
)

// A dispatcher is the front end's store.Listener. It queues the replies and events
// that each command gives rise to. It runs with the store locked, so it waits for
// no client and does only work that is bounded.
type dispatcher struct {
	front *Frontend
	// dirty are the connections that the current batch has queued something for:
	// exactly those whose conn.dirty is set.
	dirty []*conn
	// batch is the current one. Its channel is made when the first connection is marked.
	batch batchMark
	// answers are those that have yet to be added to the meters.
	answers answers
	notifier
}

func newDispatcher(f *Frontend) *dispatcher {
	d := &dispatcher{front: f, notifier: notifier{removals: map[int64]int64{}}}
	d.nodes.common.held, d.children.common.held = &f.events, &f.events
	return d
}

// Committed queues a command's events before its reply, so that a client that
// watches what it writes hears of the change first.
func (d *dispatcher) Committed(commit *store.Commit) {
	d.batch.publication = commit.Publication
	switch commit.Kind {
	case state.Connected:
		d.connected(commit)
	case state.Expired:
		d.expired(commit.Session)
	case state.Barred:
		d.barred(commit.Session)
	case state.Removed:
		if !commit.State.IsEnding(commit.Session) {
			close(d.front.removed)
			d.front.removed = make(chan struct{})
		}
	}
	d.notify(commit)
	if m := &d.front.activity; m.On() && !commit.More {
		m.Edited(commit.Edits)
	}
	if commit.Kind == state.Answered && commit.Local {
		d.answered(commit)
	} else if commit.Kind == state.Followed {
		d.followed(commit)
	}
}

// BatchEnded calls the senders once for each connection, so that its share of a batch leaves in one write.
func (d *dispatcher) BatchEnded() {
	d.settle()
	d.answers.record()
	if d.batch.ended != nil {
		close(d.batch.ended)
		d.batch.ended = nil
	}
	for _, c := range d.dirty {
		c.dirty = false
		wake.Signal(c.backlog.progress)
	}
	d.front.senders.sendOrCall(d.dirty...)
	clear(d.dirty)
	d.dirty, d.shed = d.dirty[:0], false
}

// Replaced closes the connections, because their replies and events for the
// writes in between cannot be known. Their clients resume, and catch up on
// watches as after any other break.
func (d *dispatcher) Replaced(*state.State) {
	d.front.conns.closeSessionConns(errReplaced)
	clear(d.removals)
	for _, c := range d.front.conns.takeWriters() {
		c.backlog.discard()
	}
}

// connected closes the session's old connection, and binds the new one if that is here.
func (d *dispatcher) connected(commit *store.Commit) {
	ok := commit.Reply.Code == wire.OK
	if ok {
		d.front.conns.disconnect(commit.Session, errMoved)
	}
	if !commit.Local {
		return
	}
	if c := d.front.conns.find(commit.ConnID); c != nil {
		if ok {
			d.front.conns.bind(c, commit.Session, commit.Generation)
		}
		d.mark(c) // a session that is resumed must see the writes of its old connection
		c.connected <- commit.Reply.Code
	}
}

func (d *dispatcher) expired(session int64) {
	d.front.conns.disconnect(session, errExpired)
	if f := d.front; f.Mode() == Serving { // rather than replaying the log
		f.meter.expired.Add(1)
		f.cfg.Logger.Info("session expired", "session", fmt.Sprintf("%#x", uint64(session)))
	}
}

func (d *dispatcher) answered(commit *store.Commit) {
	// A connection's writes often come together. One that is open is still the registry's.
	c := d.answers.conn
	if c == nil || c.session != commit.Session || c.generation != commit.Generation || c.closed.Load() {
		c = d.front.conns.writer(commit.Session, commit.Generation)
	}
	if c == nil {
		return
	}
	if d.answer(c, commit, &commit.Reply); commit.Reply.Op == wire.OpCloseSession && !c.closed.Load() {
		d.front.conns.unbind(commit.Session)
	}
}

// answer replies to the oldest write of a connection, and then to the reads
// that were waiting for that write and for no later one.
func (d *dispatcher) answer(c *conn, commit *store.Commit, reply *wire.Reply) {
	if c.closed.Load() {
		if c.backlog.popWrite(func(r *request) { r.audit.Answered(reply) }); c.released && c.backlog.empty() {
			d.front.conns.removeWriter(c)
		}
		return
	}
	d.markDirty(c)
	c.backlog.popWrite(func(r *request) {
		r.audit.Answered(reply)
		switch {
		case !r.write:
			c.answerQueued(commit.State, r)
		case r.op == wire.OpCloseSession && commit.State.IsEnding(commit.Session):
			c.closeUnanswered.Store(true)
		case c.out.reply(r.xid, commit.State.Zxid(), reply) > largeRequest && r.claim != nil && c.out.full():
			c.out.holdUntilSent(r.claim) // the reply to a multi may be larger than its request
			r.claim = nil
		}
		d.answers.add(c, r, commit.Time)
	})
}

// markDirty must come before anything is queued for c.
func (d *dispatcher) markDirty(c *conn) {
	if !c.dirty {
		c.dirty = true
		d.dirty = append(d.dirty, c)
		d.mark(c)
	}
}

// mark must come before c can learn of the current batch in any way.
func (d *dispatcher) mark(c *conn) {
	if d.batch.ended == nil {
		d.batch.ended = make(chan struct{})
	}
	c.out.mark(d.batch)
}
