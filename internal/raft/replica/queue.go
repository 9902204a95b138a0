package replica

import (
	"context"
	"sync"

	"github.com/paddock-zk/paddock/internal/base/wake"
)

// A queue hands work to one goroutine. Raft's flow control and core.MaxUnwritten
// bound its length.
type queue[T any] struct {
	mu    sync.Mutex
	items []T
	ready chan struct{}
}

func newQueue[T any]() queue[T] { return queue[T]{ready: make(chan struct{}, 1)} }

func (q *queue[T]) push(item T) {
	q.add(item)
	wake.Signal(q.ready)
}

// add leaves the signal to its caller.
func (q *queue[T]) add(item T) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.items = append(q.items, item)
}

func (q *queue[T]) take() []T {
	q.mu.Lock()
	defer q.mu.Unlock()
	items := q.items
	q.items = nil
	return items
}

// wait returns true when the queue has been signalled, and false once ctx has ended.
func (q *queue[T]) wait(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-q.ready:
		return true
	}
}
