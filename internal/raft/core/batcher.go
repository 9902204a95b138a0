package core

import (
	"bytes"
	"encoding/binary"

	"github.com/paddock-zk/paddock/internal/raft/fairqueue"
)

// ownBatch is the size from which a command is a batch by itself, and so is copied only once.
const ownBatch = 64 << 10

// A Batcher collects commands until the writer has the Node take them. It is no
// part of the Node, so that a driver can guard it by itself, and proposing a command
// never waits for Raft. The zero value is ready for use.
//
// Commands join a batch in the order that they come, while the Node has room for them.
// The rest wait in a queue that gives each sender an equal share.
type Batcher struct {
	open   []byte // reused, so that a batch is allocated once and at its size
	closed [][]byte
	// room is how many more bytes may join a batch; batched, how many have since the last Take.
	room, batched int
	// waiting holds each command as a batch of its own.
	waiting fairqueue.Queue
}

// Room is how many bytes of commands a Node will take.
type Room struct {
	// Window is for any command that fits.
	Window int
	// Idle admits one command of any size, since nothing else is in the window.
	Idle bool
	// Light is for light senders that find the window full. Their last command may end beyond it.
	Light int
}

// Taken is what a Batcher hands over: batches that are yet to be numbered.
type Taken struct {
	Batches [][]byte
	// Light, if not nil, is the batch that follows them, of commands from beyond the window.
	Light []byte
	// More is set if commands are left waiting.
	More bool
}

// Add takes a command. Those of one sender keep their order. If Add returns true,
// the caller must wake the writer.
func (b *Batcher) Add(sender uint64, command Prepared) (wake bool) {
	if len(command.bytes) > b.room || !b.waiting.Empty() {
		if !command.isBatch {
			command.bytes = batchOf(command.bytes)
		}
		b.waiting.Push(sender, command.bytes)
		return true
	}
	wake = b.batched == 0
	if command.isBatch {
		b.addBatch(command.bytes)
	} else {
		b.addCommand(command.bytes)
	}
	return wake
}

// A Prepared command is ready for a Batcher.
type Prepared struct {
	bytes   []byte
	isBatch bool // bytes are a copy of the command, as a batch of its own
}

// Prepare copies a large command, so that the Batcher's lock need not be held for that.
// It refers to a short one, until Add has returned.
func Prepare(command []byte) Prepared {
	if len(command) < ownBatch {
		return Prepared{bytes: command}
	}
	return Prepared{batchOf(command), true}
}

func batchOf(command []byte) []byte {
	var start [batchHeader + binary.MaxVarintLen64]byte
	// Join does not clear the memory that it is about to fill.
	return bytes.Join([][]byte{binary.AppendUvarint(start[:batchHeader], uint64(len(command))), command}, nil)
}

func (b *Batcher) addCommand(command []byte) {
	if len(b.open)+len(command) > maxBatch {
		b.close()
	}
	before := len(b.open)
	if before == 0 {
		b.open = append(b.open, make([]byte, batchHeader)...)
	}
	b.open = append(binary.AppendUvarint(b.open, uint64(len(command))), command...)
	b.use(len(b.open) - before)
}

// addBatch takes a batch of one command.
func (b *Batcher) addBatch(batch []byte) {
	if len(batch) < ownBatch {
		for command := range Commands(batch) {
			b.addCommand(command)
		}
		return
	}
	b.close()
	b.closed = append(b.closed, batch)
	b.use(len(batch))
}

func (b *Batcher) use(bytes int) { b.room, b.batched = b.room-bytes, b.batched+bytes }

func (b *Batcher) close() {
	if len(b.open) > 0 {
		b.closed, b.open = append(b.closed, bytes.Clone(b.open)), b.open[:0]
	}
}

// Take returns the commands that have joined a batch, and as many more as there is room for.
func (b *Batcher) Take(room Room) (t Taken) {
	for b.room = room.Window - b.batched; !b.waiting.Empty(); {
		if alone := room.Idle && b.batched == 0; !alone && b.waiting.NextSize() > b.room {
			break
		}
		b.addBatch(b.waiting.Pop())
	}
	b.close()
	t.Batches, b.closed, b.batched = b.closed, nil, 0
	for len(t.Light) < room.Light {
		batch, ok := b.waiting.PopShort()
		if !ok {
			break
		}
		if t.Light != nil {
			batch = batch[batchHeader:]
		}
		t.Light = append(t.Light, batch...)
	}
	t.More = !b.waiting.Empty()
	return t
}
