package zk

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// A Future is the result of an asynchronous call. It always completes: with the
// reply, or when the call's context, the connection or the session ends.
// Asynchronous calls are never retried, as that would reorder them.
type Future[T any] struct {
	value T
	err   error
	ready atomic.Bool

	mu   sync.Mutex
	done chan struct{} // made for the first who waits
}

// Done returns a channel that is closed when the result is ready.
func (f *Future[T]) Done() <-chan struct{} {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.done == nil {
		if f.done = make(chan struct{}); f.ready.Load() {
			close(f.done)
		}
	}
	return f.done
}

// Wait returns the result once it is ready. The call's own context bounds the wait.
func (f *Future[T]) Wait() (T, error) {
	if !f.ready.Load() {
		<-f.Done()
	}
	return f.value, f.err
}

// A promise is the side of a Future that fills it.
type promise[T any] struct {
	Future[T]
	decode   decoder[T]
	callback func(T, error)
}

// A settler is a promise of any type.
type settler interface {
	job
	settle(*call) error
}

func (p *promise[T]) settle(k *call) error {
	p.value, p.err = result(k, p.decode)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ready.Store(true); p.done != nil {
		close(p.done)
	}
	return p.err
}

func (p *promise[T]) run() { p.callback(p.value, p.err) }

// An errand is an asynchronous call. Errands are pooled, so a Future that is
// kept holds only its result.
type errand struct {
	call
	e       *engine
	ctx     context.Context
	began   time.Time
	promise settler
	place   places      // where the callback has room, if it has
	unwatch func() bool // stops watching ctx
}

// start makes an asynchronous call.
func start[T any](ctx context.Context, c *Client, r request, decode decoder[T], callback func(T, error)) *Future[T] {
	p := &promise[T]{decode: decode, callback: callback}
	c.e.launch(ctx, c.pin, &r, p, callback != nil)
	return &p.Future
}

func (e *engine) launch(ctx context.Context, ep *epoch, r *request, p settler, hasCallback bool) {
	k := e.errands.Get().(*errand)
	k.begin(r, k)
	if k.e, k.ctx, k.promise = e, ctx, p; len(e.opts.hooks) > 0 {
		k.began = time.Now()
	}
	if hasCallback {
		if k.place = e.callbacks.places; !k.place.try() {
			ep, k.place = e.awaitCallbacks(ctx, ep, r)
		}
	}
	stuck := hasCallback && k.place == nil

	e.mu.Lock()
	if _, k.Err = e.submit(ctx, ep, &k.call, r); k.Err != nil {
		k.Complete()
	} else if ctx.Done() != nil {
		k.unwatch = context.AfterFunc(ctx, func() { e.cancel(ctx, &k.call) })
	}
	e.unlock()

	if stuck {
		p.run() // there is no room to queue it behind the others
	}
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
func (k *errand) Complete() {
	e, err := k.e, k.promise.settle(&k.call)
	if k.place != nil {
		e.callbacks.complete(k.place, k.promise)
	}
	if len(e.opts.hooks) > 0 {
		ctx, about, began := k.ctx, k.about, k.began
		e.later = append(e.later, func() { e.observe(ctx, &about, began, err) })
	}
	// Once ctx has ended, its function or the Core may still refer to k.
	if k.unwatch == nil || k.unwatch() {
		*k = errand{}
		e.errands.Put(k)
	}
}
