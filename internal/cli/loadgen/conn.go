package loadgen

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"os"
	"sync"
	"time"

	"github.com/paddock-zk/paddock/internal/proto/wire"
	"github.com/paddock-zk/paddock/zk"
)

// A Target is the servers, and how to be let in.
type Target struct {
	Hosts   []string      // host:port; connections are dealt to them in turn
	Timeout time.Duration // of sessions, and of any wait for a server; 0 means 30 seconds
	TLS     *tls.Config
	Digest  string // "user:password"
	SASL    zk.SASLMechanism
}

const (
	// grace is how long replies are still awaited once the context has ended,
	// so that sessions can be closed in good order.
	grace = 2 * time.Second
	// maxSASLSteps is more than any mechanism needs.
	maxSASLSteps = 16
)

// A conn is one connection with its session, used by one goroutine at a time.
// It never reconnects: a load that lost one would measure something else.
type conn struct {
	socket   net.Conn
	stream   io.ReadWriter // the socket, or its descriptor while a poller has that
	host     string
	frames   *wire.FrameReader
	out      []byte
	sent     int // requests that have a place in out, or have left it
	answered int
	timeout  time.Duration
	unwatch  func() bool
}

// open returns n connections whose servers have seen root.
func (t Target) open(ctx context.Context, root string, n, size int) ([]*conn, error) {
	if len(t.Hosts) == 0 {
		return nil, errors.New("no server is named")
	}
	conns := make([]*conn, n)
	err := inParallel(n, 16, func(k int) (err error) {
		host := t.Hosts[k%len(t.Hosts)]
		if conns[k], err = t.dial(ctx, host, size); err == nil {
			err = t.startSession(ctx, conns[k], root)
		}
		if err != nil {
			return fmt.Errorf("opening one of %d connections, to %s: %w", n, host, err)
		}
		return nil
	})
	if err != nil {
		closeAll(conns)
		return nil, cmp.Or(ctx.Err(), err)
	}
	return conns, nil
}

func (t Target) dial(ctx context.Context, host string, size int) (*conn, error) {
	plain := &net.Dialer{Timeout: cmp.Or(t.Timeout, 30*time.Second)}
	dial := plain.DialContext
	if t.TLS != nil {
		dial = (&tls.Dialer{NetDialer: plain, Config: t.TLS}).DialContext
	}
	socket, err := dial(ctx, "tcp", host)
	if err != nil {
		return nil, err
	}
	c := &conn{socket: socket, stream: socket, host: host, timeout: plain.Timeout}
	c.frames = wire.NewFrameReader(c, size+wire.DefaultMaxFrame)
	c.extend(ctx)
	c.unwatch = context.AfterFunc(ctx, func() { _ = socket.SetDeadline(time.Now().Add(grace)) })
	return c, nil
}

func (t Target) startSession(ctx context.Context, c *conn, root string) error {
	if err := c.handshake(); err != nil {
		return fmt.Errorf("no session, perhaps because of maxClientCnxns: %w", err)
	}
	if t.SASL != nil {
		if err := c.exchange(ctx, t.SASL); err != nil {
			return fmt.Errorf("SASL: %w", err)
		}
	}
	if t.Digest != "" {
		c.out = wire.AppendRequest(c.out, wire.XidAuth, &wire.Request{Op: wire.OpAuth, Scheme: "digest", Data: []byte(t.Digest)})
		if err := c.flush(); err != nil {
			return err
		}
		if _, err := c.expect(wire.XidAuth); err != nil {
			return err
		}
	}
	_, err := c.call(&wire.Request{Op: wire.OpSync, Path: root})
	return err
}

func (c *conn) handshake() error {
	c.out = wire.AppendConnectRequest(c.out, &wire.ConnectRequest{
		Timeout: int32(min(c.timeout.Milliseconds(), math.MaxInt32)), Password: make([]byte, wire.PasswordSize),
	})
	if err := c.flush(); err != nil {
		return err
	}
	frame, err := c.frames.Next()
	if err != nil {
		return err
	}
	reply, err := wire.DecodeConnectReply(frame)
	if err == nil && reply.Timeout <= 0 {
		return zk.ErrSessionExpired
	}
	return err
}

func (c *conn) exchange(ctx context.Context, mechanism zk.SASLMechanism) error {
	name, _, _ := net.SplitHostPort(c.host)
	exchange, err := mechanism.Start(ctx, name)
	if err != nil {
		return err
	}
	var challenge []byte
	for range maxSASLSteps {
		response, done, err := exchange.Step(challenge)
		if done || err != nil {
			return err
		}
		body, err := c.call(&wire.Request{Op: wire.OpSASL, Data: append([]byte{}, response...)})
		if err != nil {
			return err
		}
		challenge = append([]byte{}, wire.NewDecoder(body).Buffer()...)
	}
	return errors.New("the exchange does not end")
}

// extend gives the server another timeout's worth of time, unless ctx has ended.
func (c *conn) extend(ctx context.Context) {
	if ctx.Err() == nil {
		c.setTimeout(c.timeout)
	}
}

// setTimeout fails only on a closed socket, which the next read reports.
func (c *conn) setTimeout(d time.Duration) { _ = c.socket.SetDeadline(time.Now().Add(d)) }

// xid numbers the nth request. It wraps before it reaches the special values.
func xid(n int) int32 { return int32(n&(1<<30-1)) + 1 }

func (c *conn) Read(b []byte) (int, error) { return c.stream.Read(b) }

func (c *conn) flush() error {
	_, err := c.stream.Write(c.out)
	c.out = c.out[:0]
	return err
}

func (c *conn) send(r *wire.Request) error {
	c.out = wire.AppendRequest(c.out, xid(c.sent), r)
	c.sent++
	return c.flush()
}

// receive returns the body of the next reply, valid until the next read.
func (c *conn) receive() ([]byte, error) {
	body, err := c.expect(xid(c.answered))
	if !notYet(err) {
		c.answered++
	}
	return body, err
}

// notYet reports whether a read gave up before a whole frame had come. It may be tried again.
func notYet(err error) bool { return err != nil && errors.Is(err, os.ErrDeadlineExceeded) }

func (c *conn) expect(xid int32) ([]byte, error) {
	for {
		frame, err := c.frames.Next()
		if err != nil {
			return nil, fmt.Errorf("%w: %w", zk.ErrConnectionLost, err)
		}
		h, body, err := wire.DecodeReplyHeader(frame)
		switch {
		case err != nil:
			return nil, wrongf("%w", err)
		case h.IsKeepAlive():
			continue
		case h.Xid != xid:
			return nil, wrongf("it has xid %d, not %d", h.Xid, xid)
		case h.Code != wire.OK:
			return nil, zk.Code(h.Code)
		}
		return body, nil
	}
}

func (c *conn) call(r *wire.Request) ([]byte, error) {
	if err := c.send(r); err != nil {
		return nil, err
	}
	return c.receive()
}

func (c *conn) create(path string, data []byte) error {
	body, err := c.call(&wire.Request{Op: wire.OpCreate, Path: path, Data: data, ACL: wire.OpenACL()})
	if err != nil {
		return fmt.Errorf("creating %s: %w", path, err)
	}
	return checkPath(body, []byte(path))
}

// closeAll ends the sessions. One that cannot be closed expires, and owns nothing.
func closeAll(conns []*conn) {
	for _, c := range conns {
		if c != nil {
			c.unwatch()
			c.setTimeout(grace)
			_ = c.send(&wire.Request{Op: wire.OpCloseSession})
		}
	}
	for _, c := range conns {
		if c != nil {
			_, _ = c.receive()
			c.socket.Close()
		}
	}
}

// inParallel calls f for 0 to n-1 on so many goroutines, each of which stops at
// its first error. It returns the first of those.
func inParallel(n, goroutines int, f func(k int) error) (first error) {
	var running sync.WaitGroup
	var once sync.Once
	for g := range min(n, goroutines) {
		running.Go(func() {
			for k := g; k < n; k += goroutines {
				if err := f(k); err != nil {
					once.Do(func() { first = err })
					return
				}
			}
		})
	}
	running.Wait()
	return first
}
