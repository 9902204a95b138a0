package tree_test

import (
	"bytes"
	"maps"
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/paddock-zk/paddock/internal/proto/wire"
	"github.com/paddock-zk/paddock/internal/proto/zpath"
	"github.com/paddock-zk/paddock/internal/server/tree"
)

func newTree(paths ...string) *tree.Tree {
	t := new(tree.Tree)
	t.Put(zpath.Root, tree.Node{ACL: t.ACL(wire.OpenACL())})
	for _, path := range paths {
		parent := *t.Get(zpath.Parent(path))
		parent.Children++
		t.Put(zpath.Parent(path), parent)
		t.Put(path, tree.Node{ACL: t.ACL(wire.OpenACL())})
	}
	return t
}

func TestChildrenAndDescendantsGoByWholeSegments(t *testing.T) {
	nodes := newTree("/a", "/a!", "/ab", "/a/y", "/a/x", "/a!/z", "/ab/z", "/a/x/deep")
	if got := nodes.Children("/a", nodes.Get("/a")); !slices.Equal(got, []string{"x", "y"}) {
		t.Errorf("children %q", got)
	}
	if got := slices.Sorted(maps.Keys(maps.Collect(nodes.Below("/a")))); !slices.Equal(got, []string{"/a/x", "/a/x/deep", "/a/y"}) {
		t.Errorf("descendants %q", got)
	}
}

func TestViewIsUntouchedByLaterChanges(t *testing.T) {
	nodes := newTree("/a", "/b")
	lock := tree.Node{ACL: nodes.ACL(wire.OpenACL())}
	lock.SetOwner(7)
	nodes.Put("/a", lock)
	before, view := maps.Collect(nodes.All()), nodes.Freeze()
	nodes.Remove("/a", new(tree.Node))
	nodes.Put("/b", tree.Node{Version: 9, ACL: nodes.ACL(wire.OpenACL())})
	nodes.Put("/b/c", tree.Node{ACL: nodes.ACL(wire.OpenACL())})
	if got := maps.Collect(view.All()); !reflect.DeepEqual(got, before) || view.Len() != 3 {
		t.Errorf("the view has %v", got)
	}
	if got := slices.Collect(view.Ephemerals(7)); !slices.Equal(got, []string{"/a"}) || nodes.EphemeralCount() != 0 {
		t.Errorf("the view has the ephemerals %q, and the tree %d", got, nodes.EphemeralCount())
	}
}

// After any history, the digest and each index are what the nodes alone give.
func TestIndexesFollowFromTheNodes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		deadline := tree.Deadline{Now: 4, NeverUsed: 2 * time.Millisecond, ByTimer: rapid.Bool().Draw(t, "byTimer")}
		nodes, model := new(tree.Tree), map[string]tree.Node{}
		for range rapid.IntRange(0, 40).Draw(t, "changes") {
			path := rapid.SampledFrom([]string{"/a", "/b", "/c", "/a/b"}).Draw(t, "path")
			small := func() int32 { return rapid.Int32Range(0, 3).Draw(t, "n") }
			if small() == 0 {
				nodes.Remove(path, new(tree.Node))
				delete(model, path)
				continue
			}
			n := tree.Node{
				Kind: tree.Kind(small()), Mtime: int64(small()), Creates: small(), Children: small() / 3,
				Data: make([]byte, small()), ACL: nodes.ACL([]wire.ACL{{Perms: wire.Perm(small())}}),
			}
			switch n.Kind {
			case tree.Ephemeral:
				n.SetOwner(int64(1 + small()))
			case tree.Timed:
				n.SetTTL(int64(1 + small()))
			}
			if reading := small(); deadline.ByTimer && reading > 0 {
				n.StartTimer(int64(reading))
			}
			model[path] = n
			nodes.Put(path, n)
		}
		fresh := new(tree.Tree)
		loader := tree.NewLoader(fresh, tree.MaxTimerStart)
		for _, path := range []string{"/a", "/b", "/c", "/a/b"} {
			if n, ok := model[path]; ok {
				n.ACL = fresh.ACL(n.ACL.Entries())
				if err := loader.Add([]byte(path), &n); err != nil {
					t.Fatal(err)
				}
			}
		}
		if err := loader.Finish(); err != nil {
			t.Fatal(err)
		}
		var owned, expired, unstarted []string
		for _, path := range slices.Sorted(maps.Keys(model)) {
			n := model[path]
			if n.Owner() == 1 {
				owned = append(owned, path)
			}
			if deadline.Passed(&n) {
				expired = append(expired, path)
			}
			if _, started := n.TimerStart(); !started && (n.Kind == tree.Timed || n.Kind == tree.Container && n.Creates == 0) {
				unstarted = append(unstarted, path)
			}
		}
		if nodes.Digest() != fresh.Digest() || nodes.Bytes() != fresh.Bytes() {
			t.Fatal("the digest or the size depends on the history")
		}
		for _, nodes := range []*tree.Tree{nodes, fresh} {
			if got := slices.Collect(nodes.Ephemerals(1)); !slices.Equal(got, owned) || nodes.CountEphemerals(1) != len(owned) {
				t.Fatalf("ephemerals %q, want %q", got, owned)
			}
			_, count := nodes.Timers(time.Second)
			if got := slices.Sorted(nodes.UnstartedTimers()); !slices.Equal(got, unstarted) || count != len(got) {
				t.Fatalf("%d unstarted timers %q, want %q", count, got, unstarted)
			}
			if got := slices.Sorted(nodes.Expired(deadline)); !slices.Equal(got, expired) {
				t.Fatalf("expired %q, want %q", got, expired)
			}
		}
	})
}

func TestDigestSeesEveryField(t *testing.T) {
	nodes, seen := newTree(), map[uint64]bool{}
	open := nodes.ACL(wire.OpenACL())
	var timed tree.Node
	timed.SetTTL(1)
	started := timed
	started.StartTimer(1)
	for _, n := range []tree.Node{
		{}, {Data: []byte{}}, {Data: []byte{0}}, {Czxid: 1}, {Mzxid: 1}, {Pzxid: 1}, {Ctime: 1}, {Mtime: 1}, {Kind: tree.Timed}, timed, started,
		{Version: 1}, {Aversion: 1}, {Creates: 1}, {Children: 1}, {Kind: tree.Container}, {ACL: nodes.ACL([]wire.ACL{{}})},
	} {
		if n.ACL == nil {
			n.ACL = open
		}
		if nodes.Put("/a", n); seen[nodes.Digest()] {
			t.Errorf("%+v has the digest of another node", n)
		}
		seen[nodes.Digest()] = true
	}
}

func TestANodeComesBackAsItWasPut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		long, short := func() int64 { return rapid.Int64().Draw(t, "long") }, func() int32 { return rapid.Int32().Draw(t, "int") }
		nodes := newTree()
		want := tree.Node{
			ACL: nodes.ACL(wire.OpenACL()), Czxid: long(), Mzxid: long(), Pzxid: long(), Ctime: long(), Mtime: long(),
			Version: short(), Aversion: short(), Creates: short(), Children: short(),
		}
		want.SetOwner(long())
		want.StartTimer(rapid.Int64Range(0, tree.MaxTimerStart).Draw(t, "timer"))
		if size := rapid.SampledFrom([]int{-1, 0, 1, 512, 513, 100_000}).Draw(t, "size"); size >= 0 {
			want.Data = bytes.Repeat([]byte{7}, size)
		}
		given := want
		given.Data = slices.Clone(want.Data)
		nodes.Put("/a", given)
		clear(given.Data)

		got := nodes.Get("/a")
		wantTimer, _ := want.TimerStart()
		if timer, _ := got.TimerStart(); got.Stat() != want.Stat() || got.Creates != want.Creates || got.ACL != want.ACL ||
			got.Kind != want.Kind || timer != wantTimer || !reflect.DeepEqual(got.Data, want.Data) {
			t.Fatalf("got %.200v, want %.200v", got, want)
		}
	})
}

func TestAChangeOfStatLeavesLargeDataWhereItIs(t *testing.T) {
	nodes := newTree()
	nodes.Put("/a", tree.Node{ACL: nodes.ACL(wire.OpenACL()), Data: make([]byte, 1<<20)})
	n := *nodes.Get("/a")
	n.Children++
	if nodes.Put("/a", n); &nodes.Get("/a").Data[0] != &n.Data[0] {
		t.Error("the data was copied")
	}
}

func TestALookUpAllocatesNothing(t *testing.T) {
	nodes, version := newTree("/a", "/a/b"), int32(0)
	if allocations := testing.AllocsPerRun(10, func() { version += nodes.Get("/a/b").Version }); allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestParseQuota(t *testing.T) {
	soft, hard := tree.ParseQuota([]byte("count=7,bytes=-1=;byteHardLimit=x;countHardLimit=5"))
	if soft != (tree.Usage{Count: 7, Bytes: -1}) || hard != (tree.Usage{Count: 5, Bytes: -1}) {
		t.Errorf("soft %+v, hard %+v", soft, hard)
	}
}

func TestCountBelowAgreesWithAWalk(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var paths []string
		for range rapid.IntRange(0, 200).Draw(t, "nodes") {
			parent := rapid.SampledFrom(append([]string{zpath.Root}, paths...)).Draw(t, "parent")
			if path := zpath.Join(parent, rapid.StringMatching(`a[!.0a]?`).Draw(t, "name")); !slices.Contains(paths, path) {
				paths = append(paths, path)
			}
		}
		nodes := newTree(paths...)
		for path := range nodes.All() {
			if got, want := nodes.CountBelow(path), len(maps.Collect(nodes.Below(path))); got != want {
				t.Fatalf("%d nodes below %s, want %d", got, path, want)
			}
		}
	})
}
