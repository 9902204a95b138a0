package applier

import (
	"context"
	"io"
	"math"

	"github.com/paddock-zk/paddock/internal/base/ctxio"
	"github.com/paddock-zk/paddock/internal/raft/core"
	"github.com/paddock-zk/paddock/internal/raft/logstore"
)

// QuickReplayCommands and quickReplayBytes describe a log that is replayed in
// a few tens of milliseconds.
const (
	QuickReplayCommands = 10_000
	quickReplayBytes    = 8 << 20
)

// considerSnapshot runs between entries. It returns nil if there is nothing to write.
func (a *Applier) considerSnapshot() *PendingSnapshot {
	early, begin := a.dueEarly(), false
	a.do(func(n *core.Node) {
		begin = n.BeginSnapshot((a.dueAsConfigured(n.NewestSnapshot().Size) || early) && !a.replaying())
	})
	if !begin {
		return nil
	}
	v := a.takeSurvey()
	a.warnIfNearlyFull(v)
	a.surveyed, a.snapshotState, a.load.wanted = survey{}, v.stateSize, false
	return &PendingSnapshot{state: a.state.capture(), store: a.store, do: a.do, keepLogAfter: a.keepLogAfter, retain: a.retain(v), survey: v}
}

func (a *Applier) keepLogAfter() (index uint64) {
	a.do(func(n *core.Node) { index = n.KeepLogAfter() })
	return index
}

// warnIfNearlyFull warns when a shortage begins, and again each time that the free space has halved.
func (a *Applier) warnIfNearlyFull(v survey) {
	switch free := min(v.free.Log, v.free.Snapshots); {
	case !v.nearlyFull():
		a.warnedFree = 0
	case a.warnedFree == 0 || free < a.warnedFree/2:
		a.warnedFree = max(free, 1)
		a.log.Warn("the disk is nearly full: keeping one snapshot and a short log; see \"Disk space\" in docs/storage.md",
			"folder", a.cfg.Dir, "freeBytes", free, "moreBytesNeeded", v.shortfall(), "stateBytes", v.stateSize)
	}
}

// A PendingSnapshot is for the driver to write and then to finish, while the Applier goes on.
type PendingSnapshot struct {
	state        frozen
	store        Store
	do           Do
	keepLogAfter func() uint64
	retain       int
	survey       survey
}

// Size estimates that of the file.
func (p *PendingSnapshot) Size() int64 { return p.survey.stateSize }

// Write writes the file, through the writer that pace puts before it.
func (p *PendingSnapshot) Write(ctx context.Context, pace func(io.Writer) io.Writer) error {
	if p.survey.nearlyFull() {
		if err := p.dropHistory(ctx); err != nil {
			return err
		}
	}
	return p.store.WriteSnapshot(p.state.Index, func(w io.Writer) error { return p.state.content(ctx)(pace(w)) })
}

// dropHistory makes room by removing all before the newest snapshot. That history is
// there in case the newest is damaged, so it stays unless the newest can be read. The log
// that a follower needs stays too, if the new snapshot fits beside it.
func (p *PendingSnapshot) dropHistory(ctx context.Context) error {
	kept := p.store.Snapshots()
	if len(kept) == 0 || len(kept) == 1 && p.survey.fitsSnapshot() {
		return nil
	}
	// One past the state has come from the leader meanwhile, and is not applied yet.
	newest := kept[len(kept)-1]
	if newest > p.state.Index || len(kept) > 1 && !isWhole(ctx, p.store, newest) {
		return nil
	}
	keepAfter := uint64(math.MaxUint64)
	if p.survey.fitsSnapshot() {
		keepAfter = p.keepLogAfter()
	}
	return p.store.AddSnapshot(newest, 1, keepAfter)
}

func isWhole(ctx context.Context, store Store, index uint64) bool {
	snapshot, err := store.OpenSnapshot(index)
	if err != nil {
		return false
	}
	defer snapshot.Close()
	_, err = io.Copy(io.Discard, ctxio.Reader(ctx, snapshot))
	return err == nil
}

// Finish takes Write's result, makes the file count and trims the log. It survives
// a failure of Write; an error of its own must stop the member.
func (p *PendingSnapshot) Finish(written error) error {
	if written != nil {
		p.do(func(n *core.Node) { n.SnapshotFailed(written) })
		return nil
	}
	keepAfter := p.keepLogAfter()
	if p.survey.critical() {
		keepAfter = math.MaxUint64
	}
	if err := p.store.AddSnapshot(p.state.Index, p.retain, keepAfter); err != nil {
		return err
	}
	snapshot := p.state.describe(p.store)
	p.do(func(n *core.Node) { n.SnapshotWritten(snapshot) })
	return nil
}

// PrepareNextStart runs after a clean stop, when nothing else uses the store or the
// machine. It checkpoints the tail of the log, and takes a snapshot if the replay
// of that tail would be a fair part of the next start.
func (a *Applier) PrepareNextStart(ctx context.Context, node core.Final) error {
	s := &a.state
	if !node.Sound || s.interrupted || s.checks.mismatch != nil || a.replaying() {
		return nil
	}
	if s.lastCommand > s.checks.checked {
		id := a.identity
		id.Checkpoint = core.IndexedDigest{Index: s.Index, Digest: s.Digest}
		if err := a.saveIdentity(id, logstore.Update{}); err != nil {
			return err
		}
	}
	long := s.newCommands >= QuickReplayCommands || s.newBytes >= quickReplayBytes
	worthwhile := long && 8*int64(s.newBytes)+smallSnapshot >= node.Newest.Size
	// Those counts began again with a snapshot that the stop may have cut short.
	if !worthwhile && !node.Writing {
		return nil
	}
	if err := s.capture().write(ctx, a.store); err != nil {
		a.log.Warn("cannot write a snapshot; the next start replays the log instead", "error", err)
		return nil
	}
	return a.store.AddSnapshot(s.Index, a.retain(a.takeSurvey()), math.MaxUint64)
}
