package frontend

import (
	"context"
	"net"
	"time"
)

// Held is the memory that a Frontend counts against each of its limits.
type Held struct{ Requests, Replies, Events int }

func (f *Frontend) Held() Held {
	return Held{Requests: f.requests.granted(), Replies: f.replies.budget.granted(), Events: int(f.events.Load())}
}

func (b *budget) granted() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.inTurn + b.outOfTurn
}

const StallTime = stallTime

// TakeAllTurns stands in for as many busy readers as there are turns, until end is called.
func (f *Frontend) TakeAllTurns() (end func()) {
	for range cap(f.turns) {
		f.turns <- struct{}{}
	}
	return func() {
		for range cap(f.turns) {
			<-f.turns
		}
	}
}

func (f *Frontend) Turns() (taken, all int) { return len(f.turns), cap(f.turns) }

func (f *Frontend) FramesSent() int64 { return f.meter.traffic.total().framesOut }

// LargestSendBuffers returns the most that one connection keeps. None may be sending.
func (f *Frontend) LargestSendBuffers() (size int) {
	for _, c := range f.conns.all() {
		c.out.lockSending()
		c.out.mu.Lock()
		size = max(size, cap(c.out.spare)+cap(c.out.queued.bytes))
		c.out.mu.Unlock()
		c.out.unlockSending()
	}
	return size
}

// HideWaits makes every reader look as it does between two waits, until end is called.
func (f *Frontend) HideWaits() (end func()) {
	waits := map[*conn]int32{}
	for _, c := range f.conns.all() {
		waits[c] = c.waiting.Swap(int32(notWaiting))
	}
	return func() {
		for c, kind := range waits {
			c.waiting.Store(kind)
		}
	}
}

// SlowWatchdog makes each round of the watchdog take this long, as on a machine that is
// short of processors. It adds a read-only connection whose deadline is slow to renew.
func (f *Frontend) SlowWatchdog(ctx context.Context, round time.Duration) error {
	raw := &slowDeadline{delay: round}
	raw.Conn, _ = net.Pipe()
	raw.owner = newConn(ctx, &acceptor{front: f}, raw)
	raw.owner.serving.Store(true)
	raw.owner.partial.Store(true)
	return f.conns.add(raw.owner, &f.cfg.Limits)
}

type slowDeadline struct {
	net.Conn
	owner *conn
	delay time.Duration
}

func (c *slowDeadline) SetDeadline(time.Time) error {
	time.Sleep(c.delay)
	c.owner.partial.Store(true) // so that the next round renews it too
	return nil
}

// Readers counts the connections whose reader is held up, and those that have none.
func (f *Frontend) Readers() (waiting, parked int) {
	for _, c := range f.conns.all() {
		if waitKind(c.waiting.Load()) != notWaiting {
			waiting++
		}
		if c.parked.Load() {
			parked++
		}
	}
	return waiting, parked
}

// SendNow stands in for senders that an earlier batch has called, and that are late.
func (f *Frontend) SendNow() {
	for _, c := range f.conns.all() {
		f.senders.sendOrCall(c)
	}
}
