package core

import (
	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/paddock-zk/paddock/internal/raft/transport"
)

// A large batch that has a message to itself, as one of over 1 MiB always does, is sent from
// where it is, and stays where it was received. No heartbeat leaves while a message is encoded, and
// none is read while one is decoded, so copying hundreds of megabytes there could cost an election.
//
// The bytes are still an ordinary protobuf, whose fields may come in any order. Its
// entry comes last, and the entry's data last in that.

// sharedData is the size from which a batch is not copied.
const sharedData = 64 << 10

// These are the numbers of Message.Entries and Entry.Data.
const entriesField, dataField protowire.Number = 7, 4

// encodeShared is m.encode, with any large batch as the tail.
func encodeShared(m Message) transport.Message {
	switch m := m.(type) {
	case proposalMessage:
		if len(m.batch) >= sharedData {
			return transport.Message{Head: encodeMessage(kindProposal, m.term, m.first, nil), Tail: m.batch}
		}
	case raftMessage:
		if entries := m.Entries; len(entries) == 1 && len(entries[0].Data) >= sharedData {
			m.Entries = nil
			head := m.encode()
			m.Entries = entries
			return transport.Message{Head: appendEntryHead(head, entries[0]), Tail: entries[0].Data}
		}
	}
	return transport.Message{Head: m.encode()}
}

// appendEntryHead appends all of the field for e that comes before its data.
func appendEntryHead(b []byte, e *pb.Entry) []byte {
	fields, _ := proto.Marshal(&pb.Entry{Term: e.Term, Index: e.Index, Type: e.Type}) // see encodeRaft
	fields = appendFieldHead(fields, dataField, len(e.Data))
	return append(appendFieldHead(b, entriesField, len(fields)+len(e.Data)), fields...)
}

func appendFieldHead(b []byte, field protowire.Number, size int) []byte {
	return protowire.AppendVarint(protowire.AppendTag(b, field, protowire.BytesType), uint64(size))
}

// decodeRaft is proto.Unmarshal, but refers to the data that encodeShared has put last.
func decodeRaft(b []byte) (*pb.Message, error) {
	m := new(pb.Message)
	others, entry := cutLargeField(b, entriesField)
	entryOthers, data := cutLargeField(entry, dataField)
	if data == nil {
		return m, proto.Unmarshal(b, m)
	}
	e := new(pb.Entry)
	if err := proto.Unmarshal(entryOthers, e); err != nil {
		return nil, err
	}
	err := proto.Unmarshal(others, m)
	e.Data, m.Entries = data, append(m.Entries, e)
	return m, err
}

// cutLargeField returns the fields of b but for the last, and the value of that. Both are nil
// unless it is the given field, and large.
func cutLargeField(b []byte, field protowire.Number) (others, value []byte) {
	for rest := b; len(rest) >= sharedData; {
		number, wireType, size := protowire.ConsumeField(rest)
		if size < 0 {
			break
		}
		if size == len(rest) && number == field && wireType == protowire.BytesType {
			_, _, tag := protowire.ConsumeTag(rest)
			value, _ = protowire.ConsumeBytes(rest[tag:])
			return b[:len(b)-len(rest)], value
		}
		rest = rest[size:]
	}
	return nil, nil
}
