package tree

import (
	"encoding/binary"
	"math/bits"
)

// These are encoding/binary's functions for varints, with no loop for one of up to eight bytes.
// Zxids and times have five or six, and every read and write of a node has several.

const continuations = 0x8080808080808080

func uvarint(b []byte) (number uint64, size int) {
	if len(b) < 8 {
		return binary.Uvarint(b)
	}
	word := binary.LittleEndian.Uint64(b)
	lasts := ^word & continuations // the bytes that would end a varint
	if lasts == 0 {
		return binary.Uvarint(b)
	}
	word &= lasts ^ (lasts - 1)
	// These close the gaps between the groups of seven bits, in pairs.
	word = word&0x007f007f007f007f | word&0x7f007f007f007f00>>1
	word = word&0x00003fff00003fff | word&0x3fff00003fff0000>>2
	return word&0x000000000fffffff | word&0x0fffffff00000000>>4, bits.TrailingZeros64(lasts)/8 + 1
}

// appendUvarint may write to b's spare capacity beyond what it appends.
func appendUvarint(b []byte, number uint64) []byte {
	size := (bits.Len64(number|1) + 6) / 7
	if size > 8 {
		return binary.AppendUvarint(b, number)
	}
	word := number&0x000000000fffffff | number<<4&0x0fffffff00000000
	word = word&0x00003fff00003fff | word<<2&0x3fff00003fff0000
	word = word&0x007f007f007f007f | word<<1&0x7f007f007f007f00
	word |= continuations & (1<<(8*(size-1)) - 1)
	return binary.LittleEndian.AppendUint64(b, word)[:len(b)+size]
}
