package lock_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/recipes/internal/recipetest"
	"github.com/paddock-zk/paddock/recipes/lock"
	"github.com/paddock-zk/paddock/server"
	"github.com/paddock-zk/paddock/zk"
	"github.com/paddock-zk/paddock/zktest"
)

// succeed queues behind holder, and checks at its own turn that holder's context has ended.
func succeed(w *recipetest.Env, holder *lock.Lease) turn {
	return recipetest.Go(w, w.Ctx, func(ctx context.Context) (*lock.Lease, error) {
		lease, err := lock.NewMutex(w.C, "/lock").Acquire(ctx)
		if holder.Context().Err() == nil {
			w.Error("there are two holders")
		}
		return lease, err
	})
}

func TestBlackHoledHolderStopsBeforeItsSuccessorStarts(t *testing.T) {
	recipetest.Run(t, func(w *recipetest.Env) {
		c := w.Client()
		holder := acquire(w, lock.NewMutex(c.Client, "/lock"))
		next := succeed(w, holder)
		c.Link.Freeze()
		w.Pass(10 * time.Second)
		w.Is(context.Cause(holder.Context()), zk.ErrUntrusted)
		c.Link.Thaw()
		_, err := c.Multi(w.Ctx, holder.Guard())
		w.Is(err, zk.ErrNoNode)
		w.Check(next.Value().Release(w.Ctx))
		w.NothingLeft()
	})
}

// Waking at the deadline, beside the timer, stands for waking from a pause.
func TestErrDoesNotWaitForTheTimer(t *testing.T) {
	recipetest.Run(t, func(w *recipetest.Env) {
		for i := range 10 {
			c := w.Client()
			lease := acquire(w, lock.NewMutex(c.Client, fmt.Sprint("/lock", i)))
			s, err := c.Session(w.Ctx)
			w.Check(err)
			c.Link.Freeze()
			time.Sleep(time.Until(s.TrustedUntil()))
			w.Is(lease.Err(), zk.ErrUntrusted)
			c.Link.Thaw()
		}
	})
}

func TestClosingTheClientEndsLeasesAndWaits(t *testing.T) {
	recipetest.Run(t, func(w *recipetest.Env) {
		c := w.Client()
		m := lock.NewMutex(c.Client, "/lock")
		holder := acquire(w, m)
		waiter, next := queueFor(w, m), succeed(w, holder)
		w.Check(c.Close())
		w.Is(holder.Err(), zk.ErrClosed)
		_, err := waiter.Result()
		w.Is(err, zk.ErrClosed)
		w.Check(holder.Release(w.Ctx))
		w.Check(next.Value().Release(w.Ctx))
		w.NothingLeft()
	})
}

func TestLeaseOutlastsABriefReconnect(t *testing.T) {
	recipetest.Run(t, func(w *recipetest.Env) {
		c := w.Client()
		holder := acquire(w, lock.NewMutex(c.Client, "/lock"))
		for range 3 {
			c.Link.Drop()
			w.Pass(2 * recipetest.Timeout)
			w.Check(holder.Err())
		}
		w.Restart()
		w.Pass(2 * recipetest.Timeout)
		w.Check(holder.Err())
	})
}

func TestLockWaitsForAHolderThatLostTrustButNotItsSession(t *testing.T) {
	recipetest.Run(t, func(w *recipetest.Env) {
		c := w.Client()
		holder := acquire(w, lock.NewMutex(c.Client, "/lock"))
		next := succeed(w, holder)
		c.Link.Freeze()
		<-holder.Context().Done()
		c.Link.Thaw()
		w.Pass(2 * recipetest.Timeout)
		w.Is(holder.Err(), zk.ErrUntrusted)
		next.Blocked()
		w.Check(holder.Release(w.Ctx))
		w.Check(next.Value().Release(w.Ctx))
		w.NothingLeft()
	})
}

func TestLostReplyFindsItsOwnNode(t *testing.T) {
	for _, pathExists := range []bool{false, true} {
		recipetest.Run(t, func(w *recipetest.Env) {
			if pathExists {
				w.Create("/lock", "")
			}
			c := w.Client()
			c.Link.LoseReply(zktest.Create, "/lock/*")
			lease := acquire(w, lock.NewMutex(c.Client, "/lock"))
			if nodes := w.Ephemerals(); len(nodes) != 1 || nodes[0] != lease.Path() || !strings.HasSuffix(nodes[0], "-0000000000") {
				w.Errorf("the nodes are %q", nodes)
			}
		})
	}
}

func TestEveryFaultAtEveryStep(t *testing.T) {
	for name, slots := range map[string]int{"OneSlot": 1, "TwoSlots": 2} {
		t.Run(name, func(t *testing.T) {
			recipetest.EveryStep(t, func(w *recipetest.Env, v *recipetest.FaultyClient) {
				var holders []*lock.Lease
				for range slots {
					holders = append(holders, acquire(w, lock.NewSemaphore(w.C, "/lock", slots)))
				}
				waiter := recipetest.Go(w, v.Ctx, lock.NewSemaphore(v.Client.Client, "/lock", slots).Acquire)
				w.Pass(time.Second)
				if v.Ctx.Err() == nil {
					waiter.Blocked()
				}
				w.Check(holders[0].Release(w.Ctx))
				if lease, err := waiter.Result(); v.Worked(err) {
					if !v.Expires {
						w.Check(lease.Err())
						_, err = w.C.Multi(w.Ctx, lease.Guard())
						w.Check(err)
					}
					w.Check(lease.Release(v.Ctx))
				}
				w.Check(holders[slots-1].Release(w.Ctx))
			})
		})
	}
}

func TestEveryFaultAtAFreeLock(t *testing.T) {
	recipetest.EveryStep(t, func(w *recipetest.Env, v *recipetest.FaultyClient) {
		w.Create("/lock", "")
		if lease, err := lock.NewMutex(v.Client.Client, "/lock").TryAcquire(v.Ctx); v.Worked(err) {
			if !v.Expires {
				_, err = w.C.Multi(w.Ctx, lease.Guard())
				w.Check(err)
			}
			w.Check(lease.Release(v.Ctx))
		}
	})
}

func TestARefusedCreateIsNotSentAgain(t *testing.T) {
	recipetest.Run(t, func(w *recipetest.Env) {
		w.Create("/lock", "")
		c := w.Client()
		c.Link.Fail(zktest.Create, "/lock/*", zk.ErrNoAuth)
		_, err := lock.NewMutex(c.Client, "/lock").Acquire(w.Ctx)
		w.Is(err, zk.ErrNoAuth)
		w.NothingLeft()
	})
}

// Without a sync, a server that lags would show no node, and the contender would then wait behind its own.
func TestAContenderSyncsBeforeItLooksForItsNode(t *testing.T) {
	recipetest.Run(t, func(w *recipetest.Env) {
		w.Create("/lock", "")
		c := w.Client()
		c.Link.LoseReply(zktest.Create, "/lock/*")
		c.Link.Fail(zktest.Sync, "/lock", zk.ErrNoAuth) // a fault that does not strike fails the test
		_, err := lock.NewMutex(c.Client, "/lock").Acquire(w.Ctx)
		w.Is(err, zk.ErrNoAuth)
		w.NothingLeft()
	})
}

func TestEveryFaultWhileMakingParents(t *testing.T) {
	recipetest.EveryStep(t, func(w *recipetest.Env, v *recipetest.FaultyClient) {
		if lease, err := lock.NewMutex(v.Client.Client, "/a/lock").Acquire(v.Ctx); v.Worked(err) {
			w.Check(lease.Release(v.Ctx))
		}
	})
}

func TestTimeoutDuringAnOutageRemovesTheNodeLater(t *testing.T) {
	recipetest.Run(t, func(w *recipetest.Env) {
		holder := acquire(w, lock.NewMutex(w.C, "/lock"))
		c := w.Client()
		session := c.Client.Status().SessionID
		ctx, cancel := context.WithTimeout(w.Ctx, 500*time.Millisecond)
		defer cancel()
		waiter := recipetest.Go(w, ctx, lock.NewMutex(c.Client, "/lock").Acquire)
		c.Link.Refuse()
		_, err := waiter.Result()
		w.Is(err, context.DeadlineExceeded)
		c.Link.Thaw()
		w.Check(holder.Release(w.Ctx))
		w.NothingLeft()
		if c.Client.Status().SessionID != session {
			w.Error("it took an expiry to remove the node")
		}
	})
}

func TestReleaseAfterExpiry(t *testing.T) {
	recipetest.Run(t, func(w *recipetest.Env) {
		c := w.Client()
		m := lock.NewMutex(c.Client, "/lock")
		old := acquire(w, m)
		c.Link.Expire()
		w.Is(old.Err(), zk.ErrSessionExpired)
		again := acquire(w, m)
		w.Check(old.Release(w.Ctx))
		w.Settle()
		w.Check(again.Err())
	})
}

func TestReleaseDuringAnOutage(t *testing.T) {
	recipetest.Run(t, func(w *recipetest.Env) {
		c := w.Client()
		session := c.Client.Status().SessionID
		holder := acquire(w, lock.NewMutex(c.Client, "/lock"))
		next := succeed(w, holder)
		c.Link.Refuse()
		if release := w.Do(w.Ctx, holder.Release); !release.Done() {
			w.Fatal("Release waits for the outage to end")
		} else {
			release.Value()
		}
		c.Link.LoseRequest(zktest.Delete, "")
		c.Link.Thaw()
		w.Check(next.Value().Release(w.Ctx))
		if c.Client.Status().SessionID != session {
			w.Error("it took an expiry to release the lock")
		}
		w.NothingLeft()
	})
}

func TestReleaseReportsARefusal(t *testing.T) {
	recipetest.Run(t, func(w *recipetest.Env) {
		w.Create("/lock", "", zk.WithACL(zk.WorldACL(zk.PermAll&^zk.PermDelete)))
		lease := acquire(w, lock.NewMutex(w.C, "/lock"))
		w.Is(lease.Release(w.Ctx), zk.ErrNoAuth)
		_, err := w.C.SetACL(w.Ctx, "/lock", []zk.ACL{zk.WorldACL(zk.PermAll)}, zk.AnyVersion)
		w.Check(err)
		w.Check(lease.Release(w.Ctx))
		w.NothingLeft()
	})
}

func TestNodeIsRemovedAfterAServersOwnFailure(t *testing.T) {
	recipetest.Run(t, func(w *recipetest.Env) {
		holder, c := acquire(w, lock.NewMutex(w.C, "/lock")), w.Client()
		c.Link.Fail(zktest.Delete, "/lock/*", zk.ErrSystem)
		_, err := lock.NewMutex(c.Client, "/lock").TryAcquire(w.Ctx)
		w.Is(err, lock.ErrBusy)
		w.Check(holder.Release(w.Ctx))
		w.NothingLeft()
	})
}

func TestWaiterWhoseNodeIsDeletedQueuesAgain(t *testing.T) {
	recipetest.Run(t, func(w *recipetest.Env) {
		m := lock.NewMutex(w.C, "/lock")
		holder := acquire(w, m)
		c := w.Client()
		deleted := queueFor(w, lock.NewMutex(c.Client, "/lock"))
		third := queueFor(w, m)
		own, err := c.Ephemerals(w.Ctx, "/")
		w.Check(err)
		w.Delete(own[0])
		w.Check(holder.Release(w.Ctx))
		lease := third.Value()
		deleted.Blocked()
		w.Check(lease.Release(w.Ctx))
		w.Check(deleted.Value().Release(w.Ctx))
		w.NothingLeft()
	})
}

func TestWaiterOutlivesItsSessionUnlessPinnedToIt(t *testing.T) {
	recipetest.Run(t, func(w *recipetest.Env) {
		holder := acquire(w, lock.NewMutex(w.C, "/lock"))
		c := w.Client()
		s, err := c.Session(w.Ctx)
		w.Check(err)
		pinned, free := queueFor(w, lock.NewMutex(s.Client, "/lock")), queueFor(w, lock.NewMutex(c.Client, "/lock"))
		c.Link.Expire()
		_, err = pinned.Result()
		w.Is(err, zk.ErrSessionExpired)
		free.Blocked()
		w.Check(holder.Release(w.Ctx))
		w.Check(free.Value().Err())
	})
}

func TestLeaseEndsWhenItsNodeIsTamperedWith(t *testing.T) {
	for name, tamper := range map[string]func(w *recipetest.Env, path string){
		"Deleted":   (*recipetest.Env).Delete,
		"Set":       func(w *recipetest.Env, path string) { w.Set(path, "") },
		"Recreated": func(w *recipetest.Env, path string) { w.Delete(path); w.Create(path, "") },
	} {
		for away, suffix := range map[bool]string{false: "", true: "WhileAway"} {
			t.Run(name+suffix, func(t *testing.T) {
				recipetest.Run(t, func(w *recipetest.Env) {
					c := w.Client()
					lease := acquire(w, lock.NewMutex(c.Client, "/lock"))
					guard := lease.Guard()
					if away {
						c.Link.Refuse()
					}
					tamper(w, lease.Path())
					if _, err := w.C.Multi(w.Ctx, guard); err == nil {
						w.Error("the guard passes")
					}
					c.Link.Thaw()
					w.Pass(time.Second)
					w.Is(context.Cause(lease.Context()), lock.ErrLost)
					w.Check(lease.Release(w.Ctx))
					w.NothingLeft()
				})
			})
		}
	}
}

// The inner wait must not take the outer lease's cause for the loss of its own node.
func TestWaitingUnderALeaseThatIsLost(t *testing.T) {
	recipetest.Run(t, func(w *recipetest.Env) {
		outer := acquire(w, lock.NewMutex(w.C, "/outer"))
		acquire(w, lock.NewMutex(w.C, "/inner"))
		inner := recipetest.Go(w, outer.Context(), lock.NewMutex(w.C, "/inner").Acquire)
		w.Delete(outer.Path())
		_, err := inner.Result()
		w.Is(err, context.Canceled)
		w.Is(err, lock.ErrLost)
	})
}

func TestUnrelatedChildrenAreIgnored(t *testing.T) {
	recipetest.Run(t, func(w *recipetest.Env) {
		for _, name := range []string{"readme", "lock-", "lock-7", "lock-000000000x", "lock-99999999999", "other-0000000000"} {
			w.Create("/lock/"+name, "")
		}
		lease, err := lock.NewMutex(w.C, "/lock").TryAcquire(w.Ctx)
		w.Check(err)
		w.Check(lease.Release(w.Ctx))
		w.NothingLeft()
	})
}

func TestTokensRiseAndGuardsFailWhenTheParentIsReaped(t *testing.T) {
	recipetest.Run(t, func(w *recipetest.Env) {
		m := lock.NewMutex(w.C, "/a/lock")
		first := acquire(w, m)
		w.Check(first.Release(w.Ctx))
		w.Pass(time.Second)
		if left := w.Tree("/a/lock"); len(left) > 0 {
			w.Fatalf("not reaped: %v", left)
		}
		second := acquire(w, m)
		if second.Token() <= first.Token() {
			w.Errorf("token %d follows %d", second.Token(), first.Token())
		}
		_, err := w.C.Multi(w.Ctx, first.Guard())
		w.Is(err, zk.ErrNoNode)
	}, zktest.WithConfig(func(cfg *server.Config) { cfg.Reaper.Interval = 100 * time.Millisecond }))
}

func TestParentDeletedUnderHolderAndWaiters(t *testing.T) {
	recipetest.Run(t, func(w *recipetest.Env) {
		c := w.Client()
		m := lock.NewMutex(c.Client, "/lock")
		holder := acquire(w, m)
		waiter := queueFor(w, m)
		c.Link.Refuse()
		w.Delete("/lock")
		c.Link.Thaw()
		lease := waiter.Value()
		w.Settle()
		w.Is(holder.Err(), lock.ErrLost)
		if lease.Token() <= holder.Token() {
			w.Errorf("token %d follows %d", lease.Token(), holder.Token())
		}
	})
}
