package frontend

import (
	"slices"

	"github.com/paddock-zk/paddock/internal/proto/wire"
	"github.com/paddock-zk/paddock/internal/proto/zpath"
	"github.com/paddock-zk/paddock/internal/server/acl"
	"github.com/paddock-zk/paddock/internal/server/state"
	"github.com/paddock-zk/paddock/internal/server/store"
	"github.com/paddock-zk/paddock/internal/server/watch"
)

// An audience is the connections that hear of a change, and the log of its events.
type audience struct {
	conns []*conn
	log   *eventLog
	// common is the log of all audiences that are too small to need one of their own.
	common eventLog
	// If scope is not empty, conns also hear of the command's further changes that have
	// this scope and ACL, until the store is unlocked and any watch can be set.
	scope string
	acl   *acl.List
}

// notifier is the part of the dispatcher that turns changes into events.
//
// The end of a session may delete a million siblings under a thousand watchers. Those
// are looked up once, and each is given the events a chunk at a time, so the cost
// follows the sum of the two numbers, and hardly their product.
type notifier struct {
	// A recursive watch hears of nodes and never of children, so the two have an audience each.
	nodes, children audience
	// run is events that have yet to be queued for pending, if that is not nil.
	pending *audience
	run     eventRun
	zxid    int64 // of the command that run belongs to

	// within says that only some of a command's changes have come. heldBefore is the size
	// of the events that were held before the first.
	within     bool
	heldBefore int64

	// burst is the most that one command has added to the events that are held. That much is
	// allowed beyond the limit, since no client has had a chance to read it.
	burst int64
	// removals has what the steps of each ending session have added so far. They count as one command.
	removals map[int64]int64
	shed     bool // shedEvents has run in this batch
}

const (
	// manyChanges is how many changes make it worth asking whether they have one audience.
	manyChanges = 8
	// largeAudience is how many connections make it worth keeping a log for them.
	largeAudience = 8
)

// notify turns changes into events. They have all been queued once the command's last
// changes have come, and whenever the store is unlocked.
func (d *dispatcher) notify(commit *store.Commit) {
	if !d.within {
		d.beginCommand(commit.State.Zxid())
	}
	d.within = commit.More
	for i := range commit.Changes {
		change := &commit.Changes[i]
		d.front.watches.Changing(change.Path, watch.Version(commit.Publication))
		a := d.audienceOf(change, commit.More || len(commit.Changes) >= manyChanges)
		if len(a.conns) == 0 {
			continue
		}
		event := a.log.append(wire.Event{Type: change.Type, Path: change.Path, Zxid: d.zxid})
		if d.pending == a && d.run.chunk == event.chunk {
			d.run.to, d.run.frames = event.to, d.run.frames+1
		} else {
			d.deliver()
			d.pending, d.run = a, event
		}
	}
	if !d.within {
		d.settle()
		d.endCommand(commit)
	}
}

func (d *dispatcher) endCommand(commit *store.Commit) {
	added := d.front.events.Load() - d.heldBefore
	if commit.Kind == state.Removed {
		added += d.removals[commit.Session]
		if d.removals[commit.Session] = added; !commit.State.IsEnding(commit.Session) {
			delete(d.removals, commit.Session)
		}
	}
	d.burst = max(d.burst, added)
}

func (d *dispatcher) beginCommand(zxid int64) {
	f := d.front
	held := f.events.Load()
	d.zxid, d.heldBefore = zxid, held
	if d.burst = min(d.burst, held); held-d.burst > f.cfg.Limits.allEventBytes() && !d.shed {
		d.shed = true
		f.shedEvents()
	}
}

// settle queues the events so far, and forgets who heard them.
func (d *dispatcher) settle() {
	d.deliver()
	d.nodes.reset()
	d.children.reset()
}

// audienceOf fires the watches on a change. One whose connection may not read the
// node is used up all the same.
func (d *dispatcher) audienceOf(change *state.Change, many bool) *audience {
	watches, a, scope := &d.front.watches, &d.nodes, ""
	if change.Type == wire.NodeChildrenChanged {
		a, scope = &d.children, change.Path
	} else if many && change.Path != zpath.Root && !watches.Watched(change.Path) {
		scope = zpath.Parent(change.Path) // only recursive watches from there up can fire
	}
	if scope != "" && scope == a.scope && change.ACL == a.acl {
		return a
	}
	d.deliver()
	a.reset()
	a.scope, a.acl = scope, change.ACL
	watches.Fire(change.Type, change.Path, func(c *conn, fired watch.Kinds) {
		if fired&watch.OneShot != 0 {
			a.scope = ""
		}
		a.conns = append(a.conns, c)
	})
	// An idle connection is in no cache. In a short loop the processor fetches many at once.
	a.conns = slices.DeleteFunc(a.conns, (*conn).Closed)
	a.conns = slices.DeleteFunc(a.conns, func(c *conn) bool { return !c.client.Credentials().May(wire.PermRead, change.ACL) })
	if a.log = &a.common; len(a.conns) >= largeAudience {
		a.log = chooseLog(a.conns, &d.front.events)
	}
	return a
}

func (a *audience) reset() {
	clear(a.conns)
	a.conns, a.log, a.scope, a.acl = a.conns[:0], nil, "", nil
}

func (d *dispatcher) deliver() {
	if d.pending == nil {
		return
	}
	for _, c := range d.pending.conns {
		d.markDirty(c)
		c.hear(d.run)
	}
	d.pending, d.run = nil, eventRun{}
}
