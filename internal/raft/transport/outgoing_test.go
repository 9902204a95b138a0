package transport

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

func TestAFlushThatTheKernelCutsShortLeavesTheRestInOrder(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	var wire bytes.Buffer
	l, taken := newLink(2), 0
	s := &sender{link: l, paced: true, w: bufio.NewWriter(&wire), tryWrite: func(p []byte) int {
		n, _ := wire.Write(p[:[]int{0, r.IntN(len(p)), len(p), len(p)}[r.IntN(4)]])
		taken += n
		return n
	}}
	l.sender.Store(s)
	wakeIfWanted := func() {
		select {
		case <-l.wanted:
			must(t, s.flush())
		default:
		}
	}
	var sent, got [2][]string
	for i := range 500 {
		lane, message := Lane(r.IntN(2)), fmt.Sprint(i, strings.Repeat(".", []int{0, 10, 300, sendBuffer}[r.IntN(4)]))
		sent[lane] = append(sent[lane], message)
		l.enqueue(lane, Message{Head: []byte(message)})
		s.acked.Add(maxAck)
		if (Outgoing{[]*link{l}}).Flush(); r.IntN(2) == 0 {
			wakeIfWanted()
		}
	}
	wakeIfWanted()

	chunks := &chunkReader{r: &wire, read: func(int) {}, control: func(m []byte) { got[Control] = append(got[Control], string(m)) }}
	for {
		message, err := ReadFrame(chunks, MaxMessage)
		if errors.Is(err, io.EOF) {
			break
		}
		must(t, err)
		got[Bulk] = append(got[Bulk], string(message))
	}
	if taken == 0 || !slices.Equal(got[Control], sent[Control]) || !slices.Equal(got[Bulk], sent[Bulk]) {
		t.Errorf("%d and %d messages arrived, of %d and %d; Flush wrote %d bytes",
			len(got[Control]), len(got[Bulk]), len(sent[Control]), len(sent[Bulk]), taken)
	}
}

func TestBulkMessagesWaitForTheNextConnectionUnlessOneBeforeThemIsLost(t *testing.T) {
	for size, wantKept := range map[int]bool{10: true, 2 * minWindow: false} {
		l := newLink(2)
		l.enqueue(Bulk, Message{Head: make([]byte, size)})
		s := &sender{link: l, paced: true, w: bufio.NewWriter(io.Discard)}
		must(t, s.flush())
		s.window.send(maxWindow, time.Now()) // so that the next has to wait
		l.enqueue(Bulk, Message{Head: []byte("next")})
		ended, end := context.WithCancel(t.Context())
		end()
		s.run(ended)
		if _, kept := l.dequeue(Bulk); kept != wantKept {
			t.Errorf("the message behind one of %d bytes is kept: %t", size, kept)
		}
	}
}

// The receiver takes nothing until all is flushed, which is more than a socket holds.
func TestFlushNeverWaitsForAPeer(t *testing.T) {
	const senders, count = 4, 400
	n := loopback()
	a, b := n.start(t, 1), n.start(t, 2)
	a.knows(b)
	a.tell(t, b, "first")
	padding := strings.Repeat(".", 10<<10)
	var wg sync.WaitGroup
	for sender := range senders {
		wg.Go(func() {
			for i := range count {
				var o Outgoing
				a.Queue(&o, 2, Lane(sender%2), Message{Head: fmt.Appendf(nil, "%d %d ", sender, i), Tail: []byte(padding)})
				o.Flush()
			}
		})
	}
	wg.Wait()
	var next [senders]int
	for range senders * count {
		var sender, i int
		message := <-b.messages
		if _, err := fmt.Sscanf(message, "1: %d %d", &sender, &i); err != nil || i != next[sender] || !strings.HasSuffix(message, " "+padding) {
			t.Fatalf("got %.20q, after %v", message, next)
		}
		next[sender]++
	}
}
