package core

import (
	"bytes"
	"slices"
	"testing"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"
)

func appendOf(sizes ...int) *pb.Message {
	m := &pb.Message{Type: pb.MsgApp.Enum(), To: new(uint64(1)), Term: new(uint64(7)), Commit: new(uint64(300)), Context: []byte("c")}
	for i, size := range sizes {
		m.Entries = append(m.Entries, &pb.Entry{Term: new(uint64(7)), Index: new(uint64(301 + i)), Data: bytes.Repeat([]byte{byte(i + 1)}, size)})
	}
	return m
}

// Release 0.1 has only the library's encoder and decoder.
func TestAppendsAreOrdinaryProtobufs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sizes := rapid.SliceOfN(rapid.SampledFrom([]int{1, sharedData - 1, sharedData, 3 * sharedData}), 0, 3).Draw(t, "sizes")
		m, want := appendOf(sizes...), appendOf(sizes...)
		sent, library := encodeShared(raftMessage{m}), new(pb.Message)
		joined := slices.Concat(sent.Head, sent.Tail)
		if err := proto.Unmarshal(joined[1:], library); err != nil || !proto.Equal(library, want) || !proto.Equal(m, want) {
			t.Fatalf("the library read another message, or encoding changed it: %v", err)
		}
		for _, b := range [][]byte{joined, raftMessage{m}.encode()} {
			if got, ok := Decode(b).(raftMessage); !ok || !proto.Equal(got.Message, want) {
				t.Fatal("it was decoded as another message")
			}
		}
	})
}

func TestALargeBatchIsCopiedNeitherToSendNorToReceiveIt(t *testing.T) {
	last := func(b []byte) *byte { return &b[len(b)-1] }
	m, batch := appendOf(sharedData), batchOf(make([]byte, sharedData))
	sent, proposed := encodeShared(raftMessage{m}), encodeShared(proposalMessage{1, 2, batch})
	if last(sent.Tail) != last(m.Entries[0].Data) || last(proposed.Tail) != last(batch) {
		t.Error("it was copied to send it")
	}
	received := slices.Concat(sent.Head, sent.Tail)
	if last(Decode(received).(raftMessage).Entries[0].Data) != last(received) {
		t.Error("it was copied to receive it")
	}
	if !bytes.Equal(slices.Concat(proposed.Head, proposed.Tail), proposalMessage{1, 2, batch}.encode()) {
		t.Error("a proposal has other bytes in two parts than in one")
	}
}

// The fuzzer gives what comes before and after a large run of data.
func FuzzDecodeRaftAgreesWithTheLibrary(f *testing.F) {
	head := encodeShared(raftMessage{appendOf(sharedData)}).Head[1:]
	f.Add(head, []byte{})
	f.Add(head, []byte{0x08, 0x03})
	f.Add(head[:len(head)-1], []byte{1})
	f.Fuzz(func(t *testing.T, before, after []byte) {
		b, want := slices.Concat(before, make([]byte, sharedData), after), new(pb.Message)
		got, err := decodeRaft(b)
		if wantErr := proto.Unmarshal(b, want); (err == nil) != (wantErr == nil) || err == nil && !proto.Equal(got, want) {
			t.Errorf("%x and %x: error %v; the library has %v, or another message", before, after, err, wantErr)
		}
	})
}
