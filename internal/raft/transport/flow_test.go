package transport

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/base/wake"
)

// A bottleneck carries all that diallers write, in order and at one rate. Its buffer
// has no limit, so only the senders can keep the wait in it short.
type bottleneck struct {
	bytesPerSecond int
	delay          time.Duration

	mu   sync.Mutex
	free time.Time
}

type packet struct {
	data []byte
	due  time.Time
}

type shapedConn struct {
	net.Conn
	link    *bottleneck
	packets chan packet
}

func (b *bottleneck) shape(t *testing.T, n network) network {
	dial := n.dial
	n.dial = func(ctx context.Context, addr string) (net.Conn, error) {
		c, err := dial(ctx, addr)
		if err != nil {
			return nil, err
		}
		shaped := shapedConn{c, b, make(chan packet, 1<<14)}
		go func() {
			for {
				select {
				case p := <-shaped.packets:
					if wake.Sleep(t.Context(), time.Until(p.due)) {
						_, _ = c.Write(p.data)
					}
				case <-t.Context().Done():
					return
				}
			}
		}()
		return shaped, nil
	}
	return n
}

func (c shapedConn) Write(p []byte) (int, error) {
	for data := range slices.Chunk(bytes.Clone(p), 16<<10) {
		b := c.link
		b.mu.Lock()
		if now := time.Now(); b.free.Before(now) {
			b.free = now
		}
		b.free = b.free.Add(time.Duration(len(data)) * time.Second / time.Duration(b.bytesPerSecond))
		due := b.free.Add(b.delay)
		b.mu.Unlock()
		c.packets <- packet{data, due}
	}
	return len(p), nil
}

func TestBulkDataFillsTheLinkAndDelaysNoControlMessage(t *testing.T) {
	for _, link := range []struct {
		mbit  int
		delay time.Duration
	}{{100, 0}, {10, time.Millisecond}, {20, 60 * time.Millisecond}} {
		for _, kind := range []string{"message", "stream"} {
			t.Run(fmt.Sprint(kind, link), func(t *testing.T) {
				simulate(t, func(t *testing.T, n network) {
					rate := link.mbit * 125_000
					n = (&bottleneck{bytesPerSecond: rate, delay: link.delay}).shape(t, n)
					a, b := n.start(t, 1), n.start(t, 2, func(e *end, _ *Config) {
						e.onStream = func(r io.Reader) error {
							_, err := ReadFrame(r, MaxMessage)
							return err
						}
					})
					c := n.start(t, 3)
					a.knows(b, c)
					a.tell(t, b, "connected")
					a.tell(t, c, "connected")

					data, began, done := make([]byte, min(8*rate, 24<<20)), time.Now(), make(chan time.Duration, 1)
					go func() {
						if kind == "message" {
							a.Send(2, Bulk, data)
							<-b.messages
						} else if err := a.Stream(t.Context(), 2, func(w io.Writer) error { return WriteFrame(w, data) }); err != nil {
							t.Error(err)
						}
						done <- time.Since(began)
					}()
					var worst time.Duration
					for ; len(done) == 0; time.Sleep(50 * time.Millisecond) {
						sent := time.Now()
						a.tell(t, c, "heartbeat")
						worst = max(worst, time.Since(sent))
					}
					alone := time.Duration(len(data)) * time.Second / time.Duration(rate)
					// Without a window, the heartbeat would wait for all of the data.
					allowed := 3*link.delay + 2*(queueDelay+minWindow*time.Second/time.Duration(rate))
					if took := <-done; took > alone+alone/10 || worst > allowed {
						t.Errorf("the data took %v for %v, and a heartbeat %v", took, alone, worst)
					}
				})
			})
		}
	}
}

func TestControlMessagePassesALongOneToTheSamePeer(t *testing.T) {
	simulate(t, func(t *testing.T, n network) {
		n = (&bottleneck{bytesPerSecond: 1 << 20}).shape(t, n)
		a, b := n.start(t, 1), n.start(t, 2)
		a.knows(b)
		a.Send(2, Bulk, make([]byte, 4<<20))
		a.Send(2, Bulk, []byte("next"))
		time.Sleep(time.Second)
		a.tell(t, b, "heartbeat")
		if long, next := <-b.messages, <-b.messages; len(long) != len("1: ")+4<<20 || next != "1: next" {
			t.Errorf("received %d bytes, then %.20q", len(long), next)
		}
	})
}

func TestConnectionsShareALinkEqually(t *testing.T) {
	simulate(t, func(t *testing.T, n network) {
		n = (&bottleneck{bytesPerSecond: 4 << 20}).shape(t, n)
		a, b, c := n.start(t, 1), n.start(t, 2), n.start(t, 3)
		a.knows(b, c)
		a.Send(2, Bulk, make([]byte, 24<<20))
		time.Sleep(2 * time.Second)
		began := time.Now()
		a.Send(3, Bulk, make([]byte, 4<<20))
		<-c.messages
		if took := time.Since(began); took > 2500*time.Millisecond {
			t.Errorf("the latecomer took %v for what half the link carries in 2s", took)
		}
	})
}

func TestPeerWithoutFlowControlGetsWholeFramesAndIsHeardMeanwhile(t *testing.T) {
	simulate(t, func(t *testing.T, n network) {
		n = (&bottleneck{bytesPerSecond: 4 << 20}).shape(t, n)
		a, old := n.start(t, 1), n.start(t, 2, func(e *end, _ *Config) { e.hello.FlowControl = false })
		a.knows(old)
		old.knows(a)
		for _, pair := range [][2]*end{{a, old}, {old, a}} {
			from, to := pair[0], pair[1]
			from.Send(to.hello.Server, Bulk, make([]byte, 2<<20))
			time.Sleep(100 * time.Millisecond)
			from.Send(to.hello.Server, Control, []byte("behind"))
			if long, next := <-to.messages, <-to.messages; len(long) < 2<<20 || len(next) > 20 {
				t.Errorf("received %d bytes, then %d", len(long), len(next))
			}
			if reports := to.progress.Load(); reports < 10 {
				t.Errorf("%d reports of progress in half a second", reports)
			}
			must(t, from.openStream(t, to.hello.Server))
		}
	})
}

func TestChunksAndControlMessagesComeOutAsTheyWentIn(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		message := func() []byte {
			return bytes.Repeat([]byte{byte(random.Uint32())}, random.IntN(1<<random.IntN(19)))
		}
		split := func(b []byte) Message {
			at := []int{0, len(b), random.IntN(len(b) + 1)}[random.IntN(3)]
			return Message{b[:at], b[at:]}
		}
		var wire bytes.Buffer
		var sent, received [2][][]byte
		var w chunkWriter
		for len(sent[Bulk]) < 10 || w.rest.size() > 0 {
			var err error
			switch room := 1 + random.IntN(2*maxChunk); {
			case random.IntN(3) == 0:
				sent[Control] = append(sent[Control], message())
				err = writeMessage(&wire, split(sent[Control][len(sent[Control])-1]))
			case w.rest.size() > 0:
				_, err = w.next(&wire, room)
			default:
				sent[Bulk] = append(sent[Bulk], message())
				_, err = w.begin(&wire, split(sent[Bulk][len(sent[Bulk])-1]), room)
			}
			must(t, err)
		}
		r := &chunkReader{r: &wire, read: func(int) {}, control: func(m []byte) { received[Control] = append(received[Control], m) }}
		for m, err := ReadFrame(r, MaxMessage); err == nil; m, err = ReadFrame(r, MaxMessage) {
			received[Bulk] = append(received[Bulk], m)
		}
		for lane := range sent {
			if !slices.EqualFunc(sent[lane], received[lane], bytes.Equal) {
				t.Fatalf("seed %d: lane %d differs", seed, lane)
			}
		}
	}
}

func FuzzChunkReader(f *testing.F) {
	f.Add([]byte(length(chunkFlag|5) + length(2) + "a" + length(1) + "c" + length(chunkFlag|1) + "b"))
	f.Fuzz(func(t *testing.T, input []byte) {
		total := 0
		r := &chunkReader{r: bytes.NewReader(input), read: func(int) {}, control: func(m []byte) { total += frameHeader + len(m) }}
		for m, err := ReadFrame(r, MaxMessage); err == nil; m, err = ReadFrame(r, MaxMessage) {
			total += frameHeader + len(m)
		}
		if total > len(input) {
			t.Errorf("%d bytes came out of %d", total, len(input))
		}
	})
}
