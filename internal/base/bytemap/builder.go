package bytemap

import (
	"bytes"
	"slices"
)

// builtGeneration is that of a Builder's nodes. No editor has it, so a built Map may be frozen at once.
const builtGeneration = 0

// A Builder makes a Map from leaves that come in order. The zero value is ready for use.
type Builder[T comparable] struct {
	parts []part[T]
	last  []byte // the greatest key
}

// Add takes leaves. It stops at one whose first key is not above all before it, and returns that key.
func (b *Builder[T]) Add(leaves Leaves[T]) (misplaced []byte, ok bool) {
	for _, l := range leaves.all {
		p := part[T]{node: l}
		if first := l.key(0); len(b.parts) > 0 {
			if bytes.Compare(b.last, first) >= 0 {
				return first, false
			}
			p.low = lowBetween(b.last, first)
		}
		b.parts, b.last = append(b.parts, p), l.key(l.count-1)
	}
	return nil, true
}

func (l *leaf[T]) key(i int) []byte {
	suffix, _, _ := l.record(i)
	return slices.Concat(l.slab[:l.prefix], suffix)
}

// Map returns the entries. The Builder must not be used afterwards.
func (b *Builder[T]) Map() Map[T] {
	if len(b.parts) == 0 {
		return Map[T]{}
	}
	return Map[T]{root: rootOver(b.parts, builtGeneration)}
}
