package transport

// A Message is the bytes of Head and then those of Tail, which the peer receives as one. So
// large data can be sent from where it is. Neither may change once the message is queued.
type Message struct{ Head, Tail []byte }

func (m Message) size() int { return len(m.Head) + len(m.Tail) }

// A Lane is a class of messages. Those of one lane keep their order.
type Lane uint8

const (
	// Control messages are short, and pass any bulk data that has yet to be sent.
	Control Lane = iota
	// Bulk messages are sent only as fast as the peer receives them.
	Bulk
)

// A lane's queue drops what comes once it holds maxQueued bytes. It still takes up to
// maxQueuedCount short messages, so that one very long message causes no loss.
const (
	maxQueued      = 32 << 20
	maxQueuedCount = 16 << 10
	shortMessage   = 1 << 10
)

// A queue holds the messages that wait for one lane to one peer.
type queue struct {
	messages []Message
	bytes    int
}

func (q *queue) push(message Message) bool {
	if q.bytes > maxQueued && (message.size() > shortMessage || len(q.messages) >= maxQueuedCount) {
		return false
	}
	q.messages = append(q.messages, message)
	q.bytes += message.size()
	return true
}

func (q *queue) pop() (message Message, ok bool) {
	if len(q.messages) == 0 {
		return Message{}, false
	}
	message, q.messages[0] = q.messages[0], Message{}
	q.messages = q.messages[1:]
	q.bytes -= message.size()
	return message, true
}
