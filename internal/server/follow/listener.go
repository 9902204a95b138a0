package follow

import (
	"slices"
	"time"

	"github.com/paddock-zk/paddock/internal/base/wake"
	"github.com/paddock-zk/paddock/internal/proto/zpath"
	"github.com/paddock-zk/paddock/internal/server/state"
	"github.com/paddock-zk/paddock/internal/server/store"
)

// listener is the Follower as the store sees it.
type listener struct{ *Follower }

func (l listener) Committed(c *store.Commit) {
	if l.over.Load() {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	switch c.Kind {
	case state.Followed:
		l.checkDigest(c)
	case state.Noticed:
		l.noticed(c.Notice, c.Local)
	}
	if !c.More {
		l.observe(c.State, slices.ContainsFunc(c.Changes, func(c state.Change) bool { return c.Path == zpath.Config }))
	}
}

func (l listener) BatchEnded() {
	if !l.over.Load() {
		l.locked(func() { l.feed.trim(&l.applied) })
		wake.Signal(l.feedWake)
	}
}

// Replaced forgets the forwarded writes, whose connections the front end closes.
func (l listener) Replaced(s *state.State) {
	if l.over.Load() {
		return
	}
	l.resetDigest(s)
	l.locked(func() {
		l.writes.abandonIf(errSkipped, func(*forwarded) bool { return true })
		l.applied.jumps++
		l.proof.differing = nil
		l.observe(s, true)
		l.feed.rewind()
		l.feed.trim(&l.applied)
	})
	wake.Signal(l.feedWake)
}

// observe needs mu.
func (l listener) observe(s *state.State, configChanged bool) {
	a := &l.applied
	if m := s.Migration(); m.Proof.DifferenceCount > a.Proof.DifferenceCount && m.Copy == 0 && a.Phase == state.Following && l.current.Load() {
		l.log.Error("a transaction of Apache's does not fit this ensemble's tree: copying the data again", "after", hex(a.zxid))
	}
	a.Migration, a.zxid = s.Migration(), s.Zxid()
	switch {
	case a.Phase == state.TookOver:
		a.config = a.ApacheConfig
		l.tookOver()
	case a.Phase == state.Following && configChanged:
		a.config = string(s.Tree().Get(zpath.Config).Data)
	}
}

// tookOver proposes the writes that Apache never answered, ahead of any that come later.
// The state has all that Apache will ever count as done, so none of them happens twice.
func (l listener) tookOver() {
	l.writes.abandonIf(errTookOver, func(w *forwarded) bool { return !w.repeatable() })
	for _, w := range l.writes.takeAll() {
		l.member.Replica.Propose(uint64(w.from.ID()), w.Append(nil))
	}
	l.over.Store(true)
	l.digest, l.feed = nil, feed{}
	if l.attachment != nil {
		l.attachment.drop(errOver)
	}
	if l.changed != nil {
		close(l.changed)
		l.changed = nil
	}
	if l.current.Load() {
		l.survey.tookOverAt = time.Now()
		wake.Signal(l.surveyWake)
		l.log.Info("took over from Apache ZooKeeper", "apacheZxid", hex(l.applied.Last), "zxid", hex(l.applied.First))
	}
}
