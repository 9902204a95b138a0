package tree_test

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/paddock-zk/paddock/internal/proto/wire"
	"github.com/paddock-zk/paddock/internal/server/tree"
)

// randomTree has nodes of every kind, with data of every form, put in an order that depends on shuffle alone.
func randomTree(nodes int, shuffle uint64) *tree.Tree {
	t := new(tree.Tree)
	for _, i := range rand.New(rand.NewPCG(shuffle, 0)).Perm(nodes) {
		r := rand.New(rand.NewPCG(1, uint64(i)))
		number := func() int64 { return []int64{0, 1, -1, r.Int64(), r.Int64N(1 << 40), math.MinInt64}[r.IntN(6)] }
		n := tree.Node{
			ACL:   t.ACL([]wire.ACL{{Perms: wire.PermAll, Scheme: "digest", ID: strconv.Itoa(i / 1000 * r.IntN(3))}}),
			Czxid: number(), Mzxid: number(), Pzxid: number(), Ctime: number(), Mtime: r.Int64N(1 << 41),
			Version: int32(number()), Aversion: int32(number()), Creates: int32(number()), Children: r.Int32N(2),
		}
		if size := []int{-1, 0, 1, 100, 512, 513, r.IntN(600)}[r.IntN(7)]; size >= 0 {
			n.Data = bytes.Repeat([]byte{byte(i)}, size)
		}
		path := fmt.Sprintf("/%d%s/%d", i%10, strings.Repeat("/deeper", i%3), i)
		switch i % 1000 {
		case 997:
			n.Data = make([]byte, 1<<20)
		case 998:
			path += strings.Repeat("long", 5000)
		case 999:
			path = tree.LimitsPath(path)
		}
		switch r.IntN(8) {
		case 0:
			n.SetOwner(1 + r.Int64N(3))
		case 1:
			n.SetTTL(1 + r.Int64N(1000))
			n.StartTimer(r.Int64N(2) * 77)
		case 2:
			n.Kind = tree.Container
		}
		t.Put(path, n)
	}
	return t
}

func runsOf(t testing.TB, nodes *tree.Tree) []byte {
	var b bytes.Buffer
	if written, err := nodes.WriteRuns(&b); err != nil || written != int64(b.Len()) {
		t.Fatalf("wrote %d bytes, and reported %d: %v", b.Len(), written, err)
	}
	return b.Bytes()
}

func readRuns(r io.Reader, latestTimer int64) (*tree.Tree, error) {
	nodes := new(tree.Tree)
	loader := tree.NewLoader(nodes, latestTimer)
	return nodes, cmp.Or(loader.ReadRuns(r), loader.Finish())
}

func wantSameTree(t *testing.T, got, want *tree.Tree) {
	t.Helper()
	summary := func(nodes *tree.Tree) string {
		all, unstarted := nodes.Timers(1)
		return fmt.Sprint(nodes.Digest(), nodes.Bytes(), nodes.ACLBytes(), nodes.Len(), nodes.LevelsBelow("/"), all, unstarted,
			nodes.EphemeralCount(), slices.Collect(nodes.Ephemerals(2)), slices.Collect(nodes.Expired(tree.Deadline{Now: 500, ByTimer: true})))
	}
	if summary(got) != summary(want) {
		t.Errorf("the totals or the indexes differ:\n%.200s\n%.200s", summary(got), summary(want))
	}
	for path, n := range want.All() {
		loaded := got.Get(path)
		if loaded == nil || loaded.Stat() != n.Stat() || !bytes.Equal(loaded.Data, n.Data) || (loaded.Data == nil) != (n.Data == nil) ||
			!slices.Equal(loaded.ACL.Entries(), n.ACL.Entries()) || loaded.ACL != got.ACL(n.ACL.Entries()) {
			t.Fatalf("%.100s is %.200v, want %.200v", path, fmt.Sprint(loaded), fmt.Sprint(n))
		}
		if top, isLimits := strings.CutSuffix(strings.TrimPrefix(path, "/zookeeper/quota"), "/zookeeper_limits"); isLimits {
			if _, ok := got.QuotaOver(top); !ok {
				t.Fatalf("%s has no quota", top)
			}
		}
	}
}

func TestLoaderAgreesWithPut(t *testing.T) {
	for _, size := range []int{0, 1, 100, 2048, 20_000} { // the last has more runs than are unpacked at once
		put := randomTree(size, 1)
		read, err := readRuns(bytes.NewReader(runsOf(t, put)), 77)
		if err != nil {
			t.Fatal(err)
		}
		wantSameTree(t, read, put)

		added := new(tree.Tree)
		loader := tree.NewLoader(added, 77)
		for path, n := range put.Scan() {
			n.ACL = added.ACL(n.ACL.Entries())
			err = cmp.Or(err, loader.Add(path, n))
		}
		if err = cmp.Or(err, loader.Finish()); err != nil {
			t.Fatal(err)
		}
		wantSameTree(t, added, put)

		// What was loaded can be taken apart, and no ACL outlives its nodes.
		nodes := maps.Collect(put.All())
		for path := range nodes {
			read.Remove(path, new(tree.Node))
		}
		wantEmpty(t, read)
		for _, n := range nodes {
			if entries := n.ACL.Entries(); read.ACL(entries) == read.ACL(entries) { //nolint:staticcheck // only a pooled list comes twice
				t.Fatalf("%v is still pooled", entries)
			}
		}
	}
}

func wantEmpty(t *testing.T, nodes *tree.Tree) {
	t.Helper()
	if timers, _ := nodes.Timers(1); nodes.Digest() != 0 || nodes.Bytes()+nodes.ACLBytes() != 0 || nodes.Len() != 0 || nodes.EphemeralCount() != 0 || timers != 0 {
		t.Error("an emptied tree has something left")
	}
}

func TestRunsDependOnlyOnTheNodes(t *testing.T) {
	one, other := randomTree(3000, 1), randomTree(3000, 2)
	for version := range int32(3) { // the last of these is not in the map yet
		n := one.Get("/0/0")
		n.Version = version
		one.Put("/0/0", *n)
	}
	n := other.Get("/0/0")
	n.Version = 2
	other.Put("/0/0", *n)
	other.Freeze()
	if !bytes.Equal(runsOf(t, one), runsOf(t, other)) {
		t.Error("equal trees give different bytes")
	}
}

// Stored snapshots have this form. Another needs a new version in package state, and this one must still be read.
func TestTheFormOfRunsIsFixed(t *testing.T) {
	const want = "6b6b801f7ff1fd081037b840042e6d20957c88018c185e2feaae7ee68867f07d"
	if got := fmt.Sprintf("%x", sha256.Sum256(runsOf(t, randomTree(3000, 1)))); got != want {
		t.Errorf("the runs have the hash %s", got)
	}
}

func TestLoaderRefusesNodesOutOfOrder(t *testing.T) {
	for _, paths := range [][2]string{{"/b", "/a"}, {"/a", "/a"}, {"/a/b", "/b"}, {"/a", "/"}} {
		for _, size := range []int{0, 1 << 20} { // in one run, and in two
			nodes := new(tree.Tree)
			loader, n := tree.NewLoader(nodes, 0), &tree.Node{ACL: nodes.ACL(wire.OpenACL()), Data: make([]byte, size)}
			err := cmp.Or(loader.Add([]byte(paths[0]), n), loader.Add([]byte(paths[1]), n), loader.Finish())
			if err == nil || !strings.Contains(err.Error(), strconv.Quote(paths[1])) {
				t.Errorf("%s after %s: %v", paths[1], paths[0], err)
			}
		}
	}
}

func TestLoaderRefusesATimerFromTheFuture(t *testing.T) {
	if _, err := readRuns(bytes.NewReader(runsOf(t, randomTree(100, 1))), 76); !errors.Is(err, wire.ErrMalformed) {
		t.Error(err)
	}
}

type fullDisk struct{ room int }

func (d *fullDisk) Write(b []byte) (int, error) {
	n := min(len(b), d.room)
	if d.room -= n; n < len(b) {
		return n, io.ErrShortWrite
	}
	return n, nil
}

func TestErrorsOfTheStreamAreReturned(t *testing.T) {
	nodes := randomTree(3000, 1)
	runs := runsOf(t, nodes)
	for _, end := range []int{1, 4, 5, len(runs) / 2, len(runs) - 1} {
		if written, err := nodes.WriteRuns(&fullDisk{end}); written != int64(end) || !errors.Is(err, io.ErrShortWrite) {
			t.Errorf("with room for %d bytes, wrote %d: %v", end, written, err)
		}
		if _, err := readRuns(bytes.NewReader(runs[:end]), 77); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("cut at %d: %v", end, err)
		}
		if _, err := readRuns(io.MultiReader(bytes.NewReader(runs[:end]), iotest.ErrReader(io.ErrClosedPipe)), 77); !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("failing at %d: %v", end, err)
		}
	}
}

// Whatever is taken for runs must be the tree that Put makes of its nodes.
func FuzzReadRuns(f *testing.F) {
	for _, size := range []int{1, 3, 12} {
		f.Add(runsOf(f, randomTree(size, 1)))
	}
	f.Fuzz(func(t *testing.T, runs []byte) {
		read, err := readRuns(bytes.NewReader(runs), 77)
		if err != nil {
			return
		}
		put := new(tree.Tree)
		for path, n := range read.All() {
			n.ACL = put.ACL(n.ACL.Entries())
			put.Put(path, n)
		}
		if put.Digest() != read.Digest() || put.Bytes() != read.Bytes() || put.EphemeralCount() != read.EphemeralCount() {
			t.Fatal("the totals differ")
		}
		for path := range put.All() {
			read.Remove(path, new(tree.Node))
		}
		wantEmpty(t, read)
	})
}
