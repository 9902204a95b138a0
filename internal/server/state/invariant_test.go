package state_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/paddock-zk/paddock/internal/proto/wire"
	"github.com/paddock-zk/paddock/internal/proto/zpath"
	"github.com/paddock-zk/paddock/internal/server/state"
	"github.com/paddock-zk/paddock/internal/server/tree"
)

func (m *machine) snapshot() []byte {
	var b bytes.Buffer
	if _, err := m.Snapshot().WriteTo(&b); err != nil {
		m.t.Fatalf("snapshot: %v", err)
	}
	return b.Bytes()
}

func (m *machine) restart() {
	restored, err := state.Restore(bytes.NewReader(m.snapshot()), slog.New(slog.DiscardHandler))
	if err != nil {
		m.t.Fatalf("restore: %v", err)
	}
	m.State = restored
}

func (m *machine) checkShape() {
	count := 0
	for path, n := range m.Tree().All() {
		count++
		_, owned := m.Session(n.Owner())
		owned = owned || m.IsEnding(n.Owner())
		if int(n.Children) != len(m.Tree().Children(path, &n)) || n.Kind == tree.Ephemeral && (!owned || n.Children > 0) {
			m.t.Fatalf("%s is %+v", path, n)
		}
	}
	if count != m.Tree().Len() {
		m.t.Fatalf("%d of %d nodes can be reached", count, m.Tree().Len())
	}
}

func drawStep(t *rapid.T) wire.Request {
	path := rapid.SampledFrom([]string{
		"/a", "/b", "/a/a", "/a/b", "/a/a/a", zpath.Quota + "/a", tree.LimitsPath("/a"), tree.UsagePath("/a"),
	}).Draw(t, "path")
	switch rapid.IntRange(0, 4).Draw(t, "op") {
	case 0:
		return remove(path)
	case 1:
		return set(path, rapid.SampledFrom([]string{"", "x", "countHardLimit=3"}).Draw(t, "data"))
	}
	req := create(path, rapid.SampledFrom([]wire.CreateMode{0, 0, 0, 1, 2, 3, 4, 5}).Draw(t, "mode"))
	req.ACL[0].Perms = rapid.SampledFrom([]wire.Perm{wire.PermAll, wire.PermAll, 255, wire.PermRead}).Draw(t, "perms")
	return req
}

// One replica runs on, and the other keeps starting again from its snapshot.
func TestReplicasAgreeThroughSnapshotsAndFailedMultis(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		steady, restarted := newMachine(t), newMachine(t)
		both := func(do func(*machine)) { do(steady); do(restarted) }
		t.Repeat(map[string]func(*rapid.T){
			"write": func(t *rapid.T) {
				req := drawStep(t)
				both(func(m *machine) { m.do(req) })
			},
			"multi": func(t *rapid.T) {
				req := wire.Request{Op: wire.OpMulti, Steps: rapid.SliceOfN(rapid.Custom(drawStep), 1, 4).Draw(t, "steps")}
				both(func(m *machine) {
					before := m.Tree().Digest()
					if failed := m.do(req).Steps[0].Op == wire.OpError; failed && m.Tree().Digest() != before {
						t.Fatal("a failed multi changed the tree")
					}
				})
			},
			"close": func(*rapid.T) {
				both(func(m *machine) {
					m.expect(wire.OK, wire.Request{Op: wire.OpCloseSession})
					m.write.Session = m.open()
				})
			},
			"reap": func(*rapid.T) {
				both(func(m *machine) {
					for path := range m.Snapshot().Expired(2000, 0) {
						m.apply(&state.Reap{Path: path, Time: 2000})
						break
					}
				})
			},
			"raise": func(*rapid.T) {
				both(func(m *machine) { m.apply(&state.RaiseLevel{Level: min(m.Level()+1, state.MaxLevel)}) })
			},
			"tick": func(t *rapid.T) {
				if steady.Level() >= state.LevelMonotonicTime {
					tick := state.Tick{From: steady.Elapsed(), To: steady.Elapsed() + 60, Zxid: steady.Zxid() - rapid.Int64Range(0, 2).Draw(t, "behind")}
					both(func(m *machine) { m.apply(&tick) })
				}
			},
			"clock": func(t *rapid.T) {
				now := rapid.Int64Range(0, 3000).Draw(t, "now")
				both(func(m *machine) { m.write.Time = now })
			},
			"restart": func(*rapid.T) { restarted.restart() },
			"": func(t *rapid.T) {
				if steady.checkShape(); steady.Digest() != restarted.Digest() {
					t.Fatal("the digests differ")
				}
			},
		})
	})
}

func TestSnapshotIsExactWhileWritesGoOn(t *testing.T) {
	m := newMachine(t)
	m.expect(wire.OK, create("/a", wire.ModeEphemeral))
	want, snapshot := m.snapshot(), m.Snapshot()
	m.expect(wire.OK, wire.Request{Op: wire.OpCloseSession})
	var got bytes.Buffer
	if _, err := snapshot.WriteTo(&got); err != nil || !bytes.Equal(got.Bytes(), want) {
		t.Errorf("a later write shows in the snapshot; error %v", err)
	}
}

// The rules for disk space rest on the estimate.
func TestSnapshotSizeCoversNodesWithACLsOfTheirOwn(t *testing.T) {
	const header = 300
	for _, level := range []state.Level{state.LevelInitial, state.MaxLevel} {
		m := newMachine(t)
		m.apply(&state.RaiseLevel{Level: level})
		empty := m.SnapshotSize()
		for i := range 100 {
			req := create(fmt.Sprint("/", i), wire.ModePersistent)
			req.ACL = append(req.ACL, wire.ACL{Perms: wire.PermAll, Scheme: "digest", ID: fmt.Sprintf("%0500d:hash", i/2)})
			m.expect(wire.OK, req)
		}
		if size, estimate := int64(len(m.snapshot())), m.SnapshotSize(); size > estimate+header || 3*size < 2*estimate || m.Fork().SnapshotSize() != estimate {
			t.Errorf("at level %v the snapshot has %d bytes, the estimate is %d, and a fork's %d", level, size, estimate, m.Fork().SnapshotSize())
		}
		for i := range 100 {
			m.expect(wire.OK, remove(fmt.Sprint("/", i)))
		}
		if m.SnapshotSize() != empty {
			t.Errorf("the estimate has gone from %d to %d", empty, m.SnapshotSize())
		}
	}
}

func TestDamagedSnapshotIsRefused(t *testing.T) {
	m := newMachine(t)
	m.expect(wire.OK, create("/a", wire.ModeEphemeral))
	m.expect(wire.OK, create("/b", wire.ModeTTL))
	checkDamageIsSeen(t, m.snapshot())
	m.apply(&state.RaiseLevel{Level: state.MaxLevel})
	m.apply(&state.Tick{To: 1 << 40, Zxid: m.Zxid()})
	checkDamageIsSeen(t, m.snapshot())
}

func checkDamageIsSeen(t *testing.T, good []byte) {
	t.Helper()
	for i := range good {
		flipped := bytes.Clone(good)
		flipped[i] ^= 0x10
		for _, bad := range [][]byte{good[:i], flipped} {
			if _, err := state.Restore(bytes.NewReader(bad), nil); err == nil {
				t.Errorf("damage at byte %d of %d went unseen", i, len(bad))
			}
		}
	}
	good[7] = 4
	if _, err := state.Restore(bytes.NewReader(good), nil); err == nil || !strings.Contains(err.Error(), "newer release") {
		t.Errorf("a newer format: %v", err)
	}
}
