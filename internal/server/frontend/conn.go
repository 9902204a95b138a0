package frontend

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/paddock-zk/paddock/internal/base/socket"
	"github.com/paddock-zk/paddock/internal/proto/wire"
	"github.com/paddock-zk/paddock/internal/server/auth"
	"github.com/paddock-zk/paddock/internal/server/liveness"
	"github.com/paddock-zk/paddock/internal/server/state"
)

// A conn is the part of a client connection that its reader, the senders and the
// dispatcher share.
type conn struct {
	front    *Frontend
	acceptor *acceptor
	raw      net.Conn
	socket   *socket.Conn // of raw; may be nil
	addr     netip.Addr
	port     uint16
	id       int64           // unique in this run of the server, and greater for a later connection
	ctx      context.Context // ends with the connection, and its cause says why
	cancel   context.CancelCauseFunc

	closed    atomic.Bool // set by abort
	abandoned atomic.Bool // set by Abandon
	// parked says that it has no reader. Whoever clears it starts one.
	parked atomic.Bool

	// These belong to the reader, and outlast it.
	tempo  tempo
	proven bool // see claim

	in      readAhead
	out     sendQueue
	backlog backlog
	meter   connMeter

	// wantsSession is set before the handshake looks at the server's mode, so a
	// change of mode either closes the connection or is seen by the handshake.
	wantsSession atomic.Bool
	// endCommand is nil unless the connection is for an operator's command. It is set after client.
	endCommand atomic.Pointer[context.CancelCauseFunc]
	// These are set during the handshake, before any request is read or any watch
	// set, and do not change afterwards.
	client     *auth.Client
	session    int64
	generation int32
	timeout    time.Duration
	lease      *liveness.Lease // stays nil on a read-only server

	// These are what the reader tells the watchdog.
	serving   atomic.Bool  // the handshake is over
	waiting   atomic.Int32 // a waitKind
	partial   atomic.Bool  // part of a frame has come since the watchdog last looked
	claiming  atomic.Bool  // it has a claim on the budget for requests
	unheard   atomic.Bool  // it leaves so much of a request in the socket that no ping can be read
	receiving transfer     // of a large request
	// forReply is the claim for a large reply that has yet to be built, or nil.
	forReply atomic.Pointer[claim]
	// watched belongs to the watchdog.
	watched watched

	// connected gets the result of the handshake's Open or Resume. A connection
	// proposes only one, so the dispatcher always finds room. It is nil afterwards.
	connected chan wire.Code
	// closeUnanswered says that the dispatcher has left the reply to a close to the reader.
	closeUnanswered atomic.Bool
	// dirty and streak belong to the dispatcher.
	dirty  bool
	streak streak
	// released says that its goroutines have ended. The store's lock guards it.
	released bool
}

// A gracefulClose is an error that ends a connection once what is queued for it has been sent.
type gracefulClose struct{ error }

var (
	errNoHandshake = errors.New("no session within the handshake timeout")
	errFinished    = gracefulClose{errors.New("finished")}
)

// lingerTime is how long a gracefulClose waits for the client to take its last reply.
const lingerTime = time.Second

func newConn(ctx context.Context, a *acceptor, raw net.Conn) *conn {
	f := a.front
	c := &conn{front: f, acceptor: a, raw: raw, socket: socket.New(raw), connected: make(chan wire.Code, 1)}
	c.ctx, c.cancel = context.WithCancelCause(ctx)
	if tcp, ok := raw.RemoteAddr().(*net.TCPAddr); ok {
		c.addr, c.port = tcp.AddrPort().Addr().Unmap(), tcp.AddrPort().Port()
	}
	c.out.init(f)
	c.backlog.init(f)
	c.meter.established = time.Now()
	return c
}

// abort closes the connection at once. It never blocks, so the dispatcher may call it.
func (c *conn) abort(why error) {
	c.cancel(why)
	c.raw.Close()
	// The dispatcher leaves out the events of a closed connection, so by then no reply may reach its client.
	c.closed.Store(true)
	c.unpark() // for a reader to release it
}

// serve is the connection's first reader.
func (c *conn) serve(port Port) {
	r := newReader(c)
	if err := r.handshake(port); err != nil {
		r.end(err)
		return
	}
	c.serving.Store(true)
	r.run(true)
}

// run reads until the connection is parked or ends. fresh says that it has just had its handshake.
func (r *reader) run(fresh bool) {
	if err := r.read(fresh); !errors.Is(err, errParked) {
		r.serving.Store(false)
		r.end(err)
	}
}

// end closes the connection, waits for its other goroutines, and releases it.
func (r *reader) end(why error) {
	defer r.acceptor.conns.Done()
	r.endTurn()
	if errors.As(why, new(gracefulClose)) {
		r.linger()
	}
	r.abort(why)
	r.out.endCalls()
	r.in.stop()
	r.release()
}

// linger sends what is queued, and reads on until the client closes. Closing
// with unread input would reset the connection, and could lose the last reply.
func (r *reader) linger() {
	if r.wantsSession.Load() { // a word's answer has the handshake timeout instead
		_ = r.raw.SetDeadline(time.Now().Add(lingerTime))
	}
	if r.flush() != nil {
		return
	}
	for _, stream := range []net.Conn{r.out.stream, r.raw} {
		if half, ok := stream.(interface{ CloseWrite() error }); ok {
			_ = half.CloseWrite()
		}
	}
	_ = r.raw.SetDeadline(time.Now().Add(lingerTime))
	_, _ = io.CopyN(io.Discard, r.raw, int64(r.front.cfg.Limits.RequestBytes))
}

func (c *conn) release() {
	f := c.front
	f.conns.remove(c)
	// Once the lock has been had, the dispatcher knows c to be closed, and queues nothing for it.
	f.store.View(func(*state.State) {
		if c.released = true; c.backlog.empty() || f.conns.writer(c.session, c.generation) != c {
			f.conns.removeWriter(c)
			c.backlog.discard()
		}
	})
	_ = c.out.flush() // fails, and releases what was queued
	f.watches.Drop(c)

	why, level := context.Cause(c.ctx), slog.LevelInfo
	// Before the handshake, such a size is more likely the start of another protocol.
	if size, ok := errors.AsType[*wire.FrameSizeError](why); ok && size.Size > 0 && c.wantsSession.Load() {
		f.cfg.Logger.Warn("closed a connection: its request is larger than jute.maxbuffer allows",
			c.who(), "requestBytes", size.Size, "limit", size.Limit)
		return
	}
	if errors.Is(why, errFinished) || errors.Is(why, io.EOF) || errors.Is(why, context.Canceled) {
		level = slog.LevelDebug
	}
	f.cfg.Logger.Log(c.ctx, level, "connection closed", c.who(), "reason", why)
}

func (c *conn) who() slog.Attr {
	return slog.Group("", "client", c.raw.RemoteAddr().String(), "session", fmt.Sprintf("%#x", uint64(c.session)))
}
