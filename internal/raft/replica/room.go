package replica

import (
	"io"
	"sync/atomic"
	"time"

	"github.com/paddock-zk/paddock/internal/base/wake"
	"github.com/paddock-zk/paddock/internal/raft/applier"
)

// On a disk that is nearly full, heavy writes could take the space that a snapshot
// needs, and without that snapshot the log is never trimmed. So they wait for it.

const (
	// lightWrites is how much is logged beside a snapshot in any case.
	lightWrites = 1 << 20
	// spareBytes is what heavy writes leave free, for the log's own upkeep.
	spareBytes = 32 << 20
	roomRetry  = 10 * time.Millisecond
)

// A runningSnapshot is one that is being written, or whose log is being trimmed.
type runningSnapshot struct {
	size   int64        // an estimate
	logged atomic.Int64 // bytes of entries since it began
}

func (r *Replica) startSnapshot(p *applier.PendingSnapshot) {
	running := &runningSnapshot{size: p.Size()}
	r.snapshot.Store(running)
	r.spawn(func() error {
		defer r.snapshot.CompareAndSwap(running, nil) // the next may have begun
		began := time.Now()
		err := p.Write(r.ctx, func(w io.Writer) io.Writer { return newPacedWriter(r.ctx, w, running) })
		if err == nil {
			r.cfg.Recorder.SnapshotWritten(time.Since(began))
		}
		return p.Finish(err)
	})
}

// awaitRoom returns once the writes leave room for the running snapshot, or that has ended.
func (r *Replica) awaitRoom(size int64) {
	running := r.snapshot.Load()
	if running == nil {
		return
	}
	logged := running.logged.Add(size)
	for size > 0 && logged > lightWrites && r.snapshot.Load() == running {
		free, needed := r.store.FreeSpace(), size+spareBytes
		if free.Shared {
			needed += max(0, running.size-free.Unfinished)
		}
		if free.Log >= needed || !wake.Sleep(r.ctx, roomRetry) {
			return
		}
	}
}
