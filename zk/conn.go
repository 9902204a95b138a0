package zk

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/paddock-zk/paddock/internal/base/socket"
	"github.com/paddock-zk/paddock/internal/proto/wire"
)

// A conn is one connection to a server.
type conn struct {
	host, addr string
	raw        net.Conn
	stream     net.Conn // reads and writes raw, through TLS if there is any
	frames     *wire.FrameReader

	sent    time.Time // when the handshake left
	resumes bool      // it named a session
	reply   wire.ConnectReply
}

// local reports whether a read-only server opened the session, so that the others don't know it.
func (c *conn) local() bool { return c.reply.ReadOnly && !c.resumes }

// close skips TLS's close_notify, which could block on a stalled peer.
func (c *conn) close() { c.raw.Close() }

// name returns the host without its port.
func (c *conn) name() string {
	if name, _, err := net.SplitHostPort(c.host); err == nil {
		return name
	}
	return c.host
}

// within runs f, and closes the connection under it if ctx ends first.
func (c *conn) within(ctx context.Context, f func() error) error {
	stop := context.AfterFunc(ctx, c.close)
	err := f()
	if !stop() {
		return ctx.Err()
	}
	return err
}

// open dials addr and has greet speak first. The connection is closed if that fails.
func (d *dialer) open(ctx context.Context, host, addr string, greet func(*conn) error) (*conn, error) {
	raw, err := d.opts.dial(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	c := &conn{host: host, addr: addr, raw: raw, stream: socket.Preemptive(raw)}
	if cfg := d.opts.tls; cfg != nil {
		if cfg.ServerName == "" {
			cfg = cfg.Clone()
			cfg.ServerName = c.name()
		}
		c.stream = tls.Client(c.stream, cfg)
	}
	c.frames = wire.NewFrameReader(c.stream, d.opts.maxReply)
	if err := c.within(ctx, func() error { return greet(c) }); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (d *dialer) handshake(ctx context.Context, host, addr string, hello wire.ConnectRequest) (*conn, error) {
	return d.open(ctx, host, addr, func(c *conn) error {
		c.sent, c.resumes = time.Now(), hello.SessionID != 0
		frame, err := c.roundTrip(wire.AppendConnectRequest(nil, &hello))
		if errors.Is(err, io.EOF) {
			return fmt.Errorf("the server hung up on the handshake (no quorum, too many connections, or it wants TLS): %w", err)
		}
		if err == nil {
			c.reply, err = wire.DecodeConnectReply(frame)
		}
		switch r := c.reply; {
		case err != nil:
			return fmt.Errorf("handshake: %w", err)
		case hello.SessionID == 0 && (r.Timeout <= 0 || r.SessionID == 0):
			return errors.New("the server granted no session")
		case r.ReadOnly && !hello.ReadOnly:
			return ErrReadOnly
		}
		return nil
	})
}

func (c *conn) roundTrip(frame []byte) ([]byte, error) {
	if _, err := c.stream.Write(frame); err != nil {
		return nil, err
	}
	return c.frames.Next()
}

// exchange makes one request on a connection that has no other traffic. A
// refusal is returned as a Code.
func (c *conn) exchange(ctx context.Context, xid int32, r *wire.Request) (reply wire.Reply, err error) {
	err = c.within(ctx, func() error {
		frame, err := c.roundTrip(wire.AppendRequest(nil, xid, r))
		if err != nil {
			return err
		}
		h, body, err := wire.DecodeReplyHeader(frame)
		switch {
		case err != nil:
			return err
		case h.Xid != xid:
			return fmt.Errorf("reply with xid %d is out of order", h.Xid)
		case h.Code != wire.OK:
			return Code(h.Code)
		}
		return reply.DecodeBody(r.Op, body)
	})
	return reply, err
}
