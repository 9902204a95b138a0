package core

import (
	"encoding/binary"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// numbered returns a command that starts with its sender and its number.
func numbered(sender, number, size int) []byte {
	command := make([]byte, size)
	command[0] = byte(sender)
	binary.BigEndian.PutUint16(command[1:], uint16(number))
	return command
}

func (t Taken) all() [][]byte {
	if t.Light == nil {
		return t.Batches
	}
	return append(slices.Clone(t.Batches), t.Light)
}

func TestBatcherHandsOverEachSendersCommandsOnceAndInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var b Batcher
		var added, taken [4]int
		take := func(room Room) (more bool) {
			got := b.Take(room)
			for _, batch := range got.all() {
				if _, _, count, err := parseBatch(batch); err != nil || count == 0 || count > 1 && len(batch) > maxBatch+binary.MaxVarintLen64 {
					t.Fatalf("a batch of %d bytes and %d commands: %v", len(batch), count, err)
				}
				for command := range Commands(batch) {
					if number := int(binary.BigEndian.Uint16(command[1:])); number != taken[command[0]] {
						t.Fatalf("sender %d: got command %d, want %d", command[0], number, taken[command[0]])
					}
					taken[command[0]]++
				}
			}
			if got.More != (added != taken) {
				t.Fatalf("More is %v with %v added and %v taken", got.More, added, taken)
			}
			return got.More
		}
		t.Repeat(map[string]func(*rapid.T){
			"add": func(t *rapid.T) {
				sender, idle := rapid.IntRange(0, 3).Draw(t, "sender"), added == taken
				size := rapid.SampledFrom([]int{3, 100, 5000, ownBatch - 1, ownBatch, maxBatch + 1}).Draw(t, "size")
				if wake := b.Add(uint64(sender), Prepare(numbered(sender, added[sender], size))); idle && !wake {
					t.Fatal("the writer is not woken for the first command")
				}
				added[sender]++
			},
			"take": func(t *rapid.T) {
				take(Room{Window: rapid.IntRange(-1000, 1<<20).Draw(t, "window"), Light: rapid.IntRange(-10, lightWindow).Draw(t, "light")})
			},
		})
		for take(Room{Window: 1, Idle: true}) {
		}
	})
}

func TestLightSenderPassesAFullWindow(t *testing.T) {
	var b Batcher
	for i := range 10 {
		b.Add(1, Prepare(numbered(1, i, 500_000)))
	}
	if got := b.Take(Room{Window: 1_200_000, Light: lightWindow}); len(got.Batches) != 2 || got.Light != nil {
		t.Fatalf("%d batches and %d light bytes, want the two that fit", len(got.Batches), len(got.Light))
	}
	b.Add(2, Prepare(numbered(2, 0, 100)))
	got := b.Take(Room{Window: 199_000, Light: lightWindow})
	if len(got.Batches) > 0 || len(got.Light) != batchHeader+1+100 || !got.More {
		t.Errorf("%d batches and %d light bytes, want only the short command", len(got.Batches), len(got.Light))
	}
}

func TestWindowFollowsTheRateOfApplying(t *testing.T) {
	var w window
	run := func(bytesPerTick int) int {
		for range 2 * windowTicks {
			batch := proposedBatch{data: make([]byte, bytesPerTick)}
			w.add(batch)
			w.release(batch)
			w.tick()
		}
		return w.room().Window
	}
	for _, c := range []struct{ rate, want int }{{100_000, minWindow + windowTicks*100_000}, {4 << 20, maxWindow}, {0, minWindow}} {
		if got := run(c.rate); got != c.want {
			t.Errorf("at %d bytes a tick the window is %d, want %d", c.rate, got, c.want)
		}
	}
	w.pausedFor = 1
	if got := w.room(); got != (Room{Light: lightWindow}) {
		t.Errorf("in a pause there is %+v, want room for light senders alone", got)
	}
}

func TestCommandLargerThanTheWindowGoesAlone(t *testing.T) {
	var b Batcher
	b.Add(1, Prepare(numbered(1, 0, 500_000)))
	b.Add(2, Prepare(numbered(2, 0, 500_000)))
	if got := b.Take(Room{Window: minWindow}); len(got.Batches) > 0 {
		t.Error("it has joined others in a window that is too small")
	}
	if got := b.Take(Room{Window: minWindow, Idle: true}); len(got.Batches) != 1 {
		t.Errorf("%d batches in an idle window, want 1", len(got.Batches))
	}
}
