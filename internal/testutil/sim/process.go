package sim

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/paddock-zk/paddock/internal/raft/applier"
	"github.com/paddock-zk/paddock/internal/raft/bootstrap"
	"github.com/paddock-zk/paddock/internal/raft/core"
	"github.com/paddock-zk/paddock/internal/raft/membership"
	lines "github.com/paddock-zk/paddock/internal/server/membership"
)

// A process is one run of a server. It drives a Node and an Applier as package replica
// does, with events in place of goroutines, and is that Node's Effects.
type process struct {
	*peers
	w    *world
	host *host
	ctx  context.Context // ends with the process
	stop context.CancelFunc

	// settings are the host's, as they were at the start.
	settings []membership.Server

	node    *core.Node
	applier *applier.Applier
	machine *machine
	batcher core.Batcher
	front   front

	writer, applying worker
	writes, saving   []core.Write // those that wait, and those on their way to the disk
	jobs             []core.Job

	frozen  bool
	overdue []func() // what fell due while it was frozen
	failure error    // from the effect Fail
	changed bool     // from the effect Changed
	leadsIn uint64   // the term, if it leads
}

func (h *host) start() {
	w, s := h.w, h.w.scenario
	w.tracef(h.id, "start with disk %x", h.disk.id)
	w.result.Starts++
	p := &process{w: w, host: h, settings: h.settings}
	p.ctx, p.stop = context.WithCancel(context.Background())
	p.peers, p.front, p.machine = newPeers(p), front{p: p}, newMachine(p)
	p.writer, p.applying = worker{p: p, work: p.beginWrite}, worker{p: p, work: p.runApplier}
	h.process = p

	log, dir, levels := h.logger(), fmt.Sprint("disk-", h.id), p.machine.levels()
	var err error
	p.applier, err = applier.Recover(p.ctx, applier.Config{
		ID: h.id, Members: h.settings, Dir: dir, Levels: levels,
		SnapshotEntries: s.SnapshotEntries, SnapshotBytes: s.SnapshotBytes, RetainSnapshots: 2, FreeSpace: h.disk.freeSpace,
		Now: h.now, Rand: w.newRand(), Logger: log,
		StateSize: func() int64 { return p.machine.state.SnapshotSize() },
		Inspect:   func() applier.Contents { return applier.Contents{Empty: p.machine.state.Blank()} },
		Consent:   h.consent, Entered: func() { h.consent = bootstrap.WithAllVoters },
	}, h.disk, p.machine)
	if !p.succeeded(err) {
		return
	}
	p.node = core.New(core.Config{
		ID: h.id, Members: h.settings, Self: p.applier.Origin(), Bootstrap: p.applier.Bootstrap(), Levels: levels, Dir: dir,
		Settings:        lines.Report{Lines: linesOf(h.settings), Reconfig: !s.ByLines}.String(),
		ElectionTimeout: electionTimeout, Rand: w.newRand(), Logger: log,
	}, h.disk, p)
	if !p.succeeded(p.applier.Start(p.ctx, p.do)) {
		return
	}
	w.history.checkState(p)
	if len(h.settings) > 0 {
		p.after(h.clock.lasts(tickInterval), p.tick)
	}
	if len(h.settings) > 0 && s.ByLines {
		p.followLines(nil)
	}
	p.front.start()
}

func (p *process) ended() bool { return p.host.process != p }

// end is abrupt. Of the writes on their way to the disk, the first few may arrive.
func (p *process) end() {
	p.w.tracef(p.host.id, "end")
	arrive := p.w.rand.IntN(len(p.saving) + 1)
	p.w.result.WritesLost += len(p.saving) - arrive
	for _, write := range p.saving[:arrive] {
		_ = p.host.disk.save(write.Update()) // a later start finds what is wrong with it
	}
	p.host.process = nil
	p.stop()
	p.w.network.review()
}

// succeeded ends the process at an error. Only a full disk is an excuse for one.
func (p *process) succeeded(err error) bool {
	if err != nil && !p.ended() {
		p.w.tracef(p.host.id, "failed: %v", err)
		if !errors.Is(err, errDiskFull) {
			p.w.violate(KeepsRunning, "server %d stopped: %v", p.host.id, err)
		}
		p.host.crash(min(300*ms, p.host.disk.full.left(p.w)))
	}
	return !p.ended()
}

// after runs f once d has passed and the process is not frozen, unless it has ended.
func (p *process) after(d time.Duration, f func()) {
	p.w.after(d, func() {
		switch {
		case p.ended():
		case p.frozen:
			p.overdue = append(p.overdue, f)
		default:
			f()
		}
	})
}

// do is the process's [applier.Do].
func (p *process) do(input func(*core.Node)) {
	if p.ended() {
		return
	}
	input(p.node)
	p.node.Drain()
	if p.succeeded(p.failure) && p.changed {
		p.changed = false
		p.w.history.checkRole(p)
	}
}

func (p *process) tick() {
	p.do((*core.Node).Tick)
	p.after(p.host.clock.lasts(tickInterval), p.tick)
}

func (p *process) propose(sender uint64, command []byte) {
	p.w.traffic.proposed(len(command))
	if p.batcher.Add(sender, core.Prepare(command)) {
		p.writer.wake()
	}
}

// A worker stands for a goroutine that waits to be woken. Its work must lead to a call of rest.
type worker struct {
	p           *process
	work        func()
	busy, woken bool
}

func (k *worker) wake() {
	if k.woken = true; !k.busy {
		k.busy = true
		k.p.after(k.p.lag(), k.run)
	}
}

func (k *worker) run() {
	k.woken = false
	k.work()
}

func (k *worker) rest() {
	if k.busy = false; k.woken {
		k.wake()
	}
}

// lag is how long a goroutine waits for a processor. Now and then that is long.
func (p *process) lag() time.Duration {
	if p.w.rand.IntN(16) == 0 {
		return between(p.w.rand, 0, 10*ms)
	}
	return between(p.w.rand, time.Microsecond, 100*time.Microsecond)
}

func (p *process) beginWrite() {
	p.do(func(n *core.Node) { n.Flush(&p.batcher) })
	if p.saving, p.writes = p.writes, nil; len(p.saving) == 0 {
		p.writer.rest()
		return
	}
	p.after(p.host.disk.timeToSave(p.saving), p.endWrite)
}

func (p *process) endWrite() {
	writes := p.saving
	p.saving = nil
	install, err := applier.Save(p.host.disk, writes)
	if !p.succeeded(err) {
		return
	}
	if install != nil {
		p.Apply(core.Job{Install: install})
	}
	p.after(p.lag(), func() {
		p.do(func(n *core.Node) { n.Written(writes) })
		p.writer.rest()
	})
}

// runApplier does one job at a time, so that the state can be checked after each.
func (p *process) runApplier() {
	if p.host.busy.active(p.w) {
		p.after(p.host.busy.left(p.w), p.runApplier)
		return
	}
	n := min(len(p.jobs), 1)
	jobs := p.jobs[:n]
	p.jobs = p.jobs[n:]
	snapshot, err := p.applier.Run(p.ctx, jobs)
	if !p.succeeded(err) {
		return
	}
	p.w.history.checkState(p)
	if snapshot != nil {
		p.after(p.host.disk.timeToSync(0), func() {
			written := snapshot.Write(p.ctx, func(w io.Writer) io.Writer { return w })
			p.after(p.host.disk.timeToSync(0), func() { p.succeeded(snapshot.Finish(written)) })
		})
	}
	if p.applier.MeasureLoad() {
		p.w.result.LoadsMeasured++
		p.after(p.host.clock.lasts(applier.LoadInterval), func() { p.Apply(core.Job{LoadMeasured: true}) })
	}
	p.applying.woken = len(p.jobs) > 0 || p.applying.woken
	p.applying.rest()
}

func (p *process) Write(w core.Write) {
	p.writes = append(p.writes, w)
	p.writer.wake()
}

func (p *process) Apply(job core.Job) {
	for _, e := range job.Committed.GetEntries() {
		p.w.history.checkCommitted(p, e)
	}
	p.jobs = append(p.jobs, job)
	p.applying.wake()
}

func (p *process) Answer(q core.Question) {
	p.after(p.lag(), func() {
		answer := p.machine.Answer(q.Term, q.Query)
		p.after(p.lag(), func() { p.do(func(n *core.Node) { n.Answered(q, answer) }) })
	})
}

func (p *process) SetCheckpointTimer(d time.Duration) {
	p.after(p.host.clock.lasts(d), func() { p.do((*core.Node).CheckpointTimerFired) })
}

func (p *process) WakeWriter()    { p.writer.wake() }
func (p *process) WakeApplier()   { p.applying.wake() }
func (p *process) Changed()       { p.changed = true }
func (p *process) Fail(err error) { p.failure = err }
