package frontend

import (
	"slices"
	"sync"
)

// senders send what the dispatcher and the watchdog queue, so that no connection needs a writer
// of its own while its client keeps up. They never wait for a client. There is at most one
// for each processor, and they end when there is nothing to send.
type senders struct {
	most int

	mu sync.Mutex
	// waiting[next:] are the connections to send to. Each has a call, so none is there twice.
	waiting []*conn
	next    int
	running int
}

// call has all that is queued for these connections sent soon. It never blocks.
func (s *senders) call(conns ...*conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if 2*s.next >= len(s.waiting) {
		kept := copy(s.waiting, s.waiting[s.next:])
		clear(s.waiting[kept:])
		s.waiting, s.next = s.waiting[:kept], 0
	}
	for _, c := range conns {
		if c.out.beginCall() {
			s.waiting = append(s.waiting, c)
		}
	}
	for ; s.running < min(s.most, len(s.waiting)-s.next); s.running++ {
		go s.run()
	}
}

// Up to briefSend bytes for each of fewConns connections arrive sooner if no sender has to be woken.
const (
	briefSend = 2 << 10
	fewConns  = 8
)

// sendOrCall is call for the connections of a batch. If there is little to send, the
// caller is the sender, so a light load wakes one goroutine fewer.
func (s *senders) sendOrCall(conns ...*conn) {
	if len(conns) > fewConns || slices.ContainsFunc(conns, func(c *conn) bool { return c.out.size.Load() > briefSend }) {
		s.call(conns...)
		return
	}
	for _, c := range conns {
		if c.out.beginCall() {
			c.answerCall()
		}
	}
}

func (s *senders) run() {
	for c := s.take(); c != nil; c = s.take() {
		c.answerCall()
	}
}

// take returns the next connection, or nil to a sender that is to end.
func (s *senders) take() (c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next == len(s.waiting) {
		s.running--
		return nil
	}
	c, s.waiting[s.next] = s.waiting[s.next], nil
	s.next++
	return c
}

// answerCall sends what is queued. Whatever may have to wait, it leaves to a new
// goroutine, the connection's writer.
func (c *conn) answerCall() {
	q := &c.out
	if q.socket == nil || !q.tryLockSending() {
		go func() {
			q.lockSending()
			c.finishCall(q.takeForCall(), 0)
		}()
		return
	}
	b := q.takeForCall()
	if written := q.tryWrite(&b); written == len(b.bytes) && len(b.shared) == 0 {
		c.finishCall(b, written)
	} else {
		go c.finishCall(b, written)
	}
}

func (c *conn) finishCall(b sendBatch, written int) {
	defer c.out.calls.Done()
	defer c.out.unlockSending()
	if err := c.out.send(&b, written); err != nil {
		c.abort(err)
	}
}

// beginCall reports false if no call is needed: an earlier one has yet to take its batch, or the
// connection has ended. So a connection has at most two writers, one sending and one waiting to.
func (q *sendQueue) beginCall() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.called || q.ended {
		return false
	}
	q.called = true
	q.calls.Add(1)
	return true
}

func (q *sendQueue) takeForCall() sendBatch {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.called = false
	return q.take()
}

// endCalls waits for the calls that there are, and allows no more. The stream must have been closed.
func (q *sendQueue) endCalls() {
	q.mu.Lock()
	q.ended = true
	q.mu.Unlock()
	q.calls.Wait()
}
