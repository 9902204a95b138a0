package frontend

import (
	"time"

	"github.com/paddock-zk/paddock/internal/proto/wire"
	"github.com/paddock-zk/paddock/internal/server/state"
	"github.com/paddock-zk/paddock/internal/server/store"
	"github.com/paddock-zk/paddock/internal/server/watch"
)

// largeReply is the size above which a reply needs a share of the budget for replies.
const largeReply = 64 << 10

// answerLarge answers a read that is long, or whose reply is large.
//
// A reply that finds no room is not built, and nothing of it is kept while it
// waits. It is read again once there is room, so it may have become larger, or
// equal to one that another connection is sending.
func (r *reader) answerLarge(xid int32, req wire.Request) error {
	defer r.dropClaimForReply()
	r.burst.waited = true
	// What is queued goes first, so that a client that reads nothing is granted nothing.
	if err := r.endBurst(); err != nil {
		return err
	}
	for {
		if req.Op != wire.OpGetData { // which copies nothing
			if _, err := r.takeTurn(); err != nil {
				return err
			}
		}
		switch r.tryLarge(xid, &req) {
		case replyQueued:
			r.dropClaimForRequest()
			r.burst.answered()
			return nil
		case needsRoom:
			if _, err := r.await(r.forReply.Load().granted.Load, time.Time{}); err != nil {
				return err
			}
		case behindCommand:
			r.endTurn()
			r.view(r.concerned(req.Op, req.Path, req.Watch), func(*state.State) {})
		}
		// The member may have been cut off meanwhile, and must then be silent.
		if err := r.awaitLease(time.Now()); err != nil {
			return err
		}
	}
}

func (r *reader) dropClaimForReply() { r.forReply.Swap(nil).release() }

// tryLarge queues the reply, unless it would have to wait. It keeps the connection from
// sending, so a wait here would hold back the client's events and keepalives.
//
// It sets the watch, and reserves the place in the send queue that a small reply
// would have taken. Nothing is sent until the reply is in that place, so the events of
// later writes still follow it.
func (r *reader) tryLarge(xid int32, req *wire.Request) tryResult {
	defer r.startWait(waitsForClient)()
	r.out.lockSending()
	defer r.out.unlockSending()
	f, caller, reply := r.front, &r.client.Credentials().Caller, &wire.Reply{Op: req.Op}
	var snapshot *store.Published
	var place int
	var added watch.Kinds
	reserve := func(s readState) bool {
		return r.out.joinFrom(s.Published, func() (current bool) {
			if added, current = r.watchAhead(s, req, reply); current {
				snapshot, place = s.Published, r.out.reservePlace()
			}
			return current
		})
	}
	if !reserve(f.latest()) { // the lock is soon had, unlike the end of a long command
		behind := false
		noteIfBehind := func(u *store.Unfinished) bool {
			behind = r.concerned(req.Op, req.Path, req.Watch)(u)
			return false
		}
		f.store.ViewUnless(noteIfBehind, func(*state.State) { behind = behind || !reserve(f.lockedLatest()) })
		if behind {
			return behindCommand
		}
	}

	var planned plan
	if reply.Code == wire.QuotaExceeded { // the watch was refused
		planned = planOf(reply)
	} else {
		planned = (&planner{bodies: &f.replies, snapshot: snapshot, session: r.session, caller: caller}).plan(req)
	}

	var contents splice
	if planned.size <= largeReply {
		contents.data = planned.build()
	} else if shared := f.replies.use(planned.key, func() *claim { return r.admitReply(planned.size) }); shared != nil {
		contents = splice{data: shared.contents(planned.build), hold: shared}
	} else {
		// The next try sets the watch again. If it has fired meanwhile, the client ignores
		// the event, since it has no watcher until it has the reply.
		f.watches.Remove(r.conn, req.Path, added)
		return needsRoom
	}
	if f.activity.On() {
		f.activity.Reply(r.source(), req, len(planned.prefix)+planned.size+len(planned.suffix))
	}
	var head []byte
	zxid := snapshot.Zxid
	if planned.code == wire.OK {
		head = wire.AppendReplyHead(nil, xid, zxid, len(planned.prefix)+planned.size+len(planned.suffix))
	} else {
		head = wire.AppendReply(nil, xid, zxid, &wire.Reply{Op: req.Op, Code: planned.code})
	}
	r.out.fillPlace(place, append(head, planned.prefix...), contents, planned.suffix, lastReply{req.Op, xid, zxid})
	return replyQueued
}

// watchAhead is watchAfter for a read that is yet to be done, and sets the code of its reply
// if it asks for a watch. It returns the kind of the watch, unless the connection had it already.
func (r *reader) watchAhead(s readState, req *wire.Request, reply *wire.Reply) (added watch.Kinds, current bool) {
	if !req.Watch {
		return 0, true
	}
	if kind := oneShotKind(req.Op); !r.front.watches.Has(r.conn, req.Path, kind) {
		added = kind
	}
	reply.Code = s.CheckRead(req, &r.client.Credentials().Caller)
	return added, r.watchAfter(req, reply, s.seen)
}

// admitReply returns a granted claim of at least this size, or else leaves a
// waiting one in forReply.
func (r *reader) admitReply(size int) *claim {
	budget := &r.front.replies.budget
	if asked := r.forReply.Load(); asked == nil || asked.size < size {
		r.dropClaimForReply()
		// The margin lets a list grow a little while it waits, without losing its turn.
		r.forReply.Store(budget.ask(size+size/32, r.proven, r.backlog.progress))
	}
	if !r.forReply.Load().granted.Load() {
		return nil
	}
	return r.forReply.Swap(nil)
}
