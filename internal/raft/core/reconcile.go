package core

import (
	"slices"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"

	"github.com/paddock-zk/paddock/internal/raft/membership"
)

// guestTicks is how long a server that is no member stays a learner without being heard.
const guestTicks = 4 * TimeoutTicks

// The reconciler has a leader move Raft's configuration towards the wanted
// membership, by the steps that a [membership.Plan] chooses.
type reconciler struct {
	*group
	peers *peers

	// changing is set while this leader's change is in flight.
	changing   bool
	lastChange uint64 // the index of the last one applied
	// savedBy is the first entry that this leader appends after it has applied that change, or 0.
	savedBy uint64
	// appended is the last entry that Raft has given to the log.
	appended uint64
	// accepted is the index of the last snapshot that Raft took from a leader.
	// Raft has its configuration, so earlier changes are not for Raft.
	accepted uint64
	// leaderSince is the tick at which the leadership last changed.
	leaderSince uint64
	// recentCommit is the commit index of one or two heartbeats ago. A follower
	// that has reached it is keeping up.
	recentCommit, nextCommit uint64
}

func (r *reconciler) leaderChanged() { r.changing, r.savedBy, r.leaderSince = false, 0, r.now }

func (r *reconciler) snapshotAccepted(index uint64) { r.accepted = index }

func (r *reconciler) noteCommit() {
	if r.now%heartbeatTicks == 0 {
		r.recentCommit, r.nextCommit = r.nextCommit, r.raft.BasicStatus().GetCommit()
	}
}

// plan also has whoever is wanted and not connected dialled.
func (r *reconciler) plan() membership.Plan {
	p := membership.Plan{Self: r.cfg.ID, Config: r.applied.Config, Wanted: r.applied.Wanted, Progress: map[uint64]membership.Progress{}}
	for _, s := range p.Wanted {
		if s.ID != r.cfg.ID {
			p.Progress[s.ID] = membership.Progress{RaftID: r.out.Reach(s.ID)}
		}
	}
	for _, server := range r.peers.serversWhere(r.mayBeGuest) {
		if _, wanted := membership.Find(p.Wanted, server); !wanted {
			p.Guests, p.Progress[server] = append(p.Guests, server), membership.Progress{RaftID: r.out.Reach(server)}
		}
	}
	r.raft.WithProgress(func(raftID uint64, _ raft.ProgressType, pr tracker.Progress) {
		if m, ok := p.Config.ByRaftID(raftID); ok {
			st, own := p.Progress[m.Server], r.isSelf(m)
			st.Live, st.Match = own || r.peers.heardLately(m), pr.Match
			st.Gone = !slices.Contains(p.Guests, m.Server) && r.now-r.leaderSince >= guestTicks
			st.CaughtUp = own || st.Live && pr.State == tracker.StateReplicate && pr.Match >= r.recentCommit
			// A binary that is too old stores entries and then stops. It must not get a vote in between.
			st.CaughtUp = st.CaughtUp && r.peers.support(m).Supported >= r.applied.Level
			p.Progress[m.Server] = st
		}
	})
	return p
}

func (r *reconciler) mayBeGuest(c contact) bool {
	return c.connected && r.now-c.heard < guestTicks && c.support.Supported >= r.applied.Level
}

// reconcile takes the next step, once Raft has heard that the last one was
// applied. Any sooner, it would drop the step without a word.
func (r *reconciler) reconcile() {
	r.saveCommit()
	if !r.serving() || r.doubt.diverged || r.changing || r.applied.Index < r.lastChange {
		return
	}
	p := r.plan()
	if change, transfer := p.Next(); change != nil {
		r.changing = r.raft.ProposeConfChange(change) == nil
	} else if transfer {
		if m, wanted := p.PickTransferee(); wanted && p.Progress[m.Server].CaughtUp {
			r.expectChange(CauseMembership)
			r.raft.TransferLeader(m.RaftID)
		}
	}
}

// handOver has a leader pass the leadership to the fittest voter, if one is live.
func (r *reconciler) handOver(cause Cause) (server uint64, tried bool) {
	m, _ := r.plan().PickTransferee()
	if m.RaftID != 0 {
		r.expectChange(cause)
		r.raft.TransferLeader(m.RaftID)
	}
	return m.Server, m.RaftID != 0
}

// applyChange reports whether the change was news to Raft.
func (r *reconciler) applyChange(index uint64, change *pb.ConfChange, config membership.Config) bool {
	if index <= r.accepted {
		return false
	}
	r.raft.ApplyConfChange(change)
	r.applied.Config = config
	r.changing, r.lastChange = false, index
	if r.leading() {
		r.savedBy = r.appended + 1
		r.saveCommit()
	}

	server, role := membership.ChangedServer(change), "voter"
	if m, configured := config.ByServer(server); !configured {
		role = "removed"
	} else if m.Learner {
		role = "learner"
	}
	r.log.Info("membership changed", "server", server, "now", role, "index", index)
	r.observe(Event{Kind: MemberChanged, Server: server, Role: role, Index: index})
	return true
}

// saveCommit has a leader follow a change with an entry, if no other has come.
//
// Members sync the commit index only with entries. Until then a power loss has them forget that
// the change was committed, and go back to needing the votes of the earlier voters.
func (r *reconciler) saveCommit() {
	if r.appended < r.savedBy {
		_ = r.raft.Propose(nil) // the next tick tries again
	}
}

// settled reports whether Raft's configuration is as wanted, guests and observers that never ran
// aside. A leader also waits until no power loss can undo that.
func (r *reconciler) settled() bool {
	if r.applied.Index < r.savedBy {
		return false
	}
	config := r.applied.Config
	if _, configured := config.ByRaftID(r.cfg.Self.RaftID); !configured || r.cfg.standalone() {
		return configured
	}
	for _, m := range config {
		s, wanted := membership.Find(r.applied.Wanted, m.Server)
		if !wanted && m.Learner {
			continue
		}
		c := r.peers.contacts[m.Server]
		replaced := c.raftID != m.RaftID && r.peers.heardLately(membership.Member{Server: m.Server, RaftID: c.raftID})
		if !wanted || s.Observer != m.Learner || replaced {
			return false
		}
	}
	return len(config.Voters()) == len(membership.VoterIDs(r.applied.Wanted))
}
