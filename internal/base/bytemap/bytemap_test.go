package bytemap

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
)

type model map[string]Entry[int]

// check fails unless m has exactly want, and every invariant of its nodes holds.
func check(t *testing.T, m *Map[int], want model) {
	t.Helper()
	keys, next := slices.Sorted(maps.Keys(want)), 0
	for key, e := range m.From(nil) {
		if next == len(keys) || string(key) != keys[next] || !same(e, want[keys[next]]) {
			t.Fatalf("entry %d of %d is %.40q: %.40v", next, len(keys), key, e)
		}
		if got, ok := m.Get(key); !ok || !same(got, e) || m.Rank(key) != next {
			t.Fatalf("%.40q is entry %d, and is found as %d, %.40v, %t", key, next, m.Rank(key), got, ok)
		}
		next++
	}
	if next != len(keys) || m.Len() != next {
		t.Fatalf("%d entries and a length of %d, want %d", next, m.Len(), len(keys))
	}
	if m.root != nil {
		checkNode(t, m.root)
	}
}

func same(a, b Entry[int]) bool { return bytes.Equal(a.Value, b.Value) && a.Attachment == b.Attachment }

func checkNode(t *testing.T, n node[int]) (height int) {
	switch n := n.(type) {
	case *leaf[int]:
		live, used := 0, map[int]bool{}
		for i := range n.count {
			_, _, size := n.record(i)
			live, used[n.slots[i].attachment()] = live+size, true
		}
		for number, a := range n.attachments {
			if a != 0 && !used[number] {
				t.Fatalf("a leaf keeps the attachment %d, which no entry has", a)
			}
		}
		if suffix, _, _ := n.record(0); n.prefix+len(suffix) > maxWeight && (n.count > 1 || len(suffix) > 0) {
			t.Fatalf("a long key has a suffix of %d bytes, in a leaf of %d entries", len(suffix), n.count)
		}
		most := 3*(n.prefix+live)/2 + 4*leastRoom
		if len(n.slab) == n.prefix+live { // nothing in it has died, so it may have been made for a run
			most = max(most, maxWeight*9/8)
		}
		if n.count == 0 || live != n.live || n.count > 1 && n.weight() > maxWeight || cap(n.slab) > most {
			t.Fatalf("a leaf of %d entries and %d bytes counts %d, in a slab of %d", n.count, live, n.live, cap(n.slab))
		}
	case *inner[int]:
		count := 0
		for i, child := range n.children {
			below := checkNode(t, child) + 1
			if i > 0 && below != height {
				t.Fatal("leaves are at different depths")
			}
			height, count = below, count+child.len()
		}
		if count != n.count || len(n.children) > maxChildren || len(n.bounds.lows) != len(n.children)-1 {
			t.Fatalf("an inner node counts %d of %d entries, and has %d lows for %d children", n.count, count, len(n.bounds.lows), len(n.children))
		}
	}
	return height
}

// inRuns returns keys that rise under each of a few prefixes, and now and then one from before.
func inRuns(format string) func(r *rand.Rand) string {
	var last *rand.Rand
	var reached [3]int
	return func(r *rand.Rand) string {
		if r != last {
			last, reached = r, [3]int{}
		}
		run := r.IntN(len(reached))
		if reached[run]++; r.IntN(10) == 0 {
			return fmt.Sprintf(format, run, r.IntN(reached[run]))
		}
		return fmt.Sprintf(format, run, reached[run])
	}
}

var keyShapes = map[string]func(r *rand.Rand) string{
	"sequential":  inRuns("/queue-%d/item-%010d"),
	"counted":     inRuns("/%d/%d"),
	"paths":       func(r *rand.Rand) string { return fmt.Sprintf("/service/%d/%d", r.IntN(100), r.IntN(200)) },
	"equal heads": func(r *rand.Rand) string { return fmt.Sprintf("%d-has-a-long-middle-%d", r.IntN(300), r.IntN(50)) },
	"equal heads and ends": func(r *rand.Rand) string {
		return fmt.Sprintf("%d-has-a-long-middle-%02d-and-one-end", r.IntN(300), r.IntN(50))
	},
	"zeros and prefixes of each other": func(r *rand.Rand) string {
		key := make([]byte, r.IntN(13))
		for i := range key {
			key[i] = "\x00\x00\x01\xff"[r.IntN(4)]
		}
		return string(key)
	},
	"some too long for a leaf": func(r *rand.Rand) string {
		name := fmt.Sprint(r.IntN(3000))
		if r.IntN(200) == 0 {
			return name[:1] + strings.Repeat("5", 5000<<r.IntN(5)) + name
		}
		return name
	},
}

func randomEntry(r *rand.Rand) Entry[int] {
	size := r.IntN(20)
	switch r.IntN(1000) {
	case 0:
		size = 70_000
	case 1, 2, 3, 4, 5, 6, 7, 8:
		size = r.IntN(9000)
	}
	return Entry[int]{bytes.Repeat([]byte{byte(r.Int())}, size), r.IntN(1 << r.IntN(9))}
}

// The map grows to several levels and is emptied again. Each frozen map, and each value
// that was returned, must stay as it was.
func TestAgreesWithAModel(t *testing.T) {
	for name, randomKey := range keyShapes {
		t.Run(name, func(t *testing.T) {
			r := rand.New(rand.NewPCG(1, uint64(len(name))))
			m, want := new(Map[int]), model{}
			frozen := map[*Map[int]]model{}
			change := func(step int, key string, set bool) {
				var old Entry[int]
				var found bool
				before, had := want[key]
				if set {
					e := randomEntry(r)
					var stored []byte
					if stored, old, found = m.Set([]byte(key), e); !bytes.Equal(stored, e.Value) || cap(stored) != len(stored) {
						t.Fatalf("stored %d bytes with room for %d, want %d", len(stored), cap(stored), len(e.Value))
					}
					want[key] = e
				} else {
					old, found = m.Delete([]byte(key))
					delete(want, key)
				}
				if found != had || !same(old, before) {
					t.Fatalf("step %d: %.40q had %.40v, want %.40v", step, key, old, before)
				}
				if step%3000 == 0 {
					frozen[new(m.Freeze())] = maps.Clone(want)
				} else if r.IntN(50) == 0 {
					m.Freeze()
				}
			}
			for step := range 15_000 {
				change(step, randomKey(r), r.IntN(5) > 0)
			}
			keys := slices.Sorted(maps.Keys(want))
			for range 300 {
				probe := randomKey(r)
				at, had := slices.BinarySearch(keys, probe)
				_, found := m.Get([]byte(probe))
				first := []string{}
				for key := range m.From([]byte(probe)) {
					if first = append(first, string(key)); len(first) == 2 {
						break
					}
				}
				if found != had || m.Rank([]byte(probe)) != at || !slices.Equal(first, keys[at:min(at+2, len(keys))]) {
					t.Fatalf("%.40q: found %t, rank %d of %d, before %.40q", probe, found, m.Rank([]byte(probe)), at, first)
				}
			}
			r.Shuffle(len(keys)/2, func(i, j int) { keys[i], keys[j] = keys[j], keys[i] }) // the rest go in order
			for step, key := range keys {
				change(step, key, false)
			}
			check(t, m, nil)
			for view, then := range frozen {
				check(t, view, then)
			}
		})
	}
}

func TestBuiltMapIsLikeAnyOther(t *testing.T) {
	for name, randomKey := range keyShapes {
		for _, size := range []int{0, 1, maxEntries + 1, 6000} {
			r, want := rand.New(rand.NewPCG(2, uint64(len(name)))), model{}
			for range size {
				want[randomKey(r)] = randomEntry(r)
			}
			var p Packer
			var b Builder[int]
			build := func() {
				leaves, err := Unpack(p.Take(nil), func(key, _ []byte) (int, error) { return want[string(key)].Attachment, nil })
				if _, ok := b.Add(leaves); err != nil || !ok {
					t.Fatalf("%s: blocks were refused: %v", name, err)
				}
				if _, ok := b.Add(leaves); ok && len(leaves.all) > 0 {
					t.Fatalf("%s: the same leaves were taken twice", name)
				}
			}
			for _, key := range slices.Sorted(maps.Keys(want)) {
				if !p.Add([]byte(key), want[key].Value) || p.Add([]byte(key), nil) || p.Add(nil, nil) {
					t.Fatalf("%s: %.40q was refused, or one that is not above it taken", name, key)
				}
				if r.IntN(500) == 0 {
					build()
				}
			}
			build()
			m := b.Map()
			built, before := m.Freeze(), maps.Clone(want)
			for range size / 4 {
				set, deleted := randomKey(r), randomKey(r)
				want[set] = randomEntry(r)
				m.Set([]byte(set), want[set])
				delete(want, deleted)
				m.Delete([]byte(deleted))
			}
			check(t, &m, want)
			check(t, &built, before)
		}
	}
}

// Whatever is taken for blocks must make a map that works.
func FuzzUnpack(f *testing.F) {
	for _, keys := range [][]string{{""}, {"a", "ab", "b"}, {"shared-1", "shared-2"}, {strings.Repeat("k", maxWeight+1), "l"}} {
		var p Packer
		for _, key := range keys {
			p.Add([]byte(key), []byte("value"))
		}
		f.Add(p.Take(nil))
	}
	f.Fuzz(func(t *testing.T, blocks []byte) {
		want := model{}
		leaves, err := Unpack(blocks, func(key, value []byte) (int, error) {
			want[string(key)] = Entry[int]{bytes.Clone(value), len(want) % 3}
			return want[string(key)].Attachment, nil
		})
		var b Builder[int]
		if _, ok := b.Add(leaves); err != nil || !ok {
			return
		}
		m := b.Map()
		check(t, &m, want)
		for _, key := range slices.Sorted(maps.Keys(want)) {
			want[key+"+"] = Entry[int]{Value: []byte("new")}
			m.Set([]byte(key+"+"), want[key+"+"])
			delete(want, key)
			m.Delete([]byte(key))
		}
		check(t, &m, want)
	})
}

func TestMalformedBlocksAreRefused(t *testing.T) {
	heavy := appendRecord(appendRecord([]byte{2, 0}, []byte("a"), make([]byte, maxWeight)), []byte("b"), nil)
	crowded := []byte{maxEntries + 1, 0}
	for i := range byte(maxEntries + 1) {
		crowded = appendRecord(crowded, []byte{i}, nil)
	}
	for name, block := range map[string]string{
		"no entries":             "\x00\x00",
		"too many":               string(crowded),
		"too heavy":              string(heavy),
		"a prefix past the end":  "\x01\x02k",
		"a value past the end":   "\x01\x01k\x00\x02v",
		"a missing record":       "\x02\x01k\x01\x01av",
		"keys out of order":      "\x02\x00\x01\x00b\x01\x00a",
		"a key twice":            "\x02\x00\x01\x00a\x01\x00a",
		"a padded length":        "\x01\x01k\x80\x00\x01v",
		"a lone key in a record": "\x01\x00\x01\x01kv",
	} {
		if _, err := Unpack([]byte(block), func(_, _ []byte) (int, error) { return 0, nil }); !errors.Is(err, ErrBadBlock) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

// held returns about how much memory a map's nodes take.
func held(n node[int]) (size int) {
	if l, ok := n.(*leaf[int]); ok {
		return 640 + cap(l.slab)
	}
	for _, child := range n.(*inner[int]).children {
		size += 64 + held(child)
	}
	return size
}

func TestMemoryFollowsTheEntries(t *testing.T) {
	const count, valueSize = 20_000, 112
	r, m := rand.New(rand.NewPCG(3, 3)), new(Map[int])
	key := func(i int) []byte { return fmt.Appendf(nil, "/a/long/shared/prefix/%d/%d", i/1000, i%1000) }
	expect := func(after string, most int) {
		t.Helper()
		if each := held(m.root) / m.Len(); each > most {
			t.Errorf("after %s, an entry of %d bytes takes %d, want at most %d", after, valueSize, each, most)
		}
	}
	for i := range count {
		m.Set(key(i), Entry[int]{Value: make([]byte, valueSize)})
	}
	expect("inserts", 165)
	for range 5 * count {
		m.Set(key(r.IntN(count)), Entry[int]{Value: make([]byte, valueSize)})
	}
	expect("churn", 190)
	for _, i := range r.Perm(count)[:count*99/100] {
		m.Delete(key(i))
	}
	expect("deleting nearly all", 330)
}

func TestAnyOrderOfInsertsWastesLittle(t *testing.T) {
	const count, valueSize = 20_000, 112
	shuffled := rand.New(rand.NewPCG(4, 4)).Perm(count)
	for name, order := range map[string]struct {
		number func(i int) int
		most   int
	}{
		"rising":                 {func(i int) int { return i }, 140},
		"falling":                {func(i int) int { return count - i }, 165},
		"random":                 {func(i int) int { return shuffled[i] }, 165},
		"rising pairs, falling":  {func(i int) int { return (count - i) ^ 1 }, 165},
		"rising pairs, anywhere": {func(i int) int { return shuffled[i/2]*2 + i%2 }, 190},
	} {
		m := new(Map[int])
		for i := range count {
			m.Set(fmt.Appendf(nil, "/queue/item-%010d", order.number(i)), Entry[int]{Value: make([]byte, valueSize)})
		}
		if each := held(m.root) / m.Len(); each > order.most {
			t.Errorf("%s: an entry of %d bytes takes %d, want at most %d", name, valueSize, each, order.most)
		}
	}
}

func TestRisingKeysAreSeldomMoved(t *testing.T) {
	const count = 10_000
	m, moves := new(Map[int]), 0
	var last []byte
	for i := range count {
		m.Set(fmt.Appendf(nil, "/queue/item-%010d", i), Entry[int]{Value: make([]byte, 100)})
		if before, ok := m.Get(fmt.Appendf(nil, "/queue/item-%010d", i-1)); ok && &before.Value[0] != &last[0] {
			moves++
		}
		newest, _ := m.Get(fmt.Appendf(nil, "/queue/item-%010d", i))
		last = newest.Value
	}
	if leaves := count / maxEntries; moves > 2*leaves {
		t.Errorf("%d slabs were replaced to fill %d leaves", moves, leaves)
	}
}

// The race detector checks that appending to a shared slab touches nothing that a frozen map reads.
func TestFrozenMapsAreReadDuringChanges(t *testing.T) {
	m := new(Map[int])
	var readers sync.WaitGroup
	for round := range 50 {
		for i := range 200 {
			m.Set(fmt.Append(nil, i), Entry[int]{[]byte{byte(round)}, round})
		}
		frozen := m.Freeze()
		readers.Go(func() {
			for key, e := range frozen.From(nil) {
				if e.Value[0] != byte(round) || e.Attachment != round {
					t.Errorf("in round %d, %s has %v", round, key, e)
				}
			}
		})
	}
	readers.Wait()
}
