package transport

import (
	"bufio"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/paddock-zk/paddock/internal/base/socket"
	"github.com/paddock-zk/paddock/internal/base/wake"
)

// A link is the way to one server: a queue for each lane, and a goroutine that empties them.
type link struct {
	server     uint64
	advertised []string               // guarded by Transport.mu
	raftID     atomic.Uint64          // 0 unless connected
	sender     atomic.Pointer[sender] // nil unless connected
	wanted     chan struct{}          // there is a message, room for one, or a reason to dial
	alive      chan struct{}          // the server has dialled us, so it is worth another try

	mu     sync.Mutex
	queues [2]queue // by Lane
	down   bool     // the last dial failed
	addrs  []string // those being dialled, or the one that answered
	cancel context.CancelFunc
}

func newLink(server uint64) *link {
	return &link{server: server, wanted: make(chan struct{}, 1), alive: make(chan struct{}, 1), cancel: func() {}}
}

func (l *link) enqueue(lane Lane, message Message) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.queues[lane].push(message) && !l.down
}

func (l *link) dequeue(lane Lane) (message Message, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.queues[lane].pop()
}

func (l *link) drop(lane Lane) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.queues[lane] = queue{}
}

func (l *link) queuedBytes() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.queues[Control].bytes + l.queues[Bulk].bytes
}

// setDown records how a dial went. A failure drops what was waiting for it.
func (l *link) setDown(down bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.down = down; down {
		clear(l.queues[:])
	}
}

// moveTo hangs up, unless the connection is to one of addrs already.
func (l *link) moveTo(addrs []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if slices.ContainsFunc(l.addrs, func(addr string) bool { return !slices.Contains(addrs, addr) }) {
		l.cancel()
	}
}

func (t *Transport) runLink(l *link) {
	for {
		select {
		case <-t.ctx.Done():
			return
		case <-l.wanted:
		}
		if err := t.connect(l); err != nil {
			l.setDown(true)
			t.warnOfDial(l.server, err)
			wake.SleepOrSignal(t.ctx, t.cfg.Timeout/32, l.alive)
		}
	}
}

// connect sends for as long as one connection lasts. Only a failure to
// establish it is an error.
func (t *Transport) connect(l *link) error {
	ctx, cancel := context.WithCancel(t.ctx)
	defer cancel()
	c, hello, err := t.dial(ctx, l.server, forMessages, func(addrs ...string) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.addrs, l.cancel = addrs, cancel
	})
	if err != nil {
		return err
	}
	defer c.Close()
	l.raftID.Store(hello.RaftID)
	defer l.raftID.Store(0)
	l.setDown(false)

	s := &sender{link: l, w: bufio.NewWriterSize(c, sendBuffer), paced: t.paces(hello)}
	if plain := socket.New(c.Conn); plain != nil {
		s.tryWrite = plain.TryWrite
	}
	l.sender.Store(s)
	defer l.sender.Store(nil)
	t.wg.Go(func() {
		defer cancel()
		s.readAcks(idleTimeoutConn{c, t.silenceLimit(l.server)})
	})
	s.run(ctx)
	return nil
}

// silenceLimit keeps a vanished host from holding a link until TCP gives up. If
// the server has another address to try, one missed keepalive is enough.
func (t *Transport) silenceLimit(server uint64) time.Duration {
	if listed, _ := t.addrsOf(server); len(listed) > 1 {
		return 2 * t.keepalive()
	}
	return t.cfg.Timeout
}

// keepalive is the longest that a receiver goes without sending an acknowledgement.
func (t *Transport) keepalive() time.Duration { return t.cfg.Timeout / 4 }
