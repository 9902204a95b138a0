package frontend_test

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paddock-zk/paddock/internal/proto/wire"
	"github.com/paddock-zk/paddock/internal/server/state"
	"github.com/paddock-zk/paddock/internal/server/store"
)

// afterCommit is a listener that calls do once, for the first commit of its kind.
type afterCommit struct {
	kind state.OutcomeKind
	do   func()
}

func (l *afterCommit) Committed(commit *store.Commit) {
	if do := l.do; commit.Kind == l.kind && do != nil {
		l.do = nil
		do()
	}
}

func (*afterCommit) BatchEnded()           {}
func (*afterCommit) Replaced(*state.State) {}

// setSlowly sets the root's data to "new". It calls meanwhile when the write's reply
// and events have been queued, and its batch has yet to end.
func (c client) setSlowly(meanwhile func()) {
	c.f.hold()
	c.send(set("/", "new"))
	c.f.store.Listen(&afterCommit{state.Answered, meanwhile})
	c.f.commit()
}

// until waits for what synctest.Wait cannot see: a lock, or a real socket.
func until(done func() bool) {
	for !done() {
		runtime.Gosched()
	}
}

func (f *fixture) aReaderWaits() bool {
	waiting, _ := f.front.Readers()
	return waiting > 0
}

var (
	list2    = wire.Request{Op: wire.OpGetChildren2, Path: "/"}
	syncRoot = wire.Request{Op: wire.OpSync, Path: "/"}
	// lockFree has a request of each kind that is answered with no lock.
	lockFree = []wire.Request{
		ping, get("/"), list("/"), list2, multiRead(get("/")), {Op: wire.OpExists, Path: "/"},
		{Op: wire.OpGetACL, Path: "/"}, {Op: wire.OpGetAllChildrenNumber, Path: "/"}, {Op: wire.OpGetEphemerals, Path: "/"},
	}
)

func TestReadsDoNotWaitForABatch(t *testing.T) {
	run(t, nil, func(f *fixture) {
		writer, reader := f.connect(), f.connect()
		before := reader.do(set("/", "old")).Zxid
		writer.setSlowly(func() {
			for _, req := range lockFree {
				if reply := reader.do(req); reply.Zxid != before || req.Op == wire.OpGetData && string(reply.Data) != "old" {
					f.t.Errorf("%v: %+v; want zxid %d", req.Op, reply, before)
				}
			}
		})
		writer.receive(wire.OpSetData, wire.OK)
		if data := reader.do(get("/")).Data; string(data) != "new" {
			f.t.Errorf("read %q after the write was answered", data)
		}
	})
}

func TestReadSeesItsOwnWriteBeforeThatIsPublished(t *testing.T) {
	for _, req := range lockFree {
		run(t, nil, func(f *fixture) {
			c := f.connect()
			c.setSlowly(func() {
				c.send(req)
				until(f.aReaderWaits)
			})
			if write, read := c.receive(wire.OpSetData, wire.OK), c.receive(req.Op, wire.OK); read.Zxid != write.Zxid {
				f.t.Errorf("%v at zxid %d follows a write at %d", req.Op, read.Zxid, write.Zxid)
			}
		})
	}
}

func TestReadThatFollowsAnEventShowsItsChange(t *testing.T) {
	for _, req := range lockFree {
		run(t, nil, func(f *fixture) {
			writer, watcher := f.connect(), f.connect()
			watcher.do(watchAll)
			writer.setSlowly(func() {
				watcher.send(req)
				until(f.aReaderWaits)
			})
			if read := watcher.receive(req.Op, wire.OK); len(watcher.Events) != 1 || read.Zxid != watcher.Events[0].Zxid {
				f.t.Errorf("%v at zxid %d follows %+v", req.Op, read.Zxid, watcher.Events)
			}
		})
	}
}

func TestSyncAndAWatchOnWhatItHasChangedWaitForABatch(t *testing.T) {
	for _, req := range []wire.Request{syncRoot, {Op: wire.OpGetData, Path: "/", Watch: true}} {
		run(t, nil, func(f *fixture) {
			writer, c := f.connect(), f.connect()
			writer.setSlowly(func() {
				c.send(req, get("/"))
				until(f.aReaderWaits)
			})
			c.receive(req.Op, wire.OK)
			if data := c.receive(wire.OpGetData, wire.OK).Data; string(data) != "new" {
				f.t.Errorf("read %q after %v", data, req.Op)
			}
		})
	}
}

func TestLargeReadDoesNotWaitForABatch(t *testing.T) {
	run(t, nil, func(f *fixture) {
		writer, reader := f.connect(), f.connect()
		reader.fill(2000)
		before := reader.do(set("/", "old")).Zxid
		writer.setSlowly(func() {
			if reply := reader.do(list("/")); reply.Zxid != before || len(reply.Names) < 2000 {
				f.t.Errorf("%d names at zxid %d; want zxid %d", len(reply.Names), reply.Zxid, before)
			}
		})
	})
}

func TestWatchIsSetWithinABatchAndHearsOfItsLaterCommands(t *testing.T) {
	for _, size := range []int{1, 100_000} {
		run(t, nil, func(f *fixture) {
			writer, watcher := f.connect(), f.connect()
			writer.do(create("/later", wire.ModePersistent))
			before := writer.do(set("/later", strings.Repeat("x", size))).Zxid
			f.hold()
			writer.send(set("/", "new"), set("/later", "new"))
			f.store.Listen(&afterCommit{state.Answered, func() {
				if reply := watcher.do(wire.Request{Op: wire.OpGetData, Path: "/later", Watch: true}); reply.Zxid != before || len(reply.Data) != size {
					f.t.Errorf("%d bytes at zxid %d; want %d at %d", len(reply.Data), reply.Zxid, size, before)
				}
			}})
			f.commit()
			if watcher.do(ping); len(watcher.Events) != 1 || watcher.Events[0].Path != "/later" {
				f.t.Errorf("events %+v", watcher.Events)
			}
		})
	}
}

// Each node changes only once, so a watch that is set just too late never fires.
func TestWatchesThatRaceWithABatchMissNoChange(t *testing.T) {
	run(t, nil, func(f *fixture) {
		writer, watcher := f.connect(), f.connect()
		for round := range 100 {
			var creates, lookups []wire.Request
			for i := range 50 {
				path := fmt.Sprint("/raced", round, "-", i)
				creates = append(creates, create(path, wire.ModePersistent))
				lookups = append(lookups, wire.Request{Op: wire.OpExists, Path: path, Watch: true})
			}
			slices.Reverse(lookups) // so that the two meet
			f.hold()
			writer.send(creates...)
			synctest.Wait()
			var batch sync.WaitGroup
			batch.Go(func() { f.applyHeld() })
			watcher.send(lookups...)
			awaited := map[string]bool{}
			hear := func() {
				for _, event := range watcher.TakeEvents() {
					if !awaited[event.Path] {
						f.t.Fatalf("the event for %s has no reply before it", event.Path)
					}
					delete(awaited, event.Path)
				}
			}
			for _, req := range lookups {
				reply, err := watcher.Receive(req.Op)
				f.must(err)
				if hear(); reply.Code == wire.NoNode {
					awaited[req.Path] = true
				}
			}
			batch.Wait()
			for range creates {
				writer.receive(wire.OpCreate, wire.OK)
			}
			watcher.do(ping)
			if hear(); len(awaited) > 0 {
				f.t.Fatalf("no event for %v", awaited)
			}
		}
	})
}

func TestNobodyHearsOfAWriteBeforeItIsPublished(t *testing.T) {
	run(t, nil, func(f *fixture) {
		writer, watcher := f.connect(), f.connect()
		watcher.do(watchAll)
		synctest.Wait()
		before := f.front.FramesSent()
		writer.setSlowly(func() {
			f.front.SendNow()
			if synctest.Wait(); f.front.FramesSent() != before {
				f.t.Error("a reply or an event has been sent")
			}
		})
		writer.receive(wire.OpSetData, wire.OK)
		if watcher.do(ping); len(watcher.Events) != 1 {
			f.t.Errorf("events %+v", watcher.Events)
		}
	})
}

func TestResumedSessionSeesTheWritesOfItsOldConnection(t *testing.T) {
	run(t, nil, func(f *fixture) {
		old, c := f.connect(), f.dial()
		f.hold()
		old.send(set("/", "new"))
		synctest.Wait()
		f.must(old.Close())
		f.must(c.SendBytes(wire.AppendConnectRequest(nil, new(old.Resume()))))
		c.send(get("/"))
		time.Sleep(time.Second) // for the server to see that the client has not hung up
		f.store.Listen(&afterCommit{state.Connected, func() { until(f.aReaderWaits) }})
		if n := f.commit(); n != 2 {
			f.t.Fatalf("%d commands in the batch", n)
		}
		_, err := c.Frame()
		f.must(err)
		if data := c.receive(wire.OpGetData, wire.OK).Data; string(data) != "new" {
			f.t.Errorf("read %q", data)
		}
	})
}

func TestOnlySyncsThatArriveTogetherShareARound(t *testing.T) {
	run(t, nil, func(f *fixture) {
		c := f.connect()
		for range 3 {
			before, requests := f.reports.Load(), slices.Repeat([]wire.Request{syncRoot, get("/")}, 5)
			c.send(requests...)
			for _, req := range requests {
				c.receive(req.Op, wire.OK)
			}
			if rounds := f.reports.Load() - before; rounds != 1 {
				f.t.Errorf("%d rounds", rounds)
			}
		}
	})
}
