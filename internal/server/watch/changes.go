package watch

import (
	"sync/atomic"

	"github.com/cespare/xxhash/v2"
)

// A one-shot watch may be set by a reader of an older state, while changes are being fired. It
// must then be refused if its path has changed since that state, and be fired by any later change.
// Each side writes first and looks second, so at least one of them sees the other:
//
//   - A change notes its version for its path, and then looks for watches.
//   - AddSince enters the watch, and then looks at the version of its path.

// A Version numbers the states that changes lead to. A later state has a greater one.
type Version uint64

// Current is for a caller of AddSince who knows that its path has not changed since it read it.
const Current = ^Version(0)

// An Outcome is what AddSince has done.
type Outcome int

// The outcomes. Only Added changes the Table.
const (
	Added Outcome = iota
	// OverLimit means that the watch would pass the Table's Limit.
	OverLimit
	// Stale means that the path may have changed since the caller's version.
	Stale
)

// changes has the version of the last change to each path, or a later one.
type changes struct {
	// byPath is indexed by a hash. It is several times as long as a large batch of changes.
	byPath [8 << 10]atomic.Uint64
	// all counts as a change to every path.
	all atomic.Uint64
	// current is the version of the change in hand. It belongs to the caller of Changing.
	current Version
}

func (c *changes) of(path string) *atomic.Uint64 {
	return &c.byPath[xxhash.Sum64String(path)%uint64(len(c.byPath))]
}

func (c *changes) since(seen Version, path string) bool {
	return Version(max(c.of(path).Load(), c.all.Load())) > seen
}

// Changing notes a change to path that the state of this version is the first to have. It comes
// before Watched and Fire for that change. One goroutine at a time calls those three.
func (t *Table[W]) Changing(path string, version Version) {
	t.changes.current = version
	if last := t.changes.of(path); Version(last.Load()) != version {
		last.Store(uint64(version))
	}
}

// lockForChange is lock for Watched and Fire. Once they have had to wait, AddSince refuses
// everyone until the next version, so a flood of new watches cannot delay each change of a batch.
func (t *Table[W]) lockForChange() {
	if !t.mu.TryLock() {
		t.changes.all.Store(uint64(t.changes.current))
		t.lock()
	}
}

// AddSince gives w one-shot watches on path, which it has read in the state of version seen.
// The Table remembers w until it is dropped.
func (t *Table[W]) AddSince(w W, path string, kinds Kinds, seen Version) Outcome {
	if t.changes.since(seen, path) { // spares the lock
		return Stale
	}
	t.lock()
	defer t.mu.Unlock()
	had := t.entryOf(t.watchers.enter(w), path)
	if had.kinds == 0 && t.Limit > 0 && t.watchers.usage[had.id].size+size(path) > t.Limit {
		return OverLimit
	}
	has := entry{path, had.id, had.kinds | kinds}
	t.count.Add(int64(t.set(had, has.kinds)))
	if t.changes.since(seen, path) {
		t.count.Add(int64(t.set(has, had.kinds)))
		return Stale
	}
	// However little time the sweep gets, watches cannot come faster than departed ones go.
	t.sweep(size(path))
	return Added
}
