package state

import (
	"bytes"
	"cmp"
	"io"
	"iter"

	"github.com/tidwall/btree"

	"github.com/paddock-zk/paddock/internal/proto/wire"
	"github.com/paddock-zk/paddock/internal/server/acl"
	"github.com/paddock-zk/paddock/internal/server/membership"
	"github.com/paddock-zk/paddock/internal/server/tree"
)

// A snapshot is frames of Jute values: a header, each open session, then the nodes,
// parents first. Before versionRuns each node is a frame. It names its ACL by number,
// counting lists in order of first use, and that first use spells the list out. A node
// whose timer has started ends with the reading at which it did.
//
// The header starts with one of these versions.
const (
	// versionInitial is a state at LevelInitial, in the form that every release reads.
	versionInitial = 1
	// versionLeveled goes on with the level, which decides the rest of the layout.
	versionLeveled = 2
	// versionRuns is versionLeveled with the nodes as [tree.View.WriteRuns] writes them.
	versionRuns = 3
)

// A Snapshot is the state at one moment. Later commands do not change it, and any
// number of goroutines may read it.
type Snapshot struct {
	Zxid              int64
	level             Level
	lastSession       int64
	wallTime, elapsed int64
	digest            uint64
	members           *membership.Config
	sessions          *btree.Map[int64, Session]
	ending            *btree.Set[int64]
	migration         Migration
	historyFloor      int64
	nodes             tree.View
}

// Snapshot returns the state as it is now, without copying it.
func (s *State) Snapshot() *Snapshot {
	return &Snapshot{
		Zxid: s.zxid, level: s.level, lastSession: s.lastSession, digest: s.Digest(), members: s.members, migration: s.migration, historyFloor: s.historyFloor,
		wallTime: s.wallTime, elapsed: s.elapsed, sessions: s.sessions.Copy(), ending: s.ending.Copy(), nodes: s.tree.Freeze(),
	}
}

// SnapshotSize estimates, in constant time, how much a snapshot would write. For nodes in
// runs it errs on the large side, by what they save on paths and numbers.
func (s *State) SnapshotSize() int64 {
	const perNode, perSession = 81, 60 // the bytes of fixed length
	return s.tree.Bytes() + s.tree.ACLBytes() + perNode*int64(s.tree.Len()) + perSession*int64(s.sessions.Len())
}

// Nodes returns the nodes.
func (s *Snapshot) Nodes() *tree.View { return &s.nodes }

// Sessions yields the open sessions in order of id.
func (s *Snapshot) Sessions() iter.Seq2[int64, Session] { return s.sessions.Scan }

// SessionCount returns the number of open sessions.
func (s *Snapshot) SessionCount() int { return s.sessions.Len() }

// WriteTo writes the snapshot in the form that Restore reads.
func (s *Snapshot) WriteTo(w io.Writer) (int64, error) {
	out := frameWriter{w: w}
	out.frame(s.appendHeader)
	s.sessions.Scan(func(id int64, session Session) bool {
		return out.frame(func(b []byte) []byte {
			b = appendDuration(wire.AppendBuffer(wire.AppendLong(b, id), session.Secret[:]), session.Timeout)
			return wire.AppendInt(b, session.Generation)
		})
	})
	if s.version() == versionRuns {
		if out.flush(); out.err != nil {
			return out.written, out.err
		}
		written, err := s.nodes.WriteRuns(w)
		return out.written + written, err
	}
	var lists acl.Numbers
	for path, n := range s.nodes.Scan() {
		if !out.frame(func(b []byte) []byte { return appendNode(b, path, n, &lists) }) {
			break
		}
	}
	out.flush()
	return out.written, out.err
}

func (s *Snapshot) version() int32 {
	switch {
	case s.level >= LevelNodesInRuns:
		return versionRuns
	case s.level > LevelInitial:
		return versionLeveled
	}
	return versionInitial
}

func (s *Snapshot) appendHeader(b []byte) []byte {
	var members *string
	if s.members != nil {
		members = new(s.members.String())
	}
	if b = wire.AppendInt(b, s.version()); s.level > LevelInitial {
		b = wire.AppendInt(b, int32(s.level))
	}
	if s.level >= LevelMonotonicTime {
		b = wire.AppendLong(wire.AppendLong(b, s.wallTime), s.elapsed)
	}
	if s.level >= LevelEndInSteps {
		b = wire.AppendInt(b, int32(s.ending.Len()))
		for id := range s.ending.Scan {
			b = wire.AppendLong(b, id)
		}
	}
	if s.level >= LevelOperators {
		b = wire.AppendLong(b, s.historyFloor)
	}
	b = wire.AppendLong(wire.AppendLong(b, s.Zxid), s.lastSession)
	b = wire.AppendOptionalString(wire.AppendLong(b, int64(s.digest)), members)
	b = wire.AppendLong(wire.AppendLong(b, int64(s.sessions.Len())), int64(s.nodes.Len()))
	if s.migration.Phase != NeverFollowed {
		b = s.migration.append(b)
	}
	return b
}

// appendNodeFields leaves out the ACL and the timer.
func appendNodeFields(b, path []byte, n *tree.Node) []byte {
	b = append(wire.AppendBuffer(wire.AppendBuffer(b, path), n.Data), byte(n.Kind))
	for _, v := range [...]int64{n.Czxid, n.Mzxid, n.Pzxid, n.Ctime, n.Mtime, cmp.Or(n.Owner(), n.TTL())} {
		b = wire.AppendLong(b, v)
	}
	for _, v := range [...]int32{n.Version, n.Aversion, n.Creates, n.Children} {
		b = wire.AppendInt(b, v)
	}
	return b
}

func appendNode(b, path []byte, n *tree.Node, lists *acl.Numbers) []byte {
	number, known := lists.Of(n.ACL)
	if b = wire.AppendInt(appendNodeFields(b, path, n), number); !known {
		b = wire.AppendACLs(b, n.ACL.Entries())
	}
	if reading, started := n.TimerStart(); started {
		b = wire.AppendLong(b, reading)
	}
	return b
}

// A frameWriter gathers frames into large writes, and stops at the first error.
type frameWriter struct {
	w       io.Writer
	buf     []byte
	written int64
	err     error
}

func (f *frameWriter) frame(payload func([]byte) []byte) (ok bool) {
	b, start := wire.BeginFrame(f.buf)
	if f.buf = wire.EndFrame(payload(b), start); len(f.buf) >= 64<<10 {
		f.flush()
	}
	return f.err == nil
}

func (f *frameWriter) flush() {
	if f.err == nil {
		var n int64
		n, f.err = bytes.NewReader(f.buf).WriteTo(f.w)
		f.written += n
	}
	f.buf = f.buf[:0]
}
