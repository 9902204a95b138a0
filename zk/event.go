package zk

import (
	"fmt"

	"github.com/paddock-zk/paddock/internal/proto/wire"
)

// An EventType says what an [Event] reports.
type EventType int

// What happened to a node, numbered as in the protocol.
const (
	NodeCreated EventType = iota + 1
	NodeDeleted
	NodeDataChanged
	NodeChildrenChanged
)

// What happened in the client.
const (
	// Gap tells a persistent watch, or the default watcher, that it may have
	// missed events: after a reconnect, in a new session, or because it was not
	// read fast enough. The watch goes on; read again what it covers. A change
	// that any client makes afterwards has its own event, or another Gap.
	Gap EventType = iota + 100
	// WatchEnded is the last event of a watch that has not used itself up.
	WatchEnded
	// StateChanged goes only to the default watcher.
	StateChanged
)

// String returns the type's name.
func (t EventType) String() string {
	switch t {
	case NodeCreated:
		return "NodeCreated"
	case NodeDeleted:
		return "NodeDeleted"
	case NodeDataChanged:
		return "NodeDataChanged"
	case NodeChildrenChanged:
		return "NodeChildrenChanged"
	case Gap:
		return "Gap"
	case WatchEnded:
		return "WatchEnded"
	case StateChanged:
		return "StateChanged"
	}
	return fmt.Sprintf("EventType(%d)", int(t))
}

// An Event is a change to a node, or news of the watch itself.
type Event struct {
	Type EventType
	Path string // of the node; for Gap and WatchEnded, of the watch
	// Zxid is the transaction that changed the node. It is 0 if the server did
	// not say: before 3.9, and for a change made while the client was away.
	Zxid   int64
	Err    error   // why, for WatchEnded and StateChanged
	Status *Status // for StateChanged
}

func nodeEvent(root string, ev wire.Event) Event {
	return Event{Type: EventType(ev.Type), Path: viewPath(root, ev.Path), Zxid: max(ev.Zxid, 0)}
}
