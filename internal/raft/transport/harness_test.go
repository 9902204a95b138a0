package transport

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/testutil/memnet"
)

const cluster = 7

// A network is memnet's in a bubble, or the real loopback.
type network struct {
	listen  func(addr string) (net.Listener, error)
	dial    func(ctx context.Context, addr string) (net.Conn, error)
	timeout time.Duration
}

func inMemory() network {
	n := memnet.New()
	return network{n.Listen, n.Dial, time.Second}
}

func loopback() network {
	return network{
		func(addr string) (net.Listener, error) { return net.Listen("tcp", addr) },
		func(ctx context.Context, addr string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", addr)
		},
		time.Minute,
	}
}

// An end is a transport and a handler that records what arrives.
type end struct {
	*Transport
	hello    Hello
	messages chan string
	lost     chan uint64
	onStream func(io.Reader) error
	progress atomic.Int64
	calls    atomic.Int64 // for probes, connections and streams

	mu  sync.Mutex
	log strings.Builder
}

func (n network) start(t *testing.T, server uint64, tune ...func(*end, *Config)) *end {
	t.Helper()
	ln, err := n.listen("127.0.0.1:0")
	must(t, err)
	e := &end{
		hello:    Hello{Cluster: cluster, Server: server, RaftID: 100 + server, Addr: ln.Addr().String(), FlowControl: true},
		messages: make(chan string, 100), lost: make(chan uint64, 100),
		onStream: func(io.Reader) error { return nil },
	}
	cfg := Config{Server: server, Dial: n.dial, Timeout: n.timeout, Logger: slog.New(slog.NewTextHandler(e, nil))}
	for _, f := range tune {
		f(e, &cfg)
	}
	e.Transport = New(cfg, e)
	e.Serve(ln)
	t.Cleanup(e.Close)
	return e
}

func (e *end) Hello() Hello            { return e.hello }
func (e *end) Probed(Hello)            { e.calls.Add(1) }
func (e *end) Receiving(Hello)         { e.progress.Add(1) }
func (e *end) Connected(Hello)         { e.calls.Add(1) }
func (e *end) Disconnected(from Hello) { e.lost <- from.Server }
func (e *end) Receive(from Hello, message []byte) {
	e.messages <- fmt.Sprintf("%d: %s", from.Server, message)
}
func (e *end) ReceiveStream(_ Hello, r io.Reader) error {
	e.calls.Add(1)
	return e.onStream(r)
}

func (e *end) Write(p []byte) (int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.log.Write(p)
}

func (e *end) logged() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.log.String()
}

func (e *end) knows(others ...*end) {
	for _, other := range others {
		e.SetAddr(other.hello.Server, other.hello.Addr)
	}
}

func (e *end) Send(server uint64, lane Lane, message []byte) bool {
	var o Outgoing
	likely := e.Queue(&o, server, lane, Message{Head: message})
	o.Flush()
	return likely
}

// tell sends a message, which must be the next that to receives.
func (e *end) tell(t *testing.T, to *end, text string) {
	t.Helper()
	e.Send(to.hello.Server, Control, []byte(text))
	select {
	case got := <-to.messages:
		if want := fmt.Sprintf("%d: %s", e.hello.Server, text); got != want {
			t.Fatalf("received %.50q, want %.50q", got, want)
		}
	case <-time.After(time.Minute):
		t.Fatalf("%q never arrived; the sender logged:\n%s", text, e.logged())
	}
}

// openStream opens an empty stream, which passes the checks that messages do.
func (e *end) openStream(t *testing.T, server uint64) error {
	return e.Stream(t.Context(), server, func(io.Writer) error { return nil })
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got error %v, want one with %q", err, part)
	}
}
