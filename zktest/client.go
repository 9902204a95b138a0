package zktest

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/paddock-zk/paddock/zk"
)

// noticeLimit bounds the wait for a client that may have no server to hear from.
const noticeLimit = 10 * time.Second

// A client is one that this package made.
type client struct {
	*zk.Client
	link *Link
}

// Connect returns a client that is connected through l. It is closed when the test ends.
func (l *Link) Connect(opts ...zk.Option) (c *zk.Client) {
	e := l.e
	e.t.Helper()
	e.do("connect", func(ctx context.Context) (err error) {
		c, err = zk.Connect(ctx, l.ConnectString(), slices.Concat([]zk.Option{zk.WithDialer(e.Dial)}, e.clientOptions, opts)...)
		return err
	})
	e.mu.Lock()
	defer e.mu.Unlock()
	e.clients = append(e.clients, client{c, l})
	return c
}

func (e *Ensemble) clientsWhere(chosen func(client) bool) []client {
	e.mu.Lock()
	all := slices.Clone(e.clients)
	e.mu.Unlock()
	return slices.DeleteFunc(all, func(c client) bool { return !chosen(c) })
}

// awaitNotice calls harm, and waits until each of clients has had a status that
// shows it. Otherwise a test's next call would race with the news.
func awaitNotice(clients []client, shows func(zk.Status) bool, harm func()) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	var histories []iter.Seq[zk.Status]
	for _, c := range clients {
		histories = append(histories, c.Statuses(ctx))
	}
	harm()
	defer time.AfterFunc(noticeLimit, cancel).Stop()
	for _, history := range histories {
		for status := range history {
			if shows(status) {
				break
			}
		}
	}
}

func connected(s zk.Status) bool { return s.State == zk.StateConnected || s.State == zk.StateReadOnly }

func disconnected(s zk.Status) bool { return !connected(s) }
