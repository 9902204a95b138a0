package transport

import (
	"slices"

	"github.com/paddock-zk/paddock/internal/base/wake"
)

// An Outgoing remembers where messages were queued, until Flush or Release sends them.
// One of those must follow. The zero value is empty.
type Outgoing struct{ links []*link }

// Queue adds a message to those for a server, and notes that in o. It never blocks, and
// returns false if the message is likely to be lost.
func (t *Transport) Queue(o *Outgoing, server uint64, lane Lane, message Message) bool {
	t.mu.Lock()
	l := t.link(server)
	t.mu.Unlock()
	if !slices.Contains(o.links, l) {
		o.links = append(o.links, l)
	}
	return l.enqueue(lane, message)
}

// Release has each link's own goroutine send the messages.
func (o Outgoing) Release() {
	for _, l := range o.links {
		wake.Signal(l.wanted)
	}
}

// Flush sends on the caller's goroutine what can go at once, and releases the rest. It
// never waits. Waking a link's goroutine takes several times as long as a short write.
func (o Outgoing) Flush() {
	for _, l := range o.links {
		if s := l.sender.Load(); s == nil || !s.tryFlush() {
			wake.Signal(l.wanted)
		}
	}
}
