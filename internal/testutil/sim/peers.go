package sim

import (
	"errors"
	"slices"
	"time"

	"github.com/paddock-zk/paddock/internal/raft/bootstrap"
	"github.com/paddock-zk/paddock/internal/raft/core"
	"github.com/paddock-zk/paddock/internal/raft/transport"
)

var errConnection = errors.New("the connection failed")

// peers is one process's [core.Network]. It behaves as package transport does.
type peers struct {
	p *process
	// These are by server id. A server can be dialled once its address is known.
	known   [maxServers + 1]bool
	links   [maxServers + 1]link
	inbound [maxServers + 1]*conn
	// refused counts the snapshots in a row that a server had no room for, since it last connected.
	refused [maxServers + 1]int
}

func newPeers(p *process) *peers {
	ps := &peers{p: p}
	for id := range ps.links {
		ps.links[id] = link{p: p, server: uint64(id)}
	}
	for _, s := range p.settings {
		ps.known[s.ID] = true
	}
	return ps
}

func (ps *peers) SetAddr(server uint64, _, _ string) { ps.known[server] = true }

func (ps *peers) Send(server uint64, lane transport.Lane, message transport.Message) bool {
	return ps.links[server].enqueue(lane, slices.Concat(message.Head, message.Tail))
}

func (ps *peers) Reach(server uint64) uint64 {
	l := &ps.links[server]
	if l.conn == nil {
		l.want()
		return 0
	}
	return l.conn.answer.RaftID
}

func (ps *peers) Probe(probe bootstrap.Probe) {
	ps.dial(probe.Server, nil, func(_ *conn, answer transport.Hello) {
		ps.p.do(func(n *core.Node) { n.Search().ProbeEnded(probe, answer) })
	})
}

// dial exchanges Hellos with a server. accept, which is nil for a probe, runs at the far end
// if a connection is made. done runs at this end, with zero values after a failure.
func (ps *peers) dial(server uint64, accept func(*conn), done func(*conn, transport.Hello)) {
	p, w := ps.p, ps.p.w
	fail := func() { done(nil, transport.Hello{}) }
	if !ps.known[server] {
		p.after(p.lag(), fail)
		return
	}
	to, deadline := w.host(server), w.now+p.host.clock.lasts(connTimeout)
	var attempt func()
	attempt = func() {
		hello := p.node.Hello()
		// The Hello follows TCP's own handshake.
		d := w.network.carry(p.host, to, 0) + w.network.carry(to, p.host, 0) + w.network.carry(p.host, to, len(hello.Bootstrap))
		w.after(d, func() {
			switch {
			case !w.network.silent(p.host, to):
				c, answer := ps.arrive(to.process, hello, accept)
				p.after(w.network.carry(to, p.host, len(answer.Bootstrap)), func() { done(c, answer) })
			case w.scenario.CutsRefuse && w.network.route(p.host, to).cut.active(w):
				p.after(0, fail)
			case w.now+time.Second < deadline:
				p.after(time.Second, attempt) // as TCP repeats its first packet
			default:
				p.after(deadline-w.now, fail)
			}
		})
	}
	p.after(p.lag(), attempt)
}

// arrive is the far end's part of a dial. to is nil if nothing runs there.
func (ps *peers) arrive(to *process, hello transport.Hello, accept func(*conn)) (*conn, transport.Hello) {
	if to == nil || len(to.settings) == 0 { // a standalone server has no port for peers
		return nil, transport.Hello{}
	}
	answer, w := to.node.Hello(), to.w
	if accept == nil || answer.Cluster == 0 {
		w.tracef(to.host.id, "probed by %d", hello.Server)
		to.do(func(n *core.Node) { n.Search().Probed(hello) })
		if accept != nil {
			return nil, transport.Hello{}
		}
		return nil, answer
	}
	if answer.Cluster != hello.Cluster {
		return nil, transport.Hello{}
	}
	c := &conn{
		network: w.network, from: ps.p, to: to, hello: hello, answer: answer, timeout: connTimeout,
		onRoom: func() {}, onSenderClosed: func() {}, onReceiverClosed: func() {},
	}
	w.network.conns = append(w.network.conns, c)
	to.known[hello.Server] = true // from the address in its Hello
	accept(c)
	c.review()
	return c, answer
}

// SendSnapshot streams it over a connection of its own.
func (ps *peers) SendSnapshot(t core.Transfer) {
	p, over := ps.p, false
	finish := func(err error) {
		if !over {
			over = true
			p.w.tracef(p.host.id, "snapshot %d to %d ended: %v", t.Index, t.Server, err)
			p.do(func(n *core.Node) { n.SnapshotSent(t, err) })
		}
	}
	ps.dial(t.Server, func(c *conn) { c.timeout *= 5 }, func(c *conn, _ transport.Hello) {
		if c == nil || c.senderClosed {
			finish(errConnection)
			return
		}
		c.onSenderClosed = func() { finish(errConnection) }
		s := &stream{conn: c, header: core.Decode(t.Header), finish: finish}
		c.send(len(t.Header), s.receiveHeader)
		var err error
		if s.file, err = p.host.disk.readFile(t.Index); err != nil {
			finish(err)
			c.closeSender()
			return
		}
		c.onRoom = s.pump
		s.pump()
	})
}

// A stream is a snapshot on its way.
type stream struct {
	*conn
	header core.Message
	file   []byte
	sent   int
	index  uint64 // as the receiver has accepted it
	finish func(error)
}

func (s *stream) pump() {
	for s.sent < len(s.file) && s.room() > 0 {
		n := min(s.room(), len(s.file)-s.sent)
		if s.sent += n; s.sent < len(s.file) {
			s.sendChunk(n, func() {})
		} else {
			s.sendChunk(n, s.store)
		}
	}
}

func (s *stream) receiveHeader() {
	var err error
	if s.to.do(func(n *core.Node) { s.index, err = n.AcceptSnapshot(s.header) }); err != nil {
		s.closeReceiver()
		return
	}
	s.onReceiverClosed = func() { s.report(errConnection) }
}

func (s *stream) report(err error) {
	s.to.do(func(n *core.Node) { n.SnapshotReceived(s.hello, s.header, err) })
}

func (s *stream) store() {
	s.onReceiverClosed = func() {}
	d := s.to.host.disk
	s.to.after(d.timeToSync(len(s.file)), func() {
		err := d.writeFile(s.index, s.file)
		s.to.w.traffic.streamed(s, err)
		s.to.w.reach(snapshotArrived, s.to.host)
		if s.report(err); err != nil || s.receiverClosed {
			s.closeReceiver()
			return
		}
		s.reply(func() {
			s.finish(nil)
			s.closeSender()
		})
	})
}
