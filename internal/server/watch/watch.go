// Package watch remembers which of a server's connections watch which paths.
//
// Every write passes through the Table, so nothing holds its lock for long. An
// event visits only the watches that it fires, a listing reads a copy-on-write
// view, and the watches of a watcher that has left are removed a few at a time.
package watch

import (
	"strings"
	"sync"
	"sync/atomic"

	"github.com/paddock-zk/paddock/internal/proto/wire"
	"github.com/paddock-zk/paddock/internal/proto/zpath"
)

// A Table holds the watches of watchers of type W. The zero value is empty, and
// it is safe for concurrent use.
type Table[W comparable] struct {
	// Limit bounds the size of one watcher's paths. Zero is no limit.
	Limit int

	// waiting counts the goroutines that are blocked in lock, for Drop to give way to.
	waiting atomic.Int32
	// count is the number of watches of the watchers that are present. It is written with mu held.
	count atomic.Int64
	// filter spares most changes the lock. It is made with mu held, before count first rises.
	filter *filter
	// anyRecursive says that recursive is not empty. It is written with mu held.
	anyRecursive atomic.Bool
	changes      changes

	mu sync.Mutex
	// byPath and byWatcher both have one entry for each path of each watcher, present or departed.
	byPath, byWatcher index
	watchers          watchers[W]
	// recursive counts the Recursive entries by the length of their path, and has
	// no zeros. It spares a change the search for most of its ancestors.
	recursive map[int]int

	// departed are the watchers that have been dropped and still have entries.
	departed []watcherID
	// sweeping says that a call of Drop is removing those entries.
	sweeping bool
	swept    []byte // the path that sweep is removing

	events  uint64 // numbers the calls of Fire
	matches []slot // Fire's, kept for its next call
}

// size is what a watched path counts for. It is more than the path and its two entries take in memory.
func size(path string) int { return 128 + len(path) }

// lock takes mu, and readies a zero Table.
func (t *Table[W]) lock() {
	if !t.mu.TryLock() {
		t.waiting.Add(1)
		t.mu.Lock()
		t.waiting.Add(-1)
	}
	if t.recursive == nil {
		t.byPath, t.byWatcher = newIndex(pathFirst), newIndex(watcherFirst)
		t.filter, t.recursive = new(filter), map[int]int{}
	}
}

// Add gives w watches of these kinds on path, unless that would pass the Limit. No change may be
// under way. The Table remembers w until it is dropped.
func (t *Table[W]) Add(w W, path string, kinds Kinds) (ok bool) {
	return t.AddSince(w, path, kinds, Current) == Added
}

// Has reports whether w has a watch of any of these kinds on path.
func (t *Table[W]) Has(w W, path string, kinds Kinds) bool {
	t.lock()
	defer t.mu.Unlock()
	id, present := t.watchers.ids[w]
	return present && t.entryOf(id, path).kinds&kinds != 0
}

// Watched reports whether anyone may have a watch on path itself.
func (t *Table[W]) Watched(path string) (watched bool) {
	if t.Count() == 0 || !t.filter.mayHave(path) {
		return false
	}
	t.lockForChange()
	defer t.mu.Unlock()
	t.byPath.ascend(entry{path: path}, func(b *block, s slot) bool {
		watched = b.comparePath(s, path) == 0
		return false
	})
	return watched
}

// Remove takes away w's watches of these kinds on path, and reports whether there were any.
func (t *Table[W]) Remove(w W, path string, kinds Kinds) bool {
	t.lock()
	defer t.mu.Unlock()
	id, present := t.watchers.ids[w]
	if !present {
		return false
	}
	had := t.entryOf(id, path)
	t.count.Add(int64(t.set(had, had.kinds&^kinds)))
	return had.kinds&kinds != 0
}

// Count returns the number of watches, and takes no lock. Each kind on a path is one.
func (t *Table[W]) Count() int { return int(t.count.Load()) }

// Fire calls notify once for each watcher whose watches are fired by an event on path, with
// the kinds that fired, and uses up the one-shot watches among them. notify
// must not use the Table.
func (t *Table[W]) Fire(event wire.EventType, path string, notify func(W, Kinds)) {
	if t.Count() == 0 || !t.anyRecursive.Load() && !t.filter.mayHave(path) {
		return
	}
	t.lockForChange()
	defer t.mu.Unlock()
	t.events++
	t.fire(path, firedBy(event), notify)
	for len(t.recursive) > 0 && event != wire.NodeChildrenChanged && len(path) > len(zpath.Root) {
		if path = zpath.Parent(path); t.recursive[len(path)] > 0 {
			t.fire(path, Recursive, notify)
		}
	}
}

// keptMatches is the most room for matches that stays allocated between events.
const keptMatches = 16 << 10

// fire fires the watches of these kinds on path, but for watchers that have been told of the event.
func (t *Table[W]) fire(path string, kinds Kinds, notify func(W, Kinds)) {
	if !t.filter.mayHave(path) {
		return
	}
	t.matches = t.byPath.appendMatches(t.matches[:0], path, kinds)
	for _, s := range t.matches {
		own, fired := &t.watchers.usage[s.id], s.kinds&kinds
		if !t.watchers.present[s.id] || own.notified == t.events {
			continue
		}
		own.notified = t.events
		e, left := entry{path, s.id, s.kinds}, s.kinds&^(fired&OneShot)
		if left != 0 && left != s.kinds {
			e.path = strings.Clone(path) // it is kept, and may be the start of a child's far longer path
		}
		t.count.Add(int64(t.set(e, left)))
		notify(t.watchers.name[s.id], fired)
	}
	if cap(t.matches) > keptMatches {
		t.matches = nil
	}
}

// entryOf returns a watcher's entry on path, or one without kinds if it has none.
func (t *Table[W]) entryOf(id watcherID, path string) entry {
	e := entry{path: path, id: id}
	if t.watchers.usage[id].count > 0 && t.filter.mayHave(path) {
		e.kinds = t.byWatcher.kindsOf(e)
	}
	return e
}

// set changes the kinds of an entry, and returns the number of watches gained. An entry that
// stays is in the filter throughout, since changes read that without the lock.
func (t *Table[W]) set(e entry, kinds Kinds) (gained int) {
	own, had := &t.watchers.usage[e.id], e.kinds
	if kinds == had {
		return 0
	}
	if had != 0 {
		t.byPath.remove(e)
		t.byWatcher.remove(e)
	} else {
		t.filter.add(e.path, +1)
		own.size += size(e.path)
	}
	if e.kinds = kinds; kinds != 0 {
		t.byPath.insert(e)
		t.byWatcher.insert(e)
	} else {
		t.filter.add(e.path, -1)
		own.size -= size(e.path)
	}
	if more := (kinds & Recursive).count() - (had & Recursive).count(); more != 0 {
		if t.recursive[len(e.path)] += more; t.recursive[len(e.path)] == 0 {
			delete(t.recursive, len(e.path))
		}
		t.anyRecursive.Store(len(t.recursive) > 0)
	}
	gained = kinds.count() - had.count()
	own.count += gained
	return gained
}
