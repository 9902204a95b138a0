package follow

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/paddock-zk/paddock/internal/apache/observer"
	"github.com/paddock-zk/paddock/internal/proto/control"
	"github.com/paddock-zk/paddock/internal/server/state"
	"github.com/paddock-zk/paddock/internal/server/store"
)

const (
	// statusWait is how long Status waits for each thing that it asks.
	statusWait = 2 * time.Second
	// safeLag is the most lag at which a take-over is quick.
	safeLag = 500 * time.Millisecond
	// maxListed bounds the sessions, and each server's clients, that a status lists.
	maxListed = 1000
)

// Problem says why this member is not following Apache, or gives the alarm after the take-over. Otherwise it is "".
func (f *Follower) Problem() (problem string) {
	f.view(func() {
		if problem = f.problem; f.over.Load() {
			problem = f.survey.alarm
		}
	})
	return problem
}

// Gauges are what monitoring shows of a Follower.
type Gauges struct {
	state.Migration
	Attached, Alarm bool
	// Queued counts the transactions that this member has received and the state has yet to apply.
	Queued int
}

// Gauges is quick, and does no I/O.
func (f *Follower) Gauges() (g Gauges) {
	f.store.ViewUnless(store.Unconcerned, func(s *state.State) { g.Migration = s.Migration() })
	f.view(func() {
		g.Attached, g.Alarm, g.Queued = f.readyLink() != nil, f.survey.alarm != "", len(f.feed.entries)
	})
	return g
}

// Status asks Apache's servers and the other members, and reports on the migration. One
// that does not answer in time is reported as such.
func (f *Follower) Status(ctx context.Context) (control.Migration, error) {
	var m control.Migration
	var answers []answer
	wait, cancel := context.WithTimeout(ctx, statusWait)
	defer cancel()
	var asking sync.WaitGroup
	asking.Go(func() { m.Apache = f.askApache(wait) })
	if phase := f.Gauges().Phase; phase.DefersToApache() {
		asking.Go(func() { m.Lag, m.LagWrites = f.measureLag(wait) })
		answers = f.ask(wait, question{}, func([]answer) bool { return false })
	}
	asking.Wait()

	g := f.Gauges()
	m.Zxid, m.Proof = g.Last, describeProof(g.Proof)
	m.Phase = [...]control.Phase{
		state.NeverFollowed: control.PhaseCopying, state.Copying: control.PhaseCopying,
		state.Following: control.PhaseFollowing, state.TookOver: control.PhaseFinished,
	}[g.Phase]
	if g.Phase == state.TookOver {
		m.Alarm = f.Problem()
		return m, ctx.Err()
	}
	f.describeMembers(&m, answers)
	m.Obstacles = f.obstacles(&m)
	return m, ctx.Err()
}

// FinishedStatus is Status for a server that runs without a Follower. It reports false unless the state has taken over.
func FinishedStatus(st *store.Store) (m control.Migration, finished bool) {
	var record state.Migration
	st.ViewUnless(store.Unconcerned, func(s *state.State) { record = s.Migration() })
	return control.Migration{Phase: control.PhaseFinished, Zxid: record.Last, Proof: describeProof(record.Proof)}, record.Phase == state.TookOver
}

func (f *Follower) measureLag(ctx context.Context) (lag *time.Duration, writes int64) {
	var link *observer.Link
	if f.view(func() { link = f.readyLink() }); link == nil {
		return nil, 0
	}
	began := time.Now()
	last, err := link.Echo(ctx)
	f.view(func() { writes = int64(len(f.feed.entries)) })
	if err != nil || f.awaitZxid(ctx, last) != nil {
		return nil, writes
	}
	return new(time.Since(began)), writes
}

func (f *Follower) askApache(ctx context.Context) []control.ApacheServer {
	var servers []observer.Server
	f.view(func() { servers, _ = f.cfg.Ensemble.Servers(f.applied.config) }) // Problem tells of an error
	list := make([]control.ApacheServer, len(servers))
	var asking sync.WaitGroup
	for i, s := range servers {
		asking.Go(func() { list[i] = f.askServer(ctx, s) })
	}
	asking.Wait()
	return list
}

func (f *Follower) askServer(ctx context.Context, s observer.Server) control.ApacheServer {
	o := f.cfg.Dialer.Probe(ctx, s)
	f.view(func() {
		if at := f.survey.find(s.ID); at != nil {
			f.noteStop(at, o.Condition)
		}
	})
	out := control.ApacheServer{ID: s.ID, Address: s.Client, Voter: s.Voter, State: cmp.Or(o.Mode, o.Condition.String()), Zxid: o.Zxid, Connections: o.Clients}
	if err := cmp.Or(o.Err, o.Refusal()); err != nil {
		out.Problem = err.Error()
	}
	if o.Condition == observer.Serving {
		out.Release = o.Release.String()
	}
	if o.Clients > 0 {
		clients, _ := f.cfg.Dialer.Clients(ctx, s) // most servers do not allow the word, and then the count must do
		for _, c := range clients[:min(len(clients), maxListed)] {
			out.Clients = append(out.Clients, control.ApacheClient{Address: c.Addr, Session: c.Session})
		}
	}
	return out
}

func describeProof(p state.Proof) control.Proof {
	out := control.Proof{Digests: p.Digests, Compared: p.Compared, DifferenceCount: p.DifferenceCount}
	for _, d := range p.Differences {
		out.Differences = append(out.Differences, control.Difference{
			Zxid: d.Zxid, Time: time.UnixMilli(d.Time), Subject: d.Subject, Apache: d.Apache, Paddock: d.Paddock,
		})
	}
	return out
}

// describeMembers fills in Paddock's members, and the sessions that none of them has.
func (f *Follower) describeMembers(m *control.Migration, answers []answer) {
	own := answer{Member: f.member.ID, Reads: f.cfg.Local.Voter, Problem: f.Problem(), Sessions: f.member.Frontend.Sessions()}
	here := map[int64]bool{}
	for _, id := range f.members() {
		a := answerOf(append(answers, own), id)
		if a == nil && m.Phase == control.PhaseCopying {
			continue // nobody has been asked
		}
		a = cmp.Or(a, &answer{Problem: "it has not answered"})
		m.Members = append(m.Members, control.MigrationMember{ID: id, Problem: a.Problem, Sessions: len(a.Sessions), Reads: a.Reads})
		for _, session := range a.Sessions {
			here[session] = true
		}
	}
	frozen := f.store.Freeze()
	for id := range frozen.Sessions() {
		if here[id] {
			continue
		}
		if m.ElsewhereCount++; len(m.Elsewhere) < maxListed {
			m.Elsewhere = append(m.Elsewhere, control.Session{ID: id, Ephemerals: frozen.Nodes().CountEphemerals(id)})
		}
	}
}

// obstacles says what would keep a take-over from happening at once, if Apache were stopped now.
func (f *Follower) obstacles(m *control.Migration) (list []string) {
	var v *verdict
	var differing bool
	f.view(func() {
		v, differing = f.judge(statement{}), f.proof.differing != nil && time.Since(f.proof.differing.since) >= lastingMismatch
	})
	if m.Phase != control.PhaseFollowing {
		list = append(list, "Paddock has no whole copy of Apache's data")
	}
	if m.Proof.DifferenceCount > 0 {
		list = append(list, "Paddock and Apache have differed: finish needs --accept-differences")
	}
	if differing {
		list = append(list, "the digests of the two trees differ now")
	}

	var readable []uint64
	stopped, clients, unknown := 0, 0, 0
	for _, s := range m.Apache {
		stopped += count(s.Voter && s.State == observer.Stopped.String())
		clients, unknown = clients+s.Connections, unknown+count(s.State == observer.Unreachable.String())
		if s.Voter && slices.ContainsFunc(m.Members, func(p control.MigrationMember) bool { return p.Reads == s.ID }) {
			readable = append(readable, s.ID)
		}
	}
	hasFiles := len(readable) >= v.majority
	if stopped >= v.majority { // so there is no link, and none is needed
		if v.doubt != "" && !hasFiles {
			list = append(list, "Apache is stopped, and may have acknowledged writes that only its files have, since "+v.doubt+": finish needs --from")
		}
		return list
	}
	for _, p := range m.Members {
		if p.Problem != "" {
			list = append(list, fmt.Sprintf("member %d is not following: %s", p.ID, p.Problem))
		}
	}
	if m.Phase == control.PhaseFollowing && f.Problem() == "" && (m.Lag == nil || *m.Lag > safeLag) {
		list = append(list, fmt.Sprintf("Paddock is more than %v behind Apache", safeLag))
	}
	const remedy = ", and Paddock cannot read the files of a majority of its voters: "
	if !hasFiles && clients > 0 {
		list = append(list, "Apache still has clients"+remedy+"move the clients, or be ready to copy the files for finish --from")
	}
	if !hasFiles && unknown > 0 {
		list = append(list, "a server of Apache's is unreachable"+remedy+"reach it, or be ready to copy the files for finish --from; "+
			"if it has been stopped, finish needs --stopped")
	}
	return list
}
