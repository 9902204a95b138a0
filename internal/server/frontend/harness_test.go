package frontend_test

import (
	"context"
	"io"
	"log/slog"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paddock-zk/paddock/internal/proto/wire"
	"github.com/paddock-zk/paddock/internal/server/auth"
	"github.com/paddock-zk/paddock/internal/server/frontend"
	"github.com/paddock-zk/paddock/internal/server/liveness"
	"github.com/paddock-zk/paddock/internal/server/state"
	"github.com/paddock-zk/paddock/internal/server/store"
	"github.com/paddock-zk/paddock/internal/testutil/memnet"
	"github.com/paddock-zk/paddock/internal/testutil/rawclient"
)

const (
	term          = 1
	timeout       = time.Minute
	quorumTimeout = 2 * time.Second
	address       = "127.0.0.1:2181"
)

// A fixture is a front end and its store, on fake time. It stands in for the log,
// so a test decides when commands commit, and in which batches.
type fixture struct {
	t       *testing.T
	front   *frontend.Frontend
	store   *store.Store
	open    func() (net.Conn, error)
	tracker liveness.Tracker
	cutOff  atomic.Bool // reports go unanswered
	reports atomic.Int64
	// bytesRead is what the front end has taken from all its sockets.
	bytesRead atomic.Int64

	mu       sync.Mutex
	held     bool     // commands wait for commit
	pending  [][]byte // proposed and not applied
	proposed int
}

// run runs test on a front end that is serving; configure may be nil.
func run(t *testing.T, configure func(*frontend.Config), test func(*fixture)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		f, network := newFixture(t, configure), memnet.New()
		listener, err := network.Listen(address)
		f.must(err)
		f.open = func() (net.Conn, error) { return network.Dial(t.Context(), address) }
		defer f.serve(frontend.Port{Listener: countingListener{listener, &f.bytesRead}})()
		synctest.Wait()
		test(f)
	})
}

func newFixture(t *testing.T, configure func(*frontend.Config)) *fixture {
	cfg := frontend.Config{
		Logger: slog.New(slog.DiscardHandler), Now: time.Now, ServerID: 1, Auth: new(auth.Policy),
		MinSessionTimeout: time.Second, MaxSessionTimeout: timeout, ReportInterval: 250 * time.Millisecond, QuorumTimeout: quorumTimeout,
		Limits: frontend.Limits{
			HandshakeTimeout: 10 * time.Second, RequestBytes: 1 << 20, Outstanding: 1000, OutstandingBytes: 10 << 20,
			EventBacklogBytes: 1 << 20, ReplyBacklogBytes: 100 << 20,
		},
	}
	if configure != nil {
		configure(&cfg)
	}
	f := &fixture{t: t, store: store.New(cfg.Logger, 0)}
	f.front = frontend.New(cfg, f.store)
	return f
}

// serve runs the front end until stop is called.
func (f *fixture) serve(port frontend.Port) (stop func()) {
	ctx, cancel := context.WithCancel(f.t.Context())
	port.Word = ruok
	var running sync.WaitGroup
	running.Go(func() { f.front.Run(ctx, f) })
	running.Go(func() { f.front.Serve(ctx, port) })
	return func() {
		cancel()
		running.Wait()
	}
}

type countingListener struct {
	net.Listener
	read *atomic.Int64
}

func (l countingListener) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	return countingConn{c, l.read}, err
}

type countingConn struct {
	net.Conn
	read *atomic.Int64
}

func (c countingConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.read.Add(int64(n))
	return n, err
}

func ruok(word string) func(io.Writer) {
	if word != "ruok" {
		return nil
	}
	return func(w io.Writer) { _, _ = io.WriteString(w, "imok") }
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) Propose(_ int64, command []byte) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.proposed++
	if f.held {
		f.pending = append(f.pending, slices.Clone(command))
	} else {
		f.apply(true, command)
	}
}

func (f *fixture) Report(ctx context.Context, report []byte) ([]byte, error) {
	if f.reports.Add(1); f.cutOff.Load() {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	return f.tracker.Answer(term, report), nil
}

func (f *fixture) AddsTooOld(context.Context, *wire.Reconfig) (bool, error) { return false, nil }

func (f *fixture) Reconfigure(_ context.Context, apply func(state.Health) error) error {
	return apply(state.Health{Settled: true})
}

func (f *fixture) apply(local bool, commands ...[]byte) {
	if err := f.store.Apply(term, local, slices.Values(commands)); err != nil {
		f.t.Errorf("the replica would have stopped: %v", err)
	}
}

// applyRemote applies a command as if another member had proposed it.
func (f *fixture) applyRemote(command interface{ Append([]byte) []byte }) {
	f.apply(false, command.Append(nil))
}

// hold makes the commands that follow wait for commit.
func (f *fixture) hold() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.held = true
}

// commit lets the front end propose all that it will, applies that as one batch,
// ends the hold, and returns the number of commands.
func (f *fixture) commit() int {
	synctest.Wait()
	return f.applyHeld()
}

func (f *fixture) applyHeld() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	batch := f.pending
	f.held, f.pending = false, nil
	f.apply(true, batch...)
	return len(batch)
}

func (f *fixture) proposals() int {
	synctest.Wait()
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.proposed
}

// A client is a raw connection whose failures fail the test.
type client struct {
	*rawclient.Conn
	f *fixture
}

func (f *fixture) dial() client {
	f.t.Helper()
	conn, err := f.open()
	f.must(err)
	return client{rawclient.New(conn), f}
}

func (f *fixture) connect() client {
	f.t.Helper()
	c := f.dial()
	f.must(c.Handshake(wire.ConnectRequest{Timeout: int32(timeout.Milliseconds())}))
	return c
}

func (c client) send(requests ...wire.Request) {
	c.f.t.Helper()
	c.f.must(c.Send(requests...))
}

// sendBody sends a request whose body may be anything.
func (c client) sendBody(op wire.Op, body []byte) error {
	b, start := wire.BeginFrame(nil)
	return c.SendBytes(wire.EndFrame(append(wire.AppendInt(wire.AppendInt(b, 1), int32(op)), body...), start))
}

func (c client) receive(op wire.Op, want wire.Code) rawclient.Reply {
	c.f.t.Helper()
	reply, err := c.Receive(op)
	if err != nil || reply.Code != want {
		c.f.t.Fatalf("%v: %v, error %v; want %v", op, reply.Code, err, want)
	}
	return reply
}

func (c client) do(req wire.Request) rawclient.Reply {
	c.f.t.Helper()
	c.send(req)
	return c.receive(req.Op, wire.OK)
}

// requireClosed fails unless the server hangs up with nothing more to say.
func (c client) requireClosed() {
	c.f.t.Helper()
	began := time.Now()
	if frame, err := c.Frame(); err == nil || time.Since(began) >= timeout/2 {
		c.f.t.Fatalf("the connection is open: frame %x, error %v", frame, err)
	}
}

var ping = wire.Request{Op: wire.OpPing}

func create(path string, mode wire.CreateMode) wire.Request {
	return wire.Request{Op: wire.OpCreate, Path: path, Mode: mode, ACL: wire.OpenACL()}
}

func set(path, data string) wire.Request {
	return wire.Request{Op: wire.OpSetData, Path: path, Data: []byte(data), Version: wire.AnyVersion}
}

func get(path string) wire.Request { return wire.Request{Op: wire.OpGetData, Path: path} }

// fill gives the root n more children, with long names.
func (c client) fill(n int) {
	c.f.t.Helper()
	child := create("/a-name-that-is-long-enough-to-make-the-list-of-them-large-", wire.ModePersistentSequential)
	c.do(wire.Request{Op: wire.OpMulti, Steps: slices.Repeat([]wire.Request{child}, n)})
}
