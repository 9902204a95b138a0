package frontend

import (
	"cmp"
	"errors"
	"slices"

	"github.com/paddock-zk/paddock/internal/proto/wire"
	"github.com/paddock-zk/paddock/internal/proto/zpath"
	"github.com/paddock-zk/paddock/internal/server/state"
	"github.com/paddock-zk/paddock/internal/server/store"
	"github.com/paddock-zk/paddock/internal/server/tree"
	"github.com/paddock-zk/paddock/internal/server/watch"
)

var errTooManyWatches = errors.New("the client's watches are over the limit for one connection")

// concerned tells whether a request must wait until all of a long command's events have
// been queued. If not, it is answered from the state before the command.
func (c *conn) concerned(op wire.Op, path string, setsWatch bool) func(*store.Unfinished) bool {
	return func(u *store.Unfinished) bool {
		switch {
		case op == wire.OpPing:
			return false
		case c.out.aheadOf(c.front.store.Latest()): // the client knows of the command
			return true
		case op == wire.OpAddWatch, op == wire.OpCheckWatches, op == wire.OpRemoveWatches:
			return true // a recursive watch would hear only part of it
		}
		return setsWatch && u.MayChange(cmp.Or(path, zpath.Root))
	}
}

// answerQueued is answer for a request in the form that the backlog keeps.
func (c *conn) answerQueued(s *state.State, r *request) {
	if r.refusal != wire.OK {
		c.out.reply(r.xid, s.Zxid(), &wire.Reply{Op: r.op, Code: r.refusal})
		return
	}
	c.answer(s, r.xid, &wire.Request{Op: r.op, Path: r.path, Watch: r.watch})
}

// answer queues the reply to a request that changes no state. The store
// must be locked, so that the reply and any watch take their place among the events.
func (c *conn) answer(s *state.State, xid int32, req *wire.Request) {
	f, who := c.front, c.client.Credentials()
	reply := wire.Reply{Op: req.Op}
	switch req.Op {
	case wire.OpPing, wire.OpSetWatches, wire.OpSetWatches2: // restoreWatches has done their work
	case wire.OpSync:
		reply.Path = req.Path
	case wire.OpWhoAmI:
		reply.Identities = who.Names()
	case wire.OpAddWatch:
		kind := watch.Persistent
		if req.Recursive {
			kind = watch.Recursive
		}
		if !f.watches.Add(c, req.Path, kind) {
			reply.Code = wire.QuotaExceeded
		}
	case wire.OpCheckWatches:
		reply.Code = watchFound(f.watches.Has(c, req.Path, watch.KindsOf(req.WatchType)))
	case wire.OpRemoveWatches:
		reply.Code = watchFound(f.watches.Remove(c, req.Path, watch.KindsOf(req.WatchType)))
	default:
		if s.Read(req, c.session, &who.Caller, &reply); req.Watch {
			c.watchAfter(req, &reply, watch.Current)
		}
		if f.activity.On() && reply.Code == wire.OK {
			f.activity.Reply(c.source(), req, reply.BodySize())
		}
	}
	c.out.reply(xid, s.Zxid(), &reply)
}

func watchFound(found bool) wire.Code {
	if found {
		return wire.OK
	}
	return wire.NoWatcher
}

// watchAfter sets the one-shot watch that a read asked for, if its result allows one, or turns the
// reply into a refusal. It reports false, and does nothing, if the path may have changed since seen.
func (c *conn) watchAfter(req *wire.Request, reply *wire.Reply, seen watch.Version) bool {
	if reply.Code != wire.OK && (req.Op != wire.OpExists || reply.Code != wire.NoNode) {
		return true
	}
	outcome := c.front.watches.AddSince(c, req.Path, oneShotKind(req.Op), seen)
	if outcome == watch.OverLimit {
		*reply = wire.Reply{Op: reply.Op, Code: wire.QuotaExceeded}
	}
	return outcome != watch.Stale
}

func oneShotKind(op wire.Op) watch.Kinds {
	if op == wire.OpExists || op == wire.OpGetData {
		return watch.Data
	}
	return watch.Children
}

// restoreWatch cannot refuse: clients do not look at the reply to setWatches.
func (c *conn) restoreWatch(path string, kind watch.Kinds) {
	if !c.front.watches.Add(c, path, kind) {
		c.abort(errTooManyWatches)
	}
}

// restoreStep is how many watches are restored in one hold of the store's lock.
const restoreStep = 128

// restoreWatches sets a client's watches again. A one-shot watch whose node has
// changed since the client's zxid fires instead.
//
// Writes may come between the steps. So a first pass only sends the events that the client
// has missed, and no watch that the second pass sets can fire ahead of those.
func (c *conn) restoreWatches(w *wire.Watches) {
	data := func(n *tree.Node) wire.EventType {
		return cmp.Or(eventIf(n == nil, wire.NodeDeleted), eventIf(n != nil && n.Mzxid > w.Zxid, wire.NodeDataChanged))
	}
	exist := func(n *tree.Node) wire.EventType { return eventIf(n != nil, wire.NodeCreated) }
	child := func(n *tree.Node) wire.EventType {
		return cmp.Or(eventIf(n == nil, wire.NodeDeleted), eventIf(n != nil && n.Pzxid > w.Zxid, wire.NodeChildrenChanged))
	}
	never := func(*tree.Node) wire.EventType { return noEvent }

	keep := func(paths []string, missed func(*tree.Node) wire.EventType) []string {
		kept := paths[:0]
		c.catchUp(paths, missed, func(path string) { kept = append(kept, path) })
		return kept
	}
	w.Data, w.Exist, w.Child = keep(w.Data, data), keep(w.Exist, exist), keep(w.Child, child)

	set := func(kind watch.Kinds) func(string) { return func(path string) { c.restoreWatch(path, kind) } }
	c.catchUp(w.Data, data, set(watch.Data))
	c.catchUp(w.Exist, exist, set(watch.Data))
	c.catchUp(w.Child, child, set(watch.Children))
	c.catchUp(w.Persistent, never, set(watch.Persistent))
	c.catchUp(w.Recursive, never, set(watch.Recursive))
}

// catchUp queues the event that each path has missed. For one that has missed none,
// it calls unchanged with the store locked.
func (c *conn) catchUp(paths []string, missed func(*tree.Node) wire.EventType, unchanged func(path string)) {
	for step := range slices.Chunk(paths, restoreStep) {
		c.view(nil, func(s *state.State) {
			for _, path := range step {
				if event := missed(s.Tree().Get(cmp.Or(path, zpath.Root))); event != noEvent {
					c.out.frame(func(b []byte) []byte { return wire.AppendEvent(b, wire.Event{Type: event, Path: path, Zxid: -1}) })
				} else {
					unchanged(path)
				}
			}
		})
	}
}

const noEvent wire.EventType = 0

func eventIf(happened bool, event wire.EventType) wire.EventType {
	if happened {
		return event
	}
	return noEvent
}
