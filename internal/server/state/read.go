package state

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/paddock-zk/paddock/internal/proto/wire"
	"github.com/paddock-zk/paddock/internal/proto/zpath"
	"github.com/paddock-zk/paddock/internal/server/acl"
	"github.com/paddock-zk/paddock/internal/server/tree"
)

// MaxMultiRead bounds the reply to a multiRead, in bytes. A small request can
// name a large node many times over; the steps past the bound are refused.
const MaxMultiRead = 16 << 20

// Read fills in reply for a request that looks at the tree. The reply shares
// data with the tree, which never changes it.
func (s *State) Read(req *wire.Request, session int64, caller *acl.Caller, reply *wire.Reply) {
	read(&s.tree.View, req, session, caller, reply)
}

// Read is State.Read, at the moment of the snapshot.
func (s *Snapshot) Read(req *wire.Request, session int64, caller *acl.Caller, reply *wire.Reply) {
	read(&s.nodes, req, session, caller, reply)
}

// longRead is the most nodes that a read should visit while it keeps its connection's events or a processor waiting.
const longRead = 1024

// IsLongRead reports whether req visits so many nodes that it should not run with the
// store locked, or out of turn. Finding out takes a bounded time.
func (s *Snapshot) IsLongRead(req *wire.Request, session int64) bool {
	return readCost(&s.nodes, req, session) > longRead
}

// readCost counts the nodes that req visits, and stops once they are more than longRead.
func readCost(nodes *tree.View, req *wire.Request, session int64) (cost int) {
	switch path := cmp.Or(req.Path, zpath.Root); req.Op {
	case wire.OpGetChildren, wire.OpGetChildren2:
		if n := nodes.Get(path); n != nil {
			cost = int(n.Children)
		}
	case wire.OpGetAllChildrenNumber:
		const visitsPerLevel = 64
		cost = visitsPerLevel * nodes.LevelsBelow(path)
	case wire.OpGetEphemerals:
		cost = nodes.CountEphemerals(session)
	case wire.OpMultiRead:
		for i := 0; i < len(req.Steps) && cost <= longRead; i++ {
			cost += 1 + readCost(nodes, &req.Steps[i], session)
		}
	}
	return cost
}

// CheckRead returns the code of the reply that Read would give to a request for
// one node, without doing the rest of the work.
func (s *Snapshot) CheckRead(req *wire.Request, caller *acl.Caller) wire.Code {
	return findReadable(&s.nodes, req, caller, new(tree.Node))
}

func read(nodes *tree.View, req *wire.Request, session int64, caller *acl.Caller, reply *wire.Reply) {
	*reply = wire.Reply{Op: req.Op}
	switch req.Op {
	case wire.OpMultiRead:
		reply.Steps = multiRead(nodes, req.Steps, caller)
	case wire.OpGetEphemerals:
		reply.Names = slices.Collect(ephemerals(nodes, session, req.Path))
	default:
		reply.Code = readNode(nodes, req, caller, reply)
	}
}

// Ephemerals yields the paths that Read would give for a getEphemerals, without gathering them.
func (s *Snapshot) Ephemerals(session int64, prefix string) iter.Seq[string] {
	return ephemerals(&s.nodes, session, prefix)
}

func ephemerals(nodes *tree.View, session int64, prefix string) iter.Seq[string] {
	if strings.TrimSpace(prefix) == "" {
		prefix = zpath.Root
	}
	return nodes.EphemeralsWithPrefix(session, prefix)
}

// findReadable loads the node of req into n. It does not validate the path: a malformed one is simply not there.
func findReadable(nodes *tree.View, req *wire.Request, caller *acl.Caller, n *tree.Node) wire.Code {
	path, want := cmp.Or(req.Path, zpath.Root), wire.PermRead
	if req.Op == wire.OpGetACL {
		want |= wire.PermAdmin
	}
	switch n = nodes.Load(path, n); {
	case n == nil && req.Op == wire.OpExists && strings.Contains(path, "\x00"):
		return wire.BadArguments
	case n == nil:
		return wire.NoNode
	case !caller.May(want, n.ACL):
		return wire.NoAuth
	}
	return wire.OK
}

func readNode(nodes *tree.View, req *wire.Request, caller *acl.Caller, reply *wire.Reply) wire.Code {
	n := new(tree.Node)
	code := findReadable(nodes, req, caller, n)
	if code == wire.NoNode && req.Op == wire.OpGetData {
		return readKind(nodes, req.Path, caller, reply)
	}
	if code != wire.OK {
		return code
	}
	path := cmp.Or(req.Path, zpath.Root)
	reply.Stat = n.Stat()
	switch req.Op {
	case wire.OpGetData:
		reply.Data = n.Data
	case wire.OpGetChildren, wire.OpGetChildren2:
		reply.Names = nodes.Children(path, n)
	case wire.OpGetAllChildrenNumber:
		reply.Count = int32(nodes.CountBelow(path))
	case wire.OpGetACL:
		reply.ACL = n.ACL.Entries()
		if !caller.May(wire.PermAdmin, n.ACL) {
			reply.ACL = n.ACL.Masked()
		}
	}
	return wire.OK
}

func multiRead(nodes *tree.View, steps []wire.Request, caller *acl.Caller) []wire.Reply {
	results := make([]wire.Reply, len(steps))
	size := 0
	for i := range steps {
		result, code := &results[i], wire.BadArguments
		if size <= MaxMultiRead {
			result.Op = steps[i].Op
			code = readNode(nodes, &steps[i], caller, result)
		}
		if code != wire.OK {
			*result = wire.Reply{Op: wire.OpError, Code: code}
		}
		size += len(result.Data)
		for _, name := range result.Names {
			size += 4 + len(name)
		}
	}
	return results
}
