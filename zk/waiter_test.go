package zk_test

import (
	"context"
	"testing"

	"github.com/paddock-zk/paddock/internal/proto/wire"
	"github.com/paddock-zk/paddock/zk"
)

// A write is put off for the callers that are waking, who may never call again.
func TestACallIsSentAlthoughThoseWokenWithItMakeNoMore(t *testing.T) {
	const callers = 20
	for again := range callers {
		script(t, func(w *world) {
			c, p := w.connected()
			ctx, cancel := context.WithCancel(w.ctx)
			defer cancel()
			var results []<-chan error
			var replies []byte
			for i := range callers {
				results = append(results, background(func() error {
					_, _, err := c.Get(w.ctx, "/first")
					if err == nil && i == again {
						_, _, err = c.Get(w.ctx, "/second")
					}
					return err
				}))
				replies = wire.AppendReply(replies, p.expect(wire.OpGetData).xid, 1, &wire.Reply{Op: wire.OpGetData})
			}
			abandoned := background(func() error { _, _, err := c.Get(ctx, "/abandoned"); return err })
			unanswered, before := p.expect(wire.OpGetData), now()
			cancel()
			p.send(replies)
			second := p.expect(wire.OpGetData)
			equal(t, second.Path, "/second")
			equal(t, now(), before)                            // no ping took it along
			w.fails(<-abandoned, context.Canceled, zk.Unknown) // before its reply, which it might otherwise take
			unanswered.ok()
			second.ok()
			for _, result := range results {
				w.succeeds(<-result)
			}
		})
	}
}
