// Package applier does the work of a Raft member that waits for its state machine or
// its disk: it recovers the state, applies each committed command once, holds the
// state to its checkpoints, and writes and restores snapshots. It is plain sequential
// code over a Store and a Machine, with no goroutines, locks or clock of its own, so
// a server and the simulator run the same.
package applier

import (
	"context"
	"log/slog"
	"slices"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/paddock-zk/paddock/internal/raft/core"
	"github.com/paddock-zk/paddock/internal/raft/logstore"
)

// Do runs an input on the member's Node, alone, and drains the Node. Once the member
// has stopped it does nothing. The machine is never called from inside.
type Do func(input func(*core.Node))

// An Applier is one run of one member. Its methods are called one at a time.
type Applier struct {
	cfg   Config
	log   *slog.Logger
	store Store
	do    Do

	state    state
	identity identity // as on disk
	seed     seed
	// logAtStart is the end of the log that Recover found.
	logAtStart logstore.Position

	// jobs are yet to be done, but for the first entriesDone entries of the first.
	jobs        []core.Job
	entriesDone int
	// published is the index that the Node knows to be applied.
	published uint64
	// fetching is set while the Node fetches a snapshot for a reload. No job is done then.
	fetching bool
	// surveyed is the latest survey since the last snapshot, or the zero value.
	surveyed survey
	// snapshotState is the state's size when this run last took a snapshot, or 0.
	snapshotState int64
	load          loadGauge
	// warnedFree is the free space at the last warning of a shortage that goes on, or 0.
	warnedFree int64
}

// Run does the jobs, after any that an earlier call left. It never waits for a peer:
// during a reload it leaves jobs for later, and the Node wakes it. If it returns a
// snapshot, the driver must write that. An error must stop the member.
func (a *Applier) Run(ctx context.Context, jobs []core.Job) (*PendingSnapshot, error) {
	a.jobs = append(a.jobs, jobs...)
	err := a.reloadIfDiverged(ctx)
	done := 0
	for err == nil && done < len(a.jobs) && !a.fetching && ctx.Err() == nil {
		// A job counts as done even if it fails, because it has closed its snapshot.
		if err = a.runJob(ctx, a.jobs[done]); !a.fetching {
			done, a.entriesDone = done+1, 0
		}
	}
	a.jobs = slices.Delete(a.jobs, 0, done)
	if err != nil {
		return nil, err
	}
	return a.considerSnapshot(), nil
}

// Abandon releases jobs that will never be run, and those that Run has left.
func (a *Applier) Abandon(jobs []core.Job) {
	for _, job := range append(a.jobs, jobs...) {
		if job.Install != nil {
			_ = job.Install.Close() // only read
		}
	}
	a.jobs = nil
}

func (a *Applier) runJob(ctx context.Context, job core.Job) error {
	switch {
	case job.Committed != nil:
		return a.applyCommitted(ctx, job.Committed)
	case job.Install != nil:
		return a.install(ctx, job.Install)
	case job.LoadMeasured:
		a.load = loadGauge{light: a.state.allBytes-a.load.from < lightLoad}
		return nil
	case job.Vote != nil:
		return a.saveVote(*job.Vote)
	case job.Found != nil:
		info := *job.Found
		info.Time = a.cfg.Now().UnixMicro()
		return a.enter(ctx, info)
	}
	return a.enter(ctx, *job.Join)
}

// applyCommitted returns in the middle if a reload begins.
func (a *Applier) applyCommitted(ctx context.Context, committed *pb.Message) error {
	s := &a.state
	for _, e := range committed.Entries[a.entriesDone:] {
		change, err := s.apply(e)
		if err != nil {
			return err
		}
		a.entriesDone++
		if change != nil {
			a.do(func(n *core.Node) { n.ChangeApplied(e.GetIndex(), change, s.RaftConfig) })
		}
		if s.checks.mismatch != nil {
			return a.handleMismatch(ctx)
		}
		if err := a.restoreIfReached(ctx); err != nil {
			return err
		}
	}
	progress := s.progress()
	a.do(func(n *core.Node) { n.Applied(committed, progress) })
	a.published = s.Index
	return nil
}

// install restores the snapshot that Raft has taken from the leader.
func (a *Applier) install(ctx context.Context, reader core.SnapshotReader) error {
	s := &a.state
	if err := s.restore(ctx, reader); err != nil {
		return err
	}
	if s.checks.mismatch != nil {
		return s.checks.mismatch
	}
	a.log.Info("installed a snapshot from the leader", "index", s.Index)
	a.store.PurgeSnapshots()
	snapshot, progress := s.describe(a.store), s.progress()
	a.do(func(n *core.Node) { n.Installed(snapshot, progress) })
	a.published = s.Index
	return a.endReload()
}

// replaying reports whether the state has yet to pass the log that Recover found.
func (a *Applier) replaying() bool {
	return a.state.Index < a.logAtStart.Index && a.state.Term <= a.logAtStart.Term
}

// Save is the work of the log's writer, which runs beside the Applier. It makes the
// writes durable, with one fsync. If they install a snapshot, it returns that: the
// driver must queue it as a Job before it tells the Node that they are Written.
func Save(store Store, writes []core.Write) (install core.SnapshotReader, err error) {
	updates := make([]logstore.Update, len(writes))
	var installed *logstore.Position
	for i, w := range writes {
		if updates[i] = w.Update(); updates[i].Install != nil {
			installed = updates[i].Install
		}
	}
	if err := store.Save(updates...); err != nil || installed == nil {
		return nil, err
	}
	return store.OpenSnapshot(installed.Index)
}
