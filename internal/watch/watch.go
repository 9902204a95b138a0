// Package watch remembers which of a server's connections watch which paths.
package watch

import (
	"iter"
	"sync"

	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/internal/zpath"
)

// Kinds is a set of kinds of watch. One watcher may have all on one path, and
// they do not affect each other.
type Kinds uint8

// The kinds.
const (
	Data Kinds = 1 << iota // one-shot, set by getData and exists
	Children
	Persistent
	Recursive

	OneShot = Data | Children
	Any     = OneShot | Persistent | Recursive
)

// Named returns the kinds that a checkWatches or removeWatches request means.
func Named(t wire.WatchType) Kinds {
	switch t {
	case wire.WatchData:
		return Data
	case wire.WatchChildren:
		return Children
	case wire.WatchPersistent:
		return Persistent
	case wire.WatchRecursive:
		return Recursive
	}
	return Any
}

// hearing returns the kinds that hear an event on their own path.
func hearing(event wire.EventType) Kinds {
	switch event {
	case wire.NodeDeleted:
		return Any
	case wire.NodeChildrenChanged:
		return Children | Persistent
	}
	return Data | Persistent | Recursive
}

// A Table holds the watches of watchers of type W. The zero value is empty, and
// it is safe for concurrent use.
type Table[W comparable] struct {
	mu        sync.Mutex
	byPath    map[string]map[W]Kinds
	byWatcher map[W]map[string]struct{}
	recursive int // spares a look at each ancestor when there are none
}

// Add gives w watches of these kinds on path.
func (t *Table[W]) Add(w W, path string, kinds Kinds) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.set(w, path, t.byPath[path][w]|kinds)
}

// Has reports whether w has a watch of any of these kinds on path.
func (t *Table[W]) Has(w W, path string, kinds Kinds) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.byPath[path][w]&kinds != 0
}

// Remove takes away w's watches of these kinds on path, and reports whether there were any.
func (t *Table[W]) Remove(w W, path string, kinds Kinds) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	had := t.byPath[path][w]
	t.set(w, path, had&^kinds)
	return had&kinds != 0
}

// Drop takes away all of w's watches.
func (t *Table[W]) Drop(w W) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for path := range t.byWatcher[w] {
		t.set(w, path, 0)
	}
}

// Fire calls notify once for each watcher that hears of an event on path, with
// the kinds that heard it, and uses up the one-shot watches among them. notify
// must not use the Table.
func (t *Table[W]) Fire(event wire.EventType, path string, notify func(W, Kinds)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var above map[W]bool
	if t.recursive > 0 && event != wire.NodeChildrenChanged {
		above = t.watchingFromAbove(path)
	}
	for w, kinds := range t.byPath[path] {
		heard := kinds & hearing(event)
		if heard == 0 {
			continue
		}
		if heard&OneShot != 0 {
			t.set(w, path, kinds&^(heard&OneShot))
		}
		delete(above, w)
		notify(w, heard)
	}
	for w := range above {
		notify(w, Recursive)
	}
}

func (t *Table[W]) watchingFromAbove(path string) (watchers map[W]bool) {
	for len(path) > len(zpath.Root) {
		path = zpath.Parent(path)
		for w, kinds := range t.byPath[path] {
			if kinds&Recursive == 0 {
				continue
			}
			if watchers == nil {
				watchers = make(map[W]bool)
			}
			watchers[w] = true
		}
	}
	return watchers
}

// A Watch is what one watcher has on one path.
type Watch struct {
	Path  string
	Kinds Kinds
}

// All yields every watch. The loop's body must not use the Table.
func (t *Table[W]) All() iter.Seq2[W, Watch] {
	return func(yield func(W, Watch) bool) {
		t.mu.Lock()
		defer t.mu.Unlock()
		for path, watchers := range t.byPath {
			for w, kinds := range watchers {
				if !yield(w, Watch{Path: path, Kinds: kinds}) {
					return
				}
			}
		}
	}
}

func (t *Table[W]) set(w W, path string, kinds Kinds) {
	had := t.byPath[path][w]
	if had&Recursive != 0 {
		t.recursive--
	}
	if kinds&Recursive != 0 {
		t.recursive++
	}
	if kinds == 0 {
		deleteIn(t.byPath, path, w)
		deleteIn(t.byWatcher, w, path)
	} else if kinds != had {
		setIn(&t.byPath, path, w, kinds)
		setIn(&t.byWatcher, w, path, struct{}{})
	}
}

func setIn[A, B comparable, V any](m *map[A]map[B]V, a A, b B, v V) {
	if *m == nil {
		*m = make(map[A]map[B]V)
	}
	if (*m)[a] == nil {
		(*m)[a] = make(map[B]V)
	}
	(*m)[a][b] = v
}

func deleteIn[A, B comparable, V any](m map[A]map[B]V, a A, b B) {
	delete(m[a], b)
	if len(m[a]) == 0 {
		delete(m, a)
	}
}
