// Package frontend serves client connections from the replicated state.
//
// Each connection has a reader, which answers reads itself and proposes writes
// to the log. The dispatcher hears of each commit from the store, and queues what
// the senders send. An idle connection is parked, and has no goroutine.
//
// Replies and events share one queue per connection. An event must come before any reply
// that shows its change, and after the reply that has set its watch. Events take their
// places while the store is locked. Reads do without that lock, and latest.go says how
// they keep the order.
//
// A large request is not read, and a large reply not built, until a budget has room
// for it. While a reader waits for that, or for its client, the watchdog keeps the
// client's session and connection alive. Readers with much to do take turns.
package frontend

import (
	"context"
	"errors"
	"log/slog"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/paddock-zk/paddock/internal/proto/wire"
	"github.com/paddock-zk/paddock/internal/server/activity"
	"github.com/paddock-zk/paddock/internal/server/audit"
	"github.com/paddock-zk/paddock/internal/server/auth"
	"github.com/paddock-zk/paddock/internal/server/liveness"
	"github.com/paddock-zk/paddock/internal/server/state"
	"github.com/paddock-zk/paddock/internal/server/store"
	"github.com/paddock-zk/paddock/internal/server/watch"
)

// Config is a Frontend's settings. None has a default.
type Config struct {
	Logger *slog.Logger
	// Now gives the time to put in commands.
	Now func() time.Time
	// ServerID becomes the top byte of the ids of sessions opened here.
	ServerID                             uint8
	MinSessionTimeout, MaxSessionTimeout time.Duration
	Rules                                state.Rules
	Auth                                 *auth.Policy
	Limits                               Limits
	// Audit, if it is not nil, hears of each write and its answer.
	Audit *audit.Log
	// Upstream is nil unless the server was told to follow Apache.
	Upstream Upstream

	// ReportInterval is the time between reports to the leader, and between the watchdog's rounds.
	ReportInterval time.Duration
	// QuorumTimeout is how long a report may go unanswered before clients are sent away.
	QuorumTimeout time.Duration
	// ReadOnly serves reads from then on, to clients that ask for it.
	ReadOnly bool
}

// Limits bound what clients can make a Frontend hold.
type Limits struct {
	ConnectionsPerAddress, Connections int // less than 1 is no limit
	HandshakeTimeout                   time.Duration
	RequestBytes                       int
	Outstanding, OutstandingBytes      int
	ThrottleWait                       time.Duration // 0 is no limit
	EventBacklogBytes                  int
	ReplyBacklogBytes, WatchBytes      int
}

// A Log puts commands in order, and has the store of every member apply them.
type Log interface {
	// Propose copies the command. While this server runs, its commands are
	// applied exactly once, and those of a connection in order, unless a snapshot skips them.
	Propose(connID int64, command []byte)
	// Report carries a liveness report to the leader. It returns the answer
	// once leadership is confirmed and this member has caught up. While the
	// Frontend is Serving, the answer may come sooner, with a *liveness.BehindError.
	Report(ctx context.Context, report []byte) ([]byte, error)
	// AddsTooOld reports whether a change would add a server that the leader knows
	// to be too old for the level in force.
	AddsTooOld(ctx context.Context, change *wire.Reconfig) (bool, error)
	// Reconfigure calls apply, which proposes a change of members and waits for
	// it, with the leader's view of the ensemble. It returns once the change
	// has taken effect in Raft, or has had time to.
	Reconfigure(ctx context.Context, apply func(state.Health) error) error
}

// A Mode says which clients a Frontend serves.
type Mode int32

// The modes.
const (
	Unavailable Mode = iota
	Serving
	ReadOnly
)

// ErrStateInDoubt is the error of Log.Report that sends every client away, read-only ones too.
var ErrStateInDoubt = errors.New("the server's state differs from that of other members")

var (
	errNoQuorum = errors.New("the server is out of touch with a quorum")
	errWritable = errors.New("the server has left read-only mode")
	errReplaced = errors.New("the server has skipped ahead to a snapshot")
)

const cacheLine = 128 // at most

// A Frontend serves the clients of one server.
type Frontend struct {
	cfg   Config
	store *store.Store
	// log is set by Run before the mode first leaves Unavailable, and no connection uses it until then.
	log      Log
	mode     atomic.Int32 // a Mode; only Run's goroutine changes it
	reporter *liveness.Reporter
	activity activity.Meter
	// The fields above are read for every request, and those below written for every write.
	_ [cacheLine]byte

	conns   registry
	watches watch.Table[*conn]

	// removed is closed and replaced whenever a session that was ending has gone. The store's lock guards it.
	removed chan struct{}

	// What all connections hold together, to be kept within Config.Limits.
	load     load
	requests budget
	replies  bodies
	events   atomic.Int64 // bytes of memory that unsent events take

	turns   turns
	senders senders
	buffers sync.Pool // of *[]byte, empty, for send queues
	readers sync.Pool // of *reader, from connections that have been parked
	meter   serverMeter
}

// New returns a Frontend that serves what is in st, and listens to it.
func New(cfg Config, st *store.Store) *Frontend {
	processors := min(runtime.GOMAXPROCS(0), runtime.NumCPU()) // a spare one is for waits on the disk
	f := &Frontend{
		cfg: cfg, store: st, reporter: liveness.NewReporter(), turns: make(turns, processors),
		senders:  senders{most: processors},
		meter:    serverMeter{traffic: trafficMeter{shards: make([]trafficShard, processors)}},
		removed:  make(chan struct{}),
		watches:  watch.Table[*conn]{Limit: cfg.Limits.WatchBytes},
		requests: budget{limit: cfg.Limits.OutstandingBytes},
		replies:  bodies{budget: budget{limit: cfg.Limits.ReplyBacklogBytes}, held: map[bodyKey]*body{}, listSizes: map[listKey]func() int{}},
	}
	st.Listen(newDispatcher(f))
	return f
}

// Run keeps in touch with the leader until ctx ends. The Frontend serves
// sessions only while it does.
func (f *Frontend) Run(ctx context.Context, log Log) {
	f.log = log // published by the first change of mode
	var watchdog sync.WaitGroup
	defer watchdog.Wait()
	watchdog.Go(func() { f.watchdog(ctx) })
	f.reporter.Run(ctx, f.cfg.ReportInterval, f.report)
}

func (f *Frontend) report(running context.Context, report []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(running, f.cfg.QuorumTimeout)
	defer cancel()
	answer, err := f.log.Report(ctx, report)
	var behind *liveness.BehindError
	switch {
	case err == nil:
		f.setMode(Serving)
	case errors.As(err, &behind):
	case running.Err() != nil:
		f.mode.Store(int32(Unavailable))
	case errors.Is(err, ErrStateInDoubt):
		if Mode(f.mode.Swap(int32(Unavailable))) != Unavailable {
			f.conns.closeSessionConns(err)
		}
	case f.cfg.ReadOnly && f.bootstrapped():
		f.setMode(ReadOnly)
	default:
		f.setMode(Unavailable)
	}
	return answer, err
}

func (f *Frontend) bootstrapped() (bootstrapped bool) {
	f.store.View(func(s *state.State) { bootstrapped = s.Members() != nil && f.hasTree(s) })
	return bootstrapped
}

// hasTree is false until a server that is to follow Apache has a whole copy of its data.
func (f *Frontend) hasTree(s *state.State) bool {
	phase := s.Migration().Phase
	return phase != state.Copying && (phase != state.NeverFollowed || f.cfg.Upstream == nil)
}

func (f *Frontend) setMode(mode Mode) {
	was := f.Mode()
	if was == mode {
		return
	}
	// Nobody is let in while those of the old mode are sent away.
	f.mode.Store(int32(Unavailable))
	switch was {
	case Serving:
		f.cfg.Logger.Warn("out of touch with a quorum: closing client connections", "waited", f.cfg.QuorumTimeout)
		f.conns.closeSessionConns(errNoQuorum)
	case ReadOnly:
		f.conns.closeSessionConns(errWritable)
	}
	f.mode.Store(int32(mode))
	if mode != Unavailable {
		f.cfg.Logger.Info("serving clients", "readOnly", mode == ReadOnly)
	}
}

// Mode returns which clients are being served.
func (f *Frontend) Mode() Mode { return Mode(f.mode.Load()) }

// Sync waits until this server has applied every write that was acknowledged,
// anywhere, before the call. It fails if there is no quorum for Config.QuorumTimeout.
func (f *Frontend) Sync(ctx context.Context) error {
	if err := f.reporter.Confirm(ctx, nil); err != nil || f.cfg.Upstream == nil {
		return err
	}
	return f.cfg.Upstream.Sync(ctx, 0)
}
