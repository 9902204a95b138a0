// Package store holds a server's copy of the replicated state, and the lock on it.
//
// There are four ways in. Apply changes the state, a batch of commands at a time.
// View reads it briefly, while Apply waits. Latest and Freeze give a view that can be
// read for as long as need be, while Apply goes on. A Listener hears of each command
// as it is applied.
package store

import (
	"cmp"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/paddock-zk/paddock/internal/server/state"
)

// A Commit is one command that has just been applied. A long command comes as
// several, each with some of its Changes. The first tells if a session has
// Expired, the last has any other Kind, and the rest are Internal.
type Commit struct {
	*state.Outcome
	// State includes the command, and no later one.
	State *state.State
	// Local says that this run of this server proposed the command.
	Local bool
	// Time is when the store was locked for the command and its neighbours.
	Time time.Time
	// More says that the next Commit has more of this command's changes.
	More bool
	// Publication is the first that will include the command.
	Publication Publication
}

// A Listener hears of every change to the state, in order.
//
// Its methods run one at a time, with the store locked. So whatever they do
// happens before any View can see the change, and after every View that did not
// see it. They must not block, call the Store, or change or keep their arguments.
type Listener interface {
	// Committed follows each command.
	Committed(*Commit)
	// BatchEnded comes whenever Apply is about to unlock the store: at the end of
	// each batch, even of one that failed, and now and then within a long one. By then Latest
	// includes every command whose last Commit has come.
	BatchEnded()
	// Replaced says that the state has jumped, over commands that nobody hears of.
	Replaced(*state.State)
}

const cacheLine = 128 // at most

// A Store is a State that goroutines can share.
type Store struct {
	log       *slog.Logger
	supported state.Level
	// level is state.Level(), for those who should not wait for mu. It is written with mu held.
	level atomic.Uint32
	// published is a snapshot of visible whenever mu is free. It is written with mu held.
	published atomic.Pointer[Published]
	// The fields above are read on every processor, and those below written for every command.
	_ [cacheLine]byte

	// changing is held for the whole of each change, and guards the fields up to mu.
	changing sync.Mutex
	// state may be changed only with mu held too, unless it is not the visible one.
	state   *state.State
	commit  Commit // reused, so that a command costs no allocation here
	hold    hold
	paused  func()
	preview func(*state.State, []byte)

	// mu guards the rest. Apply holds it for a few milliseconds at a time; views share it.
	mu sync.RWMutex
	// visible is what views see: state, or during a long command a fork from before that.
	visible    *state.State
	unfinished *Unfinished
	listeners  []Listener
	// These are what the next state will be published with.
	next         Publication
	replacements int64
}

// New returns a Store with the state of a server that has never run. It refuses
// levels above supported, which is state.MaxLevel if 0, and lower only in tests.
func New(log *slog.Logger, supported state.Level) *Store {
	s := &Store{log: log, supported: min(cmp.Or(supported, state.MaxLevel), state.MaxLevel)}
	_ = s.Replace(state.New(log)) // every binary supports the initial level
	return s
}

// Listen adds a listener, which hears of each change after those added before it.
func (s *Store) Listen(l Listener) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listeners = append(s.listeners, l)
}

// View calls look with the state, which it must not change or keep. Apply waits
// meanwhile, so work that grows with the state belongs on a frozen view.
func (s *Store) View(look func(*state.State)) { s.ViewUnless(nil, look) }

// ViewUnless is View for a caller who can tell whether a long command concerns it.
// While the listeners are part of the way through one, View waits for the rest.
// ViewUnless does so only if concerned says to, and otherwise shows the state before
// the command. concerned runs under the same hold of the lock as look. If it is nil, ViewUnless waits.
func (s *Store) ViewUnless(concerned func(*Unfinished) bool, look func(*state.State)) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for u := s.unfinished; u != nil && (concerned == nil || concerned(u)); u = s.unfinished {
		s.mu.RUnlock()
		<-u.done
		s.mu.RLock()
	}
	look(s.visible)
}

// Unconcerned is for a caller of ViewUnless to whom the listeners' progress makes no difference.
func Unconcerned(*Unfinished) bool { return false }

// Freeze returns the state as it is now, without copying it. Unlike Latest it waits for a batch
// that is being applied, so a caller who has heard of a command from a listener sees it.
func (s *Store) Freeze() *state.Snapshot { return s.FreezeUnless(Unconcerned, func(*state.State) {}) }

// FreezeUnless is a ViewUnless and a Freeze, with no command between the two.
func (s *Store) FreezeUnless(concerned func(*Unfinished) bool, look func(*state.State)) (frozen *state.Snapshot) {
	s.ViewUnless(concerned, func(visible *state.State) {
		look(visible)
		frozen = s.Latest().Snapshot
	})
	return frozen
}

// Replace takes over next as the state. If next is at a level that the store
// does not support, it returns a *state.TooOldError and changes nothing.
func (s *Store) Replace(next *state.State) error {
	if err := next.LimitLevel(s.supported); err != nil {
		return err
	}
	s.changing.Lock()
	defer s.changing.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.state, s.visible = next, next
	s.level.Store(uint32(next.Level()))
	s.replacements++
	for _, l := range s.listeners {
		l.Replaced(next)
	}
	s.publish()
	return nil
}

// Restore replaces the state with the one in a snapshot, if all of that can be read.
func (s *Store) Restore(r io.Reader) error {
	restored, err := state.Restore(r, s.log)
	if err != nil {
		return err
	}
	return s.Replace(restored)
}

// Level returns the level in force when Apply last unlocked the store. It takes no lock.
func (s *Store) Level() state.Level { return state.Level(s.level.Load()) }

// SupportedLevel returns the highest level that the store accepts.
func (s *Store) SupportedLevel() state.Level { return s.supported }

// Zxid returns the number of the last transaction.
func (s *Store) Zxid() (zxid int64) {
	s.View(func(st *state.State) { zxid = st.Zxid() })
	return zxid
}

// Digest returns a hash of the whole state, in constant time.
func (s *Store) Digest() (digest uint64) {
	s.View(func(st *state.State) { digest = st.Digest() })
	return digest
}
