package state_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/paddock-zk/paddock/internal/proto/wire"
	"github.com/paddock-zk/paddock/internal/proto/zpath"
	"github.com/paddock-zk/paddock/internal/server/state"
	"github.com/paddock-zk/paddock/internal/server/tree"
)

func TestEndOfASessionIsADeleteOfEachOfItsNodes(t *testing.T) {
	// A quota on /zookeeper counts its own nodes, which may be ephemeral, or parents.
	paths := []string{
		"/a", "/a/x", "/a/x/1", "/a/y", "/a/z", "/b", "/b/x", zpath.Quota + "/a", tree.LimitsPath("/a"), tree.UsagePath("/a"),
		zpath.Quota + zpath.System, tree.LimitsPath(zpath.System), tree.UsagePath(zpath.System),
		tree.UsagePath(zpath.System) + "/x", tree.UsagePath(zpath.System) + "/y",
	}
	modes := rapid.SampledFrom([]wire.CreateMode{wire.ModePersistent, wire.ModeContainer, wire.ModeEphemeral})
	rapid.Check(t, func(t *rapid.T) {
		closing, deleting := newMachine(t), newMachine(t)
		for _, path := range paths {
			req := create(path, modes.Draw(t, "mode"))
			req.Data = []byte("data")
			closing.do(req)
			deleting.do(req)
		}
		deletes := wire.Request{Op: wire.OpMulti}
		for path := range deleting.Tree().Ephemerals(deleting.write.Session) {
			deletes.Steps = append(deletes.Steps, remove(path))
		}
		changes := func(m *machine, req wire.Request) []state.Change {
			w := m.write
			w.Op, w.Body = req.Op, req.AppendBody(nil)
			return m.apply(&w).Changes
		}
		got, want := changes(closing, wire.Request{Op: wire.OpCloseSession}), changes(deleting, deletes)
		same := func(a, b state.Change) bool {
			return a.Type == b.Type && a.Path == b.Path && a.ACL.Sum() == b.ACL.Sum()
		}
		if !slices.EqualFunc(got, want, same) || closing.Tree().Digest() != deleting.Tree().Digest() {
			t.Fatalf("the nodes or the changes differ: %v, want %v", got, want)
		}
	})
}

func TestCommandIsLongIfItsWorkGrowsWithTheState(t *testing.T) {
	m := newMachine(t)
	write := func(req wire.Request) []byte {
		w := m.write
		w.Op, w.Body = req.Op, req.AppendBody(nil)
		return w.Append(nil)
	}
	commands := map[string][]byte{
		"close": write(wire.Request{Op: wire.OpCloseSession}), "expire": (&state.Expire{Session: m.write.Session}).Append(nil),
		"tick": (&state.Tick{To: 1}).Append(nil),
	}
	for _, want := range []bool{false, true} {
		for name, command := range commands {
			if m.IsLong(command) != want {
				t.Errorf("%s is not long=%v with %d nodes", name, want, m.Tree().Len())
			}
		}
		m.multi(slices.Repeat([]wire.Request{create("/e", wire.ModeEphemeralSequential), create("/t", wire.ModeTTLSequential)}, 1100)...)
	}
	if !m.IsLong(write(create(tree.UsagePath("/q"), wire.ModePersistent))) || m.IsLong(write(create("/q", wire.ModePersistent))) || m.IsLong(nil) {
		t.Error("of these, only the create of a usage node is long")
	}
}

func TestCountOfDescendantsIsLongOnlyInADeepTree(t *testing.T) {
	m, count := newMachine(t), wire.Request{Op: wire.OpGetAllChildrenNumber}
	m.multi(slices.Repeat([]wire.Request{create("/n", wire.ModePersistentSequential)}, 2000)...)
	wide := m.Snapshot().IsLongRead(&count, 0)
	for depth := range 100 {
		m.expect(wire.OK, create(strings.Repeat("/d", depth+1), wire.ModePersistent))
	}
	if deep := m.Snapshot().IsLongRead(&count, 0); wide || !deep {
		t.Errorf("long in a wide tree: %v; in a deep one: %v", wide, deep)
	}
}

func TestForkIsUntouchedByLaterCommands(t *testing.T) {
	m := newMachine(t)
	m.multi(create("/c", wire.ModeContainer), create("/c/e", wire.ModeEphemeral), create("/t", wire.ModeTTLSequential))
	describe := func(s *state.State) string {
		var b bytes.Buffer
		if _, err := s.Snapshot().WriteTo(&b); err != nil {
			t.Fatal(err)
		}
		return b.String() + strings.Join(slices.Collect(s.Snapshot().Expired(1<<40, 0)), " ") + strings.Join(slices.Collect(s.Tree().Ephemerals(m.write.Session)), " ")
	}
	before, fork := describe(m.State), m.Fork()
	m.expect(wire.OK, wire.Request{Op: wire.OpCloseSession})
	if describe(fork) != before || describe(m.State) == before {
		t.Error("the fork has changed, or the state has not")
	}
}
