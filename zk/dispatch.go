package zk

import (
	"context"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"
)

// A dispatcher runs callbacks and the default watcher, one at a time and in
// order. Its goroutine exists only while there is something to run.
type dispatcher struct {
	watcher func(Event)
	log     *slog.Logger
	// places holds a token for each callback, from its call until it runs. A
	// reply therefore always finds room, and it is the caller that waits.
	places places
	// spares are for the callbacks of calls that gave up waiting for a place.
	spares places

	mu      sync.Mutex
	queue   []func()
	running bool
	events  int  // in the queue
	gap     bool // the last event queued was a Gap
}

// places is a semaphore.
type places chan struct{}

func (p places) try() bool {
	select {
	case p <- struct{}{}:
		return true
	default:
		return false
	}
}

func (d *dispatcher) init(limit int, watcher func(Event), log *slog.Logger) {
	d.places, d.spares, d.watcher, d.log = make(places, limit), make(places, limit), watcher, log
}

// reserve waits for one of p. If callbacks are the hold-up it gives up after
// limit, as the caller may itself be the callback that the others wait for.
func (d *dispatcher) reserve(ctx context.Context, p places, limit time.Duration) error {
	for {
		select {
		case p <- struct{}{}:
			return nil
		case <-ctx.Done():
			return ctxError(ctx)
		case <-time.After(limit):
		}
		d.mu.Lock()
		busy := d.running
		d.mu.Unlock()
		if busy {
			return ErrBusy
		}
	}
}

// complete queues a callback that holds one of p.
func (d *dispatcher) complete(p places, callback func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.push(func() {
		<-p
		callback()
	})
}

// notify queues ev for the default watcher, or a Gap if there is no room.
func (d *dispatcher) notify(ev Event) {
	if d.watcher == nil {
		return
	}
	limit := cap(d.places)
	if ev.Type == StateChanged {
		limit += statusHistory // node events must not crowd these out
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.events >= limit {
		if d.gap {
			return
		}
		ev = Event{Type: Gap}
	}
	d.events, d.gap = d.events+1, ev.Type == Gap
	d.push(func() {
		d.mu.Lock()
		d.events--
		d.mu.Unlock()
		d.watcher(ev)
	})
}

func (d *dispatcher) push(f func()) {
	d.queue = append(d.queue, f)
	if !d.running {
		d.running = true
		go d.run()
	}
}

func (d *dispatcher) run() {
	drained := false
	// A callback that panics, or exits the goroutine, must not take the rest with it.
	defer func() {
		if p := recover(); p != nil {
			d.log.Error("zk: a callback panicked", "panic", p, "stack", string(debug.Stack()))
		}
		if !drained {
			go d.run()
		}
	}()
	for f := d.next(); f != nil; f = d.next() {
		f()
	}
	drained = true
}

func (d *dispatcher) next() (f func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.queue) == 0 {
		d.queue, d.running = nil, false
		return nil
	}
	f, d.queue[0], d.queue = d.queue[0], nil, d.queue[1:]
	return f
}
