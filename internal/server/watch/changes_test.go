package watch_test

import (
	"runtime"
	"sync"
	"testing"

	"github.com/paddock-zk/paddock/internal/proto/wire"
	"github.com/paddock-zk/paddock/internal/server/watch"
)

func TestWatchIsRefusedOnlyIfItsPathHasChangedSinceItsVersion(t *testing.T) {
	var table watch.Table[int]
	table.Changing("/changed", 7)
	for _, c := range []struct {
		path string
		seen watch.Version
		want watch.Outcome
	}{{"/changed", 6, watch.Stale}, {"/changed", 7, watch.Added}, {"/changed", watch.Current, watch.Added}, {"/other", 6, watch.Added}} {
		got := table.AddSince(1, c.path, watch.Data, c.seen)
		if has := table.Remove(1, c.path, watch.Data); got != c.want || has != (c.want == watch.Added) {
			t.Errorf("%+v: the outcome is %d, and the watch is there: %v", c, got, has)
		}
	}
}

// during has do called once, in the middle of the next use of a Table that has been given to OnCompare.
type during struct{ do func() }

func (d *during) compared() {
	if do := d.do; do != nil {
		d.do = nil
		do()
	}
}

func TestChangeInTheMiddleOfAnAddUndoesOnlyThat(t *testing.T) {
	var table watch.Table[int]
	var hook during
	table.OnCompare(hook.compared)
	table.Add(1, "/p", watch.Children)
	hook.do = func() { table.Changing("/p", 2) }
	if got := table.AddSince(1, "/p", watch.Data, 1); got != watch.Stale {
		t.Errorf("the outcome is %d", got)
	}
	if table.Has(1, "/p", watch.Data) || !table.Has(1, "/p", watch.Children) || table.Count() != 1 {
		t.Errorf("%d watches are left, or not the earlier one", table.Count())
	}
}

// The change does not pass by while the watcher's entry is being replaced, and after
// it has waited, no new watch gets in the way of the rest of its batch.
func TestChangeWaitsForAnAddOnItsPathAndThenKeepsOthersOut(t *testing.T) {
	var table watch.Table[int]
	var hook during
	var change sync.WaitGroup
	table.OnCompare(hook.compared)
	table.Add(1, "/p", watch.Data)
	table.Add(2, "/q", watch.Data)
	told := 0
	hook.do = func() {
		table.Changing("/unwatched", 2)
		table.Fire(wire.NodeDataChanged, "/unwatched", nil) // it would never return if it took the lock
		table.Changing("/p", 2)
		change.Go(func() { table.Fire(wire.NodeDataChanged, "/p", func(int, watch.Kinds) { told++ }) })
		for table.Waiting() == 0 {
			runtime.Gosched()
		}
	}
	table.AddSince(1, "/p", watch.Children, 1)
	change.Wait()
	if within, after := table.AddSince(1, "/r", watch.Data, 1), table.AddSince(1, "/r", watch.Data, 2); told != 1 || within != watch.Stale || after != watch.Added {
		t.Errorf("%d were told; another path has the outcome %d within the batch, and %d after it", told, within, after)
	}
}
