package applier

import (
	"math"
	"time"

	"github.com/paddock-zk/paddock/internal/raft/logstore"
)

// This file decides when to take a snapshot, and how much history to keep with it.

const (
	// smallSnapshot is the size up to which the configured thresholds count as they are.
	smallSnapshot = 4 << 20
	// A log calls for a snapshot once it is logPerState times the size of the state,
	// but no less than shortLog, since a snapshot has a fixed cost too.
	logPerState = 4
	shortLog    = 8 << 20
	// surveyBytes is how much log is applied between looks at the state's size and the disk.
	surveyBytes = 1 << 20
	// logReserve is the free space that the log should have for the writes that
	// arrive while a snapshot is written.
	logReserve = 64 << 20

	// The load is light if less than lightLoad bytes are applied in a LoadInterval. A steady load just
	// below that causes lightLoadDivisor times as many bytes of snapshots, for as long as it lasts.
	lightLoad = 128 << 10
	// A snapshot waits for a log as large as the last snapshot, divided by one of these.
	// Under heavy load that bounds the writing for each command. Under light load there is
	// time to spare, and it keeps a restart's replay shorter than its loading of the snapshot.
	heavyLoadDivisor, lightLoadDivisor = 2, 16
)

// LoadInterval is the time over which the load is measured.
const LoadInterval = time.Second

// A loadGauge measures the load, but only while a light one would call for a snapshot.
type loadGauge struct {
	wanted, running bool
	from            uint64 // state.allBytes when the measuring began
	// light is the result, and counts only for the next decision.
	light bool
}

// MeasureLoad follows each Run. If it returns true, the driver must queue a Job
// with LoadMeasured once LoadInterval has passed.
func (a *Applier) MeasureLoad() bool {
	if !a.load.wanted || a.load.running {
		return false
	}
	a.load = loadGauge{running: true, from: a.state.allBytes}
	return true
}

// A survey is the size of the state and the room on the disk, at one moment.
type survey struct {
	newBytes  uint64 // of log since the last snapshot
	stateSize int64
	free      logstore.Space
}

func (a *Applier) takeSurvey() survey {
	v := survey{newBytes: a.state.newBytes, free: logstore.Space{Log: math.MaxInt64, Snapshots: math.MaxInt64}}
	if a.cfg.StateSize != nil {
		v.stateSize = a.cfg.StateSize()
	} else if kept := a.store.Snapshots(); len(kept) > 0 {
		v.stateSize = a.store.SnapshotSize(kept[len(kept)-1])
	}
	if a.cfg.FreeSpace != nil {
		v.free = a.cfg.FreeSpace()
	}
	return v
}

// nearlyFull reports that the disks cannot afford more than one snapshot and the log after it.
func (v survey) nearlyFull() bool { return v.shortfall() > 0 }

// shortfall returns how much more free space would end that.
func (v survey) shortfall() int64 {
	log, snapshots := SpaceNeeded(v.stateSize)
	return max(log-v.free.Log, snapshots-v.free.Snapshots)
}

// SpaceNeeded returns the free bytes below which the disks of the log and of the snapshots are nearly full.
func SpaceNeeded(stateSize int64) (log, snapshots int64) {
	return logReserve + 2*stateSize, 2 * stateSize
}

// fitsSnapshot reports that one more snapshot would not make the log's disk critical.
func (v survey) fitsSnapshot() bool {
	if v.free.Shared {
		v.free.Log -= v.stateSize
	}
	return !v.critical()
}

// critical reports that the disk cannot afford to keep log for a slow follower either.
func (v survey) critical() bool { return v.free.Log < logReserve/2 }

// dueEarly reports whether the state is so small, or the disk so full, that a snapshot
// should not wait for the configured thresholds.
func (a *Applier) dueEarly() bool {
	if a.state.newBytes < a.surveyed.newBytes {
		a.surveyed = survey{} // it is from before the last snapshot
	}
	// A shortage is checked each time. It may be only that of a snapshot being written,
	// and would then call for the next as soon as that is done.
	short := a.surveyed.newBytes > 0 && a.surveyed.nearlyFull()
	if short || a.state.newBytes-a.surveyed.newBytes >= surveyBytes {
		a.surveyed = a.takeSurvey()
	}
	v := a.surveyed
	switch log := int64(v.newBytes); {
	case log == 0:
		return false
	case log >= max(shortLog, logPerState*v.stateSize):
		return true
	default:
		return v.nearlyFull() && (log >= min(v.stateSize/8, v.free.Log/2) || len(a.store.Snapshots()) > 1)
	}
}

// dueAsConfigured takes the size of the newest snapshot.
func (a *Applier) dueAsConfigured(size int64) bool {
	s, light := &a.state, a.load.light
	reached := s.newCommands >= a.cfg.SnapshotEntries || s.newBytes >= a.cfg.SnapshotBytes
	dueAt := func(divisor, size int64) bool { return reached && divisor*int64(s.newBytes)+smallSnapshot >= size }
	a.load.wanted, a.load.light = dueAt(lightLoadDivisor, size), false
	// A file may be far smaller than its state, and then takes longer to write than its size suggests.
	return dueAt(heavyLoadDivisor, max(size, a.snapshotState)) || light && a.load.wanted
}

// retain returns how many snapshots to keep.
func (a *Applier) retain(v survey) int {
	if v.nearlyFull() {
		return 1
	}
	return a.cfg.RetainSnapshots
}
