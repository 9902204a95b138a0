package replica

import (
	"time"

	"github.com/paddock-zk/paddock/internal/base/wake"
	"github.com/paddock-zk/paddock/internal/raft/applier"
	"github.com/paddock-zk/paddock/internal/raft/core"
)

// effects is the replica as its Node sees it. Its methods run under Replica.mu.
// Those that concern the network are in peers.go.
type effects struct{ *Replica }

func (e effects) Write(w core.Write) { e.writes.push(w) }
func (e effects) WakeWriter()        { wake.Signal(e.writes.ready) }
func (e effects) WakeApplier()       { wake.Signal(e.jobs.ready) }
func (e effects) Fail(err error)     { e.stop(err) }

// Apply leaves waking the applier to whoever gave the input.
func (e effects) Apply(job core.Job) {
	e.jobs.add(job)
	e.gaveJob = true
}

// SetCheckpointTimer finds room: the Node does not set the timer again before it has fired.
func (e effects) SetCheckpointTimer(d time.Duration) { e.checkpointTimer <- d }

func (e effects) Changed() {
	close(e.changed)
	e.changed = make(chan struct{})
}

// runWriter is the group commit: what gathers during one fsync goes into the next.
func (r *Replica) runWriter() error {
	var recent recentSize
	for r.writes.wait(r.ctx) {
		r.do(func(n *core.Node) { n.Flush(&r.batcher) })
		writes := r.writes.take()
		if len(writes) == 0 {
			continue
		}
		size := entryBytes(writes)
		r.awaitRoom(size)
		r.cfg.Recorder.BeginWrite()
		install, err := applier.Save(r.store, writes)
		r.cfg.Recorder.EndWrite()
		if err != nil {
			return err
		}
		if install != nil {
			r.jobs.push(core.Job{Install: install})
		}
		recent.note(size)
		r.reportWritten(writes, recent <= lightBatch)
	}
	return nil
}

func entryBytes(writes []core.Write) (size int64) {
	for _, w := range writes {
		for _, e := range w.Update().Entries {
			size += int64(len(e.GetData()))
		}
	}
	return size
}

// lightBatch is the most bytes of commands that are answered sooner if the applier need not be woken.
const lightBatch = 1 << 10

// A recentSize is that of the last batch, or more if one shortly before it was larger.
// A heavy load has small batches among its large ones.
type recentSize int64

func (s *recentSize) note(size int64) {
	if size > 0 {
		*s = max(recentSize(size), min(*s, 4*lightBatch)*3/4)
	}
}

// reportWritten tells the Node, which on a standalone server commits the writes. Under a light
// load the writer then applies them itself, so that their replies leave before it next waits
// for the disk. In an ensemble it never does, since peers wait for its next write.
func (r *Replica) reportWritten(writes []core.Write, light bool) {
	written := func(n *core.Node) { n.Written(writes) }
	if light && r.cfg.standalone() {
		select {
		case r.applying <- struct{}{}:
			if _, gaveJob := r.runLocked(written); gaveJob {
				r.guard(r.runJobs)
			}
			<-r.applying
			return
		default:
		}
	}
	r.do(written)
}

func (r *Replica) runApplier() error {
	for r.jobs.wait(r.ctx) {
		r.applying <- struct{}{}
		r.guard(r.runJobs)
		<-r.applying
	}
	return nil
}

// runJobs needs r.applying. A failure must stop the replica before that is released, or later
// commands would be applied to a state that is half changed.
func (r *Replica) runJobs() error {
	if r.ctx.Err() != nil {
		return nil
	}
	snapshot, err := r.applier.Run(r.ctx, r.jobs.take())
	if err != nil {
		return err
	}
	if snapshot != nil {
		r.startSnapshot(snapshot)
	}
	if r.applier.MeasureLoad() {
		r.spawn(r.timeLoad)
	}
	return nil
}

func (r *Replica) timeLoad() error {
	if wake.Sleep(r.ctx, applier.LoadInterval) {
		r.jobs.push(core.Job{LoadMeasured: true})
	}
	return nil
}

func (r *Replica) runTicker() error {
	ticker := time.NewTicker(r.cfg.ElectionTimeout / core.TimeoutTicks)
	defer ticker.Stop()
	for {
		select {
		case <-r.ctx.Done():
			return nil
		case <-ticker.C:
			r.do((*core.Node).Tick)
		}
	}
}

func (r *Replica) runCheckpointer() error {
	for {
		select {
		case <-r.ctx.Done():
			return nil
		case d := <-r.checkpointTimer:
			wake.Sleep(r.ctx, d)
			r.do((*core.Node).CheckpointTimerFired)
		}
	}
}
