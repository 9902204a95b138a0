package bytemap

import "slices"

// A draft is entries, in order and with whole keys, from which leaves are to be built.
type draft[T comparable] struct {
	bytes   []byte // each key and then its value
	entries []drafted[T]
	// attachments are those of a neighbour. Most leaves have the same, and one list that
	// they share stays in the processor's cache.
	attachments []T
}

// A drafted is an entry in a draft: where its key begins, where its value does, and where that ends.
type drafted[T comparable] struct {
	key, value, end int
	attachment      T
}

func (d *draft[T]) len() int { return len(d.entries) }

func (d *draft[T]) key(i int) []byte { return d.bytes[d.entries[i].key:d.entries[i].value] }

// add appends an entry whose key is prefix and then suffix.
func (d *draft[T]) add(prefix, suffix []byte, entry Entry[T]) {
	start := len(d.bytes)
	d.bytes = append(append(append(d.bytes, prefix...), suffix...), entry.Value...)
	d.entries = append(d.entries, drafted[T]{start, len(d.bytes) - len(entry.Value), len(d.bytes), entry.Attachment})
}

func (d *draft[T]) addFrom(l *leaf[T], from, to int) {
	for i := from; i < to; i++ {
		suffix, value, _ := l.record(i)
		d.add(l.slab[:l.prefix], suffix, Entry[T]{value, l.attachments[l.slots[i].attachment()]})
	}
}

func (d *draft[T]) reset() {
	clear(d.entries)
	if d.bytes, d.entries, d.attachments = d.bytes[:0], d.entries[:0], nil; cap(d.bytes) > 4*maxWeight {
		d.bytes = nil
	}
}

// fits reports whether one leaf can hold this many entries, with this many bytes of keys and values.
func fits(entries, size int) bool {
	const lengths = 4 // the most that a record has beside them, in a leaf that is not over maxWeight
	return entries == 1 || entries <= maxEntries && size+lengths*entries <= maxWeight
}

// leaves empties the draft into one leaf, or halves it until the parts fit. The first part has no low.
func (d *draft[T]) leaves(generation uint64) []part[T] {
	defer d.reset()
	return d.appendLeaves(nil, 0, d.len(), generation)
}

// maxRunKey is the longest key at which a run is split. The low is then a whole key, and outlives its entry.
const maxRunKey = 512

// leavesForRun is leaves where entry i directly follows the one that was last written, as
// sequential nodes do. More are expected after it. So a split leaves the entries before
// it in a full leaf, and the leaf that has it gets the room to fill up without being copied.
func (d *draft[T]) leavesForRun(i int, generation uint64) (parts []part[T]) {
	end, from, low := d.len(), 0, ""
	if !d.fits(0, end) {
		if i < end/2 || max(len(d.key(i-1)), len(d.key(i))) > maxRunKey || !d.fits(0, i) || !d.fits(i, end) {
			return d.leaves(generation)
		}
		// No key fits between the first leaf's last and this low, so the run cannot split that leaf again.
		parts, from, low = append(parts, part[T]{node: d.leaf(0, i, generation)}), i, string(d.key(i-1))+"\x00"
	}
	defer d.reset()
	prefix, e := d.prefix(0, end), d.entries[i]
	room := min((maxEntries-(end-from))*e.recordSize(prefix), maxWeight-d.size(from, end))
	return append(parts, part[T]{low, d.leafWith(from, end, prefix, max(room, 0), generation)})
}

func (d *draft[T]) appendLeaves(parts []part[T], from, to int, generation uint64) []part[T] {
	if !d.fits(from, to) {
		middle := (from + to) / 2
		return d.appendLeaves(d.appendLeaves(parts, from, middle, generation), middle, to, generation)
	}
	p := part[T]{node: d.leaf(from, to, generation)}
	if from > 0 {
		p.low = lowBetween(d.key(from-1), d.key(from))
	}
	return append(parts, p)
}

func (d *draft[T]) size(from, to int) int { return d.entries[to-1].end - d.entries[from].key }

func (d *draft[T]) fits(from, to int) bool { return fits(to-from, d.size(from, to)) }

// prefix returns the length of the prefix that these entries' keys share.
func (d *draft[T]) prefix(from, to int) int { return sharedLength(d.key(from), d.key(to-1)) }

func (e drafted[T]) recordSize(prefix int) int {
	return recordSize(e.value-e.key-prefix, e.end-e.value)
}

// lowBetween returns the shortest key that is above before, and not above after.
func lowBetween(before, after []byte) string { return string(after[:sharedLength(before, after)+1]) }

// leaf builds a leaf with no more room than the allocator rounds up to.
func (d *draft[T]) leaf(from, to int, generation uint64) *leaf[T] {
	return d.leafWith(from, to, d.prefix(from, to), 0, generation)
}

// leafWith builds a leaf whose prefix has this length, and whose slab has this much room.
func (d *draft[T]) leafWith(from, to, prefix, room int, generation uint64) *leaf[T] {
	entries := d.entries[from:to]
	l := &leaf[T]{generation: generation, count: len(entries), prefix: prefix}
	size := prefix + room
	for _, e := range entries {
		size += e.recordSize(prefix)
	}
	l.slab = append(slices.Grow([]byte(nil), size), d.key(from)[:prefix]...)
	attachments := make([]T, 0, maxEntries)
	for i, e := range entries {
		number := slices.Index(attachments, e.attachment)
		if number < 0 {
			number, attachments = len(attachments), append(attachments, e.attachment)
		}
		suffix := d.bytes[e.key+prefix : e.value]
		l.slots[i] = newSlot(labelOf(d.key(from+i), prefix), number, l.appendRecord(suffix, d.bytes[e.value:e.end]))
	}
	if !slices.Equal(attachments, d.attachments) {
		d.attachments = slices.Clone(attachments)
	}
	l.attachments = d.attachments
	return l
}
