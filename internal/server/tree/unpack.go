package tree

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"github.com/cespare/xxhash/v2"

	"github.com/paddock-zk/paddock/internal/base/bytemap"
	"github.com/paddock-zk/paddock/internal/proto/wire"
	"github.com/paddock-zk/paddock/internal/server/acl"
)

// unpacked is the nodes of one run, and what they add to a Tree's totals and indexes.
type unpacked struct {
	leaves  bytemap.Leaves[attachment]
	digest  uint64
	bytes   int64
	deepest int
	uses    []listUse
	indexed []indexedNode
}

// A listUse is neighbours that have one ACL.
type listUse struct {
	list  *acl.List
	nodes int
}

type indexedNode struct {
	path string
	node Node
}

// unpack checks and copies a run. It changes nothing that another run shares.
func unpack(r *run, lists []*acl.List, latestTimer int64) (u unpacked, err error) {
	attachments := r.attachments
	var n Node
	u.leaves, err = bytemap.Unpack(r.blocks, func(key, record []byte) (attachment, error) {
		e, ok := entry{Value: record}, false
		if e.Attachment, attachments, ok = cutAttachment(attachments, lists); !ok || len(key) < depthSize {
			return attachment{}, wire.ErrMalformed
		}
		path := key[depthSize:]
		d := depthOfBytes(path)
		if binary.BigEndian.Uint32(key) != uint32(d) || !n.decodeStored(e) || n.timer < 0 || n.timer > latestTimer {
			return attachment{}, fmt.Errorf("the node %.200q: %w", path, wire.ErrMalformed)
		}
		u.add(path, d, &n)
		return e.Attachment, nil
	})
	if err == nil && len(attachments) > 0 {
		err = wire.ErrMalformed
	}
	return u, err
}

func depthOfBytes(path []byte) int {
	if string(path) == "/" {
		return 0
	}
	return bytes.Count(path, []byte{'/'})
}

func cutAttachment(b []byte, lists []*acl.List) (a attachment, rest []byte, ok bool) {
	code, size := binary.Uvarint(b)
	if size <= 0 || code>>1 >= uint64(len(lists)) {
		return a, nil, false
	}
	if a.acl, b = lists[code>>1], b[size:]; code&1 == 0 {
		return a, b, true
	}
	length, size := binary.Uvarint(b)
	if size <= 0 || length <= maxInline || length > uint64(len(b)-size) {
		return a, nil, false
	}
	a.large = newLargeData(b[size:][:length])
	return a, b[size:][length:], true
}

func (u *unpacked) add(path []byte, depth int, n *Node) {
	u.digest += n.sum(xxhash.Sum64(path))
	u.bytes, u.deepest = u.bytes+int64(len(path)+len(n.Data)), max(u.deepest, depth)
	if len(u.uses) == 0 || u.uses[len(u.uses)-1].list != n.ACL {
		u.uses = append(u.uses, listUse{list: n.ACL})
	}
	u.uses[len(u.uses)-1].nodes++
	if n.Kind != Persistent || bytes.HasSuffix(path, []byte(limitsSuffix)) { // no other node is in an index
		u.indexed = append(u.indexed, indexedNode{string(path), *n})
	}
}
