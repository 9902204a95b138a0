// Package dump copies subtrees: out of a server, through JSON Lines, and into a
// server. Everything is streamed, and memory does not grow with the node count.
//
// A dump has one object a line, parents first:
//
//	{"path":"/app","data":null,"acl":["world:anyone:cdrwa"]}
//	{"path":"/app/name","data":"text","acl":["world:anyone:cdrwa"]}
//	{"path":"/app/key","base64":"AAEC","acl":["sasl:bob:cdrwa"]}
package dump

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/paddock-zk/paddock/internal/cli/acltext"
	"github.com/paddock-zk/paddock/internal/display"
	"github.com/paddock-zk/paddock/internal/zpath"
	"github.com/paddock-zk/paddock/zk"
)

// maxLine bounds a record, which leaves room for nodes far above the usual 1 MiB.
const maxLine = 64 << 20

// A Record is one node.
type Record struct {
	Path      string
	Data      []byte   // nil is not the same as empty
	ACL       []zk.ACL // nil if the record does not say
	Ephemeral bool
	Line      int // where it was read, or 0
}

// blame puts the record's line, if it has one, before err.
func (r Record) blame(err error) error {
	if r.Line == 0 {
		return err
	}
	return fmt.Errorf("line %d: %w", r.Line, err)
}

// Value is a node's data in JSON, to be embedded in an object.
type Value struct {
	Data   **string `json:"data,omitempty"` // points to nil for null
	Base64 *string  `json:"base64,omitempty"`
}

// ValueOf returns data as null, as text, or if it is not text in base64.
func ValueOf(data []byte) Value {
	binary := func(r rune) bool { return display.Unsafe(r) && r != '\n' && r != '\r' && r != '\t' }
	switch {
	case data == nil:
		return Value{Data: new(*string)}
	case utf8.Valid(data) && !bytes.ContainsFunc(data, binary):
		return Value{Data: new(new(string(data)))}
	}
	return Value{Base64: new(base64.StdEncoding.EncodeToString(data))}
}

func (v Value) bytes() ([]byte, error) {
	switch {
	case v.Data != nil && v.Base64 != nil:
		return nil, errors.New(`a record has "data" or "base64", not both`)
	case v.Data != nil:
		return []byte(**v.Data), nil
	case v.Base64 != nil:
		return base64.StdEncoding.DecodeString(*v.Base64)
	}
	return nil, nil
}

type object struct {
	Path string `json:"path"`
	Value
	ACL       []string `json:"acl,omitempty"`
	Ephemeral bool     `json:"ephemeral,omitempty"`
}

// Write writes records to w up to the first error, and returns how many.
func Write(w io.Writer, records iter.Seq2[Record, error]) (n int, err error) {
	enc := json.NewEncoder(w)
	enc.SetEscapeHTML(false)
	for r, err := range records {
		if err == nil {
			err = enc.Encode(object{r.Path, ValueOf(r.Data), acltext.Format(r.ACL), r.Ephemeral})
		}
		if err != nil {
			return n, err
		}
		n++
	}
	return n, nil
}

// Read yields the records of a dump. An error names its line and is the last
// thing yielded. Byte-order marks, CRLF and blank lines make no difference.
func Read(r io.Reader) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		lines := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
		lines.Buffer(make([]byte, 64<<10), maxLine)
		lines.Split(splitLines())
		n := 1
		for ; lines.Scan(); n++ {
			// Files that were joined have a mark at the start of each.
			text := bytes.Trim(lines.Bytes(), " \t\r\uFEFF")
			if len(text) == 0 {
				continue
			}
			record, err := parse(text)
			if record.Line = n; err != nil {
				if lines.Err() == nil {
					yield(Record{}, record.blame(err))
					return
				}
				break // the line was cut short by a failed read
			}
			if !yield(record, nil) {
				return
			}
		}
		if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
			yield(Record{}, fmt.Errorf("line %d: longer than the limit of %d MiB", n, maxLine>>20))
		} else if err != nil {
			yield(Record{}, err)
		}
	}
}

// splitLines is [bufio.ScanLines], except that it searches a long line only once
// however many reads it takes.
func splitLines() bufio.SplitFunc {
	searched := 0
	return func(data []byte, atEOF bool) (int, []byte, error) {
		if !atEOF && bytes.IndexByte(data[searched:], '\n') < 0 {
			searched = len(data)
			return 0, nil, nil
		}
		searched = 0
		return bufio.ScanLines(data, atEOF)
	}
}

func parse(text []byte) (Record, error) {
	o, err := decode(text)
	if err != nil {
		return Record{}, err
	}
	if o.Path == "" {
		return Record{}, errors.New(`the record has no "path"`)
	}
	if err := zpath.Validate(o.Path); err != nil {
		return Record{}, fmt.Errorf("path %.200q: %w", o.Path, err)
	}
	r := Record{Path: o.Path, Ephemeral: o.Ephemeral}
	if r.Data, err = o.bytes(); err != nil {
		return Record{}, err
	}
	if o.ACL != nil && len(o.ACL) == 0 {
		return Record{}, errors.New(`"acl" is empty: give an entry, or leave it out for an open node`)
	}
	for _, text := range o.ACL {
		entry, err := acltext.ParseEntry(text)
		if err != nil {
			return Record{}, err
		}
		r.ACL = append(r.ACL, entry)
	}
	return r, nil
}

func decode(text []byte) (o object, err error) {
	// The decoder would swap such bytes for U+FFFD without a word.
	if !utf8.Valid(text) {
		return o, errors.New("not UTF-8: save the file in that encoding")
	}
	if text[0] != '{' {
		return o, errors.New("not a JSON object: a dump has one on each line")
	}
	dec := json.NewDecoder(bytes.NewReader(text))
	dec.DisallowUnknownFields()
	err = dec.Decode(&o)
	if e, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return o, fmt.Errorf("%q cannot be a JSON %s", strings.TrimPrefix(e.Field, "Value."), e.Value)
	}
	switch _, malformed := errors.AsType[*json.SyntaxError](err); {
	case malformed:
		return o, fmt.Errorf("not valid JSON: %w", err)
	case errors.Is(err, io.ErrUnexpectedEOF):
		return o, errors.New("the record is cut short: a dump has a whole JSON object on each line")
	case err != nil:
		return o, errors.New(strings.TrimPrefix(err.Error(), "json: "))
	case dec.InputOffset() < int64(len(text)):
		return o, errors.New("more follows the record: a dump has one JSON object on each line")
	}
	return o, nil
}
