package waitqueue

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/paddock-zk/paddock/recipes/internal/retry"
	"github.com/paddock-zk/paddock/zk"
)

// Join creates a node at the back of the queue at dir, under a name that is never
// used again. It creates dir if need be.
func Join(ctx context.Context, s *zk.Session, dir, marker string, data []byte) (path string, czxid int64, err error) {
	for {
		path, stat, err := s.Create(ctx, retry.Join(dir, marker), data, zk.Ephemeral(), zk.Sequential(), zk.ProtectedBy(newID()))
		if !errors.Is(err, zk.ErrNoNode) {
			return path, stat.Czxid, err
		}
		if err := createDirFor(ctx, s, dir, marker); err != nil {
			return "", 0, err
		}
	}
}

// ownMarker is what precedes the sequence number in the names of q's contenders.
func (q *Queue) ownMarker() string {
	if isSemaphore(q.Marker) {
		return WithSize(q.Marker, q.Limit)
	}
	return q.Marker
}

func (q *Queue) join(ctx context.Context, s *zk.Session) (contender, error) {
	own, czxid, err := Join(ctx, s, q.Dir, q.ownMarker(), q.Data)
	return contender{Queue: q, s: s, path: own, czxid: czxid}, err
}

// joinQuickly is join, with the node's bump if its sequence number can be predicted. That fails
// where many join at once: readers, the queues that share a Dir, and those who try a busy lock.
func (q *Queue) joinQuickly(ctx context.Context, s *zk.Session, wait bool) (contender, error) {
	if !q.bumpsFirst() || isReader(q.Marker) || q.Isolated {
		return q.join(ctx, s)
	}
	// Whatever keeps this read from working, join reports.
	if exists, dir, _ := s.Exists(ctx, q.Dir); exists && (wait || dir.NumChildren == 0) {
		c := contender{Queue: q, s: s, alone: dir.NumChildren == 0}
		if err := c.joinAndBump(ctx, nextSequence(dir)); err != nil || c.path != "" {
			return c, err
		}
	}
	return q.join(ctx, s)
}

// bumpsFirst reports whether a node gets heldVersion before it waits, which keeps that write out of the hand-over.
func (q *Queue) bumpsFirst() bool { return !q.ReadOnlyNode && q.Limit <= 1 }

// joinAndBump sends a node's bump right behind its create, so that the servers commit the two
// together. If another contender has taken the predicted number, the bump finds no node, since no
// other has the same id, and takeTurn sends a second.
//
// It leaves c without a node, and returns nil, if [Join] may do better: Dir has gone, or the create was lost.
func (c *contender) joinAndBump(ctx context.Context, number uint32) error {
	stem := protectedPrefix + newID() + "-" + c.ownMarker()
	predicted := retry.Join(c.Dir, fmt.Sprintf("%s%010d", stem, number))
	create := c.s.CreateAsync(ctx, retry.Join(c.Dir, stem), c.Data, nil, zk.Ephemeral(), zk.Sequential())
	bump := sendBump(ctx, c.s, predicted, c.Data)
	created, err := create.Wait()
	switch {
	case err == nil:
		if c.path, c.czxid = created.Path, created.Stat.Czxid; c.path == predicted {
			c.bump = bump
		}
	case zk.OutcomeOf(err) == zk.Unknown:
		return c.recoverNode(ctx, stem)
	}
	return retry.Ignore(err, zk.ErrNoNode, zk.ErrConnectionLost)
}

// nextSequence returns the number that a sequential child of a node with this stat gets. That is
// how many children were ever created, and Cversion counts the creations and the deletions.
func nextSequence(dir zk.Stat) uint32 { return uint32(dir.Cversion+dir.NumChildren) / 2 }

// recoverNode follows a create whose reply was lost. A node that was made keeps its
// place. After an error it is removed in the background.
func (c *contender) recoverNode(ctx context.Context, stem string) error {
	s, dir := c.s, c.Dir
	err := retry.Retry(ctx, func() (err error) {
		c.path, c.czxid, err = findNode(ctx, s, dir, stem)
		return err
	})
	if err != nil {
		retry.Background(s, func() error {
			path, _, err := findNode(s.Context(), s, dir, stem)
			if path == "" {
				return err
			}
			return s.Delete(s.Context(), path, zk.AnyVersion)
		})
	}
	return err
}

// findNode returns the child of dir whose name starts with stem, or an empty path.
func findNode(ctx context.Context, s *zk.Session, dir, stem string) (path string, czxid int64, err error) {
	// A new server may not have applied the create yet.
	if err := s.Sync(ctx, dir); err != nil {
		return "", 0, err
	}
	names, _, err := s.Children(ctx, dir)
	for _, name := range names {
		if strings.HasPrefix(name, stem) {
			path = retry.Join(dir, name)
			exists, stat, err := s.Exists(ctx, path)
			if !exists {
				return "", 0, err
			}
			return path, stat.Czxid, nil
		}
	}
	return "", 0, retry.Ignore(err, zk.ErrNoNode)
}

// createDirFor creates the path of a lock whose contenders have marker.
func createDirFor(ctx context.Context, s *zk.Session, dir, marker string) error {
	// A chroot is not the recipe's to remove. Nor is a path shared with kazoo,
	// whose locks create it once and then fail for good if it has gone.
	var opts []zk.CreateOption
	if dir != "/" && kindOf(marker) != KazooMarker {
		opts = append(opts, zk.Container())
	}
	// The data is empty rather than null, which kazoo's semaphore fails on.
	return createDir(ctx, s, dir, []byte{}, opts...)
}

// createDir creates dir unless it exists. Missing ancestors are persistent,
// since others may keep data in them. All get the client's default ACL.
func createDir(ctx context.Context, s *zk.Session, dir string, data []byte, opts ...zk.CreateOption) error {
	return retry.Retry(ctx, func() error {
		_, _, err := s.Create(ctx, dir, data, append(opts, zk.WithParents())...)
		return retry.Ignore(err, zk.ErrNodeExists)
	})
}
