package tree_test

import (
	"bytes"
	"fmt"
	"maps"
	"testing"

	"pgregory.net/rapid"

	"github.com/paddock-zk/paddock/internal/proto/wire"
	"github.com/paddock-zk/paddock/internal/server/tree"
)

func describe(n *tree.Node) string {
	if n == nil {
		return "absent"
	}
	return fmt.Sprintf("%+v %v %t %q", n.Stat(), n.ACL.Entries(), n.Data == nil, n.Data)
}

// checkView reads v in each of its ways.
func checkView(t *rapid.T, v *tree.View, paths []string, want map[string]string) {
	all, below := maps.Collect(v.All()), maps.Collect(v.Below("/"))
	for _, path := range paths {
		expected, present := want[path]
		if !present {
			expected = describe(nil)
		}
		if got := describe(v.Get(path)); got != expected {
			t.Fatalf("%s is %s, want %s", path, got, expected)
		}
		if a, b := all[path], below[path]; present && (describe(&a) != expected || describe(&b) != expected) {
			t.Fatalf("%s is listed as %s and as %s, want %s", path, describe(&a), describe(&b), expected)
		}
	}
	if len(all) != len(want) || v.Len() != len(want) {
		t.Fatalf("%d nodes are listed and %d counted, want %d", len(all), v.Len(), len(want))
	}
}

// Runs of changes to one node must look like any others: to readers, to frozen views, in
// the digest, and in the versions that Swap has handed out.
func TestRunsOfChangesAgreeWithAModel(t *testing.T) {
	paths := []string{"/a", "/b", "/c"}
	rapid.Check(t, func(t *rapid.T) {
		nodes, want, path := new(tree.Tree), map[string]string{}, paths[0]
		frozen, handedOut := map[*tree.View]map[string]string{}, map[*tree.Node]string{}
		for version := range rapid.Int32Range(1, 30).Draw(t, "steps") {
			step := rapid.IntRange(0, 9).Draw(t, "step")
			if step >= 7 {
				path = paths[step-7]
			}
			was := describe(nodes.Get(path))
			var old *tree.Node
			switch step {
			case 5:
				frozen[new(nodes.Freeze())] = maps.Clone(want)
				continue
			case 6:
				old = nodes.Remove(path, new(tree.Node))
				delete(want, path)
			default:
				var given []byte
				n := nodes.Get(path)
				if size := rapid.SampledFrom([]int{-2, -1, 0, 3, 512, 513}).Draw(t, "size"); size > -2 || n == nil {
					if size >= 0 {
						given = bytes.Repeat([]byte{'a' + byte(version)}, size)
					}
					n = &tree.Node{Data: given}
				}
				n.Version, n.ACL = version, nodes.ACL([]wire.ACL{{Perms: wire.Perm(step % 2)}})
				want[path] = describe(n)
				old = nodes.Swap(path, n, new(tree.Node))
				if clear(given); len(n.Data) <= 512 && cap(n.Data) > len(n.Data) {
					t.Fatal("an append to the data would write to memory that readers share")
				}
				handedOut[n] = want[path]
			}
			handedOut[old] = was
			checkView(t, &nodes.View, paths, want)
		}
		for n, then := range handedOut {
			if describe(n) != then {
				t.Fatalf("a node that was %s is now %s", then, describe(n))
			}
		}
		for view, then := range frozen {
			checkView(t, view, paths, then)
		}
		fresh := new(tree.Tree)
		for path, n := range nodes.All() {
			n.ACL = fresh.ACL(n.ACL.Entries())
			fresh.Put(path, n)
		}
		if nodes.Digest() != fresh.Digest() || nodes.Bytes() != fresh.Bytes() {
			t.Fatal("the digest or the size depends on the history")
		}
	})
}

func TestARunOfChangesToAStatMakesNoGarbage(t *testing.T) {
	nodes := newTree()
	nodes.Put("/queue", tree.Node{ACL: nodes.ACL(wire.OpenACL()), Data: make([]byte, 100)})
	var n, old tree.Node
	allocations := testing.AllocsPerRun(1, func() {
		for range 1000 {
			nodes.Load("/queue", &n).Creates++
			nodes.Swap("/queue", &n, &old)
		}
	})
	if view := nodes.Freeze(); allocations > 0 || view.Get("/queue").Creates != 2000 {
		t.Errorf("%v allocations, for a count of %d", allocations, view.Get("/queue").Creates)
	}
}
