// Package replica runs a state machine on a Raft group. A standalone server is a
// group of one. Package core makes the decisions and package applier moves the
// machine; this one gives them goroutines, a clock, a log on disk and peers.
//
// No goroutine owns the core's Node. Whoever has input for it calls Replica.do,
// which takes the lock and runs the input; the effects only fill queues. Nothing
// waits for the disk, the machine or the network under that lock, bar reading old
// entries for a lagging follower. Once it is released, the caller writes the input's
// messages to their sockets itself, if that needs no waiting.
//
//	writer        has batches of proposals cut; writes and syncs the log
//	applier       calls the machine, but for Answer and what a standalone writer applies itself
//	ticker        the Node's time; none when standalone
//	checkpointer  the Node's timer for checkpoints
//	peers         the transport's goroutines, which send and receive
//
// Short-lived ones write a snapshot, send one, time the load, probe a server, or answer a
// follower's query.
package replica

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/paddock-zk/paddock/internal/base/wake"
	"github.com/paddock-zk/paddock/internal/raft/applier"
	"github.com/paddock-zk/paddock/internal/raft/core"
	"github.com/paddock-zk/paddock/internal/raft/logstore"
	"github.com/paddock-zk/paddock/internal/raft/transport"
)

// ErrClosed is returned by calls that a Close cut short.
var ErrClosed = errors.New("replica closed")

var errStartCutShort = errors.New("the start was cut short")

// A Replica is one running member. Its methods are safe for concurrent use.
type Replica struct {
	cfg     Config
	log     *slog.Logger
	machine Machine
	store   store
	peers   *transport.Transport // nil when standalone
	applier *applier.Applier     // nil until the data is recovered

	ctx      context.Context // its cause is why the replica stopped
	stop     context.CancelCauseFunc
	wg       sync.WaitGroup
	done     chan struct{}
	closeErr error // set before done closes

	batcher         batcher
	writes          queue[core.Write]
	jobs            queue[core.Job]
	applying        chan struct{} // held while jobs are taken and run
	checkpointTimer chan time.Duration
	snapshot        atomic.Pointer[runningSnapshot] // nil if there is none

	mu      sync.Mutex
	node    *core.Node    // set with applier
	changed chan struct{} // closed and replaced at the effect Changed
	// These gather during one input: its messages, and whether the applier was given a job.
	outgoing transport.Outgoing
	gaveJob  bool
}

// Start recovers the local data into m and returns, whether or not there is a
// quorum. A standalone replica is already its own leader by then, at the
// highest level that it allows. ctx bounds only the start, however long the
// recovery takes; the replica runs until Close.
func Start(ctx context.Context, cfg Config, m Machine) (*Replica, error) {
	cfg = cfg.withDefaults()
	if err := cfg.check(); err != nil {
		return nil, err
	}
	opened, err := logstore.Open(cfg.storeOptions())
	if err != nil {
		return nil, err
	}
	r := &Replica{
		cfg: cfg, log: cfg.Logger, machine: m, store: store{opened},
		done: make(chan struct{}), changed: make(chan struct{}), applying: make(chan struct{}, 1),
		writes: newQueue[core.Write](), jobs: newQueue[core.Job](), checkpointTimer: make(chan time.Duration, 1),
	}
	r.ctx, r.stop = context.WithCancelCause(context.Background())
	cutShort := func() { r.stop(fmt.Errorf("%w: %w", errStartCutShort, ctx.Err())) }
	release := context.AfterFunc(ctx, cutShort)
	r.guard(r.start)
	go r.supervise()
	if cfg.standalone() && r.ctx.Err() == nil {
		r.await(r.ctx, (*core.Node).Established)
	}
	if !release() {
		cutShort() // it may not have run yet
	}
	if r.ctx.Err() != nil {
		<-r.done
		return nil, context.Cause(r.ctx)
	}
	return r, nil
}

func (r *Replica) start() (err error) {
	context.AfterFunc(r.ctx, r.store.Interrupt)
	metered := &meteredStore{store: r.store, ctx: r.ctx, log: r.log}
	if r.applier, err = applier.Recover(r.ctx, r.cfg.forApplier(r.store), metered, r.machine); err != nil {
		return err
	}
	r.node = core.New(r.cfg.forNode(r.applier), r.store, effects{r})
	if !r.cfg.standalone() {
		if err := r.listen(); err != nil {
			return err
		}
	}
	// A member that is in a cluster has a role by the time Start returns.
	if err := r.applier.Start(r.ctx, r.do); err != nil {
		return err
	}
	r.spawn(r.runWriter)
	r.spawn(r.runApplier)
	r.spawn(r.runCheckpointer)
	if !r.cfg.standalone() {
		r.spawn(r.runTicker)
	}
	return nil
}

// supervise takes the replica apart once it has stopped.
func (r *Replica) supervise() {
	<-r.ctx.Done()
	if err := r.Err(); err != nil && !errors.Is(err, errStartCutShort) {
		r.log.Error("replica stopped", "error", err)
	}
	if r.peers != nil {
		r.peers.Close()
	}
	if r.applier != nil {
		// Whoever is inside do may still start a goroutine; later callers are refused.
		r.mu.Lock()
		final := r.node.Stop()
		r.mu.Unlock()
		r.wg.Wait()
		r.applier.Abandon(r.jobs.take())
		if r.Err() == nil {
			r.closeErr = r.applier.PrepareNextStart(context.Background(), final)
		}
	}
	r.closeErr = errors.Join(r.closeErr, r.store.Close())
	close(r.done)
}

// guard stops the replica if f fails. Raft reports broken invariants by
// panicking, which must not end the host process.
func (r *Replica) guard(f func() error) {
	defer func() {
		switch p := recover().(type) {
		case nil:
		case runtime.Error:
			r.log.Error("replica panicked", "stack", string(debug.Stack()))
			r.stop(fmt.Errorf("internal error: %w", p))
		case error:
			r.log.Debug("replica panicked", "stack", string(debug.Stack()))
			r.stop(p)
		default:
			r.log.Error("replica panicked", "stack", string(debug.Stack()))
			r.stop(fmt.Errorf("internal error: %v", p))
		}
	}()
	if err := f(); err != nil {
		r.stop(err)
	}
}

func (r *Replica) spawn(f func() error) { r.wg.Go(func() { r.guard(f) }) }

// do is the replica's [applier.Do]: it runs an input with the lock held, and drains
// the Node. It does nothing once the replica has stopped.
func (r *Replica) do(input func(*core.Node)) {
	// Messages go at once, so that the followers' disks work beside the leader's. But a job
	// has clients waiting for it, and the messages that come with one only tell of the commit.
	if outgoing, gaveJob := r.runLocked(input); gaveJob {
		wake.Signal(r.jobs.ready)
		outgoing.Release()
	} else {
		outgoing.Flush()
	}
}

// runLocked is the part of do that holds the lock.
func (r *Replica) runLocked(input func(*core.Node)) (outgoing transport.Outgoing, gaveJob bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ctx.Err() != nil {
		return outgoing, false
	}
	r.outgoing, r.gaveJob = transport.Outgoing{}, false
	r.guard(func() error {
		input(r.node)
		r.node.Drain()
		return nil
	})
	return r.outgoing, r.gaveJob
}

// await waits until a condition on the leadership holds or ctx ends.
func (r *Replica) await(ctx context.Context, holds func(*core.Node) bool) {
	for {
		r.mu.Lock()
		ok, changed := holds(r.node), r.changed
		r.mu.Unlock()
		if ok {
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

// Done is closed once the replica has stopped, by Close or by a failure, and
// has released its folders.
func (r *Replica) Done() <-chan struct{} { return r.done }

// Err returns the failure that stopped the replica. It is nil while the replica
// runs and after a clean Close.
func (r *Replica) Err() error {
	if err := context.Cause(r.ctx); !errors.Is(err, ErrClosed) {
		return err
	}
	return nil
}

// Close stops the replica; a leader first hands over. It returns Err, or a
// failure to close the files. The machine must not call it.
func (r *Replica) Close() error {
	r.handOver()
	r.stop(ErrClosed)
	<-r.done
	if err := r.Err(); err != nil {
		return err
	}
	return r.closeErr
}

// handOver passes the leadership on, waiting an election timeout at most.
func (r *Replica) handOver() {
	tried := false
	r.do(func(n *core.Node) { tried = n.HandOver() })
	if tried {
		ctx, cancel := context.WithTimeout(r.ctx, r.cfg.ElectionTimeout)
		defer cancel()
		r.await(ctx, (*core.Node).Following)
	}
}
