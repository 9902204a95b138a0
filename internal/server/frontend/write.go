package frontend

import (
	"context"
	"time"

	"github.com/paddock-zk/paddock/internal/proto/wire"
	"github.com/paddock-zk/paddock/internal/server/state"
)

// submit takes a write: it waits for room, then proposes it. The dispatcher replies.
func (r *reader) submit(xid int32, op wire.Op, body []byte) error {
	switch {
	case r.lease == nil && op == wire.OpCloseSession:
		return r.refuse(xid, r.front.store.Zxid(), &wire.Reply{Op: op}, errFinished)
	case r.lease == nil:
		return r.enqueue(request{xid: xid, op: op, refusal: wire.NotReadOnly})
	}
	w := &r.write
	*w = state.Write{Op: op, Body: body}
	defer func() { w.Body = nil }() // it may be large
	if r.front.store.Level() >= state.LevelStrictWrites && !w.MakeStrict() {
		return r.enqueue(request{xid: xid, op: op, refusal: wire.MarshallingError})
	}
	if upstream := r.front.cfg.Upstream; upstream != nil {
		if code := upstream.Refusal(w); code != wire.OK {
			return r.enqueue(request{xid: xid, op: op, refusal: code})
		}
	}
	switch op {
	case wire.OpCloseSession:
		return r.closeSession(xid, w)
	case wire.OpReconfig:
		return r.reconfigure(xid, w)
	}
	if r.forRequest != nil { // it was given room before it was read
		r.propose(xid, w)
		return nil
	}
	admitted, err := r.waitForRoom(len(w.Body), r.throttleDeadline(), func() { r.propose(xid, w) })
	if admitted || err != nil {
		return err
	}
	return r.throttle(xid, op)
}

// throttleDeadline returns when a write that begins to wait now is refused, or zero for never.
func (r *reader) throttleDeadline() time.Time {
	if limit := r.front.cfg.Limits.ThrottleWait; limit > 0 {
		return time.Now().Add(limit)
	}
	return time.Time{}
}

func (r *reader) throttle(xid int32, op wire.Op) error {
	r.front.meter.throttled.Add(1)
	return r.enqueue(request{xid: xid, op: op, refusal: wire.Throttled})
}

// waitForRoom calls join once the backlog has room for a request of this size. It
// reports false if deadline is not zero and passes first.
func (r *reader) waitForRoom(size int, deadline time.Time, join func()) (bool, error) {
	hasRoom := func() bool { return r.backlog.hasRoom(size) }
	if !hasRoom() {
		r.backlog.setStalled(true)
		defer r.backlog.setStalled(false)
		if ok, err := r.await(hasRoom, deadline); !ok || err != nil {
			return false, err
		}
	}
	join()
	return true, nil
}

// propose adds to w whatever its result may depend on that is not in the state, and proposes it.
func (r *reader) propose(xid int32, w *state.Write) {
	cfg, who := &r.front.cfg, r.client.Credentials()
	w.Session, w.Generation, w.Time = r.session, r.generation, cfg.Now().UnixMilli()
	w.Rules, w.Schemes, w.Identities = cfg.Rules.At(r.front.store.Level()), cfg.Auth.Schemes, who.Encoded
	if who.Unchecked {
		w.Rules |= state.Unchecked
	}
	r.command = w.Append(r.command[:0])
	r.backlog.pushWrite(request{
		xid: xid, op: w.Op, write: true, size: len(r.command), claim: r.takeClaimForRequest(), began: r.burst.began,
		audit: cfg.Audit.Begin(w, r.client),
	})
	if !r.forward(w) {
		r.front.log.Propose(r.id, r.command)
	}
	if cap(r.command) > 2*largeRequest {
		r.command = nil
	}
}

// reconfigure holds its reply until Raft has followed, so that an operator who
// hears that a member is out can switch it off.
func (r *reader) reconfigure(xid int32, w *state.Write) error {
	if err := r.drain(); err != nil {
		return err
	}
	if err := r.flush(); err != nil {
		return err
	}
	// The client hears nothing meanwhile, and would give up after two thirds.
	ctx, cancel := context.WithTimeout(r.ctx, r.timeout/2)
	defer cancel()
	if req := new(wire.Request); req.DecodeBody(w.Op, w.Body) == nil {
		if tooOld, err := r.front.log.AddsTooOld(ctx, req.Reconfig); err != nil {
			return err
		} else if tooOld {
			return r.enqueue(request{xid: xid, op: w.Op, refusal: wire.BadArguments})
		}
	}
	r.out.lockSending()
	defer r.out.unlockSending()
	return r.front.log.Reconfigure(ctx, func(health state.Health) error {
		w.Health = health.Append(nil)
		r.propose(xid, w)
		_, err := r.sleepUntil(r.backlog.empty, time.Time{})
		return err
	})
}

// drain waits until every request so far has been answered.
func (r *reader) drain() error {
	_, err := r.await(r.backlog.empty, time.Time{})
	return err
}

// await waits until ready, which only the backlog's progress or a grant can make
// true. It reports false if deadline is not zero and passes first.
func (r *reader) await(ready func() bool, deadline time.Time) (bool, error) {
	if ready() {
		return true, nil
	}
	if err := r.endBurst(); err != nil {
		return false, err
	}
	r.burst.waited = true
	return r.sleepUntil(ready, deadline)
}

func (r *reader) sleepUntil(ready func() bool, deadline time.Time) (bool, error) {
	defer r.startWait(waitsForServer)()
	var late <-chan time.Time
	if !deadline.IsZero() {
		late = time.After(time.Until(deadline))
	}
	for !ready() {
		select {
		case <-r.ctx.Done():
			return false, context.Cause(r.ctx)
		case <-late:
			return false, nil
		case <-r.backlog.progress:
		}
	}
	return true, nil
}
