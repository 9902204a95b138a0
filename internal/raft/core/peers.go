package core

import (
	"slices"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/paddock-zk/paddock/internal/raft/membership"
	"github.com/paddock-zk/paddock/internal/raft/transport"
)

// peers knows who has been heard, and is the one way out for messages.
type peers struct {
	*group
	contacts map[uint64]contact // by server id
	// unreachable holds the Raft ids whose latest message of Raft's was likely to be lost.
	unreachable map[uint64]bool
	// announced has the settings of the servers that have changed them since their Hello, and
	// settingsChanged says that this one has, in this run.
	announced       map[uint64]string
	settingsChanged bool
}

// A contact is what was last heard from a server.
type contact struct {
	raftID      uint64
	connected   bool
	heard       uint64 // the tick
	support     LevelSupport
	flowControl bool
	settings    string
}

func (p *peers) hear(from transport.Hello) {
	p.contacts[from.Server] = contact{
		raftID: from.RaftID, connected: true, heard: p.now, support: supportOf(from), flowControl: from.FlowControl, settings: from.Settings,
	}
}

func (p *peers) lose(from transport.Hello) {
	p.contacts[from.Server] = contact{raftID: from.RaftID, support: supportOf(from), flowControl: from.FlowControl}
}

func (p *peers) heardLately(m membership.Member) bool {
	c := p.contacts[m.Server]
	return c.raftID == m.RaftID && c.connected && p.now-c.heard < TimeoutTicks/2
}

// support goes only by a connection that is alive. What a member said before it
// went down does not count, because it may come back as an older binary.
func (p *peers) support(m membership.Member) LevelSupport {
	switch {
	case p.isSelf(m):
		return p.cfg.Levels.support()
	case p.heardLately(m):
		return p.contacts[m.Server].support
	}
	return LevelSupport{}
}

// Settings returns, on a leader, the Config.Settings of each server that follows it
// and its own, by server id. Elsewhere it returns nil.
func (n *Node) Settings() map[uint64]string {
	if !n.serving() || !n.trusted() {
		return nil
	}
	settings := map[uint64]string{n.cfg.ID: n.cfg.Settings}
	for _, m := range n.applied.Config {
		if n.peers.heardLately(m) {
			settings[m.Server] = n.peers.settingsOf(m.Server)
		}
	}
	return settings
}

// emptiedMajority is [Status.Emptied].
func (p *peers) emptiedMajority() (emptied []uint64) {
	voters := p.applied.Config.Voters()
	for _, m := range voters {
		if c := p.contacts[m.Server]; c.connected && c.raftID != m.RaftID {
			emptied = append(emptied, m.Server)
		}
	}
	if len(voters)-len(emptied) >= membership.Majority(len(voters)) {
		return nil
	}
	slices.Sort(emptied)
	return emptied
}

// unheardVoters is [Status.Unheard].
func (p *peers) unheardVoters() (unheard []uint64) {
	for _, m := range p.applied.Config.Voters() {
		if c := p.contacts[m.Server]; !p.isSelf(m) && (!c.connected || c.raftID != m.RaftID) {
			unheard = append(unheard, m.Server)
		}
	}
	return unheard
}

// serversWhere returns them sorted.
func (p *peers) serversWhere(match func(contact) bool) (servers []uint64) {
	for server, c := range p.contacts {
		if match(c) {
			servers = append(servers, server)
		}
	}
	slices.Sort(servers)
	return servers
}

// serverOf also knows Raft ids that this member has only met: it must be able to
// answer a leader whose arrival it has yet to apply.
func (p *peers) serverOf(raftID uint64) (uint64, bool) {
	if raftID == p.cfg.Self.RaftID {
		return p.cfg.ID, true
	}
	if m, ok := p.applied.Config.ByRaftID(raftID); ok {
		return m.Server, true
	}
	if met := p.serversWhere(func(c contact) bool { return c.raftID == raftID }); len(met) > 0 {
		return met[0], true
	}
	return 0, false
}

// send may lose the message, and returns false if that is likely.
func (p *peers) send(server uint64, m Message) bool {
	return p.out.Send(server, laneOf(m), encodeShared(m))
}

// sendRaft carries every message of Raft's to a peer, but for snapshots.
func (p *peers) sendRaft(m *pb.Message) { p.sendToRaftID(m.GetTo(), raftMessage{m}) }

func (p *peers) sendToRaftID(raftID uint64, m Message) {
	server, known := p.serverOf(raftID)
	if !known || server == p.cfg.ID { // the latter is this server's previous disk
		return
	}
	if p.send(server, m) {
		delete(p.unreachable, raftID)
		return
	}
	p.unreachable[raftID] = true
	p.raft.ReportUnreachable(raftID)
}
