package frontend

import (
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/paddock-zk/paddock/internal/base/socket"
	"github.com/paddock-zk/paddock/internal/proto/wire"
)

const (
	// highWater is how much output may wait before the reader stops to send it.
	highWater = 64 << 10
	// keptBuffer is the largest buffer that a connection keeps for its next use. Larger
	// ones, up to lentBuffer, go to a pool, so that only a connection with replies unsent has one.
	keptBuffer, lentBuffer = 16 << 10, 160 << 10
	// sharedData is the size from which a reply refers to a node's data rather
	// than copying it. A thousand slow readers of one large node then hold it once.
	sharedData = 1 << 10
	// sendStep is the most that one write hands to the socket, so that a slow reader shows progress.
	sendStep = 128 << 10
)

// A sendQueue is a connection's replies and events, in order. Adding to it never
// blocks. It is bounded by those who add: the reader stops when it is full, large
// replies have a budget, and what the dispatcher adds is bounded by the backlog and
// the limits on events.
type sendQueue struct {
	front    *Frontend
	stream   net.Conn
	socket   *socket.Conn // nil unless it can be written in the place of stream
	progress transfer
	// size is the bytes that are queued or being sent, and eventBytes those of events among them.
	size, eventBytes atomic.Int64

	// sending is a lock, held from taking a batch until it has been written, so that
	// batches leave in order. The dispatcher never waits for it. It is a channel so that
	// testing/synctest counts a goroutine that waits for it as blocked.
	sending chan struct{}
	spare   []byte // the last batch's buffer; guarded by sending

	calls sync.WaitGroup // of the senders, until each has sent its batch

	mu            sync.Mutex // guards the rest; never held across a write to the stream
	called, ended bool       // see beginCall
	queued        sendBatch
	// budgets are those that queued holds memory of, and sendingBudgets those of the batch being sent.
	budgets, sendingBudgets []*budget
	borrows                 bool // the last batch outgrew keptBuffer, so the next is likely to
	last                    lastReply
	sent                    int64 // frames
}

// A sendBatch is what one flush sends.
type sendBatch struct {
	bytes  []byte
	shared []splice
	frames int
	// mark is the latest that the connection has been given. Each sendBatch passes it to the next.
	mark batchMark
	// copiedEvents is how many of bytes are events. eventMemory is that and the size of
	// the splices of events, and is counted in Frontend.events.
	copiedEvents, eventMemory int
	// overflow takes the copies of events once bytes is long. Unlike bytes it grows
	// without moving, and is freed as it is sent. It may be nil.
	overflow *eventLog
}

// A splice is data that goes between two of a sendBatch's bytes.
type splice struct {
	at   int
	data []byte
	hold hold // released once data has been sent; may be nil
}

// A hold is memory that is counted for as long as a connection has it to send.
type hold interface {
	release()
	// source returns the budget that it counts against, or nil if it is events.
	source() *budget
}

type lastReply struct {
	op   wire.Op
	xid  int32
	zxid int64
}

func (q *sendQueue) init(f *Frontend) {
	q.front, q.sending = f, make(chan struct{}, 1)
}

func (q *sendQueue) full() bool { return q.size.Load() > highWater }

// frame queues whatever encode appends.
func (q *sendQueue) frame(encode func([]byte) []byte) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.add(encode(q.queued.bytes))
}

// add takes the queued bytes back with one more frame, and returns its size.
func (q *sendQueue) add(bytes []byte) int {
	size := len(bytes) - len(q.queued.bytes)
	q.queued.bytes = bytes
	q.queued.frames++
	q.size.Add(int64(size))
	return size
}

// reply queues a reply, and returns how many bytes that has copied.
func (q *sendQueue) reply(xid int32, zxid int64, r *wire.Reply) (copied int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.addReply(xid, zxid, r)
}

// addReply is reply for a caller that holds mu.
func (q *sendQueue) addReply(xid int32, zxid int64, r *wire.Reply) (copied int) {
	if q.last.op, q.last.zxid = r.Op, zxid; xid >= 0 { // pings and the like have fixed, negative ones
		q.last.xid = xid
	}
	if q.borrows && len(q.queued.bytes) == 0 {
		if lent, ok := q.front.buffers.Get().(*[]byte); ok {
			q.queued.bytes = *lent
		}
		q.borrows = false
	}
	if r.Op != wire.OpGetData || len(r.Data) < sharedData {
		return q.add(wire.AppendReply(q.queued.bytes, xid, zxid, r))
	}
	head := wire.AppendDataReplyHead(q.queued.bytes, xid, zxid, len(r.Data))
	data := splice{at: len(head), data: r.Data}
	if size, replies := len(r.Data), &q.front.replies; size > largeReply {
		// The node grew while the read waited in the backlog, and the dispatcher cannot wait for room.
		data.hold = replies.use(bodyKey{data: &r.Data[0]}, func() *claim { return replies.budget.force(size) })
	}
	q.queued.shared = append(q.queued.shared, data)
	q.count(data)
	return q.add(wire.AppendStat(head, &r.Stat))
}

func (q *sendQueue) count(s splice) {
	q.size.Add(int64(len(s.data)))
	if s.hold != nil && !slices.Contains(q.budgets, s.hold.source()) {
		q.budgets = append(q.budgets, s.hold.source())
	}
}

// holdUntilSent releases h once all that is queued now has been sent.
func (q *sendQueue) holdUntilSent(h hold) {
	q.mu.Lock()
	defer q.mu.Unlock()
	marker := splice{at: len(q.queued.bytes), hold: h}
	q.queued.shared = append(q.queued.shared, marker)
	q.count(marker)
}

// holds reports whether anything unsent counts against b.
func (q *sendQueue) holds(b *budget) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.Contains(q.budgets, b) || slices.Contains(q.sendingBudgets, b)
}

// events queues a run of events. It copies them, unless told to share them or they
// continue the shared ones before them.
func (q *sendQueue) events(run eventRun, share bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	b, last, memory := &q.queued, q.queued.endingSplice(), 0
	if !share && !last.leadsTo(run) && len(b.bytes) > keptBuffer/2 {
		if b.overflow == nil {
			b.overflow = &eventLog{held: &q.front.events}
		}
		run, share = b.overflow.copy(run), true
	}
	data := run.bytes()
	switch {
	case last.leadsTo(run):
		last.data = last.data[:len(last.data)+len(data)]
	case share:
		run.chunk.acquire()
		b.shared, memory = append(b.shared, splice{at: len(b.bytes), data: data, hold: run.chunk}), int(unsafe.Sizeof(splice{}))
	default:
		b.bytes, memory = append(b.bytes, data...), len(data)
		b.copiedEvents += len(data)
	}
	b.frames += run.frames
	b.eventMemory += memory
	q.front.events.Add(int64(memory))
	q.eventBytes.Add(int64(len(data)))
	q.size.Add(int64(len(data)))
}

// leadsTo reports whether s, which may be nil, ends where run begins.
func (s *splice) leadsTo(run eventRun) bool {
	return s != nil && s.hold == hold(run.chunk) && cap(s.data)-len(s.data) == cap(run.bytes())
}

// endingSplice returns the splice that the batch ends with, if it does.
func (b *sendBatch) endingSplice() *splice {
	if n := len(b.shared); n > 0 && b.shared[n-1].at == len(b.bytes) {
		return &b.shared[n-1]
	}
	return nil
}

// lockSending keeps others from sending.
func (q *sendQueue) lockSending() { q.sending <- struct{}{} }

func (q *sendQueue) unlockSending() { <-q.sending }

func (q *sendQueue) tryLockSending() bool {
	select {
	case q.sending <- struct{}{}:
		return true
	default:
		return false
	}
}

// reservePlace keeps the next place for a reply. The caller holds mu, and must hold sending
// until it has called fillPlace, or chosen to leave the place empty.
func (q *sendQueue) reservePlace() (place int) {
	empty := splice{at: len(q.queued.bytes)}
	q.queued.shared = append(q.queued.shared, empty, empty, empty)
	return len(q.queued.shared) - 3
}

// fillPlace puts the three parts of a reply in a place that reservePlace gave.
func (q *sendQueue) fillPlace(place int, head []byte, contents splice, tail []byte, reply lastReply) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.last = reply
	q.queued.frames++
	for i, part := range [...]splice{{data: head}, contents, {data: tail}} {
		part.at = q.queued.shared[place+i].at
		q.queued.shared[place+i] = part
		q.count(part)
	}
}

// flush sends all that is queued, and waits for any send before it. It releases what
// the queue holds even if it fails, as it does once the connection is closed.
func (q *sendQueue) flush() error {
	q.lockSending()
	defer q.unlockSending()
	q.mu.Lock()
	b := q.take()
	q.mu.Unlock()
	return q.send(&b, q.tryWrite(&b))
}

// take returns all that is queued, for send. The caller holds sending and mu.
func (q *sendQueue) take() sendBatch {
	b := q.queued
	q.queued = sendBatch{bytes: q.spare[:0], mark: b.mark}
	if b.frames > 0 {
		q.borrows = len(b.bytes) > keptBuffer
	}
	q.budgets, q.sendingBudgets = q.sendingBudgets, q.budgets
	return b
}

// tryWrite returns how many of b's bytes it could write without waiting.
func (q *sendQueue) tryWrite(b *sendBatch) int {
	if q.socket == nil || len(b.bytes) == 0 || !b.isOneStep() || !b.mark.hasEnded() {
		return 0
	}
	return q.socket.TryWrite(b.bytes)
}

func (b *sendBatch) isOneStep() bool { return len(b.shared) == 0 && len(b.bytes) <= sendStep }

// send writes what tryWrite has left of b, and releases b. The caller holds sending.
func (q *sendQueue) send(b *sendBatch, written int) error {
	w := batchWriter{queue: q, sent: int64(written)}
	w.write(b)
	q.front.meter.sent(b.frames, w.sent)
	if q.spare = nil; cap(b.bytes) <= keptBuffer {
		q.spare = b.bytes
	} else if cap(b.bytes) <= lentBuffer {
		q.front.buffers.Put(new(b.bytes[:0]))
	}
	if b.eventMemory > 0 {
		q.eventBytes.Add(-int64(b.copiedEvents))
		q.front.events.Add(-int64(b.eventMemory))
	}

	q.mu.Lock()
	defer q.mu.Unlock()
	q.sent += int64(b.frames)
	q.sendingBudgets = q.sendingBudgets[:0]
	return w.err
}

// dropBuffers gives up the buffers that hold nothing, unless a send is under way. It returns one, or nil.
func (q *sendQueue) dropBuffers() (spare []byte) {
	if !q.tryLockSending() {
		return nil
	}
	defer q.unlockSending()
	q.mu.Lock()
	defer q.mu.Unlock()
	if spare, q.spare = q.spare, nil; len(q.queued.bytes) == 0 {
		q.queued.bytes = nil
	}
	return spare
}

// adoptBuffer takes over what another queue has dropped, if this one has no buffer.
func (q *sendQueue) adoptBuffer(spare []byte) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if cap(q.queued.bytes) == 0 {
		q.queued.bytes = spare[:0]
	}
}
