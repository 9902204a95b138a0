package waitqueue

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/paddock-zk/paddock/recipes/internal/retry"
	"github.com/paddock-zk/paddock/zk"
)

// recheckInterval is how long a semaphore's waiter relies on each waiter ahead of
// it, any of which may be cut off, before it reads the queue for itself.
const recheckInterval = time.Second

// A contender is one node in a queue.
type contender struct {
	*Queue
	s       *zk.Session
	path    string
	czxid   int64
	bump    *zk.Future[zk.Stat] // nil unless that was sent with the create
	alone   bool                // the queue was empty just before it joined
	writers map[int64]bool      // for a writer, the sessions of Curator's writers that were ahead
}

// takeTurn waits for c's turn, and gives its node the version of a held one.
func (c contender) takeTurn(ctx context.Context, wait bool) (*Hold, error) {
	own := &ownNode{s: c.s, path: c.path, czxid: c.czxid}
	defer own.discardEarlyRead()
	if c.bump != nil {
		own.version, own.bump = heldVersion, c.bump
	} else if c.bumpsFirst() {
		own.startBump(ctx, c.Data)
	}
	if c.alone {
		own.readEarly(ctx)
	}
	if err := c.awaitTurn(ctx, own, wait); err != nil {
		return nil, err
	}
	if c.Limit > 1 {
		// The write comes last, and tells the next waiter that it is now the first.
		own.startBump(ctx, c.Data)
		own.readEarly(ctx)
		if _, err := own.finishBump(ctx, c.Data); err != nil {
			return nil, err
		}
	}
	return own.hold(ctx)
}

// awaitTurn lists the queue after every change, although an earlier list named all who
// are ahead. The one that has gone may only have given up, and a contender that has come
// since may hold the lock without having seen c.
func (c contender) awaitTurn(ctx context.Context, own *ownNode, wait bool) error {
	for {
		ahead, behind, err := c.neighbours(ctx)
		if err != nil {
			return err
		}
		repeated, err := own.finishBump(ctx, c.Data)
		if err != nil {
			return err
		}
		if repeated {
			continue // that may have taken long, and left the list out of date
		}
		blockers := c.blockers(ahead)
		if len(blockers) == 0 {
			return cmp.Or(c.checkNoDowngrade(ctx, behind), c.checkNotOvertaken(behind))
		}
		own.discardEarlyRead()
		err = ErrBusy
		if wait {
			err = retry.Retry(ctx, func() error { return c.awaitChange(ctx, blockers) })
		}
		if err != nil {
			return c.nameOtherKind(err, blockers)
		}
		if c.Limit <= 1 {
			own.readEarly(ctx) // most likely the turn has come
		}
	}
}

// neighbours returns the nodes before and after c's, oldest first.
func (c contender) neighbours(ctx context.Context) (ahead, behind []Entry, err error) {
	var entries []Entry
	err = retry.Retry(ctx, func() error {
		names, _, err := c.s.Children(ctx, c.Dir)
		if err == nil {
			entries, err = c.order(ctx, c.s, names)
		}
		return err
	})
	if err != nil {
		return nil, nil, lostIfMissing(err)
	}
	own := path.Base(c.path)
	i := slices.IndexFunc(entries, func(e Entry) bool { return e.Name == own })
	if i < 0 {
		return nil, nil, ErrLost
	}
	return entries[:i], entries[i+1:], nil
}

// mayShare reports whether c and e can hold the lock together, limits aside.
func (c contender) mayShare(e Entry) bool {
	return isReader(c.Marker) && isReader(e.Marker) || isSemaphore(c.Marker) && e.Marker == c.Marker
}

// blockers returns those ahead that keep c from its turn: the ones that it cannot
// share with or, if there are none, all those that fill its semaphore.
func (c contender) blockers(ahead []Entry) []Entry {
	if !slices.ContainsFunc(ahead, c.mayShare) {
		return ahead
	}
	conflicting := slices.DeleteFunc(slices.Clone(ahead), c.mayShare)
	if len(conflicting) == 0 && isSemaphore(c.Marker) && len(ahead) >= c.limitAmong(ahead) {
		return ahead
	}
	return conflicting
}

// limitAmong returns the smallest limit that c or any of others has stated, so
// that no holder finds itself among more than it allowed.
func (c contender) limitAmong(others []Entry) int {
	limit := c.Limit
	for _, e := range others {
		if e.Size > 0 {
			limit = min(limit, e.Size)
		}
	}
	return limit
}

func (c contender) isOtherKind(e Entry) bool { return kindOf(e.Marker) != kindOf(c.Marker) }

// checkNotOvertaken looks for a later contender that may not have seen c. It may
// hold the lock, or be waiting for c after all. Going behind it is safe either way.
func (c contender) checkNotOvertaken(behind []Entry) error {
	i := slices.IndexFunc(behind, func(e Entry) bool { return c.isOtherKind(e) && !e.waitsForEveryKind() && !c.mayShare(e) })
	if i >= 0 {
		return errOvertaken
	}
	return nil
}

// nameOtherKind adds to err the first of blockers that is not of c's kind, as
// that is likely to be a mistake.
func (c contender) nameOtherKind(err error, blockers []Entry) error {
	if i := slices.IndexFunc(blockers, c.isOtherKind); i >= 0 {
		return fmt.Errorf("%w: %q is a contender of another kind", err, retry.Join(c.Dir, blockers[i].Name))
	}
	return err
}

// awaitChange returns when it is worth reading the queue again. It watches the
// last blocker, except that a semaphore's first waiter must hear of any holder
// that leaves.
func (c contender) awaitChange(ctx context.Context, blockers []Entry) error {
	last := blockers[len(blockers)-1]
	if c.Limit <= 1 || !c.mayShare(last) {
		_, _, w, err := c.s.GetW(ctx, retry.Join(c.Dir, last.Name))
		if err != nil {
			return retry.Ignore(err, zk.ErrNoNode)
		}
		return retry.Await(ctx, w)
	}
	if waiters := len(blockers) - c.limitAmong(blockers); waiters > 0 {
		_, stat, w, err := c.s.GetW(ctx, retry.Join(c.Dir, last.Name))
		if err != nil {
			return retry.Ignore(err, zk.ErrNoNode)
		}
		if stat.Version < heldVersion {
			return retry.AwaitAtMost(ctx, w, time.Duration(waiters)*recheckInterval)
		}
		w.Close()
	}
	return c.awaitAnyGone(ctx, blockers)
}

func (c contender) awaitAnyGone(ctx context.Context, entries []Entry) error {
	names, _, w, err := c.s.ChildrenW(ctx, c.Dir)
	if err != nil {
		return retry.Ignore(err, zk.ErrNoNode)
	}
	slices.Sort(names)
	for _, e := range entries {
		if _, present := slices.BinarySearch(names, e.Name); !present {
			w.Close()
			return nil
		}
	}
	return retry.Await(ctx, w)
}
