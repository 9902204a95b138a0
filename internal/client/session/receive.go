package session

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/paddock-zk/paddock/internal/proto/wire"
)

// ErrClosed is how Receive reports that the server has confirmed Close.
var ErrClosed = errors.New("session closed")

// An AuthError means that the server will not accept this client on any connection.
type AuthError struct {
	Code   wire.Code
	Scheme string // of the refused credential, if one was
}

func (e *AuthError) Error() string {
	if e.Scheme == "" {
		return e.Code.String()
	}
	return fmt.Sprintf("server refused the credential of scheme %q", e.Scheme)
}

// Receive takes one frame's payload. After any error the caller must Detach.
func (c *Core) Receive(frame []byte, now time.Time) error {
	h, body, err := wire.DecodeReplyHeader(frame)
	if err != nil {
		return fmt.Errorf("reply header: %w", err)
	}
	if h.IsKeepAlive() {
		c.Heard(now)
		return nil
	}
	if h.Xid != wire.XidEvent {
		return c.answer(h, body, nil, now)
	}
	ev, err := wire.DecodeEvent(h, body)
	if err != nil {
		return fmt.Errorf("watch event: %w", err)
	}
	c.clock.heard = now
	if c.watches.fire(ev) && c.cfg.OnEvent != nil {
		c.cfg.OnEvent(ev)
	}
	return nil
}

// Skip takes the header of a frame that is too large to read. Only the call
// that it answers fails, with cause.
func (c *Core) Skip(header []byte, cause error, now time.Time) error {
	h, _, err := wire.DecodeReplyHeader(header)
	if err != nil || h.Xid <= 0 {
		return cause
	}
	return c.answer(h, nil, cause, now)
}

func (c *Core) answer(h wire.ReplyHeader, body []byte, skipped error, now time.Time) error {
	q, overtook := c.match(h)
	if q == nil {
		return fmt.Errorf("reply with xid %d is out of order", h.Xid)
	}
	f := *q.first()
	q.drop()
	c.clock.heard, c.watches.echo = now, ""
	err := connectionError(h.Code)
	c.writeFailed = err != nil && f.changesData()
	if err == nil && !overtook {
		c.trust.answered(f.sent, now)
		if h.Code == wire.OK && f.op.IsWrite() {
			c.trust.confirm(f.confirms, f.sent)
		}
		// A ping's zxid may be ahead of the events that have been sent.
		if f.call != nil {
			c.zxid = max(c.zxid, h.Zxid)
		}
	}
	if f.call == nil {
		return errors.Join(err, c.ownReply(&f, h.Code))
	}
	return errors.Join(err, c.callReply(&f, h.Code, body, skipped))
}

// match returns the queue whose first request h answers, or nil. Replies come in order,
// except those that Apache produces ahead of its pipeline, which say nothing of the session.
func (c *Core) match(h wire.ReplyHeader) (q *fifo[inFlight], overtook bool) {
	if h.Xid == wire.XidAuth && c.auths.len() > 0 {
		return &c.auths, true
	}
	waiting := c.pending.all()
	switch h.Code {
	case wire.Unimplemented, wire.NotReadOnly, wire.AuthRequired, wire.Throttled:
		if i := slices.IndexFunc(waiting, func(f inFlight) bool { return f.xid == h.Xid }); i >= 0 {
			c.pending.promote(i)
			return &c.pending, true
		}
	default:
		if len(waiting) > 0 && waiting[0].xid == h.Xid {
			return &c.pending, false
		}
	}
	return nil, false
}

// connectionError returns an error if code ends the connection, not just one request.
func connectionError(code wire.Code) error {
	switch {
	case code == wire.AuthRequired:
		return &AuthError{Code: code}
	case Disconnects(code):
		return fmt.Errorf("server answered %q", code)
	}
	return nil
}

// Disconnects reports whether code is about the connection or the session, and
// so says nothing of the request that it answers.
func Disconnects(code wire.Code) bool {
	switch code {
	case wire.SessionExpired, wire.SessionMoved, wire.UnknownSession, wire.ConnectionLoss, wire.OperationTimeout:
		return true
	}
	return false
}

// Denies reports whether code judges the request itself, so that sending it
// later or on another connection would fare no better.
func Denies(code wire.Code) bool {
	return code != wire.OK && code != wire.Throttled && !Disconnects(code)
}

func (c *Core) ownReply(f *inFlight, code wire.Code) error {
	switch f.op {
	case wire.OpPing, wire.OpMulti, wire.OpRemoveWatches:
		return nil
	case wire.OpCloseSession:
		if code == wire.OK || code == wire.SessionExpired {
			return ErrClosed
		}
	case wire.OpAuth:
		if Denies(code) {
			// While restoring, the auths in flight are the last of the credentials.
			return &AuthError{Code: code, Scheme: c.credentials[len(c.credentials)-c.auths.len()-1].Scheme}
		}
	}
	if code != wire.OK {
		return fmt.Errorf("server refused %v: %v", f.op, code)
	}
	if c.restores--; c.restores == 0 && c.phase == restoring {
		c.phase = ready
		c.watches.restored()
	}
	return nil
}

func (c *Core) callReply(f *inFlight, code wire.Code, body []byte, failure error) (fatal error) {
	k := f.call
	if !k.done && failure == nil {
		if err := k.decode(code, body); err != nil {
			failure = fmt.Errorf("reply to %v: %w", f.op, err)
			fatal = failure
		}
	}
	if f.entry != nil && !c.watches.answered(f.entry, k.Watcher, f.op, code, !k.done && failure == nil) {
		fatal = fmt.Errorf("server refused a watch that others rely on: %v", code)
	}
	if k.cred != nil && code == wire.OK {
		c.remember(*k.cred)
	}
	k.finish(failure)
	return fatal
}

func (k *Call) decode(code wire.Code, body []byte) (err error) {
	r := &k.Reply
	switch {
	case code != wire.OK:
		r.Op, r.Code = k.op, code
	case k.op == wire.OpMulti || k.op == wire.OpMultiRead:
		err = r.DecodeSteps(k.op, body, k.steps)
		for i := range r.Steps {
			r.Steps[i].Data = clone(r.Steps[i].Data)
		}
	default:
		err = r.DecodeBody(k.op, body)
		r.Data = clone(r.Data)
	}
	return err
}

// clone is bytes.Clone without the cost of growing a slice.
func clone(b []byte) []byte {
	if b == nil {
		return nil
	}
	own := make([]byte, len(b))
	copy(own, b)
	return own
}
