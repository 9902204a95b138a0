package waitqueue

import (
	"context"

	"github.com/paddock-zk/paddock/recipes/internal/retry"
	"github.com/paddock-zk/paddock/zk"
)

// heldVersion is the version of a held node. A check can only compare versions, and
// a node made again under the same name starts from 0.
const heldVersion = 1

// An ownNode is a contender's node on its way to being held. That takes a write, which
// bumps its version, and a read, which sets the holder's watch. Each can be sent
// ahead, to share a round trip with the caller's next request.
type ownNode struct {
	s       *zk.Session
	path    string
	czxid   int64
	version int32 // that it must have to be held

	bump  *zk.Future[zk.Stat]      // between startBump and finishBump
	early *zk.Future[zk.GetResult] // from readEarly, until it is used or discarded
}

// startBump sends the write that gives a new node heldVersion.
func (n *ownNode) startBump(ctx context.Context, data []byte) {
	n.version, n.bump = heldVersion, sendBump(ctx, n.s, n.path, data)
}

func sendBump(ctx context.Context, s *zk.Session, path string, data []byte) *zk.Future[zk.Stat] {
	return s.SetAsync(ctx, path, data, heldVersion-1, nil)
}

// finishBump sees that write through, if it has been started, and reports whether
// it had to be sent again.
func (n *ownNode) finishBump(ctx context.Context, data []byte) (repeated bool, err error) {
	if n.bump == nil {
		return false, nil
	}
	_, err = n.bump.Wait()
	n.bump = nil
	if repeated = retry.Transient(err); repeated {
		err = retry.Retry(ctx, func() error {
			_, err := n.s.Set(ctx, n.path, data, heldVersion-1)
			return err
		})
	}
	return repeated, lostIfMissing(retry.Ignore(err, zk.ErrBadVersion)) // an earlier try worked
}

// readEarly sends the read that hold needs. The caller must end with discardEarlyRead.
func (n *ownNode) readEarly(ctx context.Context) { n.early = n.s.GetWAsync(ctx, n.path, nil) }

func (n *ownNode) discardEarlyRead() {
	if n.early == nil {
		return
	}
	if r, err := n.early.Wait(); err == nil {
		r.Watch.Close()
	}
	n.early = nil
}

// hold returns a hold on the node. It fails with ErrLost if that has gone or changed.
func (n *ownNode) hold(ctx context.Context) (*Hold, error) {
	if n.early != nil {
		// An event precedes any reply that shows its change. So while the watch is
		// silent, the early read is as current as all that has been read since.
		if r, err := n.early.Wait(); err == nil && n.matches(r.Stat) && len(r.Watch.Events()) == 0 {
			n.early = nil
			return newHold(ctx, n, r.Watch)
		}
	}
	var stat zk.Stat
	var watch *zk.Watch
	err := retry.Retry(ctx, func() (err error) {
		_, stat, watch, err = n.s.GetW(ctx, n.path)
		return err
	})
	if err != nil {
		return nil, lostIfMissing(err)
	}
	if !n.matches(stat) {
		watch.Close()
		return nil, ErrLost
	}
	return newHold(ctx, n, watch)
}

func (n *ownNode) matches(stat zk.Stat) bool {
	return stat.Czxid == n.czxid && stat.Version == n.version
}
