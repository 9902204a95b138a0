package bytemap

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
)

// A block is the keys and values of one leaf, as bytes: the number of entries and the length of
// the keys' prefix, as varints, and then a slab whose records are in order. Reading one takes
// one copy and no search.
//
// Blocks are stored in snapshots. So the form of a slab must stay readable, and maxEntries and
// maxWeight may not fall.

// ErrBadBlock is for bytes that no Packer has written.
var ErrBadBlock = errors.New("malformed block of entries")

// A Packer writes keys and values that come in order as blocks, each as full as it can be. The
// zero value is ready for use.
type Packer struct {
	draft  draft[struct{}]
	blocks []byte
}

// Add copies an entry. It does nothing, and reports false, unless key is above all since the last Take.
func (p *Packer) Add(key, value []byte) bool {
	if d := &p.draft; d.len() > 0 {
		if bytes.Compare(d.key(d.len()-1), key) >= 0 {
			return false
		}
		if !fits(d.len()+1, len(d.bytes)+len(key)+len(value)) {
			p.endBlock()
		}
	}
	p.draft.add(nil, key, Entry[struct{}]{Value: value})
	return true
}

// Size returns about how many bytes Take would.
func (p *Packer) Size() int { return len(p.blocks) + len(p.draft.bytes) }

// Take returns the blocks of all that was added since the last Take, and writes the next over spare.
func (p *Packer) Take(spare []byte) (blocks []byte) {
	if p.draft.len() > 0 {
		p.endBlock()
	}
	blocks, p.blocks = p.blocks, spare[:0]
	return blocks
}

func (p *Packer) endBlock() {
	d := &p.draft
	prefix := d.prefix(0, d.len())
	b := binary.AppendUvarint(binary.AppendUvarint(p.blocks, uint64(d.len())), uint64(prefix))
	b = append(b, d.bytes[:prefix]...)
	for _, e := range d.entries {
		b = appendRecord(b, d.bytes[e.key+prefix:e.value], d.bytes[e.value:e.end])
	}
	p.blocks = b
	d.reset()
}

// Leaves are blocks that have been read, for a Builder.
type Leaves[T comparable] struct{ all []*leaf[T] }

// Unpack copies blocks, and calls attach for each entry's attachment. The value that it is
// given is the copy, and the key is valid only until it returns.
func Unpack[T comparable](blocks []byte, attach func(key, value []byte) (T, error)) (leaves Leaves[T], err error) {
	var key []byte
	var attachments, shared []T
	for len(blocks) > 0 {
		l := &leaf[T]{generation: builtGeneration}
		if blocks, err = l.readBlock(blocks); err != nil {
			return Leaves[T]{}, err
		}
		key, attachments = append(key[:0], l.slab[:l.prefix]...), attachments[:0]
		for i, s := range l.slots[:l.count] {
			suffix, value, _ := l.record(i)
			key = append(key[:l.prefix], suffix...)
			attachment, err := attach(key, value)
			if err != nil {
				return Leaves[T]{}, err
			}
			number := slices.Index(attachments, attachment)
			if number < 0 {
				number, attachments = len(attachments), append(attachments, attachment)
			}
			l.slots[i] = newSlot(labelOf(key, l.prefix), number, s.offset())
		}
		if !slices.Equal(attachments, shared) {
			shared = slices.Clone(attachments)
		}
		l.attachments, leaves.all = shared, append(leaves.all, l)
	}
	return leaves, nil
}

// readBlock gives an empty leaf the slab of the block at the start of b, and slots that have only offsets.
func (l *leaf[T]) readBlock(b []byte) (rest []byte, err error) {
	if l.count, b = cutLength(b); l.count < 1 || l.count > maxEntries {
		return nil, ErrBadBlock
	}
	if l.prefix, b = cutLength(b); l.prefix < 0 || l.prefix > len(b) || l.count > 1 && l.prefix > maxWeight {
		return nil, ErrBadBlock
	}
	records := b[l.prefix:]
	var last []byte
	size := l.count * l.prefix
	rest = records
	for i := range l.count {
		l.slots[i] = slot(l.live)
		var suffix, value int
		suffix, rest = cutLength(rest)
		value, rest = cutLength(rest)
		if suffix < 0 || value < 0 || suffix > len(rest)-value || i > 0 && bytes.Compare(last, rest[:suffix]) >= 0 {
			return nil, ErrBadBlock
		}
		last, rest = rest[:suffix], rest[suffix+value:]
		l.live, size = l.live+recordSize(suffix, value), size+suffix+value
	}
	// A length may have been written with more bytes than it needs. And a key that is alone may be a long one.
	if l.live != len(records)-len(rest) || !fits(l.count, size) || l.count == 1 && len(last) > 0 {
		return nil, ErrBadBlock
	}
	l.slab = bytes.Clone(b[:l.prefix+l.live])
	return rest, nil
}

// cutLength reads a varint from the start of b. It returns -1 unless there is one, of at most the length of b.
func cutLength(b []byte) (length int, rest []byte) {
	n, size := binary.Uvarint(b)
	if size <= 0 || n > uint64(len(b)) {
		return -1, b
	}
	return int(n), b[size:]
}
