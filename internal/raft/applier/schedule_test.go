package applier

import (
	"testing"

	"github.com/paddock-zk/paddock/internal/raft/logstore"
)

func TestAShortageThatHasPassedCallsForNoSnapshot(t *testing.T) {
	const stateSize = 1 << 30
	free := int64(stateSize)
	a := &Applier{store: &snapshotList{kept: []uint64{10, 20, 30}}, cfg: Config{
		StateSize: func() int64 { return stateSize },
		FreeSpace: func() logstore.Space { return logstore.Space{Log: free, Snapshots: free} },
	}}
	if a.state.newBytes = surveyBytes; !a.dueEarly() {
		t.Error("none is due on a disk that is nearly full")
	}
	if free = 3 * stateSize; a.dueEarly() {
		t.Error("one is due after the space has been freed")
	}
}

func TestUnderHeavyLoadASmallFileOfALargeStateIsNotWrittenMoreOften(t *testing.T) {
	const file, stateSize = 100 << 20, 500 << 20
	a := &Applier{snapshotState: stateSize}
	if a.state.newBytes = file; a.dueAsConfigured(file) {
		t.Error("one is due after a log of a fifth of the state")
	}
	if a.load.light = true; !a.dueAsConfigured(file) {
		t.Error("none is due once the load is light")
	}
	if a.state.newBytes = stateSize / 2; !a.dueAsConfigured(file) {
		t.Error("none is due after a log of half the state")
	}
}
