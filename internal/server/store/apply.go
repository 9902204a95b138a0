package store

import (
	"iter"
	"slices"
	"time"

	"github.com/paddock-zk/paddock/internal/proto/wire"
	"github.com/paddock-zk/paddock/internal/server/state"
)

const (
	// Apply lets views in once it has held the lock for this long, or for this many changes.
	maxHoldTime    = 4 * time.Millisecond
	maxHoldChanges = 8192
	// partSize is how many changes of a long command the listeners hear at a time.
	// It is small because each may fire thousands of watches.
	partSize = 4
)

// A hold is one stretch for which Apply has mu.
type hold struct {
	since   time.Time
	changes int
}

// Apply runs a batch of commands that were committed in the given term. local
// says that this run of this server proposed them. It stops at the first error,
// after which the replica must stop too: see state.State.Apply.
//
// Views may come between the commands of a batch that takes long.
func (s *Store) Apply(term uint64, local bool, commands iter.Seq[[]byte]) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	s.lock()
	defer s.unlock()
	first := true
	for command := range commands {
		if !first {
			s.pauseIfDue()
		}
		first = false
		if err := s.apply(command, term, local); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) apply(command []byte, term uint64, local bool) error {
	if parts := s.state.Split(command, term); parts != nil {
		for _, part := range parts {
			if err := s.apply(part, term, local); err != nil {
				return err
			}
		}
		return nil
	}
	if s.preview != nil {
		s.preview(s.state, command)
	}
	if s.state.IsLong(command) {
		return s.applyLong(command, term, local)
	}
	return s.applyShort(command, term, local)
}

// Preview has look called just before each command is applied, as a Listener is just after.
// It has the state to itself, and must leave it as it was.
func (s *Store) Preview(look func(s *state.State, command []byte)) {
	s.changing.Lock()
	defer s.changing.Unlock()
	s.preview = look
}

func (s *Store) applyShort(command []byte, term uint64, local bool) error {
	outcome, err := s.state.Apply(command, term)
	if err == nil {
		s.announce(outcome, local, false)
	}
	return err
}

// applyLong keeps views going, on the state before the command. It runs the command
// with the store unlocked, and then tells the listeners a part at a time.
func (s *Store) applyLong(command []byte, term uint64, local bool) error {
	s.visible = s.state.Fork()
	defer func() { s.visible = s.state }()
	var outcome *state.Outcome
	var err error
	unfinished := &Unfinished{before: s.visible, after: s.state, done: make(chan struct{})}
	s.unlocked(func() {
		if outcome, err = s.state.Apply(command, term); err == nil {
			unfinished.creates = slices.ContainsFunc(outcome.Changes, func(c state.Change) bool { return c.Type == wire.NodeCreated })
		}
	})
	if err != nil {
		return err
	}

	s.unfinished = unfinished
	var part state.Outcome
	last := *outcome
	for len(last.Changes) > partSize {
		part = state.Outcome{Changes: last.Changes[:partSize]}
		if last.Changes = last.Changes[partSize:]; last.Kind == state.Expired {
			// The session's own connection is closed before it can be sent any event.
			part.Kind, part.Session, part.Generation = last.Kind, last.Session, last.Generation
			last.Kind = state.Internal
		}
		s.announce(&part, local, true)
		s.pauseIfDue()
	}
	s.announce(&last, local, false)
	close(s.unfinished.done)
	s.unfinished = nil
	return nil
}

func (s *Store) announce(outcome *state.Outcome, local, more bool) {
	s.hold.changes += len(outcome.Changes)
	s.commit = Commit{Outcome: outcome, State: s.state, Local: local, Time: s.hold.since, More: more, Publication: s.next}
	if outcome.Jumped {
		s.replacements++
	}
	for _, l := range s.listeners {
		if outcome.Jumped {
			l.Replaced(s.state)
		}
		l.Committed(&s.commit)
	}
}

func (s *Store) lock() {
	s.mu.Lock()
	s.hold = hold{since: time.Now()}
}

func (s *Store) unlock() {
	s.commit = Commit{}
	s.level.Store(uint32(s.state.Level()))
	s.publish()
	for _, l := range s.listeners {
		l.BatchEnded()
	}
	s.mu.Unlock()
}

// pauseIfDue lets in the views that are waiting: a sync.RWMutex admits them all
// before it can be locked again.
func (s *Store) pauseIfDue() {
	if s.hold.changes >= maxHoldChanges || time.Since(s.hold.since) >= maxHoldTime {
		s.unlocked(func() {})
	}
}

func (s *Store) unlocked(work func()) {
	s.unlock()
	defer s.lock()
	if s.paused != nil {
		s.paused()
	}
	work()
}

// OnPause has Apply call paused whenever it has unlocked the store within a batch,
// so that a test can hold it there.
func (s *Store) OnPause(paused func()) {
	s.changing.Lock()
	defer s.changing.Unlock()
	s.paused = paused
}

// Unfinished is a long command of whose changes the listeners have heard only some.
//
// The state before it is a sound answer for a client that has been sent none of its
// events, and that sets no watch on a node that it may have changed.
type Unfinished struct {
	before, after *state.State
	creates       bool // it has created a node
	done          chan struct{}
}

// MayChange reports whether the command may have an event for path. If it creates
// nodes, one that is missing both before and after may have been there in between.
func (u *Unfinished) MayChange(path string) bool {
	before, after := u.before.Tree().Get(path), u.after.Tree().Get(path)
	if before == nil {
		return u.creates || after != nil
	}
	return after == nil || before.Stat() != after.Stat()
}
