package transport

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/paddock-zk/paddock/internal/base/wake"
)

// sendBuffer is how much is gathered for one write to a connection.
const sendBuffer = 32 << 10

// A tryWriter writes as much of p as the kernel takes at once. It reports no error: an
// ordinary write of the rest does.
type tryWriter func(p []byte) int

// A sender empties a link's queues into one connection.
type sender struct {
	link *link
	// paced is false for a peer without flow control, which takes no chunks.
	paced bool
	// acked is how many units the peer has acknowledged since writeNext last looked.
	acked atomic.Int64

	// writing guards the connection's write side, and all below. Only run waits for it.
	writing  sync.Mutex
	w        *bufio.Writer // empty whenever writing is free, unless it has failed
	tryWrite tryWriter     // or nil
	// unsent is what tryFlush has taken from the queues and could not write. It goes first.
	unsent bytes.Buffer
	chunks chunkWriter
	window window
}

// run returns when the connection fails or ctx ends.
func (s *sender) run(ctx context.Context) {
	defer s.dropAfterLoss()
	for s.flush() == nil {
		select {
		case <-ctx.Done():
			return
		case <-s.link.wanted:
		}
	}
}

// dropAfterLoss drops the bulk messages behind one that has been begun, and so is lost. The peer
// would refuse them for that gap, and they would cross the link a second time.
func (s *sender) dropAfterLoss() {
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.chunks.rest.size() > 0 {
		s.link.drop(Bulk)
	}
}

// flush writes all that the window allows.
func (s *sender) flush() error {
	s.writing.Lock()
	defer s.writing.Unlock()
	_, err := s.unsent.WriteTo(s.w)
	for more := true; more && err == nil; {
		more, err = s.writeNext(s.w)
	}
	if err == nil {
		err = s.w.Flush()
	}
	if err != nil {
		s.tryWrite = nil // a frame may have been cut short
	}
	return err
}

// tryFlush is a flush for any goroutine, if there is little to write. It never waits. If it
// returns false, run must be woken.
func (s *sender) tryFlush() (done bool) {
	if !s.writing.TryLock() {
		return false
	}
	defer s.writing.Unlock()
	if s.tryWrite == nil || s.unsent.Len() > 0 || s.chunks.rest.size()+s.link.queuedBytes() > sendBuffer {
		return false
	}
	more := true
	for more && s.unsent.Len() < sendBuffer {
		more, _ = s.writeNext(&s.unsent) // a buffer cannot fail
	}
	if s.unsent.Len() > 0 {
		s.unsent.Next(s.tryWrite(s.unsent.Bytes()))
	}
	return !more && s.unsent.Len() == 0
}

// writeNext writes a control message, or else a chunk if the window has room.
func (s *sender) writeNext(w io.Writer) (wrote bool, err error) {
	message, ok := s.link.dequeue(Control)
	if !ok && !s.paced {
		message, ok = s.link.dequeue(Bulk)
	}
	if ok {
		return true, writeMessage(w, message)
	}
	if !s.paced {
		return false, nil
	}
	now := time.Now()
	s.window.ack(int(s.acked.Swap(0)), now)
	room, n := s.window.room(now), 0
	if room == 0 {
		return false, nil
	}
	if s.chunks.rest.size() > 0 {
		n, err = s.chunks.next(w, room)
	} else if message, ok = s.link.dequeue(Bulk); ok {
		n, err = s.chunks.begin(w, message, room)
	}
	s.window.send(n, now)
	return n > 0, err
}

// readAcks returns when the connection fails. The far end sends only
// acknowledgements and keepalives.
func (s *sender) readAcks(r io.Reader) {
	for b := make([]byte, 64); ; {
		n, err := r.Read(b)
		if err != nil {
			return
		}
		for _, units := range b[:n] {
			if units > 0 {
				s.acked.Add(int64(units))
				wake.Signal(s.link.wanted)
			}
		}
	}
}
