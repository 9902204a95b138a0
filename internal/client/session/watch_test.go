package session

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/paddock-zk/paddock/internal/proto/wire"
	"github.com/paddock-zk/paddock/internal/proto/zpath"
)

// An interest is a watch as a 3.9 server holds it, where Exist is Data.
type interest struct {
	path string
	kind Kind
}

func (in interest) concerns(ev wire.Event) bool {
	children := ev.Type == wire.NodeChildrenChanged
	switch in.kind {
	case Data:
		return ev.Path == in.path && !children
	case Child:
		return ev.Path == in.path && (children || ev.Type == wire.NodeDeleted)
	case Persistent:
		return ev.Path == in.path
	}
	return !children && strings.HasPrefix(ev.Path+"/", in.path+"/")
}

// A listener compares what it hears with what a connection of its own would bring.
type listener struct {
	Call
	interest
	live      bool
	got, want []string
}

func (l *listener) Complete()            { l.live = l.Watcher.entry != nil }
func (l *listener) Notify(ev wire.Event) { l.got = append(l.got, fmt.Sprint(ev)) }
func (l *listener) Gap()                 { l.got = append(l.got, "gap") }
func (l *listener) End(error)            { l.got = append(l.got, "end") }

// A watched is a Core, its listeners, and the server at the other end.
type watched struct {
	core      *Core
	listeners []*listener
	nodes     map[string]bool
	held      map[interest]bool
}

var watchedPaths = rapid.SampledFrom([]string{"/a", "/a/b", "/ab"})

func (w *watched) watch(t *rapid.T) {
	l := &listener{interest: interest{watchedPaths.Draw(t, "path"), Data}}
	r := wire.Request{Path: l.path, Watch: true}
	r.Op = rapid.SampledFrom([]wire.Op{wire.OpGetData, wire.OpExists, wire.OpGetChildren2, wire.OpAddWatch}).Draw(t, "op")
	switch r.Op {
	case wire.OpGetChildren2:
		l.kind = Child
	case wire.OpAddWatch:
		l.kind = rapid.SampledFrom([]Kind{Persistent, Recursive}).Draw(t, "kind")
		r.Recursive = l.kind == Recursive
	}
	l.Owner, l.Watcher = l, &Watcher{Path: l.path, Kind: l.kind, Sink: l}
	if err := w.core.Submit(&l.Call, &r); err != nil {
		t.Fatal(err)
	}
	w.listeners = append(w.listeners, l)
}

func (w *watched) unwatch(t *rapid.T) {
	if len(w.listeners) > 0 {
		w.end(w.listeners[rapid.IntRange(0, len(w.listeners)-1).Draw(t, "listener")])
	}
}

func (w *watched) end(l *listener) {
	if l.live {
		l.live, l.want = false, append(l.want, "end")
	}
	w.core.Unwatch(l.Watcher, errFault)
}

func (w *watched) reconnect(t *rapid.T) {
	w.core.Detach(errFault)
	clear(w.held)
	for _, l := range w.listeners {
		if l.live && l.kind >= Persistent {
			l.want = append(l.want, "gap")
		}
	}
	w.core.Attach()
	w.exchange(t)
}

// exchange answers until the client has no more to say.
func (w *watched) exchange(t *rapid.T) {
	for w.core.HasOutput() {
		for _, r := range take(w.core) {
			w.receive(t, wire.AppendReply(nil, r.xid, 1, &wire.Reply{Op: r.Op, Code: w.serve(t, r.Request)}))
		}
	}
}

func (w *watched) receive(t *rapid.T, frame []byte) {
	if err := w.core.Receive(frame[wire.PrefixSize:], time.Time{}); err != nil {
		t.Fatal(err)
	}
}

func (w *watched) serve(t *rapid.T, r wire.Request) wire.Code {
	switch r.Op {
	case wire.OpSetWatches, wire.OpSetWatches2:
		w.restore(t, r.Watches)
	case wire.OpRemoveWatches:
		only := map[wire.WatchType]Kind{wire.WatchData: Data, wire.WatchChildren: Child}[r.WatchType]
		maps.DeleteFunc(w.held, func(in interest, _ bool) bool {
			return in.path == r.Path && (r.WatchType == wire.WatchAny || in.kind == only)
		})
	case wire.OpAddWatch:
		w.held[interest{r.Path, map[bool]Kind{false: Persistent, true: Recursive}[r.Recursive]}] = true
	default:
		if r.Watch && (w.nodes[r.Path] || r.Op == wire.OpExists) {
			w.held[interest{r.Path, map[bool]Kind{false: Data, true: Child}[r.Op == wire.OpGetChildren2]}] = true
		}
		if !w.nodes[r.Path] {
			return wire.NoNode
		}
	}
	return wire.OK
}

func (w *watched) restore(t *rapid.T, set *wire.Watches) {
	// A server would fire these at once, though nothing has changed.
	missing := func(path string) bool { return !w.nodes[path] }
	if slices.ContainsFunc(slices.Concat(set.Data, set.Child), missing) || slices.ContainsFunc(set.Exist, func(path string) bool { return w.nodes[path] }) {
		t.Fatalf("restored %+v with the nodes %v", set, w.nodes)
	}
	for kind, paths := range map[Kind][]string{Data: slices.Concat(set.Data, set.Exist), Child: set.Child, Persistent: set.Persistent, Recursive: set.Recursive} {
		for _, path := range paths {
			w.held[interest{path, kind}] = true
		}
	}
}

func (w *watched) change(t *rapid.T) {
	ev := wire.Event{Type: wire.NodeCreated, Path: watchedPaths.Draw(t, "path")}
	if w.nodes[ev.Path] {
		ev.Type = rapid.SampledFrom([]wire.EventType{wire.NodeDataChanged, wire.NodeDeleted}).Draw(t, "type")
	}
	w.nodes[ev.Path] = ev.Type != wire.NodeDeleted
	events := []wire.Event{ev}
	if ev.Type != wire.NodeDataChanged {
		events = append(events, wire.Event{Type: wire.NodeChildrenChanged, Path: zpath.Parent(ev.Path)})
	}
	for _, ev := range events {
		for _, l := range w.listeners {
			if l.live && l.concerns(ev) {
				l.live, l.want = l.kind >= Persistent, append(l.want, fmt.Sprint(ev))
			}
		}
		if slices.ContainsFunc(slices.Collect(maps.Keys(w.held)), func(in interest) bool { return in.concerns(ev) }) {
			maps.DeleteFunc(w.held, func(in interest, _ bool) bool { return in.kind < Persistent && in.concerns(ev) })
			w.receive(t, wire.AppendEvent(nil, ev))
		}
	}
}

func (w *watched) check(t *rapid.T) {
	for _, l := range w.listeners {
		if !slices.Equal(l.got, l.want) {
			t.Fatalf("%+v heard %q, want %q", l.interest, l.got, l.want)
		}
	}
}

func TestWatchersThatShareAConnectionHearWhatEachWouldAlone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := &watched{core: newCore(), nodes: map[string]bool{"/a": true}, held: map[interest]bool{}}
		w.core.Attach()
		t.Repeat(map[string]func(*rapid.T){
			"watch": w.watch, "watch too": w.watch, "unwatch": w.unwatch, "exchange": w.exchange,
			"change": w.change, "reconnect": w.reconnect, "": w.check,
		})
		w.exchange(t)
		for _, l := range w.listeners {
			w.end(l)
			w.exchange(t)
			w.change(t)
			w.check(t)
		}
		if w.exchange(t); len(w.held)+len(w.core.watches.entries) != 0 {
			t.Fatalf("with no watcher left, the server holds %v and the table %v", w.held, w.core.watches.entries)
		}
	})
}

// Whoever has a gap may count on hearing of later changes, by any client. So the last one
// must wait until the server has the watch again.
func TestAGapComesBeforeAnyEventAndOnceTheWatchIsRestored(t *testing.T) {
	event := wire.Event{Type: wire.NodeDataChanged, Path: "/a"}
	for _, kind := range []Kind{Persistent, Recursive} {
		for early, want := range [][]string{{"gap"}, {"gap", fmt.Sprint(event), "gap"}, {"gap", fmt.Sprint(event), fmt.Sprint(event), "gap"}} {
			c, l := newCore(), new(listener)
			receive := func(frame []byte) {
				if err := c.Receive(frame[wire.PrefixSize:], time.Time{}); err != nil {
					t.Fatal(err)
				}
			}
			answer := func(r sent) { receive(wire.AppendReply(nil, r.xid, 1, &wire.Reply{Op: r.Op})) }
			c.Attach()
			l.Owner, l.Watcher = l, &Watcher{Path: "/a", Kind: kind, Sink: l}
			if err := c.Submit(&l.Call, &wire.Request{Op: wire.OpAddWatch, Path: "/a"}); err != nil {
				t.Fatal(err)
			}
			answer(take(c)[0])

			var restore sent
			for range 2 { // the first connection is lost before it answers
				c.Detach(errFault)
				c.Attach()
				restore = take(c)[0]
			}
			if len(l.got) > 0 {
				t.Fatalf("heard %q before the server had the watch", l.got)
			}
			for range early {
				receive(wire.AppendEvent(nil, event))
			}
			answer(restore)
			receive(wire.AppendEvent(nil, event))
			if want = append(want, fmt.Sprint(event)); !slices.Equal(l.got, want) {
				t.Errorf("heard %q, want %q", l.got, want)
			}
		}
	}
}

func TestRefusedWatch(t *testing.T) {
	c := newCore()
	c.Attach()
	add := func(kind Kind, code wire.Code) error {
		p := new(testCall)
		p.Owner, p.Watcher = p, &Watcher{Path: "/a", Kind: kind, Sink: p}
		if err := c.Submit(&p.Call, &wire.Request{Op: wire.OpAddWatch, Path: "/a"}); err != nil {
			t.Fatal(err)
		}
		reply := wire.AppendReply(nil, take(c)[0].xid, 1, &wire.Reply{Op: wire.OpAddWatch, Code: code})
		return c.Receive(reply[wire.PrefixSize:], time.Time{})
	}
	if err := errors.Join(add(Persistent, wire.NoAuth), add(Persistent, wire.OK)); err != nil {
		t.Fatalf("a refusal that concerned nobody else cost the connection: %v", err)
	}
	if add(Recursive, wire.NoAuth) == nil {
		t.Fatal("the connection was kept, with another's watch in doubt")
	}
}
