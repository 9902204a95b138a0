package lock_test

import (
	"context"
	"encoding/binary"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/proto/wire"
	"github.com/paddock-zk/paddock/recipes/internal/recipetest"
	"github.com/paddock-zk/paddock/recipes/lock"
	"github.com/paddock-zk/paddock/zk"
	"github.com/paddock-zk/paddock/zktest"
)

// A tap records the requests of one connection. Its replies take fake time, so the
// requests that leave at one instant are those that share a round trip.
type tap struct {
	net.Conn
	greeted bool

	mu     sync.Mutex
	trips  [][]wire.Op
	latest time.Time
	before map[wire.Op]func() // each runs once, ahead of the next such request
}

func tapped(w *recipetest.Env) (*recipetest.Client, *tap) {
	t := &tap{before: map[wire.Op]func(){}}
	return w.Client(zk.WithSessionTimeout(30*time.Second), zk.WithDialer(func(ctx context.Context, network, address string) (_ net.Conn, err error) {
		t.Conn, err = w.Dial(ctx, network, address)
		return t, err
	})), t
}

func (t *tap) Read(b []byte) (int, error) {
	defer time.Sleep(time.Millisecond)
	return t.Conn.Read(b)
}

func (t *tap) Write(frames []byte) (int, error) {
	for rest := frames; len(rest) > 0; t.greeted = true {
		frame := rest[:wire.PrefixSize+binary.BigEndian.Uint32(rest)]
		rest = rest[len(frame):]
		if _, op, _, err := wire.DecodeRequestHeader(frame[wire.PrefixSize:]); t.greeted && err == nil {
			if f := t.record(op); f != nil {
				f()
			}
		}
		if _, err := t.Conn.Write(frame); err != nil {
			return 0, err
		}
	}
	return len(frames), nil
}

func (t *tap) record(op wire.Op) (before func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if now := time.Now(); len(t.trips) == 0 || now.After(t.latest) {
		t.trips, t.latest = append(t.trips, nil), now
	}
	last := &t.trips[len(t.trips)-1]
	*last = append(*last, op)
	defer delete(t.before, op)
	return t.before[op]
}

func (t *tap) runBefore(op wire.Op, f func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.before[op] = f
}

// expect checks the round trips since it was last called.
func (t *tap) expect(w *recipetest.Env, want ...[]wire.Op) {
	w.Helper()
	w.Settle()
	t.mu.Lock()
	defer t.mu.Unlock()
	if !slices.EqualFunc(t.trips, want, slices.Equal) {
		w.Errorf("the round trips are %v, want %v", t.trips, want)
	}
	t.trips = nil
}

func TestRequestsOfAHandOver(t *testing.T) {
	recipetest.Run(t, func(w *recipetest.Env) {
		holder := acquire(w, lock.NewMutex(w.C, "/lock"))
		var taps []*tap
		var turns []turn
		for range 3 {
			c, tap := tapped(w)
			taps, turns = append(taps, tap), append(turns, queueFor(w, lock.NewMutex(c.Client, "/lock")))
			tap.expect(w, []wire.Op{wire.OpExists}, []wire.Op{wire.OpCreate2, wire.OpSetData}, []wire.Op{wire.OpGetChildren2}, []wire.Op{wire.OpGetData})
		}
		for i, turn := range turns {
			w.Check(holder.Release(w.Ctx))
			holder = turn.Value()
			for j, tap := range taps {
				switch j {
				case i - 1:
					tap.expect(w, []wire.Op{wire.OpDelete})
				case i:
					tap.expect(w, []wire.Op{wire.OpGetData, wire.OpGetChildren2})
				default:
					tap.expect(w)
				}
			}
		}
	})
}

func TestAFreeLockWaitsForOneRoundOfWrites(t *testing.T) {
	recipetest.Run(t, func(w *recipetest.Env) {
		w.Create("/lock/unrelated", "")
		w.Delete("/lock/unrelated")
		c, tap := tapped(w)
		for range 3 {
			lease := acquire(w, lock.NewMutex(c.Client, "/lock"))
			tap.expect(w, []wire.Op{wire.OpExists}, []wire.Op{wire.OpCreate2, wire.OpSetData}, []wire.Op{wire.OpGetData, wire.OpGetChildren2})
			_, err := w.C.Multi(w.Ctx, lease.Guard())
			w.Check(err)
			w.Check(lease.Release(w.Ctx))
			tap.expect(w, []wire.Op{wire.OpDelete})
		}
		w.NothingLeft()
	})
}

func TestATryAtABusyLockPredictsNothingAndWaitsForItsNodeToGo(t *testing.T) {
	recipetest.Run(t, func(w *recipetest.Env) {
		holder := acquire(w, lock.NewMutex(w.C, "/lock"))
		c, tap := tapped(w)
		tap.runBefore(wire.OpDelete, func() { time.Sleep(10 * time.Millisecond) })
		_, err := lock.NewMutex(c.Client, "/lock").TryAcquire(w.Ctx)
		w.Is(err, lock.ErrBusy)
		if nodes := w.Ephemerals(); !slices.Equal(nodes, []string{holder.Path()}) {
			w.Errorf("the nodes are %q", nodes)
		}
		tap.expect(w, []wire.Op{wire.OpExists}, []wire.Op{wire.OpCreate2}, []wire.Op{wire.OpSetData, wire.OpGetChildren2}, []wire.Op{wire.OpDelete})
	})
}

// The write that goes with a create names the node by a sequence number that another may take first.
func TestAContenderWhoseNumberIsTakenWritesAgain(t *testing.T) {
	recipetest.Run(t, func(w *recipetest.Env) {
		w.Create("/lock", "")
		c, tap := tapped(w)
		var rival string
		tap.runBefore(wire.OpCreate2, func() { rival = createForeign(w, "_c_1-lock-") })
		waiter := queueFor(w, lock.NewMutex(c.Client, "/lock"))
		waiter.Blocked()
		if _, stat, err := w.C.Exists(w.Ctx, rival); err != nil || stat.Version != 0 {
			w.Errorf("the rival's node has version %d: %v", stat.Version, err)
		}
		own := ownPath(w, c)
		w.Delete(rival)
		lease := waiter.Value()
		if _, err := w.C.Multi(w.Ctx, lease.Guard()); err != nil || lease.Path() != own {
			w.Errorf("it holds %s, having queued with %s: %v", lease.Path(), own, err)
		}
		w.Delete(own)
		w.Create(own, "")
		_, err := w.C.Multi(w.Ctx, lease.Guard())
		w.Is(err, zk.ErrBadVersion)
	})
}

func ownPath(w *recipetest.Env, c *recipetest.Client) string {
	w.Helper()
	own, err := c.Ephemerals(w.Ctx, "/")
	if w.Check(err); len(own) != 1 {
		w.Fatalf("the client's nodes are %q", own)
	}
	return own[0]
}

// A woken waiter reads its own node and then the queue, in one round trip.
func TestWaiterWhoseNodeIsTamperedWithAtItsTurnQueuesAgain(t *testing.T) {
	for name, tamper := range map[string]func(w *recipetest.Env, path string){
		"Deleted":   (*recipetest.Env).Delete,
		"Set":       func(w *recipetest.Env, path string) { w.Set(path, "") },
		"Recreated": func(w *recipetest.Env, path string) { w.Delete(path); w.Create(path, ""); w.Set(path, "") },
	} {
		for when, test := range map[string]struct {
			before wire.Op
			cut    bool // the event is then not sent until the watch has been restored
		}{
			"BeforeBothReads":         {before: wire.OpGetData},
			"BetweenThem":             {before: wire.OpGetChildren2},
			"BetweenThemDuringOutage": {before: wire.OpGetChildren2, cut: true},
		} {
			t.Run(name+when, func(t *testing.T) {
				recipetest.Run(t, func(w *recipetest.Env) {
					holder := acquire(w, lock.NewMutex(w.C, "/lock"))
					c, tap := tapped(w)
					waiter := queueFor(w, lock.NewMutex(c.Client, "/lock"))
					first := ownPath(w, c)
					tap.runBefore(test.before, func() {
						time.Sleep(5 * time.Millisecond)
						if test.cut {
							tap.Close()
						}
						tamper(w, first)
					})
					w.Check(holder.Release(w.Ctx))
					lease := waiter.Value()
					if lease.Path() == first {
						w.Error("it holds the node that was tampered with")
					}
					w.Check(lease.Release(w.Ctx))
					w.NothingLeft()
				})
			})
		}
	}
}

func TestCancellingAtTheHandOverLeavesNoWatch(t *testing.T) {
	for when, op := range map[string]wire.Op{"BeforeBothReads": wire.OpGetData, "BetweenThem": wire.OpGetChildren2} {
		t.Run(when, func(t *testing.T) {
			recipetest.Run(t, func(w *recipetest.Env) {
				holder := acquire(w, lock.NewMutex(w.C, "/lock"))
				c, tap := tapped(w)
				ctx, cancel := context.WithCancel(w.Ctx)
				defer cancel()
				result := make(chan error, 1)
				go func() {
					_, err := lock.NewMutex(c.Client, "/lock").Acquire(ctx)
					result <- err
				}()
				w.Settle()
				// A delete that worked would use up a watch that was left behind.
				c.Link.Fail(zktest.Delete, "", zk.ErrNoAuth)
				own := ownPath(w, c)
				tap.runBefore(op, func() { time.Sleep(5 * time.Millisecond); cancel(); time.Sleep(time.Millisecond) })
				w.Check(holder.Release(w.Ctx))
				w.Is(<-result, context.Canceled)
				w.Settle()
				if watched := w.Watched(c); len(watched) > 0 {
					w.Errorf("it watches %q", watched)
				}
				w.Delete(own)
				w.NothingLeft()
			})
		})
	}
}

func TestWaiterGoesOnWaitingWhenTheOneAheadGivesUp(t *testing.T) {
	recipetest.Run(t, func(w *recipetest.Env) {
		holder, quitter, c := acquire(w, lock.NewMutex(w.C, "/lock")), w.Client(), w.Client()
		queueFor(w, lock.NewMutex(quitter.Client, "/lock"))
		waiter := queueFor(w, lock.NewMutex(c.Client, "/lock"))
		w.Check(quitter.Close())
		waiter.Blocked()
		if watched := w.Watched(c); !slices.Equal(watched, []string{holder.Path()}) {
			w.Errorf("it watches %q", watched)
		}
		w.Check(holder.Release(w.Ctx))
		w.Check(waiter.Value().Release(w.Ctx))
		w.NothingLeft()
	})
}

// Either of two requests that share a round trip may fail while the other works.
func TestFaultsInASharedRoundTrip(t *testing.T) {
	for fault, inject := range map[string]func(*zktest.Link, zktest.Op) *zktest.Fault{
		"LostRequest": func(l *zktest.Link, op zktest.Op) *zktest.Fault { return l.LoseRequest(op, "") },
		"LostReply":   func(l *zktest.Link, op zktest.Op) *zktest.Fault { return l.LoseReply(op, "") },
		"Throttled":   func(l *zktest.Link, op zktest.Op) *zktest.Fault { return l.Fail(op, "", zk.ErrThrottled) },
	} {
		for name, test := range map[string]struct {
			op      zktest.Op
			limit   int
			waiting bool // the fault comes at the hand-over
		}{
			"Stat":           {op: zktest.Exists, limit: 1},
			"Create":         {op: zktest.Create, limit: 1},
			"Write":          {op: zktest.Set, limit: 1},
			"FirstList":      {op: zktest.Children, limit: 1},
			"Read":           {op: zktest.Get, limit: 1, waiting: true},
			"LastList":       {op: zktest.Children, limit: 1, waiting: true},
			"SemaphoreWrite": {op: zktest.Set, limit: 2, waiting: true},
			"SemaphoreRead":  {op: zktest.Get, limit: 2, waiting: true},
		} {
			t.Run(fault+name, func(t *testing.T) {
				recipetest.Run(t, func(w *recipetest.Env) {
					var holder *lock.Lease
					for range test.limit {
						holder = acquire(w, lock.NewSemaphore(w.C, "/lock", test.limit))
					}
					c := w.Client()
					var f *zktest.Fault
					if !test.waiting {
						f = inject(c.Link, test.op)
					}
					waiter := queueFor(w, lock.NewSemaphore(c.Client, "/lock", test.limit))
					w.Pass(time.Second)
					waiter.Blocked()
					first := ownPath(w, c)
					if test.waiting {
						f = inject(c.Link, test.op)
					}
					w.Check(holder.Release(w.Ctx))
					lease := waiter.Value()
					<-f.Struck()
					if lease.Path() != first {
						w.Error("it lost its place")
					}
					_, err := w.C.Multi(w.Ctx, lease.Guard())
					w.Check(err)
					w.Settle()
					w.Check(lease.Err())
					w.Set(lease.Path(), "")
					w.Settle()
					w.Is(lease.Err(), lock.ErrLost)
				})
			})
		}
	}
}

func TestQueueIsListedAgainAfterARepeatedWrite(t *testing.T) {
	recipetest.Run(t, func(w *recipetest.Env) {
		w.Create("/lock", "")
		c, tap := tapped(w)
		c.Link.Fail(zktest.Set, "", zk.ErrThrottled)
		tap.runBefore(wire.OpGetChildren2, func() {
			tap.runBefore(wire.OpSetData, func() { time.Sleep(time.Millisecond); createForeign(w, "ab12__lock__") })
		})
		_, err := lock.NewMutex(c.Client, "/lock").TryAcquire(w.Ctx)
		w.Is(err, lock.ErrBusy)
	})
}

func TestRefusedReleaseLeavesNoWatch(t *testing.T) {
	recipetest.Run(t, func(w *recipetest.Env) {
		c := w.Client()
		lease := acquire(w, lock.NewMutex(c.Client, "/lock"))
		_, err := w.C.SetACL(w.Ctx, "/lock", []zk.ACL{zk.WorldACL(zk.PermRead)}, zk.AnyVersion)
		w.Check(err)
		w.Is(lease.Release(w.Ctx), zk.ErrNoAuth)
		w.Settle()
		if watched := w.Watched(c); len(watched) > 0 {
			w.Errorf("it watches %q", watched)
		}
	})
}
