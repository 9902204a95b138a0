package bytemap

import (
	"encoding/binary"
	"math/bits"
)

// A search compares heads: the first bytes of keys, past the prefix that they all share, as
// numbers. Those lie side by side, so it reads a key itself only where heads are equal.

// headOf returns the eight bytes of key that follow its prefix, padded with zeros. Of keys with
// one prefix, a greater never has a lesser head.
func headOf(key []byte, prefix int) uint64 {
	if missing := prefix + 8 - len(key); missing > 0 {
		return lastBytes(key) << (8 * missing)
	}
	return binary.BigEndian.Uint64(key[prefix:])
}

// lastBytes returns the last eight bytes of key as a number, or all that it has.
func lastBytes(key []byte) (last uint64) {
	if len(key) >= 8 {
		return binary.BigEndian.Uint64(key[len(key)-8:])
	}
	for _, b := range key {
		last = last<<8 | uint64(b)
	}
	return last
}

// countBelow returns how many of the sorted numbers are below limit.
//
// It looks at the last number in each cache line, and then within one line. Unlike in a
// binary search no load waits for another, and there is no branch to predict.
func countBelow[N ~uint64](sorted []N, limit uint64) int {
	const perLine = 8
	var lines, within uint64
	for i := perLine - 1; i < len(sorted); i += perLine {
		_, below := bits.Sub64(uint64(sorted[i]), limit, 0)
		lines += below
	}
	start := int(lines) * perLine
	for _, n := range sorted[start:min(start+perLine-1, len(sorted))] {
		_, below := bits.Sub64(uint64(n), limit, 0)
		within += below
	}
	return start + int(within)
}

// sharedLength returns the length of the longest prefix of both a and b.
func sharedLength[S string | []byte](a, b S) (n int) {
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}
