package sim

import (
	"time"

	"github.com/paddock-zk/paddock/internal/raft/core"
	"github.com/paddock-zk/paddock/internal/raft/transport"
)

// These are as in package transport.
const (
	maxQueued        = 32 << 20
	shortMessage     = 1 << 10
	redialPause      = connTimeout / 32
	progressInterval = connTimeout / 32
)

// A link carries one process's messages to one server. It dials when it has something to
// say. Control messages go at once, and bulk ones in chunks, as the window allows.
type link struct {
	p      *process
	server uint64

	queues [2][][]byte // by lane
	queued [2]int      // their bytes
	down   bool        // the last dial failed

	conn                     *conn
	wanted, dialling, paused bool
	// current is the bulk message that has been begun, of which unsent bytes are left.
	current []byte
	unsent  int
	inbox   *inbox
}

func (l *link) enqueue(lane transport.Lane, message []byte) bool {
	room := l.queued[lane] <= maxQueued || len(message) <= shortMessage
	if room {
		l.queues[lane] = append(l.queues[lane], message)
		l.queued[lane] += len(message)
	}
	l.want()
	return room && !l.down
}

func (l *link) dequeue(lane transport.Lane) []byte {
	message := l.queues[lane][0]
	l.queues[lane][0], l.queues[lane] = nil, l.queues[lane][1:]
	l.queued[lane] -= len(message)
	return message
}

func (l *link) want() {
	switch {
	case l.conn != nil:
		l.pump()
	case l.dialling || l.paused:
		l.wanted = true
	default:
		l.wanted, l.dialling = false, true
		l.p.dial(l.server, func(c *conn) { l.inbox = newInbox(c) }, l.dialled)
	}
}

func (l *link) dialled(c *conn, _ transport.Hello) {
	l.dialling, l.down = false, c == nil || c.senderClosed
	if l.down {
		l.queues, l.queued, l.paused = [2][][]byte{}, [2]int{}, true
		l.p.after(l.p.host.clock.lasts(redialPause), l.resume)
		return
	}
	l.conn, c.onRoom = c, l.pump
	c.onSenderClosed = func() {
		l.p.w.tracef(l.p.host.id, "lost its connection to %d", l.server)
		if l.unsent > 0 {
			l.queues[transport.Bulk], l.queued[transport.Bulk] = nil, 0
		}
		l.conn, l.current, l.unsent = nil, nil, 0
	}
	l.pump()
}

// resume ends the pause after a failed dial.
func (l *link) resume() {
	if l.paused = false; l.wanted {
		l.want()
	}
}

func (l *link) pump() {
	c, in := l.conn, l.inbox
	for len(l.queues[transport.Control]) > 0 {
		message := l.dequeue(transport.Control)
		c.send(len(message), func() { in.receive(transport.Control, message) })
	}
	for (l.unsent > 0 || len(l.queues[transport.Bulk]) > 0) && c.room() > 0 {
		if l.unsent == 0 {
			l.current = l.dequeue(transport.Bulk)
			l.unsent = len(l.current)
		}
		n, message := min(c.room(), l.unsent), l.current
		if l.unsent -= n; l.unsent > 0 {
			c.sendChunk(n, in.receivePart)
		} else {
			c.sendChunk(n, func() { in.receive(transport.Bulk, message) })
		}
	}
}

// An inbox is the receiving end of a link.
type inbox struct {
	*conn
	// While a bulk message is incomplete, since is when it began or was last reported.
	incomplete bool
	since      time.Duration
}

// newInbox takes the place of the sender's previous connection, if that is still open.
func newInbox(c *conn) *inbox {
	p, server := c.to, c.hello.Server
	if old := p.inbound[server]; old != nil {
		old.closeReceiver()
	}
	p.inbound[server], p.known[server], p.refused[server] = c, true, 0
	p.links[server].resume()
	c.onReceiverClosed = func() {
		if p.inbound[server] == c {
			p.inbound[server] = nil
			p.w.tracef(p.host.id, "disconnected from %d", server)
			p.do(func(n *core.Node) { n.Disconnected(c.hello) })
		}
	}
	p.w.tracef(p.host.id, "connected from %d", server)
	p.do(func(n *core.Node) { n.Connected(c.hello) })
	return &inbox{conn: c}
}

func (in *inbox) receivePart() {
	p := in.to
	switch {
	case !in.incomplete:
		in.incomplete, in.since = true, p.w.now
	case p.w.now-in.since >= p.host.clock.lasts(progressInterval):
		in.since = p.w.now
		p.w.result.SlowMessages++
		p.w.tracef(p.host.id, "still receiving from %d", in.hello.Server)
		p.do(func(n *core.Node) { n.Receiving(in.hello) })
	}
}

func (in *inbox) receive(lane transport.Lane, message []byte) {
	p, m := in.to, core.Decode(message)
	in.incomplete = in.incomplete && lane == transport.Control
	if p.w.trace != nil {
		p.w.tracef(p.host.id, "from %d: %s", in.hello.Server, describe(m, message))
	}
	p.do(func(n *core.Node) { n.Receive(in.hello, m) })
}
