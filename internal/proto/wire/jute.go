// Package wire is ZooKeeper's client protocol as bytes: Jute values, frames,
// and every request and reply, in both directions.
//
// Encoders append to a slice. Decoders read from one and never allocate more
// than a small multiple of its length, whatever counts it claims.
//
// The server logs the bodies of writes and decodes them when it applies them, so
// the Decoder, Request.DecodePrefix, Op.IsWrite, Op.Holds and the CreateMode methods
// are part of the log's format. A change in what they accept needs a new state.Level.
package wire

import (
	"encoding/binary"
	"errors"
)

// ErrMalformed reports bytes that are not the record they should be.
var ErrMalformed = errors.New("malformed record")

// null is the length or count that stands for a missing value.
const null = -1

// AppendBool appends a Jute bool.
func AppendBool(b []byte, v bool) []byte {
	if v {
		return append(b, 1)
	}
	return append(b, 0)
}

// AppendInt appends a Jute int.
func AppendInt(b []byte, v int32) []byte { return binary.BigEndian.AppendUint32(b, uint32(v)) }

// AppendLong appends a Jute long.
func AppendLong(b []byte, v int64) []byte { return binary.BigEndian.AppendUint64(b, uint64(v)) }

// AppendBuffer appends a Jute buffer. A nil slice is null, which is not empty.
func AppendBuffer(b, v []byte) []byte {
	if v == nil {
		return AppendInt(b, null)
	}
	return append(AppendInt(b, int32(len(v))), v...)
}

// AppendString appends a Jute string.
func AppendString(b []byte, v string) []byte { return append(AppendInt(b, int32(len(v))), v...) }

// AppendOptionalString appends a Jute string, null if v is nil.
func AppendOptionalString(b []byte, v *string) []byte {
	if v == nil {
		return AppendInt(b, null)
	}
	return AppendString(b, *v)
}

// AppendStrings appends a vector of strings. It is never null.
func AppendStrings(b []byte, v []string) []byte { return appendVector(b, v, AppendString) }

func appendVector[T any](b []byte, v []T, element func([]byte, T) []byte) []byte {
	b = AppendInt(b, int32(len(v)))
	for _, e := range v {
		b = element(b, e)
	}
	return b
}

// A Decoder reads Jute values from a slice. After the first failure every
// value is zero and Err reports it, so a record needs one check, at its end.
type Decoder struct {
	bytes  []byte
	read   int // an offset is quicker to advance than a slice
	failed bool
	// measuring makes Text and vectors come back empty, which spares their allocations.
	measuring bool
}

// NewDecoder returns a Decoder that reads b.
func NewDecoder(b []byte) *Decoder { return &Decoder{bytes: b} }

// Err returns ErrMalformed if any read has failed.
func (d *Decoder) Err() error {
	if d.failed {
		return ErrMalformed
	}
	return nil
}

// Rest returns the bytes not yet read.
func (d *Decoder) Rest() []byte { return d.bytes[d.read:] }

func (d *Decoder) fail() { *d = Decoder{failed: true} }

// advance returns the offset of the next n bytes, and passes them. It fails if there are fewer.
func (d *Decoder) advance(n int) (at int, ok bool) {
	if at = d.read; uint(n) > uint(len(d.bytes)-at) {
		d.fail()
		return 0, false
	}
	d.read = at + n
	return at, true
}

// Byte reads one byte.
func (d *Decoder) Byte() byte {
	if at, ok := d.advance(1); ok {
		return d.bytes[at]
	}
	return 0
}

// Bool reads a Jute bool.
func (d *Decoder) Bool() bool { return d.Byte() != 0 }

// Int reads a Jute int.
func (d *Decoder) Int() int32 {
	if at, ok := d.advance(4); ok {
		return int32(binary.BigEndian.Uint32(d.bytes[at : at+4]))
	}
	return 0
}

// Long reads a Jute long.
func (d *Decoder) Long() int64 {
	if at, ok := d.advance(8); ok {
		return int64(binary.BigEndian.Uint64(d.bytes[at : at+8]))
	}
	return 0
}

// Buffer reads a Jute buffer; null is nil. The result shares the Decoder's
// bytes, so a caller that keeps it must copy it.
func (d *Decoder) Buffer() []byte {
	n := d.Int()
	if n == null || d.failed {
		return nil
	}
	if at, ok := d.advance(int(n)); ok {
		return d.bytes[at:d.read:d.read]
	}
	return nil
}

// Text reads a Jute string. Null reads as empty, as some clients write it.
func (d *Decoder) Text() string { return d.text(d.Buffer()) }

func (d *Decoder) text(b []byte) string {
	if d.measuring {
		return ""
	}
	return string(b)
}

// OptionalText reads a Jute string; null is nil.
func (d *Decoder) OptionalText() *string {
	if b := d.Buffer(); b != nil {
		return new(string(b))
	}
	return nil
}

// requiredText reads a Jute string that must not be null.
func (d *Decoder) requiredText() string {
	b := d.Buffer()
	if b == nil {
		d.fail()
	}
	return d.text(b)
}

// Texts reads a vector of strings; null is nil, and empty is not.
func (d *Decoder) Texts() []string { return readVector(d, 4, d.Text) }

// readVector refuses a count that the remaining bytes cannot hold, given that
// an element takes at least minSize of them.
func readVector[T any](d *Decoder, minSize int, element func() T) []T {
	n := int(d.Int())
	if n > len(d.Rest())/minSize {
		d.fail()
	}
	if n == null || d.failed {
		return nil
	}
	if d.measuring {
		for range n {
			element()
		}
		return []T{}
	}
	v := make([]T, max(n, 0))
	for i := range v {
		v[i] = element()
	}
	return v
}
