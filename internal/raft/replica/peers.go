package replica

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/paddock-zk/paddock/internal/raft/bootstrap"
	"github.com/paddock-zk/paddock/internal/raft/core"
	"github.com/paddock-zk/paddock/internal/raft/membership"
	"github.com/paddock-zk/paddock/internal/raft/transport"
)

// maxStreamHeader bounds the header of a snapshot that a peer sends.
const maxStreamHeader = 1 << 20

func (r *Replica) listen() error {
	own, _ := membership.Find(r.cfg.Members, r.cfg.ID)
	ln, err := r.cfg.Listen(own.Addr)
	if err != nil {
		return fmt.Errorf("cannot listen for peers: %w", err)
	}
	r.peers = transport.New(transport.Config{
		Server: r.cfg.ID, Dial: r.cfg.Dial,
		ServerTLS: r.cfg.ServerTLS, ClientTLS: r.cfg.ClientTLS, SkipHostCheck: r.cfg.SkipHostCheck,
		AcceptPlain: r.cfg.AcceptPlain, DialPlain: r.cfg.DialPlain, SASL: r.cfg.SASL, Callee: r.cfg.Callee,
		Timeout: 4 * r.cfg.ElectionTimeout, Faults: r.cfg.Faults, Logger: r.log,
	}, handler{r})
	for _, m := range r.cfg.Members {
		if m.Addr != "" {
			r.peers.SetAddr(m.ID, m.Addr)
		}
	}
	r.peers.Serve(ln)
	return nil
}

// Call has another member's Config.Callee answer a request. It needs no leader, and
// nothing of it enters the log.
func (r *Replica) Call(ctx context.Context, server uint64, request []byte) ([]byte, error) {
	if r.peers == nil {
		return nil, errors.New("this server stands alone")
	}
	return r.peers.Call(ctx, server, request)
}

func (e effects) Send(server uint64, lane transport.Lane, message transport.Message) bool {
	return e.peers.Queue(&e.outgoing, server, lane, message)
}

func (e effects) Reach(server uint64) uint64 { return e.peers.Reach(server) }

func (e effects) SetAddr(server uint64, addr, former string) {
	e.peers.SetFormerAddr(server, former)
	e.peers.SetAddr(server, addr)
}

func (e effects) Probe(p bootstrap.Probe) {
	e.spawn(func() error {
		hello, _ := e.peers.Probe(e.ctx, p.Server) // the transport has logged a failure
		e.do(func(n *core.Node) { n.Search().ProbeEnded(p, hello) })
		return nil
	})
}

func (e effects) SendSnapshot(t core.Transfer) {
	e.spawn(func() error {
		err := e.peers.Stream(e.ctx, t.Server, func(w io.Writer) error {
			if err := transport.WriteFrame(w, t.Header); err != nil {
				return err
			}
			return e.store.SendSnapshot(t.Index, w)
		})
		e.do(func(n *core.Node) { n.SnapshotSent(t, err) })
		return nil
	})
}

// handler is the replica as the transport sees it.
type handler struct{ *Replica }

func (h handler) Hello() transport.Hello {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.node.Hello()
}

func (h handler) Probed(from transport.Hello) {
	h.do(func(n *core.Node) { n.Search().Probed(from) })
}

func (h handler) Connected(from transport.Hello) {
	h.do(func(n *core.Node) { n.Connected(from) })
}

func (h handler) Disconnected(from transport.Hello) {
	h.do(func(n *core.Node) { n.Disconnected(from) })
}

func (h handler) Receive(from transport.Hello, b []byte) {
	m := core.Decode(b)
	h.do(func(n *core.Node) { n.Receive(from, m) })
}

func (h handler) Receiving(from transport.Hello) {
	h.do(func(n *core.Node) { n.Receiving(from) })
}

func (h handler) ReceiveStream(from transport.Hello, stream io.Reader) error {
	b, err := transport.ReadFrame(stream, maxStreamHeader)
	if err != nil {
		return err
	}
	header, index, err := core.Decode(b), uint64(0), ErrClosed
	if h.do(func(n *core.Node) { index, err = n.AcceptSnapshot(header) }); err != nil {
		return err
	}
	err = h.store.ReceiveSnapshot(index, stream)
	h.do(func(n *core.Node) { n.SnapshotReceived(from, header, err) })
	return err
}
