package tree

import (
	"encoding/binary"
	"io"

	"github.com/paddock-zk/paddock/internal/base/bytemap"
	"github.com/paddock-zk/paddock/internal/proto/wire"
	"github.com/paddock-zk/paddock/internal/server/acl"
)

// A run is nodes that follow each other, as a snapshot stores them. It is close to what
// they are in memory, and several runs can be loaded at once. It is three frames.
type run struct {
	// lists has, in Jute, each ACL that no earlier run used. They are numbered from 0, through all runs.
	lists []byte
	// blocks has the keys and the records, as a [bytemap.Packer] writes them.
	blocks []byte
	// attachments has a varint for each node: twice the number of its ACL, and one more if its
	// data is large. Large data follows, after a varint with its length.
	attachments []byte
}

func (r *run) frames() [3]*[]byte { return [...]*[]byte{&r.lists, &r.blocks, &r.attachments} }

// A run is full at either of these.
const runBytes, runNodes = 512 << 10, 2048

// A packer gathers nodes into a run.
type packer struct {
	blocks             bytemap.Packer
	lists, attachments []byte
	nodes              int
	numbers            acl.Numbers
}

// add reports false, and the packer must not be used again, unless key is above all in the run.
func (p *packer) add(key []byte, e entry) bool {
	number, known := p.numbers.Of(e.Attachment.acl)
	if !known {
		p.lists = wire.AppendACLs(p.lists, e.Attachment.acl.Entries())
	}
	if large := e.Attachment.large; large == nil {
		p.attachments = binary.AppendUvarint(p.attachments, uint64(number)<<1)
	} else {
		p.attachments = binary.AppendUvarint(p.attachments, uint64(number)<<1|1)
		p.attachments = append(binary.AppendUvarint(p.attachments, uint64(len(large.bytes))), large.bytes...)
	}
	p.nodes++
	return p.blocks.Add(key, e.Value)
}

func (p *packer) full() bool {
	return p.nodes == runNodes || len(p.lists)+p.blocks.Size()+len(p.attachments) >= runBytes
}

// take moves what has gathered to r, and writes the next run over what r had.
func (p *packer) take(r *run) {
	r.blocks, p.nodes = p.blocks.Take(r.blocks), 0
	r.lists, p.lists = p.lists, r.lists[:0]
	r.attachments, p.attachments = p.attachments, r.attachments[:0]
}

// WriteRuns writes every node, in the form that [Loader.ReadRuns] reads. Views with equal nodes write equal bytes.
func (v *View) WriteRuns(w io.Writer) (written int64, err error) {
	var p packer
	var r run
	write := func(b []byte) {
		if err == nil {
			var n int
			n, err = w.Write(b)
			written += int64(n)
		}
	}
	flush := func() {
		p.take(&r)
		for _, frame := range r.frames() {
			write(wire.AppendInt(nil, int32(len(*frame))))
			write(*frame)
		}
	}
	for key, e := range v.nodes.From(nil) {
		if l := v.latest; l != nil && l.is(string(key[depthSize:])) {
			e = new(l.node).encode(nil)
		}
		if p.add(key, e); p.full() {
			if flush(); err != nil {
				return written, err
			}
		}
	}
	if p.nodes > 0 {
		flush()
	}
	return written, err
}
