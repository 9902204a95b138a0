package replica

import (
	"sync"

	"github.com/paddock-zk/paddock/internal/base/wake"
	"github.com/paddock-zk/paddock/internal/raft/core"
)

// Propose copies a command of 1 byte to 1 GiB and returns without blocking. While this
// replica runs, its commands are applied exactly once, through any change of leader, and
// those of one sender in order. Under overload each sender gets an equal share. Commands
// that an installed snapshot covers are not seen locally. The caller must bound how much
// is outstanding.
func (r *Replica) Propose(sender uint64, command []byte) {
	if r.ctx.Err() == nil && r.batcher.add(sender, core.Prepare(command)) {
		wake.Signal(r.writes.ready)
	}
}

// A batcher has a lock of its own so that Propose never waits for Raft.
type batcher struct {
	mu      sync.Mutex
	batches core.Batcher
	count   uint64
}

func (b *batcher) add(sender uint64, command core.Prepared) (wake bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.count++
	return b.batches.Add(sender, command)
}

func (b *batcher) Take(room core.Room) core.Taken {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.batches.Take(room)
}

func (b *batcher) proposed() uint64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.count
}
