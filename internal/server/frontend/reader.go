package frontend

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/paddock-zk/paddock/internal/proto/wire"
	"github.com/paddock-zk/paddock/internal/proto/zpath"
	"github.com/paddock-zk/paddock/internal/server/auth"
	"github.com/paddock-zk/paddock/internal/server/state"
	"github.com/paddock-zk/paddock/internal/server/store"
)

// readBuffer is the most that a reader takes from its socket at once. No budget counts it.
const readBuffer = 16 << 10

var errNotAuthenticated = errors.New("the server requires authentication")

// A reader takes a connection's requests off the socket, and answers or proposes
// them. Its own fields belong to its one goroutine, and need no lock.
type reader struct {
	*conn
	frames *wire.FrameReader
	burst  burst
	shift  shift
	// write is the one in hand, and command the buffer in which it is encoded.
	write   state.Write
	command []byte
	// spare is a send queue's buffer, on its way from a connection that is parked to the next to wake.
	spare []byte
	armer armer

	forRequest *claim // for the request in hand, if it is large
	pinged     bool   // the last request was a ping
	// synced says that a sync has succeeded which began after all that frames holds had arrived.
	synced bool
}

// newReader returns a reader for c, with the buffers of an earlier one if there is one to spare.
func newReader(c *conn) *reader {
	r, ok := c.front.readers.Get().(*reader)
	if !ok {
		r = new(reader)
		r.frames = wire.NewFrameReader(readerInput{r}, c.front.cfg.Limits.RequestBytes)
		r.frames.MaxBuffer, r.frames.OnPartial = readBuffer, func() { r.partial.Store(true) }
	}
	c.out.adoptBuffer(r.spare)
	r.conn, r.spare = c, nil
	return r
}

// readerInput is the stream of whichever connection a reader has.
type readerInput struct{ r *reader }

func (i readerInput) Read(p []byte) (int, error) {
	i.r.synced = false
	return i.r.in.Read(p)
}

// recycle gives up a reader that is between bursts, and has consumed all that it has read.
func (r *reader) recycle() {
	pool := &r.front.readers
	*r = reader{frames: r.frames, command: r.command, spare: r.spare, armer: r.armer}
	pool.Put(r)
}

// A burst is the requests that a reader has taken without blocking. They are
// counted together, so that a read touches nothing that connections share.
type burst struct {
	began         time.Time
	frames, bytes int64
	reads         int64 // answered by the reader itself
	unsent        bool  // it has queued something, and not sent it
	// waited ends the burst. Requests that have long been here may take more
	// than a timeout to work through, and must keep the session alive meanwhile.
	waited bool
}

func (b *burst) count(size int) {
	b.frames++
	b.bytes += int64(wire.PrefixSize + size)
}

func (b *burst) answered() {
	b.reads++
	b.unsent = true
}

// read takes requests until the connection ends or is parked. It works in bursts, of all the
// requests that have arrived, and sends their replies in one write. A client
// that does not take its replies stops it there, so that they cannot pile up.
func (r *reader) read(fresh bool) error {
	for first := true; ; first = false {
		buffered := !first && r.frames.Ready()
		newBurst := !buffered || r.burst.waited || r.out.full()
		if newBurst {
			if err := r.endBurst(); err != nil {
				return err
			}
			if (fresh || !first) && r.frames.Empty() && r.mayPark() && r.park() {
				return errParked
			}
		}
		if err := r.takeRequest(buffered, newBurst); err != nil {
			return err
		}
	}
}

func (r *reader) takeRequest(buffered, newBurst bool) error {
	size, err := r.frames.NextSize()
	if err != nil {
		return err
	}
	if size > largeRequest {
		return r.handleLarge(size)
	}
	frame, err := r.frames.Next()
	if err == nil && newBurst {
		err = r.renewLease()
	}
	if err == nil {
		err = r.pace(buffered, newBurst)
	}
	if err != nil {
		return err
	}
	return r.handle(frame)
}

// endBurst sends the burst's replies. The reader calls it before anything that may block.
func (r *reader) endBurst() error {
	r.endTurn()
	if r.lease == nil { // nothing but silence ends a read-only session
		_ = r.raw.SetDeadline(time.Now().Add(r.timeout))
	}
	if r.burst.unsent || r.out.full() {
		return r.flush()
	}
	r.record()
	return nil
}

func (r *reader) flush() error {
	r.record()
	defer r.startWait(waitsForClient)()
	large := r.out.full()
	err := r.out.flush()
	r.burst.unsent, r.proven = false, r.proven || large
	return err
}

// renewLease counts a burst as a heartbeat, and holds it until the leader is
// known to have heard from the session lately. So a member that is cut off
// falls silent, and its clients move on before they expire.
func (r *reader) renewLease() error {
	r.burst.began, r.burst.waited = time.Now(), false
	return r.awaitLease(r.burst.began)
}

func (r *reader) awaitLease(now time.Time) error {
	if r.lease == nil || r.front.reporter.Touch(r.lease, now) {
		return nil
	}
	return r.confirm()
}

func (r *reader) confirm() error {
	r.endTurn()
	defer r.startWait(waitsForServer)()
	return r.front.reporter.Confirm(r.ctx, r.lease)
}

// sync waits until the state has every write that was acknowledged before the request in hand was
// sent. Syncs that arrive together share one round trip to the leader, which began after them all.
func (r *reader) sync() error {
	if r.synced {
		return nil
	}
	if err := r.endBurst(); err != nil {
		return err
	}
	err := r.catchUpWithLeader()
	r.synced = err == nil
	return err
}

func (r *reader) catchUpWithLeader() error {
	r.front.meter.syncs.Add(1)
	defer r.front.meter.syncs.Add(-1)
	if err := r.confirm(); err != nil || r.front.cfg.Upstream == nil {
		return err
	}
	defer r.startWait(waitsForServer)()
	return r.front.cfg.Upstream.Sync(r.ctx, r.session)
}

func (r *reader) handle(frame []byte) error {
	r.burst.count(len(frame))
	xid, op, body, err := wire.DecodeRequestHeader(frame)
	if err != nil {
		return fmt.Errorf("request header: %w", err)
	}
	r.pinged = op == wire.OpPing
	if op != wire.OpAuth && op != wire.OpSASL && !r.client.Credentials().Admitted {
		return r.refuse(xid, 0, &wire.Reply{Code: wire.AuthRequired}, errNotAuthenticated)
	}
	if m := &r.front.activity; m.On() {
		m.Request(r.source(), op, body, wire.PrefixSize+len(frame))
	}
	if op.IsWrite() {
		return r.submit(xid, op, body)
	}

	if r.tryLookup(xid, op, body) {
		r.burst.answered()
		return nil
	}

	var req wire.Request
	err = req.DecodeBody(op, body)
	switch {
	case errors.Is(err, wire.ErrUnknownOp), op == wire.OpCheck:
		return r.refuse(xid, -1, &wire.Reply{Code: wire.Unimplemented}, fmt.Errorf("%v is not a request that a client may send", op))
	case err != nil && (op == wire.OpAuth || op == wire.OpSASL):
		return fmt.Errorf("%v request: %w", op, err)
	case err != nil:
		return r.enqueue(request{xid: xid, op: op, refusal: wire.MarshallingError})
	case op == wire.OpPing:
		return r.ping()
	case (op == wire.OpExists || op == wire.OpGetData) && !r.backlog.empty():
		if data := r.dataSize(&req); data <= largeReply {
			return r.enqueue(request{xid: xid, op: op, path: req.Path, watch: req.Watch, size: len(frame) + data})
		}
	}
	return r.handleAfterWrites(xid, &req)
}

func (r *reader) ping() error {
	if r.backlog.empty() && r.out.pingFrom(r.front.store.Latest()) {
		r.burst.answered()
		return nil
	}
	return r.enqueue(request{xid: wire.XidPing, op: wire.OpPing})
}

// view is Store.ViewUnless, and has the watchdog look after the client while that waits.
func (c *conn) view(concerned func(*store.Unfinished) bool, look func(*state.State)) {
	defer c.startWait(waitsForServer)()
	c.front.store.ViewUnless(concerned, look)
}

// dataSize returns how much data the reply to req would have now.
func (r *reader) dataSize(req *wire.Request) (size int) {
	if req.Op == wire.OpGetData {
		if n := r.front.store.Latest().Nodes().Get(cmp.Or(req.Path, zpath.Root)); n != nil {
			size = len(n.Data)
		}
	}
	return size
}

// enqueue answers a request whose cost is small and fixed. Behind a write it
// joins the backlog, and the dispatcher answers it right after that write.
func (r *reader) enqueue(req request) error {
	if !r.backlog.empty() {
		follows := false
		_, err := r.waitForRoom(req.size, time.Time{}, func() {
			req.began = r.burst.began
			follows = r.backlog.pushRead(req)
		})
		if follows || err != nil {
			return err
		}
	}
	r.view(r.concerned(req.op, req.path, req.watch), func(s *state.State) { r.answerQueued(s, &req) })
	r.burst.answered()
	return nil
}

// handleAfterWrites answers a request that may take long or have a large reply. It
// waits for the connection's writes, so that the dispatcher never does such work.
func (r *reader) handleAfterWrites(xid int32, req *wire.Request) error {
	if err := r.drain(); err != nil {
		return err
	}
	switch req.Op {
	case wire.OpAuth, wire.OpSASL:
		return r.authenticate(xid, req)
	case wire.OpSetWatches, wire.OpSetWatches2:
		r.restoreWatches(req.Watches)
	case wire.OpSync:
		if r.lease == nil {
			return r.enqueue(request{xid: xid, op: req.Op, refusal: wire.NotReadOnly})
		}
		if err := r.sync(); err != nil {
			return err
		}
	}
	if !readsTree(req.Op) {
		r.view(r.concerned(req.Op, req.Path, false), func(s *state.State) { r.answer(s, xid, req) })
	} else if r.trySmall(xid, req) == tooLarge {
		return r.answerLarge(xid, *req)
	}
	r.burst.answered()
	return nil
}

// A tryResult says how far an attempt to answer a read has got.
type tryResult int

const (
	replyQueued   tryResult = iota
	tooLarge                // it is for answerLarge
	needsRoom               // tryLarge has left a claim in forReply
	behindCommand           // the read must follow a command that has yet to be published
)

func (r *reader) authenticate(xid int32, req *wire.Request) error {
	reply := wire.Reply{Op: req.Op}
	var err error
	if req.Op == wire.OpSASL {
		reply.Data, reply.Code, err = r.client.SASL(req.Data)
	} else if err = r.client.Add(req.Scheme, req.Data); err != nil {
		reply.Code = wire.AuthFailed
	}
	if err != nil {
		r.front.meter.authFailures.Add(1)
		r.front.cfg.Logger.Warn("authentication failed", r.who(), "reason", err)
	}
	if errors.Is(err, auth.ErrOtherEnsemble) {
		return cmp.Or[error](r.drain(), gracefulClose{err})
	}
	if reply.Code != wire.OK {
		return r.refuse(xid, 0, &reply, errors.New("authentication failed"))
	}
	r.out.reply(xid, 0, &reply)
	r.burst.answered()
	return nil
}

// refuse sends a last reply, after those before it, and ends the connection.
func (r *reader) refuse(xid int32, zxid int64, reply *wire.Reply, why error) error {
	if err := r.drain(); err != nil {
		return err
	}
	r.out.reply(xid, zxid, reply)
	return gracefulClose{why}
}
