// Package waitqueue is queueing by sequential node, on which locks, elections, the
// double barrier and the work queue are built.
//
// Each contender creates an ephemeral node under one parent, and has its turn
// once no node that it conflicts with is ahead of it. Nodes join only at the
// back, so a turn that has come cannot be overtaken.
package waitqueue

import (
	"context"
	"errors"

	"github.com/paddock-zk/paddock/recipes/internal/retry"
	"github.com/paddock-zk/paddock/zk"
)

// ErrBusy means that a turn cannot be had without waiting.
var ErrBusy = errors.New("held by another")

// errOvertaken means that a contender must queue again, because a later one may
// have taken the lock without seeing it.
var errOvertaken = errors.New("overtaken")

// A Queue says where contenders wait, and what kind this one is.
//
// Readers share with readers, and a semaphore's contenders with each other up to
// their limits. Every other pair conflicts, whatever their kinds.
type Queue struct {
	Client *zk.Client
	Dir    string
	Marker string
	Limit  int // on holders; only for a semaphore
	Data   []byte
	// Isolated is for a Dir that holds many queues. A contender then sees only
	// the nodes with its own Marker.
	Isolated bool
	// ReadOnlyNode leaves the node as it was created. A guard then passes for
	// another node that is given the same name. It is not for a semaphore.
	ReadOnlyNode bool
}

// Acquire takes a turn, waiting for it or else failing with ErrBusy. A
// contender that loses its node or its session queues again, at the back.
// After an error its node is gone, unless ctx has ended or the client is cut off. It then goes in the background.
func (q *Queue) Acquire(ctx context.Context, wait bool) (*Hold, error) {
	return untilHeld(ctx, q.Client, func(ctx context.Context, s *zk.Session) (*Hold, error) { return q.acquireIn(ctx, s, wait) })
}

// untilHeld calls acquire again for as long as it loses its place or its session.
func untilHeld(ctx context.Context, c *zk.Client, acquire func(context.Context, *zk.Session) (*Hold, error)) (hold *Hold, err error) {
	for {
		err = retry.InSession(ctx, c, func(ctx context.Context, s *zk.Session) error {
			hold, err = acquire(ctx, s)
			return err
		})
		if !errors.Is(err, ErrLost) {
			return hold, err
		}
		if ctx.Err() != nil { // perhaps another lease's, with ErrLost as its cause
			return nil, retry.Ended(ctx)
		}
	}
}

func (q *Queue) acquireIn(ctx context.Context, s *zk.Session, wait bool) (hold *Hold, err error) {
	c, err := q.joinQuickly(ctx, s, wait)
	for err == nil {
		if c, hold, err = c.hold(ctx, wait); err == nil {
			return hold, nil
		}
		left := c.path
		// It joins again before it leaves, so that those who wait for it, and are overtaken too, stay behind it.
		if errors.Is(err, errOvertaken) {
			c, err = q.join(ctx, s)
		}
		// A program may well exit on ErrBusy, and its node would then stay until the session expired.
		// An Isolated queue is a part of a recipe that goes on.
		if removal := retry.Remove(s, left); err != nil && !q.Isolated {
			_ = removal.Wait(ctx) // err says more than a refusal
		}
	}
	return nil, err
}

// atFront holds q's mutex while admit runs. Curator's and kazoo's semaphores let their
// waiters in that way, one at a time.
func (q *Queue) atFront(ctx context.Context, s *zk.Session, wait bool, admit func(mutex *Hold) (*Hold, error)) (*Hold, error) {
	mutex, err := q.acquireIn(ctx, s, wait)
	if err != nil {
		return nil, err
	}
	hold, err := admit(mutex)
	// Until the node has gone, another's TryAcquire would find the semaphore busy.
	if refused := mutex.Drop().Wait(ctx); refused != nil && err == nil {
		hold.Drop()
		return nil, refused
	}
	return hold, err
}

// hold takes the turn of a contender that has just joined. It returns the one whose node is left.
func (c contender) hold(ctx context.Context, wait bool) (_ contender, hold *Hold, err error) {
	if c.Marker == WriteMarker {
		c, err = c.noteWriters(ctx)
	}
	if err == nil {
		hold, err = c.takeTurn(ctx, wait)
	}
	return c, hold, err
}
