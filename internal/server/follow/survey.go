package follow

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/paddock-zk/paddock/internal/apache/observer"
	"github.com/paddock-zk/paddock/internal/base/wake"
)

// Each member probes every one of Apache's servers: seldom while all is well, since Apache
// logs each probe, and quickly while an election or a take-over may be under way.
const (
	calmInterval     = 2 * time.Second
	unlinkedInterval = time.Second
	hurriedInterval  = 40 * time.Millisecond
	// Nothing rests on the probes of a server that has clients, so it gets fewer: one in busyInterval,
	// or while a Finish waits, in busyFinishInterval.
	busyInterval, busyFinishInterval = 10 * time.Second, 250 * time.Millisecond
	// hurriedTime is how long the probes stay quick after a link has ended, or after the take-over.
	hurriedTime  = 10 * time.Second
	probeTimeout = 3 * time.Second
	// unlinkedTime is the longest that a server may serve with only probes to see its clients, and
	// blindTime the longest with no probe either. The link is confirmed twice in that time.
	unlinkedTime, blindTime = 2 * time.Second, 500 * time.Millisecond
)

// A survey is what a member knows of Apache's servers.
type survey struct {
	// sightings has one for each of the members that config gives, in order of id.
	sightings []*sighting
	config    string
	// err says why config is of no use, and then there are no sightings.
	err error

	// servingAt is when a server was last found to be part of a quorum, and
	// highest the latest zxid that one has shown. Both are zero until then.
	servingAt time.Time
	highest   int64
	// leader is the server that was last found to lead, or 0.
	leader uint64

	// tookOverAt is zero unless this run of the server has seen the take-over happen.
	tookOverAt time.Time
	alarm      string
	// unservedAt is the last time at which this member was found not to serve clients.
	unservedAt time.Time
}

// A sighting is the latest probe of one server, and what the earlier ones add to it.
type sighting struct {
	server observer.Server
	observer.Observation
	began, ended time.Time
	probing      bool
	// followed is the last transaction that the state had when the probe began.
	followed int64

	// hasRun says that it has been seen running, so its addresses are right.
	hasRun bool
	// stoppedSince is the end of the first of the probes in a row that found it Stopped, or zero.
	stoppedSince time.Time
	// emptySince is the same for probes that found it without clients. It is zero again
	// whenever a client may have come and gone unseen.
	emptySince time.Time
	// emptyWhenHeard is what emptySince would be without the probes that could not reach it.
	emptyWhenHeard time.Time
	// lastStopped is as in noteStop, or zero. returned says that it runs after the take-over, and should not.
	lastStopped time.Time
	returned    bool
}

func (s *survey) find(id uint64) *sighting {
	for _, at := range s.sightings {
		if at.server.ID == id {
			return at
		}
	}
	return nil
}

// update keeps what is known of the servers that are the same in a new config.
func (s *survey) update(ensemble *observer.Ensemble, config string) {
	if config == s.config && (s.sightings != nil || s.err != nil) {
		return
	}
	var servers []observer.Server
	servers, s.err = ensemble.Servers(config)
	var next []*sighting
	for _, server := range servers {
		at := s.find(server.ID)
		if at == nil || !reflect.DeepEqual(at.server, server) {
			at = &sighting{server: server}
		}
		next = append(next, at)
	}
	s.sightings, s.config = next, config
}

// majority returns how many voters Apache needs to commit.
func (s *survey) majority() int {
	voters := 0
	for _, at := range s.sightings {
		if at.server.Voter {
			voters++
		}
	}
	return voters/2 + 1
}

// majorityStopped goes by the latest probes, however old, so no take-over may rest on it.
func (s *survey) majorityStopped() bool {
	stopped := 0
	for _, at := range s.sightings {
		stopped += count(at.server.Voter && at.Condition == observer.Stopped)
	}
	return stopped >= s.majority()
}

// describe says what each of the servers that match is doing.
func (s *survey) describe(match func(*sighting) bool) string {
	if s.err != nil {
		return s.err.Error()
	}
	var parts []string
	for _, at := range s.sightings {
		if match(at) {
			parts = append(parts, at.String())
		}
	}
	return strings.Join(parts, "; ")
}

// hasQuorum reports whether the server takes itself to be part of a quorum.
func (at *sighting) hasQuorum() bool {
	return at.Condition == observer.Serving && at.Mode != "read-only"
}

func (at *sighting) String() string {
	doing := "is " + at.Condition.String()
	switch {
	case at.ended.IsZero():
		doing = "has not been asked yet"
	case at.Condition == observer.Unreachable:
		doing = fmt.Sprintf("is unreachable (%v)", at.Err)
	case at.Condition == observer.NotServing:
		doing = "is running, and has no quorum or has another client port"
	case at.Condition == observer.Stopped && !at.hasRun:
		doing += ", or that is not its address, since this member has never seen it run"
	}
	return fmt.Sprintf("server %d at %s %s", at.server.ID, at.server.Client, doing)
}

// probeInterval needs mu.
func (f *Follower) probeInterval() time.Duration {
	switch {
	case f.over.Load() && f.survey.awaitsStop():
		return hurriedInterval
	case f.over.Load():
		return calmInterval
	case len(f.finishing) > 0, f.attachment == nil && time.Since(f.lostAt) < hurriedTime:
		return hurriedInterval
	case f.attachment == nil:
		return unlinkedInterval
	}
	return calmInterval
}

// rest needs mu. It returns the least time between one probe of a server and the next.
func (f *Follower) rest(at *sighting) time.Duration {
	switch busy := at.Clients > 0 && f.attachment != nil; {
	case f.over.Load() && at.Condition == observer.Stopped: // Paddock may have its port by now
		return unlinkedInterval
	case at.Condition != observer.Serving:
		return 0
	case busy && len(f.finishing) > 0:
		return busyFinishInterval
	case busy && at.server.ID != f.cfg.Local.Voter: // that one's ports are waited for
		return busyInterval
	}
	return min(2*at.ended.Sub(at.began), busyFinishInterval) // a probe over TLS costs both sides much
}

// surveyedSince reports whether every server has been probed since then, or is known to be slow to probe.
func (s *survey) surveyedSince(then time.Time) bool {
	return !slices.ContainsFunc(s.sightings, func(at *sighting) bool {
		return at.began.Before(then) && (at.ended.IsZero() || at.Condition != observer.Unreachable)
	})
}

// runSurvey probes each server on its own, so that one which is silent holds up no other.
func (f *Follower) runSurvey(ctx context.Context) {
	var probes sync.WaitGroup
	defer probes.Wait()
	for interval := time.Duration(0); ctx.Err() == nil; wake.SleepOrSignal(ctx, interval, f.surveyWake) {
		f.view(func() {
			interval = f.probeInterval()
			f.survey.update(f.cfg.Ensemble, f.applied.config)
			for _, at := range f.survey.sightings {
				if !at.probing && time.Since(at.ended) >= f.rest(at) {
					at.probing = true
					probes.Go(func() { f.probe(ctx, at) })
				}
			}
		})
	}
}

func (f *Follower) probe(running context.Context, at *sighting) {
	ctx, cancel := context.WithTimeout(running, probeTimeout)
	defer cancel()
	var followed int64
	f.view(func() { followed = f.applied.Last })
	began := time.Now()
	o := f.cfg.Dialer.Probe(ctx, at.server)
	// From the take-over on, a Paddock on Apache's port that lacks a quorum answers as Apache would.
	over := f.over.Load()
	if over && o.Condition == observer.NotServing && !f.cfg.Dialer.Electing(ctx, at.server) {
		o.Condition = observer.Stopped
	}
	if running.Err() != nil {
		return
	}
	f.locked(func() {
		f.noteStop(at, o.Condition)
		at.note(o, began, time.Now(), f.confirmed(), f.foreignAt)
		if at.followed = followed; at.hasQuorum() {
			f.survey.servingAt, f.survey.highest = at.ended, max(f.survey.highest, o.Zxid)
		}
		if o.Mode == "leader" {
			f.survey.leader = at.server.ID
		}
		if over {
			f.watchForReturn(at)
		}
	})
}

// note records a probe. confirmed and foreign are the uplink's.
func (at *sighting) note(o observer.Observation, began, ended, confirmed, foreign time.Time) {
	unlinked, unprobed := ended.Sub(confirmed), began.Sub(at.ended)
	blind := unlinked > unlinkedTime && (o.Condition == observer.Serving || unprobed > unlinkedTime) ||
		at.Condition == observer.Serving && min(began.Sub(confirmed), unprobed) > blindTime
	extend := func(since time.Time) time.Time {
		switch {
		case o.Clients > 0 || blind || !began.After(foreign):
			return time.Time{}
		case !since.After(foreign):
			return ended
		}
		return since
	}
	if o.Condition == observer.Unreachable {
		at.emptySince = time.Time{}
	} else {
		at.emptySince, at.emptyWhenHeard = extend(at.emptySince), extend(at.emptyWhenHeard)
	}
	switch {
	case o.Condition != observer.Stopped:
		at.stoppedSince = time.Time{}
	case at.stoppedSince.IsZero():
		at.stoppedSince = ended
	}
	at.hasRun = at.hasRun || o.Condition == observer.Serving || o.Condition == observer.NotServing
	at.Observation, at.began, at.ended, at.probing = o, began, ended, false
}

// awaitLeader waits for a probe, begun after since, that finds a leader which is due to be tried.
// A server says that it leads only once a quorum has followed it.
func (f *Follower) awaitLeader(ctx context.Context, since time.Time, due func(*sighting) bool) (leader sighting, err error) {
	var refusal error
	warned := time.Now() // an election deserves no warning
	err = f.await(ctx, func() bool {
		leader = sighting{}
		for _, at := range f.survey.sightings {
			if at.Mode == "leader" && at.began.After(since) && at.Zxid >= leader.Zxid {
				leader = *at
			}
			if f.applied.Last == 0 && at.Refusal() != nil {
				refusal = fmt.Errorf("cannot follow server %d at %s: %w", at.server.ID, at.server.Client, at.Refusal())
			}
		}
		if !slices.ContainsFunc(f.survey.sightings, func(at *sighting) bool { return at.Mode == "leader" }) {
			f.problem = "no leader of Apache's is in sight: " + f.survey.describe(func(*sighting) bool { return true })
			if time.Since(warned) > hurriedTime {
				warned = time.Now()
				f.log.Warn("cannot follow Apache", "reason", f.problem)
			}
		}
		return refusal != nil || leader.Mode != "" && due(&leader)
	})
	if refusal != nil {
		f.member.Fail(refusal)
		<-ctx.Done()
		return leader, refusal
	}
	return leader, err
}
