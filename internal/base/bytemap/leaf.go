package bytemap

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"runtime"
	"slices"
)

const (
	// maxEntries is at most 64, so that a set of attachments' numbers fits in a word.
	maxEntries = 64
	// maxWeight bounds the bytes of a leaf's whole keys and its values, unless it has only one
	// entry. That bounds what one change may copy, and keeps offsets within 16 bits.
	maxWeight = 16 << 10
	// A slab that has filled up is replaced by one with room for a quarter more, or for leastRoom bytes.
	leastRoom = 512
)

// A leaf holds entries.
type leaf[T comparable] struct {
	// slab has the prefix of all the keys, and then records, from where offsets count. A record
	// is the lengths of the rest of a key and of its value, as varints, and then those two.
	// Earlier copies of the leaf share the slab, and see less of it.
	slab []byte
	// attachments is shared with those copies, and with other leaves, so it is replaced and never changed.
	// An element that no slot names is the zero value.
	attachments []T
	generation  uint64
	prefix      int // its length
	live        int // the size of the records that slots name
	count       int
	slots       [maxEntries]slot // the first count, in order of key
}

func recordSize(suffix, value int) int {
	varint := func(n int) int { return (bits.Len(uint(n)|1) + 6) / 7 }
	return varint(suffix) + varint(value) + suffix + value
}

func appendRecord(b, suffix, value []byte) []byte {
	b = binary.AppendUvarint(binary.AppendUvarint(b, uint64(len(suffix))), uint64(len(value)))
	return append(append(b, suffix...), value...)
}

// appendRecord needs room in the slab, and returns the record's offset.
func (l *leaf[T]) appendRecord(suffix, value []byte) (offset int) {
	end := len(l.slab)
	b := appendRecord(l.slab, suffix, value)
	l.slab = l.slab[:len(b)]
	l.live += len(b) - end
	return end - l.prefix
}

// record returns the parts of the record of slot i, and its size.
func (l *leaf[T]) record(i int) (suffix, value []byte, size int) {
	b := l.slab[l.prefix+l.slots[i].offset():]
	suffixLength, n := uint64(b[0]), 1
	if suffixLength >= 0x80 {
		suffixLength, n = binary.Uvarint(b)
	}
	valueLength, m := binary.Uvarint(b[n:])
	middle := n + m + int(suffixLength)
	size = middle + int(valueLength)
	return b[n+m : middle], b[middle:size:size], size
}

func (l *leaf[T]) entry(i int) Entry[T] {
	_, value, _ := l.record(i)
	return Entry[T]{value, l.attachments[l.slots[i].attachment()]}
}

// get is arranged for a large map, in which most of its time is spent waiting for memory. It
// waits twice: for all of the leaf, and then for all that it needs of the slab.
func (l *leaf[T]) get(key []byte) (entry Entry[T], ok bool) {
	s := &l.slots
	prefetch(s[3] | s[11] | s[19] | s[27] | s[35] | s[43] | s[51] | s[59] | s[63])
	if len(key) < l.prefix {
		return entry, false
	}
	wanted := labelOf(key, l.prefix)
	i, labelled := l.firstWith(wanted)
	if !labelled {
		return entry, false
	}
	last, record := len(l.slab)-1, l.prefix+s[i].offset()
	prefetch(l.slab[0] | l.slab[min(record+cacheLine, last)] | l.slab[min(record+2*cacheLine, last)])
	if suffix, value, _ := l.record(i); bytes.Equal(suffix, key[l.prefix:]) && bytes.HasPrefix(key, l.slab[:l.prefix]) {
		return Entry[T]{value, l.attachments[s[i].attachment()]}, true
	}
	if i, found := l.search(key); found {
		return l.entry(i), true
	}
	return entry, false
}

const cacheLine = 64

// prefetch keeps the compiler from dropping loads whose only purpose is to begin early.
func prefetch[N slot | byte](loaded N) { runtime.KeepAlive(loaded) }

// firstWith returns the first slot with this label. If there is none, it returns the first with a greater head.
func (l *leaf[T]) firstWith(wanted label) (i int, ok bool) {
	slots := l.slots[:l.count]
	for i = countBelow(slots, wanted.head()); i < len(slots) && slots[i].label().head() == wanted.head(); i++ {
		if slots[i].label() == wanted {
			return i, true
		}
	}
	return i, false
}

// search returns the number of keys below key, and whether the next is key.
func (l *leaf[T]) search(key []byte) (i int, found bool) {
	prefix := l.slab[:l.prefix]
	suffix, within := bytes.CutPrefix(key, prefix)
	if !within {
		if bytes.Compare(key, prefix) < 0 {
			return 0, false
		}
		return l.count, false
	}
	wanted := labelOf(key, l.prefix)
	high, labelled := l.firstWith(wanted)
	if labelled {
		if other, _, _ := l.record(high); bytes.Equal(other, suffix) {
			return high, true
		}
		high = l.count
	}
	for low := countBelow(l.slots[:high], wanted.head()); low < high; {
		middle := (low + high) / 2
		other, _, _ := l.record(middle)
		switch order := bytes.Compare(other, suffix); {
		case order == 0:
			return middle, true
		case order < 0:
			low = middle + 1
		default:
			high = middle
		}
	}
	return high, false
}

func (l *leaf[T]) len() int { return l.count }

func (l *leaf[T]) weight() int { return l.live + l.count*l.prefix }

// longKey returns the leaf's key if that is longer than maxWeight, or else nil. Such a key is alone in
// its leaf, and all of it is the prefix. Work on other keys must not copy it, or short keys would be dear.
func (l *leaf[T]) longKey() []byte {
	if l.prefix <= maxWeight {
		return nil
	}
	return l.slab[:l.prefix:l.prefix]
}

func (l *leaf[T]) rank(key []byte) int {
	i, _ := l.search(key)
	return i
}

func (l *leaf[T]) ascend(from []byte, key *[]byte, yield func([]byte, Entry[T]) bool) bool {
	if own := l.longKey(); own != nil {
		return l.rank(from) > 0 || yield(own, l.entry(0))
	}
	*key = append((*key)[:0], l.slab[:l.prefix]...)
	for i := l.rank(from); i < l.count; i++ {
		suffix, value, _ := l.record(i)
		*key = append((*key)[:l.prefix], suffix...)
		if !yield(*key, Entry[T]{value, l.attachments[l.slots[i].attachment()]}) {
			return false
		}
	}
	return true
}

func (l *leaf[T]) writable(e *editor[T]) node[T] {
	if l.generation == e.generation {
		return l
	}
	own := *l
	own.generation = e.generation
	return &own
}

func (l *leaf[T]) set(e *editor[T], key []byte, entry Entry[T]) []part[T] {
	i, found := l.search(key)
	if own := l.longKey(); own != nil && !found {
		e.draft.add(nil, key, entry)
		added := e.draft.leaves(e.generation)[0].node
		if i == 0 {
			return []part[T]{{node: added}, {lowBetween(key, own), l}}
		}
		return []part[T]{{node: l}, {lowBetween(own, key), added}}
	}
	suffix, within := bytes.CutPrefix(key, l.slab[:l.prefix])
	size, oldSize, next := recordSize(len(suffix), len(entry.Value)), 0, i
	growth := l.prefix + size
	if found {
		e.old.Attachment, e.found, next = l.attachments[l.slots[i].attachment()], true, i+1
		_, e.old.Value, oldSize = l.record(i)
		growth = size - oldSize
	}
	if !within || !found && l.count == maxEntries || l.weight()+max(growth, 0) > maxWeight {
		e.draft.addFrom(l, 0, i)
		e.draft.add(nil, key, entry)
		e.draft.addFrom(l, next, l.count)
		if e.draft.attachments = l.attachments; !found && i > 0 && l.isNewest(i-1) {
			return e.draft.leavesForRun(i, e.generation)
		}
		return e.draft.leaves(e.generation)
	}

	if len(l.slab)+size > cap(l.slab) {
		l.compact(size + max(l.live/4, leastRoom))
	}
	if !found {
		copy(l.slots[i+1:], l.slots[i:l.count])
		l.count++
	}
	number := slices.Index(l.attachments, entry.Attachment)
	if number < 0 || found && number != l.slots[i].attachment() {
		number = l.attach(i, number, entry.Attachment)
	}
	l.slots[i] = newSlot(labelOf(key, l.prefix), number, l.appendRecord(suffix, entry.Value))
	end := len(l.slab)
	e.stored = l.slab[end-len(entry.Value) : end : end]
	if found {
		l.release(oldSize)
	}
	return nil
}

// isNewest reports whether the record of slot i is the last in the slab.
func (l *leaf[T]) isNewest(i int) bool {
	_, _, size := l.record(i)
	return l.prefix+l.slots[i].offset()+size == len(l.slab)
}

func (l *leaf[T]) delete(e *editor[T], key []byte) {
	i, found := l.search(key)
	if !found {
		return
	}
	e.old, e.found = l.entry(i), true
	if len(l.attachments) > 1 {
		if used := l.attachmentsBeside(i); used>>l.slots[i].attachment()&1 == 0 {
			l.keepAttachments(used, bits.Len64(used))
		}
	}
	_, _, size := l.record(i)
	copy(l.slots[i:], l.slots[i+1:l.count])
	l.count--
	l.release(size)
}

// release notes that a record has died, and compacts a slab of which over a third is unused.
func (l *leaf[T]) release(size int) {
	l.live -= size
	if used := l.prefix + l.live; cap(l.slab) > used+used/2+4*leastRoom {
		l.compact(0)
	}
}

// compact moves the live records to a new slab that has room for at least this many bytes more.
func (l *leaf[T]) compact(room int) {
	slab := append(slices.Grow([]byte(nil), l.prefix+l.live+room), l.slab[:l.prefix]...)
	for i, s := range l.slots[:l.count] {
		_, _, size := l.record(i)
		l.slots[i] = s - slot(s.offset()) + slot(len(slab)-l.prefix)
		slab = append(slab, l.slab[l.prefix+s.offset():][:size]...)
	}
	l.slab = slab
}

// attach makes a the attachment with this number, or a free one if that is negative, and
// lets go of the one that slot i had. It returns the number.
func (l *leaf[T]) attach(i, number int, a T) int {
	used := l.attachmentsBeside(i)
	if number < 0 {
		number = bits.TrailingZeros64(^used)
	}
	l.keepAttachments(used, max(bits.Len64(used), number+1))
	l.attachments[number] = a
	return number
}

// attachmentsBeside returns, as bits, the numbers that the slots other than i name.
func (l *leaf[T]) attachmentsBeside(i int) (used uint64) {
	for j, s := range l.slots[:l.count] {
		if j != i {
			used |= 1 << s.attachment()
		}
	}
	return used
}

func (l *leaf[T]) keepAttachments(used uint64, length int) {
	kept := make([]T, length)
	for ; used != 0; used &= used - 1 {
		number := bits.TrailingZeros64(used)
		kept[number] = l.attachments[number]
	}
	l.attachments = kept
}

func (l *leaf[T]) sparse() bool { return l.count < maxEntries/4 && l.weight() < maxWeight/4 }

func (l *leaf[T]) join(e *editor[T], next part[T]) node[T] {
	other, ok := next.node.(*leaf[T])
	if !ok || l.count+other.count > maxEntries*3/4 || l.weight()+other.weight() > maxWeight*3/4 {
		return nil
	}
	e.draft.addFrom(l, 0, l.count)
	e.draft.addFrom(other, 0, other.count)
	defer e.draft.reset()
	return e.draft.leaf(0, e.draft.len(), e.generation)
}
