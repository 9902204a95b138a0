package frontend

import (
	"cmp"
	"crypto/sha256"
	"iter"

	"github.com/paddock-zk/paddock/internal/proto/wire"
	"github.com/paddock-zk/paddock/internal/proto/zpath"
	"github.com/paddock-zk/paddock/internal/server/acl"
	"github.com/paddock-zk/paddock/internal/server/state"
	"github.com/paddock-zk/paddock/internal/server/store"
)

// A plan is a reply whose size is known, and whose large part has not been built.
type plan struct {
	code wire.Code
	// The reply's body is prefix, then the size bytes that build returns, then suffix.
	prefix, suffix []byte
	size           int
	build          func() []byte
	key            bodyKey
}

// planOf is the plan for a reply that has been read whole.
func planOf(reply *wire.Reply) plan {
	switch {
	case reply.Code != wire.OK:
		return plan{code: reply.Code, build: func() []byte { return nil }}
	case reply.Op == wire.OpGetData && len(reply.Data) > 0:
		data := reply.Data
		return plan{
			prefix: wire.AppendInt(nil, int32(len(data))), suffix: wire.AppendStat(nil, &reply.Stat),
			size: len(data), build: func() []byte { return data }, key: bodyKey{data: &data[0]},
		}
	}
	size := reply.BodySize()
	return plan{size: size, build: func() []byte { return reply.AppendBody(make([]byte, 0, size)) }}
}

// A planner plans the replies to one caller's reads of a snapshot. They come to the
// same bytes as state.Snapshot.Read gives, but a list of children is never gathered:
// it is measured in the tree, and then encoded straight from there.
type planner struct {
	bodies   *bodies
	snapshot *store.Published
	session  int64
	caller   *acl.Caller
}

func (p *planner) plan(req *wire.Request) plan {
	switch req.Op {
	case wire.OpGetChildren, wire.OpGetChildren2:
		return p.planList(req)
	case wire.OpGetEphemerals:
		return planPaths(p.snapshot.Ephemerals(p.session, req.Path))
	case wire.OpMultiRead:
		return p.planMultiRead(req.Steps)
	}
	reply := new(wire.Reply)
	p.snapshot.Read(req, p.session, p.caller, reply)
	return planOf(reply)
}

// planPaths is the plan for a reply that is only a list of paths.
func planPaths(paths iter.Seq[string]) plan {
	count, size := int32(0), 4
	for path := range paths {
		count, size = count+1, size+4+len(path)
	}
	return plan{size: size, build: func() []byte {
		b := wire.AppendInt(make([]byte, 0, size), count)
		for path := range paths {
			b = wire.AppendString(b, path)
		}
		return b
	}}
}

// findList fills in reply for a request for children, all but their names.
func (p *planner) findList(req *wire.Request, reply *wire.Reply) listKey {
	// An exists makes the same checks, though it may fail with another code.
	if p.snapshot.Read(&wire.Request{Op: wire.OpExists, Path: req.Path}, p.session, p.caller, reply); reply.Code != wire.OK {
		p.snapshot.Read(req, p.session, p.caller, reply)
	}
	reply.Op = req.Op
	s := &reply.Stat
	return listKey{
		replacements: p.snapshot.Replacements, path: cmp.Or(req.Path, zpath.Root),
		czxid: s.Czxid, pzxid: s.Pzxid, cversion: s.Cversion, count: s.NumChildren,
	}
}

// names yields nothing for a list that was refused.
func (p *planner) names(list listKey) iter.Seq[[]byte] {
	if list.count == 0 {
		return func(func([]byte) bool) {}
	}
	return p.snapshot.Nodes().ChildNames(list.path)
}

// namesSize returns the size of the encoded names, without their count.
func (p *planner) namesSize(list listKey) int {
	measure := func() (size int) {
		for name := range p.names(list) {
			size += 4 + len(name)
		}
		return size
	}
	const worthRemembering = 1024
	if list.count < worthRemembering {
		return measure()
	}
	return p.bodies.listSize(list, measure)
}

func (p *planner) appendList(b []byte, list listKey) []byte {
	b = wire.AppendInt(b, list.count)
	for name := range p.names(list) {
		b = wire.AppendBuffer(b, name)
	}
	return b
}

func (p *planner) planList(req *wire.Request) plan {
	reply := new(wire.Reply)
	list := p.findList(req, reply)
	if reply.Code != wire.OK {
		return planOf(reply)
	}
	size := 4 + p.namesSize(list)
	planned := plan{size: size, key: bodyKey{children: list}, build: func() []byte { return p.appendList(make([]byte, 0, size), list) }}
	if req.Op == wire.OpGetChildren2 {
		planned.suffix = wire.AppendStat(nil, &reply.Stat)
	}
	return planned
}

// A stepResult is the result of one step of a multiRead. Its Reply has no names.
type stepResult struct {
	wire.Reply
	path      string
	list      listKey
	namesSize int
}

// results yields the result of each step, which is valid until the next.
func (p *planner) results(steps []wire.Request) iter.Seq[*stepResult] {
	return func(yield func(*stepResult) bool) {
		var r stepResult
		total := 0
		for i := range steps {
			step := &steps[i]
			r = stepResult{path: step.Path}
			switch {
			case total > state.MaxMultiRead:
				r.Code = wire.BadArguments
			case step.Op == wire.OpGetChildren:
				r.list = p.findList(step, &r.Reply)
				r.namesSize = p.namesSize(r.list)
			default:
				p.snapshot.Read(step, p.session, p.caller, &r.Reply)
			}
			if r.Code != wire.OK {
				r.Reply = wire.Reply{Op: wire.OpError, Code: r.Code}
			}
			total += len(r.Data) + r.namesSize
			if !yield(&r) {
				return
			}
		}
	}
}

// planMultiRead names the reply by a hash of its steps' results. A node's path and
// Stat fix its data and its children, except for the short texts that the server
// itself keeps, such as the use of a quota. So short data is hashed too.
func (p *planner) planMultiRead(steps []wire.Request) plan {
	const shortData = 256
	size, hash := wire.StepHeaderSize, sha256.New()
	b := wire.AppendLong(nil, p.snapshot.Replacements)
	hash.Write(b)
	for r := range p.results(steps) {
		size += wire.StepHeaderSize + r.BodySize() + r.namesSize
		b = wire.AppendStat(wire.AppendString(wire.AppendStepHeader(b[:0], r.Op, r.Code), r.path), &r.Stat)
		b = wire.AppendBuffer(b, r.Data[:min(len(r.Data), shortData)])
		hash.Write(b)
	}
	return plan{size: size, key: bodyKey{multiRead: [sha256.Size]byte(hash.Sum(nil))}, build: func() []byte {
		b := make([]byte, 0, size)
		for r := range p.results(steps) {
			if b = wire.AppendStepHeader(b, r.Op, r.Code); r.Op == wire.OpGetChildren {
				b = p.appendList(b, r.list)
			} else {
				b = r.AppendBody(b)
			}
		}
		return wire.AppendLastStep(b)
	}}
}
