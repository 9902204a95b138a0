package transport

import (
	"encoding/binary"
	"fmt"
	"io"
)

// MaxMessage is the size of the largest message.
const MaxMessage = 1<<30 + 1<<20

// A connection for messages carries frames: a length, and that many bytes. A frame
// is a control message, unless its length has chunkFlag set. The chunks, joined, are
// again a series of frames, each of them a bulk message. So a control message can
// pass between two chunks of a long one.
const (
	frameHeader = 4
	chunkFlag   = 1 << 31
	maxChunk    = 64 << 10
)

// WriteFrame writes a length and then the bytes.
func WriteFrame(w io.Writer, frame []byte) error { return writeMessage(w, Message{Head: frame}) }

func writeMessage(w io.Writer, m Message) error {
	err := writeLength(w, uint32(m.size()))
	if err == nil {
		_, err = w.Write(m.Head)
	}
	if err == nil && len(m.Tail) > 0 {
		_, err = w.Write(m.Tail)
	}
	return err
}

func writeLength(w io.Writer, length uint32) error {
	_, err := w.Write(binary.BigEndian.AppendUint32(nil, length))
	return err
}

// ReadFrame reads what WriteFrame wrote.
func ReadFrame(r io.Reader, limit uint32) ([]byte, error) {
	size, err := readLength(r)
	if err != nil {
		return nil, err
	}
	return readBody(r, size, limit)
}

func readLength(r io.Reader) (uint32, error) {
	var header [frameHeader]byte
	_, err := io.ReadFull(r, header[:])
	return binary.BigEndian.Uint32(header[:]), err
}

// readBody takes the memory for a large frame only as its bytes arrive.
func readBody(r io.Reader, size, limit uint32) ([]byte, error) {
	if size > limit {
		return nil, fmt.Errorf("a frame of %d bytes exceeds the limit of %d", size, limit)
	}
	// Each buffer is an eighth of the next, and the last has the frame's size.
	shift := 0
	for size>>shift > 2<<20 {
		shift += 3
	}
	var body []byte
	for ; shift >= 0; shift -= 3 {
		grown := make([]byte, size>>shift)
		if _, err := io.ReadFull(r, grown[copy(grown, body):]); err != nil {
			return nil, err
		}
		body = grown
	}
	return body, nil
}

// A chunkReader yields the joined chunks of a connection, and delivers the
// control messages that it meets between them.
type chunkReader struct {
	r       io.Reader
	control func(message []byte)
	read    func(bytes int) // is told of chunks' bytes as they are read
	left    int             // of the current chunk
}

func (c *chunkReader) Read(p []byte) (int, error) {
	for c.left == 0 {
		length, err := readLength(c.r)
		if err != nil {
			return 0, err
		}
		if length&chunkFlag != 0 {
			if c.left = int(length &^ chunkFlag); c.left > frameHeader+maxChunk {
				return 0, fmt.Errorf("a chunk of %d bytes is too long", c.left)
			}
			continue
		}
		message, err := readBody(c.r, length, MaxMessage)
		if err != nil {
			return 0, err
		}
		c.control(message)
	}
	n, err := c.r.Read(p[:min(len(p), c.left)])
	c.left -= n
	c.read(n)
	return n, err
}

// A chunkWriter cuts one bulk message at a time into chunks.
type chunkWriter struct {
	rest Message // of the one that has been begun. A chunk is from its Head alone.
}

// begin writes a message's first chunk, of about room bytes, and returns its size.
func (c *chunkWriter) begin(w io.Writer, message Message, room int) (int, error) {
	n := min(len(message.Head), room, maxChunk)
	var header [2 * frameHeader]byte
	binary.BigEndian.PutUint32(header[:], chunkFlag|uint32(frameHeader+n))
	binary.BigEndian.PutUint32(header[frameHeader:], uint32(message.size()))
	if _, err := w.Write(header[:]); err != nil {
		return 0, err
	}
	c.rest = message
	return frameHeader + n, c.write(w, n)
}

// next writes another chunk, of at most room bytes, and returns its size.
func (c *chunkWriter) next(w io.Writer, room int) (int, error) {
	n := min(len(c.rest.Head), room, maxChunk)
	if err := writeLength(w, chunkFlag|uint32(n)); err != nil {
		return 0, err
	}
	return n, c.write(w, n)
}

func (c *chunkWriter) write(w io.Writer, n int) error {
	_, err := w.Write(c.rest.Head[:n])
	if c.rest.Head = c.rest.Head[n:]; len(c.rest.Head) == 0 {
		c.rest = Message{Head: c.rest.Tail}
	}
	return err
}
