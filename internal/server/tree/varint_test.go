package tree

import (
	"bytes"
	"encoding/binary"
	"testing"
)

func FuzzVarint(f *testing.F) {
	for shift := range 64 {
		for _, rest := range []string{"", "\x00", "\xff\xff\xff\xff\xff\xff\xff\xff", "\x01\x80\x7f\x00\x00\x00\x00\x01"} {
			f.Add(uint64(1)<<shift, []byte(rest))
			f.Add(uint64(1)<<shift-1, []byte(rest))
			f.Add(uint64(0x9e3779b97f4a7c15)>>shift, []byte(rest))
		}
	}
	f.Fuzz(func(t *testing.T, number uint64, other []byte) {
		if got, want := appendUvarint(bytes.Clone(other), number), binary.AppendUvarint(bytes.Clone(other), number); !bytes.Equal(got, want) {
			t.Errorf("%#x is encoded as %x, want %x", number, got, want)
		}
		for _, b := range [][]byte{other, append(binary.AppendUvarint(nil, number), other...)} {
			got, size := uvarint(b)
			if want, wantSize := binary.Uvarint(b); got != want || size != wantSize {
				t.Errorf("%x is %#x in %d bytes, want %#x in %d", b, got, size, want, wantSize)
			}
		}
	})
}
