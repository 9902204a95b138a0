package session

import "github.com/paddock-zk/paddock/internal/proto/wire"

// This file keeps the server's watches equal to what the watchers want.

const (
	maxWatchBatch = 128 << 10
	// watchBatchOverhead is a header, a zxid and five counts.
	watchBatchOverhead = 8 + 8 + 5*4
)

// watchSize is what a path adds to a request that restores watches.
func watchSize(path string) int { return 4 + len(path) }

// unwanted returns the watches to remove from the server, or 0. A persistent
// one goes only with the last watcher of any kind: the others may be sharing
// it, and before 3.9 it cannot be removed alone.
func (e *entry) unwanted() wire.WatchType {
	lasting := e.persistent || e.recursive
	switch {
	case e.asking > 0:
	case e.unwatched() && (lasting || e.data || e.child):
		return wire.WatchAny
	case lasting:
	case e.data && len(e.watchers[Data])+len(e.watchers[Exist]) == 0:
		return wire.WatchData
	case e.child && len(e.watchers[Child]) == 0:
		return wire.WatchChildren
	}
	return 0
}

// settle follows every change to e.
func (t *table) settle(e *entry) {
	switch {
	case e.listed:
	case e.unwanted() != 0:
		e.listed, t.surplus = true, append(t.surplus, e)
	case e.asking == 0 && e.unwatched():
		delete(t.entries, e.path)
	}
}

// removals returns the requests that remove the unwanted watches.
func (t *table) removals() (requests []wire.Request) {
	surplus := t.surplus
	t.surplus = nil
	for _, e := range surplus {
		if which := e.unwanted(); which != 0 {
			requests = append(requests, wire.Request{Op: wire.OpRemoveWatches, Path: e.path, WatchType: which})
			e.data = e.data && which == wire.WatchChildren
			e.child = e.child && which == wire.WatchData
			e.persistent, e.recursive = false, false
		}
		e.listed = false
		t.settle(e)
	}
	return requests
}

// forgetServer notes that the server's watches went with the connection.
func (t *table) forgetServer() {
	t.surplus, t.echo = nil, ""
	for _, e := range t.entries {
		*e = entry{path: e.path, watchers: e.watchers}
		t.settle(e)
	}
}

// restore returns the requests, of at most limit bytes each, that set every
// watch on a new connection. Stronger kinds come later, so that they win on a
// server that keeps one mode for each path.
func (t *table) restore(zxid int64, limit int) (requests []wire.Request) {
	room := 0
	for kind := range kinds {
		for path, e := range t.entries {
			if len(e.watchers[kind]) == 0 {
				continue
			}
			size := watchSize(path)
			if size > room {
				requests = append(requests, wire.Request{Op: wire.OpSetWatches, Watches: &wire.Watches{Zxid: zxid}})
				room = limit - watchBatchOverhead
			}
			room -= size
			e.restore(kind, &requests[len(requests)-1])
		}
	}
	return requests
}

func (e *entry) restore(kind Kind, r *wire.Request) {
	switch w := r.Watches; kind {
	case Data:
		w.Data, e.data = append(w.Data, e.path), true
	case Exist:
		w.Exist, e.data = append(w.Exist, e.path), true
	case Child:
		w.Child, e.child = append(w.Child, e.path), true
	case Persistent:
		w.Persistent, e.persistent = append(w.Persistent, e.path), true
	case Recursive:
		w.Recursive, e.recursive = append(w.Recursive, e.path), true
	}
	if kind >= Persistent {
		r.Op = wire.OpSetWatches2
		for _, w := range e.watchers[kind] {
			w.missed = true
		}
	}
}

// restored tells the persistent watchers of the gap, since no server replays what they missed.
// Only now does the server have their watches: a gap that came sooner would not cover a change
// that another client made just after it.
func (t *table) restored() {
	for _, e := range t.entries {
		for _, list := range e.watchers[Persistent:] {
			for _, w := range list {
				w.missed = false
				w.Sink.Gap()
			}
		}
	}
}
