package store

import "github.com/paddock-zk/paddock/internal/server/state"

// A Publication numbers the states that a Store has published. A later state has a greater one.
type Publication uint64

// Published is a state that the listeners have heard all of.
type Published struct {
	*state.Snapshot
	Number Publication
	// Replacements counts the times that the state has jumped. One that had diverged may
	// have had other contents at the same zxids.
	Replacements int64
}

// Latest returns the state that a View saw when the store was last unlocked. It takes no
// lock and writes no memory, so it never waits for Apply, and its callers do not slow each other.
//
// The listeners may have heard of later commands meanwhile. What they pass on of a Commit must
// be kept from whoever may next use Latest, until that has reached the Commit's Publication.
func (s *Store) Latest() *Published { return s.published.Load() }

// publish needs mu.
func (s *Store) publish() {
	if s.unfinished == nil { // or else the visible state is the one that was last published
		s.published.Store(&Published{s.visible.Snapshot(), s.next, s.replacements})
		s.next++
	}
}
