package zktest_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/paddock-zk/paddock/zk"
	"github.com/paddock-zk/paddock/zktest"
)

func struck(f *zktest.Fault) bool {
	select {
	case <-f.Struck():
		return true
	default:
		return false
	}
}

func TestFailAnswersInTurnAndChangesNothing(t *testing.T) {
	onBothNetworks(t, func(t *testing.T, e *zktest.Ensemble, c *zk.Client) {
		fault := e.Link(c).Fail(zktest.Create, "/n2", zk.ErrQuotaExceeded)
		create(t, e.Connect(), "/n2") // another client is spared
		wantErr(t, c.Delete(t.Context(), "/n2", zk.AnyVersion), nil)
		if struck(fault) {
			t.Fatal("it struck early")
		}
		var calls []*zk.Future[zk.CreateResult]
		for i := range 5 {
			calls = append(calls, c.CreateAsync(t.Context(), fmt.Sprint("/n", i), nil, nil))
		}
		for i, call := range calls {
			if _, err := call.Wait(); i == 2 {
				wantErr(t, err, zk.ErrQuotaExceeded)
			} else {
				wantErr(t, err, nil)
			}
		}
		wantNode(t, c, "/n2", false)
		create(t, c, "/n2")
	})
}

func TestFailEndsNoSession(t *testing.T) {
	onBothNetworks(t, func(t *testing.T, e *zktest.Ensemble, c *zk.Client) {
		_, _, err := c.Create(t.Context(), "/mine", nil, zk.Ephemeral())
		wantErr(t, err, nil)
		for _, code := range []zk.Code{zk.ErrSessionMoved, zk.ErrSessionExpired, zk.ErrConnectionLost} {
			e.Link(c).Fail(zktest.Delete, "/mine", code)
			wantErr(t, c.Delete(t.Context(), "/mine", zk.AnyVersion), code)
			wantNode(t, c, "/mine", true)
		}
	})
}

func TestEveryOpMeetsItsCall(t *testing.T) {
	onFakeTime(t, func(t *testing.T, e *zktest.Ensemble, c *zk.Client) {
		ctx := t.Context()
		calls := map[zktest.Op]func() error{
			zktest.Create:    func() error { _, _, err := c.Create(ctx, "/x", nil, zk.Container()); return err },
			zktest.Delete:    func() error { return c.Delete(ctx, "/x", 0) },
			zktest.Exists:    func() error { _, _, err := c.Exists(ctx, "/x"); return err },
			zktest.Get:       func() error { _, _, err := c.Get(ctx, "/x"); return err },
			zktest.Set:       func() error { _, err := c.Set(ctx, "/x", nil, 0); return err },
			zktest.GetACL:    func() error { _, _, err := c.GetACL(ctx, "/x"); return err },
			zktest.SetACL:    func() error { _, err := c.SetACL(ctx, "/x", []zk.ACL{zk.WorldACL(zk.PermAll)}, 0); return err },
			zktest.Children:  func() error { _, _, err := c.Children(ctx, "/x"); return err },
			zktest.Sync:      func() error { return c.Sync(ctx, "/x") },
			zktest.Watch:     func() error { _, err := c.Watch(ctx, "/x"); return err },
			zktest.Multi:     func() error { _, err := c.Multi(ctx, zk.CheckOp("/", -1), zk.CheckOp("/x", 0)); return err },
			zktest.MultiRead: func() error { _, err := c.MultiRead(ctx, zk.GetOp("/x")); return err },
		}
		for op, meant := range calls {
			e.Link(c).Fail(op, "/x", zk.ErrThrottled)
			for other, call := range calls {
				if other != op && errors.Is(call(), zk.ErrThrottled) {
					t.Fatalf("%s met the fault for %s", other, op)
				}
			}
			wantErr(t, meant(), zk.ErrThrottled)
			e.Link(c).Fail(zktest.Any, "", zk.ErrNoAuth)
			wantErr(t, meant(), zk.ErrNoAuth)
		}
	})
}

func TestLostRequestDidNotHappen(t *testing.T) {
	onBothNetworks(t, func(t *testing.T, e *zktest.Ensemble, c *zk.Client) {
		e.Link(c).LoseRequest(zktest.Create, "/x")
		_, _, err := c.Create(t.Context(), "/x", nil)
		wantErr(t, err, zk.ErrConnectionLost)
		wantNode(t, c, "/x", false)
	})
}

func TestLostReplyDidHappen(t *testing.T) {
	onBothNetworks(t, func(t *testing.T, e *zktest.Ensemble, c *zk.Client) {
		writes := map[zktest.Op]func(path string) error{
			zktest.Create: func(path string) error { _, _, err := c.Create(t.Context(), path, nil); return err },
			zktest.Multi:  func(path string) error { _, err := c.Multi(t.Context(), zk.CreateOp(path, nil)); return err },
		}
		for op, write := range writes {
			dir := "/" + string(op)
			fault := e.Link(c).LoseReply(op, dir+"/*")
			wantErr(t, write(dir+"/x"), zk.ErrNoNode)
			create(t, c, dir)
			if struck(fault) {
				t.Fatal("it struck a write that was refused, or another path")
			}
			if err := write(dir + "/x"); zk.OutcomeOf(err) != zk.Unknown || !struck(fault) {
				t.Fatalf("got %v", err)
			}
			wantNode(t, c, dir+"/x", true)
		}
	}, zktest.WithServers(3))
}

func TestFaultsStrikeInOrderUnlessCancelled(t *testing.T) {
	onFakeTime(t, func(t *testing.T, e *zktest.Ensemble, c *zk.Client) {
		link := e.Link(c)
		link.Fail(zktest.Sync, "", zk.ErrNoAuth)
		link.Fail(zktest.Sync, "", zk.ErrNoNode).Cancel()
		link.Fail(zktest.Sync, "", zk.ErrThrottled)
		for _, want := range []error{zk.ErrNoAuth, zk.ErrThrottled, nil} {
			wantErr(t, c.Sync(t.Context(), "/"), want)
		}
	})
}
