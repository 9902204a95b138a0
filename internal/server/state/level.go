package state

import (
	"fmt"
	"strconv"
)

// A Level says which commands the log may hold, and what each of them does. It
// is part of the state, and only the RaiseLevel command changes it, so every
// member changes its behaviour at the same place in the log and an old log
// keeps its meaning.
//
// Levels are one-way steps, and each includes those before it. Once released, a
// level is never edited: any change in what Apply does, even a stricter check,
// is a new level at the end of this list.
type Level uint32

const (
	// LevelInitial is the level of a new state, and of all data written before
	// there were levels. Its snapshots and digests do not mention the level.
	LevelInitial Level = 1

	// LevelDigestCheckpoints allows the replica to log checkpoints of the
	// digest. No command's result changes. From here on, snapshots and the
	// digest include the level.
	LevelDigestCheckpoints Level = 2

	// LevelMonotonicTime keeps the times in nodes from going back, and allows
	// the Tick command. Times to live are measured on the clock that Tick
	// advances, and not by comparing two members' wall clocks.
	LevelMonotonicTime Level = 3

	// LevelStrictWrites allows a Write that is Strict: one whose body the
	// proposer has decoded, so that a byte which Apply does not understand stops
	// the replica and is not taken for a client's mistake.
	LevelStrictWrites Level = 4

	// LevelAnySASLUser lets the identities of a Write carry a name that stands, in
	// sasl entries, for everyone who has logged in with SASL.
	LevelAnySASLUser Level = 5

	// LevelEndInSteps ends a session with many ephemeral nodes in steps, and allows
	// the RemoveEphemerals command. Snapshots list the sessions that are ending.
	LevelEndInSteps Level = 5

	// LevelMemberSyntax allows a reconfig to give groups and weights, and with the
	// rule AllowSeveralAddresses to give a member several addresses.
	LevelMemberSyntax Level = 5

	// LevelMembersFromLines allows the SetMembers command, by which the members
	// follow the server lines in the settings.
	LevelMembersFromLines Level = 5

	// LevelFollow allows the commands by which a state follows an Apache ensemble and
	// takes over from it. The snapshots and the digest of a state that has done so include its Migration.
	LevelFollow Level = 5

	// LevelOperators allows the commands by which an operator bars or ends a session, purges the history
	// and rewrites nodes, and an Expire with a time. Snapshots have the history's floor, and so
	// does the digest once that is not 0.
	LevelOperators Level = 5

	// LevelNodesInRuns has snapshots store the nodes in a form that is quicker to write and to load.
	LevelNodesInRuns Level = 5

	// MaxLevel is the highest level that this binary supports.
	MaxLevel = LevelNodesInRuns
)

func (l Level) String() string { return strconv.FormatUint(uint64(l), 10) }

// A TooOldError reports data, or an ensemble, at a level that this binary does not support.
type TooOldError struct {
	Level     Level // that of the data
	Supported Level // the highest that this binary supports
}

func (e *TooOldError) Error() string {
	return fmt.Sprintf("this binary is too old: it supports levels up to %d, and the data is at level %d; use a newer release",
		e.Supported, e.Level)
}

// Level returns the level in force.
func (s *State) Level() Level { return s.level }

// LimitLevel makes s behave as in a binary whose MaxLevel is supported, for
// tests of upgrades. It returns a *TooOldError if s is already above that.
func (s *State) LimitLevel(supported Level) error {
	s.supported = min(supported, MaxLevel)
	return s.checkSupported(s.level)
}

func (s *State) checkSupported(level Level) error {
	if level > s.supported {
		return &TooOldError{Level: level, Supported: s.supported}
	}
	return nil
}

// raiseLevel takes no zxid, because clients see nothing happen.
func (s *State) raiseLevel(c *RaiseLevel) error {
	if err := s.checkSupported(c.Level); err != nil {
		return err
	}
	s.level = max(s.level, c.Level)
	return nil
}
