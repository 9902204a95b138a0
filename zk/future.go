package zk

import (
	"context"
	"time"
)

// A Future is the result of an asynchronous call. It always completes: with the
// reply, or when the call's context, the connection or the session ends.
// Asynchronous calls are never retried, as that would reorder them.
type Future[T any] struct {
	done  chan struct{}
	value T
	err   error
}

// Done returns a channel that is closed when the result is ready.
func (f *Future[T]) Done() <-chan struct{} { return f.done }

// Wait returns the result once it is ready. The call's own context bounds the wait.
func (f *Future[T]) Wait() (T, error) {
	<-f.done
	return f.value, f.err
}

// A promise is an asynchronous call.
type promise[T any] struct {
	Future[T]
	call
	e        *engine
	ctx      context.Context
	began    time.Time
	decode   decoder[T]
	callback func(T, error)
	place    places      // where the callback has room, if it has
	unwatch  func() bool // stops watching ctx
}

// start makes an asynchronous call.
func start[T any](ctx context.Context, c *Client, r request, decode decoder[T], callback func(T, error)) *Future[T] {
	e := c.e
	p := &promise[T]{e: e, ctx: ctx, decode: decode, callback: callback}
	p.done = make(chan struct{})
	p.begin(&r, p)
	if len(e.opts.hooks) > 0 {
		p.began = time.Now()
	}
	ep := c.pin
	if callback != nil {
		if p.place = e.callbacks.places; !p.place.try() {
			ep, p.place = e.awaitCallbacks(ctx, ep, &r)
		}
	}

	e.mu.Lock()
	if _, p.Err = e.submit(ctx, ep, &p.call, &r); p.Err != nil {
		p.Complete()
	} else if ctx.Done() != nil {
		p.unwatch = context.AfterFunc(ctx, func() { e.cancel(ctx, &p.call) })
	}
	e.unlock()

	if callback != nil && p.place == nil {
		callback(p.value, p.err) // the others are stuck, and there is no room to queue it
	}
	return &p.Future
}

// awaitCallbacks waits for room among the callbacks, and returns where it is and
// the session that r belongs to. It sets r.err if r must not be sent after all.
func (e *engine) awaitCallbacks(ctx context.Context, ep *epoch, r *request) (*epoch, places) {
	e.mu.Lock()
	if ep == nil {
		ep = e.epoch
	}
	lost := e.core.LostWrites()
	e.mu.Unlock()
	d, limit := &e.callbacks, e.opts.core.Timeout
	if err := d.reserve(ctx, d.places, limit); err != nil {
		r.err = err
		// Even a failure is reported in turn, unless that would take unbounded memory.
		if d.reserve(context.WithoutCancel(ctx), d.spares, limit) != nil {
			return ep, nil
		}
		return ep, d.spares
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if lost != e.core.LostWrites() && r.wire.Op.IsWrite() && r.err == nil {
		r.err = ErrConnectionLost
	}
	return ep, d.places
}

// Complete runs under the engine's lock, which is what orders the callbacks.
func (p *promise[T]) Complete() {
	if p.unwatch != nil {
		p.unwatch()
	}
	p.value, p.err = result(&p.call, p.decode)
	close(p.done)
	if p.place != nil {
		p.e.callbacks.complete(p.place, func() { p.callback(p.value, p.err) })
	}
	if len(p.e.opts.hooks) > 0 {
		p.e.later = append(p.e.later, func() { p.e.observe(p.ctx, &p.about, p.began, p.err) })
	}
}
