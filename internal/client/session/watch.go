package session

import (
	"slices"

	"github.com/paddock-zk/paddock/internal/proto/wire"
	"github.com/paddock-zk/paddock/internal/proto/zpath"
)

// A Kind is what a watcher waits for.
type Kind uint8

// The kinds, in the order in which they are restored. The first three fire once.
const (
	Data  Kind = iota
	Exist      // Data, on a node that was missing
	Child
	Persistent
	Recursive
	kinds
)

// A Sink hears what becomes of a Watcher. Its methods must not block.
type Sink interface {
	// Notify delivers an event. For a one-shot watcher it is the last call.
	Notify(wire.Event)
	// Gap tells a persistent watcher that it may have missed events.
	Gap()
	// End is the last call for a watcher that has not used itself up.
	End(cause error)
}

// A Watcher is one party's interest in a server path.
type Watcher struct {
	Path    string
	Kind    Kind
	Lasting bool // it carries on into the next session
	Sink    Sink

	entry *entry // nil unless registered
	index int    // in the entry's list
	// missed says that it is being restored, and has not been told of the gap.
	missed bool
}

// notify never lets an event from after a gap come before word of that gap.
func (w *Watcher) notify(ev wire.Event) {
	if w.missed {
		w.missed = false
		w.Sink.Gap()
	}
	w.Sink.Notify(ev)
}

// An entry is everything about one path. Many watchers share what the server
// holds for it, which is one watch of each kind at most.
type entry struct {
	path     string
	watchers [kinds][]*Watcher
	asking   int // requests in flight that set a watch

	// What the server may hold on this connection.
	data, child, persistent, recursive bool

	listed bool // in table.surplus
}

func (e *entry) unwatched() bool {
	return !slices.ContainsFunc(e.watchers[:], func(list []*Watcher) bool { return len(list) > 0 })
}

// A table holds the watchers, by server path.
type table struct {
	entries map[string]*entry
	surplus []*entry // may have watches on the server that nobody wants
	longest int      // no recursive watcher's path is longer
	echo    string   // the path whose change of children was inferred from the last frame
}

// request notes that frame, which sets w's watch, is about to be sent.
//
// Before 3.9 a server keeps one mode for each path, so a weaker watch would
// replace a stronger one in silence. The weaker one therefore shares the
// stronger: the frame's last byte, the watch flag or the mode, is changed.
func (t *table) request(w *Watcher, frame []byte) *entry {
	e := t.entries[w.Path]
	if e == nil {
		e = &entry{path: w.Path}
		t.entries[w.Path] = e
	}
	e.asking++
	last := &frame[len(frame)-1]
	switch {
	case w.Kind == Recursive, w.Kind == Persistent && e.recursive:
		*last, e.recursive = 1, true
	case w.Kind == Persistent:
		e.persistent = true
	case e.persistent && !e.recursive, e.recursive && w.Kind != Child:
		*last = 0
	}
	return e
}

// answered takes the reply to a request for w, and registers w if it is still
// wanted. It reports false if the table can no longer tell what the server holds.
func (t *table) answered(e *entry, w *Watcher, op wire.Op, code wire.Code, wanted bool) bool {
	defer t.settle(e)
	e.asking--
	kind := w.Kind
	switch {
	case op == wire.OpExists && code == wire.NoNode:
		kind = Exist
	case code != wire.OK && op == wire.OpAddWatch:
		e.persistent, e.recursive = false, false
		return e.asking == 0 && e.unwatched()
	case code != wire.OK:
		return true
	}
	e.data = e.data || kind == Data || kind == Exist
	e.child = e.child || kind == Child
	if wanted {
		w.Kind, w.entry, w.index = kind, e, len(e.watchers[kind])
		e.watchers[kind] = append(e.watchers[kind], w)
		if kind == Recursive {
			t.longest = max(t.longest, len(e.path))
		}
	}
	return true
}

// fire hands ev to every watcher that it concerns, and reports whether there was one.
func (t *table) fire(ev wire.Event) bool {
	echo := t.echo
	t.echo = ""
	switch ev.Type {
	case wire.NodeChildrenChanged:
		if e := t.entries[ev.Path]; e != nil {
			e.child = false
		}
		if ev.Path == echo {
			return false
		}
		return t.notify(ev, Child, Persistent)
	case wire.NodeDataChanged:
		heard := t.notify(ev, Data, Exist, Persistent)
		return t.notifyAbove(ev) || heard
	case wire.NodeCreated, wire.NodeDeleted:
		heard := ev.Type == wire.NodeDeleted && t.notify(ev, Child)
		heard = t.notify(ev, Data, Exist, Persistent) || heard
		heard = t.notifyAbove(ev) || heard
		return t.inferChildrenChanged(ev) || heard
	}
	return false
}

func (t *table) notify(ev wire.Event, concerned ...Kind) (heard bool) {
	e := t.entries[ev.Path]
	if e == nil {
		return false
	}
	for _, kind := range concerned {
		for _, w := range e.watchers[kind] {
			heard = true
			if kind < Persistent {
				w.entry = nil
			}
			w.notify(ev)
		}
		switch kind {
		case Data, Exist:
			e.watchers[kind], e.data = nil, false
		case Child:
			e.watchers[kind], e.child = nil, false
		}
	}
	t.settle(e)
	return heard
}

// notifyAbove tells the recursive watchers on ev's path and its ancestors.
func (t *table) notifyAbove(ev wire.Event) (heard bool) {
	for end := 1; end <= min(len(ev.Path), t.longest); end++ {
		if end > 1 && end < len(ev.Path) && ev.Path[end] != '/' {
			continue
		}
		if e := t.entries[ev.Path[:end]]; e != nil {
			for _, w := range e.watchers[Recursive] {
				w.notify(ev)
				heard = true
			}
		}
	}
	return heard
}

// inferChildrenChanged stands in for the event that a recursive watch on the
// parent suppresses before 3.9. If the server does send it, it comes next.
func (t *table) inferChildrenChanged(ev wire.Event) bool {
	parent := zpath.Parent(ev.Path)
	if e := t.entries[parent]; e == nil || !e.recursive {
		return false
	}
	t.echo = parent
	return t.notify(wire.Event{Type: wire.NodeChildrenChanged, Path: parent, Zxid: ev.Zxid}, Child, Persistent)
}

// Unwatch ends w, if it is registered, and has the server's watch removed
// once no other watcher needs it.
func (c *Core) Unwatch(w *Watcher, cause error) { c.watches.remove(w, cause) }

// UnwatchAll ends the watchers of the given kinds on path, and counts them.
func (c *Core) UnwatchAll(path string, cause error, of ...Kind) (n int) {
	e := c.watches.entries[path]
	if e == nil {
		return 0
	}
	for _, kind := range of {
		for ; len(e.watchers[kind]) > 0; n++ {
			c.watches.remove(e.watchers[kind][0], cause)
		}
	}
	return n
}

func (t *table) remove(w *Watcher, cause error) {
	e := w.entry
	if e == nil {
		return
	}
	list := e.watchers[w.Kind]
	last := len(list) - 1
	list[w.index] = list[last]
	list[w.index].index = w.index
	list[last] = nil
	e.watchers[w.Kind], w.entry = list[:last], nil
	w.Sink.End(cause)
	t.settle(e)
}

func (t *table) end(cause error, failing func(*Watcher) bool) {
	for _, e := range t.entries {
		for _, list := range e.watchers {
			// From the end, because remove fills the hole with the last.
			for _, w := range slices.Backward(list) {
				if failing(w) {
					t.remove(w, cause)
				}
			}
		}
	}
}
