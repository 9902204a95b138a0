package core

import (
	"encoding/binary"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/paddock-zk/paddock/internal/raft/transport"
)

// The first byte of a message is its kind. A Raft message, with references or without,
// follows as a protobuf; any other has two numbers and a body. A member ignores a kind
// that it does not know, so a release may add one.
type kind byte

const (
	kindRaft kind = iota
	kindQuery
	kindAnswer
	kindDigest
	kindNoLeader
	_ // release 0.1 tells a server with this that it is no member
	kindPoll
	kindFetch
	kindFetched
	kindProposal
	kindCheck
	kindResend
	kindReferring
	kindPause
	kindSettings
	kindTurn
)

// A Message is what a peer has sent, decoded.
type Message interface{ encode() []byte }

// A raftMessage is one of Raft's own.
type raftMessage struct{ *pb.Message }

// A referringMessage is a MsgApp in which the receiver's own batches are references.
type referringMessage struct{ *pb.Message }

// A proposalMessage carries a batch to the leader of term. first is the number of the
// sender's oldest batch that is not applied.
type proposalMessage struct {
	term, first uint64
	batch       []byte
}

// A checkMessage asks the leader of term whether it has the batches from first up to end.
type checkMessage struct {
	term, first  uint64
	from         Origin
	end, attempt uint64
}

// A resendMessage answers a checkMessage: the leader lacks the batches from next on.
type resendMessage struct{ attempt, next uint64 }

// A pauseMessage is the leader asking heavy senders to wait for a voter that lags.
type pauseMessage struct{}

// A queryMessage carries a call of QueryLeader to the leader.
type queryMessage struct {
	id    uint64
	query []byte
}

// An answerMessage may be returned by QueryLeader once index is applied.
type answerMessage struct {
	id, index uint64
	answer    []byte
}

// A digestMessage gives the sender's digest at an index.
type digestMessage IndexedDigest

// A pollMessage is a digestMessage that asks for the receiver's at the same index.
type pollMessage IndexedDigest

// A fetchMessage asks for a snapshot at minIndex or later, for a reload.
type fetchMessage struct{ minIndex uint64 }

// A fetchedMessage starts the stream that carries that snapshot.
type fetchedMessage struct{ index uint64 }

// A noLeaderMessage says that the sender knows no leader, and names the last entry that
// it has applied. Release 0.1 sends zeros.
type noLeaderMessage struct{ index, term uint64 }

// A settingsMessage replaces the settings in the sender's Hello.
type settingsMessage struct{ settings string }

// A turnMessage passes the sender's turn to stand for the term after term.
type turnMessage struct{ term uint64 }

func (m queryMessage) encode() []byte    { return encodeMessage(kindQuery, m.id, 0, m.query) }
func (m answerMessage) encode() []byte   { return encodeMessage(kindAnswer, m.id, m.index, m.answer) }
func (m digestMessage) encode() []byte   { return encodeMessage(kindDigest, m.Index, m.Digest, nil) }
func (m pollMessage) encode() []byte     { return encodeMessage(kindPoll, m.Index, m.Digest, nil) }
func (m fetchMessage) encode() []byte    { return encodeMessage(kindFetch, m.minIndex, 0, nil) }
func (m fetchedMessage) encode() []byte  { return encodeMessage(kindFetched, m.index, 0, nil) }
func (m noLeaderMessage) encode() []byte { return encodeMessage(kindNoLeader, m.index, m.term, nil) }
func (m resendMessage) encode() []byte   { return encodeMessage(kindResend, m.attempt, m.next, nil) }
func (m turnMessage) encode() []byte     { return encodeMessage(kindTurn, m.term, 0, nil) }
func (pauseMessage) encode() []byte      { return encodeMessage(kindPause, 0, 0, nil) }

func (m settingsMessage) encode() []byte {
	return encodeMessage(kindSettings, 0, 0, []byte(m.settings))
}

func (m proposalMessage) encode() []byte {
	return encodeMessage(kindProposal, m.term, m.first, m.batch)
}

// A check's body is the header that the batch numbered end would have, and the attempt.
const checkBody = batchHeader + 8

func (m checkMessage) encode() []byte {
	body := make([]byte, batchHeader, checkBody)
	stampBatch(body, m.from, m.end)
	return encodeMessage(kindCheck, m.term, m.first, binary.BigEndian.AppendUint64(body, m.attempt))
}

// laneOf keeps what carries entries, and what must stay behind that, in the bulk lane.
func laneOf(m Message) transport.Lane {
	switch m := m.(type) {
	case proposalMessage, checkMessage, referringMessage:
		return transport.Bulk
	case raftMessage:
		if m.GetType() == pb.MsgApp || m.GetType() == pb.MsgProp {
			return transport.Bulk
		}
	}
	return transport.Control
}

const messageHeader = 1 + 8 + 8

func encodeMessage(k kind, first, second uint64, body []byte) []byte {
	b := append(make([]byte, 0, messageHeader+len(body)), byte(k))
	b = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(b, first), second)
	return append(b, body...)
}

// Decode returns nil for what is not a message of a known kind. It needs no Node,
// so a driver can do this work outside its lock. The message may keep b.
func Decode(b []byte) Message {
	if len(b) > 0 && (kind(b[0]) == kindRaft || kind(b[0]) == kindReferring) {
		m, err := decodeRaft(b[1:])
		if err != nil {
			return nil
		}
		if kind(b[0]) == kindReferring {
			return referringMessage{m}
		}
		return raftMessage{m}
	}
	if len(b) < messageHeader {
		return nil
	}
	first, second, body := binary.BigEndian.Uint64(b[1:]), binary.BigEndian.Uint64(b[9:]), b[messageHeader:]
	switch kind(b[0]) {
	case kindQuery:
		return queryMessage{id: first, query: body}
	case kindAnswer:
		return answerMessage{id: first, index: second, answer: body}
	case kindDigest:
		return digestMessage{Index: first, Digest: second}
	case kindNoLeader:
		return noLeaderMessage{index: first, term: second}
	case kindPoll:
		return pollMessage{Index: first, Digest: second}
	case kindFetch:
		return fetchMessage{minIndex: first}
	case kindFetched:
		return fetchedMessage{index: first}
	case kindProposal:
		if _, _, _, err := parseBatch(body); err == nil {
			return proposalMessage{term: first, first: second, batch: body}
		}
	case kindCheck:
		if len(body) == checkBody {
			from, end := batchNumber(body)
			return checkMessage{term: first, first: second, from: from, end: end, attempt: binary.BigEndian.Uint64(body[batchHeader:])}
		}
	case kindResend:
		return resendMessage{attempt: first, next: second}
	case kindPause:
		return pauseMessage{}
	case kindTurn:
		return turnMessage{term: first}
	case kindSettings:
		return settingsMessage{string(body)}
	}
	return nil
}

func (m raftMessage) encode() []byte      { return encodeRaft(kindRaft, m.Message) }
func (m referringMessage) encode() []byte { return encodeRaft(kindReferring, m.Message) }

func encodeRaft(k kind, m *pb.Message) []byte {
	// Encoding fails only for a missing required field or invalid text, and Raft's messages have neither kind of field.
	b, _ := proto.MarshalOptions{}.MarshalAppend([]byte{byte(k)}, m)
	return b
}
