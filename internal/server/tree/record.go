package tree

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"github.com/cespare/xxhash/v2"

	"github.com/paddock-zk/paddock/internal/base/bytemap"
	"github.com/paddock-zk/paddock/internal/server/acl"
)

// A node is kept as a record: a varint with a bit for each of its numbers that is not zero,
// those numbers as varints, and then its data. Snapshots store records, so this form,
// and maxInline, are part of their format.

// The numbers, in order. The commonest come first, so that their bits fit in one byte.
const (
	czxid = iota
	ctime
	mzxidLessCzxid
	mtimeLessCtime
	version
	pzxidLessCzxid
	creates
	children
	kind
	ownerOrTTL
	aversion
	timer
	dataIsNull
	numberCount
)

// maxInline is the most data that a record holds. More would make compaction dear, and a reply
// that refers to it would keep the data of its neighbours alive.
const maxInline = 512

// An attachment is what a node has beside its record.
type attachment struct {
	acl   *acl.List
	large *largeData // nil unless the node has more data than maxInline
}

// largeData has its hash at hand, so that a change of the node's Stat need not read it.
type largeData struct {
	bytes []byte
	hash  uint64
}

// newLargeData copies data.
func newLargeData(data []byte) *largeData { return &largeData{bytes.Clone(data), xxhash.Sum64(data)} }

type entry = bytemap.Entry[attachment]

// encode returns the entry for n, with its record appended to b. Large data is copied, and attached.
func (n *Node) encode(b []byte) entry {
	numbers := [numberCount]uint64{
		czxid: uint64(n.Czxid), mzxidLessCzxid: uint64(n.Mzxid - n.Czxid), pzxidLessCzxid: uint64(n.Pzxid - n.Czxid),
		ctime: uint64(n.Ctime), mtimeLessCtime: uint64(n.Mtime - n.Ctime),
		version: uint64(uint32(n.Version)), aversion: uint64(uint32(n.Aversion)),
		creates: uint64(uint32(n.Creates)), children: uint64(uint32(n.Children)),
		kind: uint64(n.Kind), ownerOrTTL: uint64(n.ownerOrTTL), timer: uint64(n.timer),
	}
	if n.Data == nil {
		numbers[dataIsNull] = 1
	}
	var present uint64
	for i, number := range &numbers {
		present |= (number | -number) >> 63 << i
	}
	for b = binary.AppendUvarint(b, present); present != 0; present &= present - 1 {
		b = appendUvarint(b, numbers[bits.TrailingZeros64(present)])
	}

	if !n.keepLargeData() {
		b = append(b, n.Data...)
	}
	return entry{Value: b, Attachment: attachment{n.ACL, n.large}}
}

// keepLargeData reports whether n's data is large. It then points n at a copy, unless n came from a tree with it.
func (n *Node) keepLargeData() bool {
	switch {
	case len(n.Data) <= maxInline:
		n.large = nil
	case n.large == nil || !sameSlice(n.large.bytes, n.Data):
		n.large = newLargeData(n.Data)
		n.Data = n.large.bytes
	}
	return n.large != nil
}

// decode is the inverse of encode. The data is not copied.
func (n *Node) decode(e entry) {
	var numbers [numberCount]uint64
	present, read := binary.Uvarint(e.Value)
	for ; present != 0; present &= present - 1 {
		number, size := uvarint(e.Value[read:])
		numbers[bits.TrailingZeros64(present)], read = number, read+size
	}
	n.fill(&numbers, e.Value[read:], e.Attachment)
}

// decodeStored is decode for an entry from a snapshot. It reports whether that is a valid node.
func (n *Node) decodeStored(e entry) bool {
	var numbers [numberCount]uint64
	present, read := binary.Uvarint(e.Value)
	if read <= 0 || present>>numberCount != 0 {
		return false
	}
	for ; present != 0; present &= present - 1 {
		number, size := uvarint(e.Value[read:])
		if size <= 0 || number == 0 {
			return false
		}
		numbers[bits.TrailingZeros64(present)], read = number, read+size
	}
	inline, isLarge, isNull := e.Value[read:], e.Attachment.large != nil, numbers[dataIsNull] != 0
	n.fill(&numbers, inline, e.Attachment)
	switch {
	case (numbers[version]|numbers[aversion]|numbers[creates]|numbers[children])>>32 != 0:
		return false
	case numbers[kind] > uint64(Timed) || n.ownerOrTTL != 0 && n.Kind != Ephemeral && n.Kind != Timed:
		return false
	case isLarge || isNull:
		return len(inline) == 0 && isLarge != isNull && numbers[dataIsNull] <= 1
	}
	return len(inline) <= maxInline
}

func (n *Node) fill(numbers *[numberCount]uint64, inline []byte, a attachment) {
	n.Data, n.ACL, n.large = inline, a.acl, a.large
	if n.large != nil {
		n.Data = n.large.bytes
	} else if numbers[dataIsNull] != 0 {
		n.Data = nil
	}
	n.Czxid, n.Ctime = int64(numbers[czxid]), int64(numbers[ctime])
	n.Mzxid, n.Pzxid = n.Czxid+int64(numbers[mzxidLessCzxid]), n.Czxid+int64(numbers[pzxidLessCzxid])
	n.Mtime = n.Ctime + int64(numbers[mtimeLessCtime])
	n.Version, n.Aversion = int32(numbers[version]), int32(numbers[aversion])
	n.Creates, n.Children = int32(numbers[creates]), int32(numbers[children])
	n.Kind, n.ownerOrTTL, n.timer = Kind(numbers[kind]), int64(numbers[ownerOrTTL]), int64(numbers[timer])
}

func sameSlice(a, b []byte) bool { return len(a) == len(b) && len(a) > 0 && &a[0] == &b[0] }
