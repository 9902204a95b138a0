package follow

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/paddock-zk/paddock/internal/base/wake"
	"github.com/paddock-zk/paddock/internal/proto/control"
	"github.com/paddock-zk/paddock/internal/server/backup"
	"github.com/paddock-zk/paddock/internal/server/state"
)

const (
	// finishPoll is how often a Finish looks at the probes.
	finishPoll = 10 * time.Millisecond
	// finishRetry is the pause before the files are read again, unless another voter stops.
	finishRetry = time.Second
	// drainWait is how long the state may take to apply what the link has brought.
	drainWait = 5 * time.Second
	// outcomeWait is how long a Finish that is called off waits for a take-over that it has proposed.
	outcomeWait = 3 * time.Second
)

var (
	errFinishing = errors.New("another migrate finish is waiting on this member")
	errUnknown   = errors.New("the take-over has been proposed, and Paddock's members have yet to agree on it: it may still happen, so keep Apache stopped and run migrate status")
)

// A finisher is one operator's wait for a take-over. It lives only in this member's memory, so
// once it has ended, nothing that happens to Apache starts one.
type finisher struct {
	*Follower
	req     control.Finish
	said    statement
	waiting func(control.Waiting)
	told    string
	// reading are the members that had yet to answer when the last question for files was cut
	// short. They may be too busy with it to show that they are up.
	reading []uint64
	// fromFiles is the length of the last Tail that was proposed.
	fromFiles int
}

// Finish takes over from Apache as soon as that is shown to be safe, and tells waiting what
// is missing until then. If its error wraps context.Canceled, nothing has changed.
func (f *Follower) Finish(ctx context.Context, req control.Finish, waiting func(control.Waiting)) (control.Finished, error) {
	already := f.over.Load()
	select {
	case f.finishing <- struct{}{}:
		defer func() { <-f.finishing }()
	default:
		return control.Finished{}, errFinishing
	}
	wake.Signal(f.surveyWake)
	fin := &finisher{Follower: f, req: req, waiting: waiting, said: statement{stopped: req.Stopped, noClients: req.AssumeNoClients, at: time.Now()}}
	if err := fin.run(ctx); err != nil && !f.over.Load() {
		return control.Finished{}, err
	}
	result := control.Finished{Already: already, FromFiles: fin.fromFiles}
	f.view(func() { result.ApacheZxid, result.Zxid = f.applied.Last, f.applied.First })
	return result, nil
}

func (f *finisher) run(ctx context.Context) error {
	var tried []uint64 // the voters that were stopped at the last attempt
	var triedAt time.Time
	began := time.Now()
	for ; !f.over.Load(); wake.Sleep(ctx, finishPoll) {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		var v *verdict
		var phase state.Phase
		var problem string
		var differences int64
		var surveyed bool
		var misnamed error
		f.view(func() {
			v, phase, problem = f.judge(f.said), f.applied.Phase, f.problem
			differences, surveyed = f.unaccepted(v), f.survey.surveyedSince(began)
			misnamed = f.said.check(&f.survey)
		})
		switch {
		case differences > 0:
			return fmt.Errorf("Paddock and Apache have differed (%d in all): read them with migrate status, and to go on, pass --accept-differences", differences) //nolint:staticcheck // a proper name
		case phase != state.Following:
			f.say("Paddock has no whole copy of Apache's data, so do not stop Apache: " + problem)
		case misnamed != nil:
			return misnamed
		case !surveyed: // an old probe may call a server stopped that has started again
		case v.canCommit() && v.toStop > 0:
			f.say(fmt.Sprintf("%d of Apache's %d voters must be stopped, which is %d more: %s%s", v.majority, v.voters, v.toStop, v.running, v.hint))
		case v.canCommit(): // the next probes will tell
		case v.lingering != "":
			f.say("Apache has yet to notice that it has no quorum, and its clients could read old data after a take-over: " + v.lingering)
		case !slices.Equal(tried, v.stopped) || time.Since(triedAt) >= finishRetry:
			retry, err := f.attempt(ctx, v)
			if err != nil {
				return err
			}
			if tried, triedAt = v.stopped, time.Now(); retry {
				tried = nil
			}
		}
	}
	return nil
}

// unaccepted needs mu. It counts the differences that stand in the way.
func (f *finisher) unaccepted(v *verdict) int64 {
	if f.req.AcceptDifferences {
		return 0
	}
	// While Apache writes, the next digest may match again.
	lastDigest := !v.canCommit() && f.proof.differing != nil && !f.proof.differing.recorded
	return f.applied.Proof.DifferenceCount + f.proof.unlogged.DifferenceCount + int64(count(lastDigest))
}

func (f *finisher) say(missing string) {
	if missing != f.told {
		f.told = missing
		f.log.Info("waiting to take over from Apache", "missing", missing)
		f.waiting(control.Waiting{Missing: missing})
	}
}

// attempt takes over if it can show that the state will have every write that Apache
// acknowledged. It reports whether another attempt may do better at once.
func (f *finisher) attempt(ctx context.Context, v *verdict) (retry bool, err error) {
	if alive := f.answering(ctx, v.onWord); len(alive) > 0 {
		f.say(fmt.Sprintf("--stopped names the servers %v, but something answers at their addresses", alive))
		return false, nil
	}
	if err := f.drain(ctx); err != nil {
		if ctx.Err() == nil { // otherwise it has been called off
			f.say("Paddock's own members have no quorum: " + err.Error())
		}
		return true, nil
	}
	var c state.TakeOver
	f.view(func() {
		if c.After, c.Seen, v.doubt = f.applied.Last, f.applied.zxid, f.doubt(f.said); f.applied.zxid < f.received {
			v.doubt = "Paddock has fallen behind it"
		}
	})
	// Files are better proof than probes, which miss a client that came just before the stop.
	ts := f.gatherTails(ctx, v, c.After)
	switch {
	case ctx.Err() != nil:
		return true, nil
	case f.needsFiles(v) || ts.counted(v.voters) >= v.majority:
		newest, missing := ts.newest(v)
		if missing != "" {
			f.say(missing)
			return false, nil
		}
		c.Tail, c.Seen = newest.Records, newest.reached()
	case ts.cutShort:
		if len(ts.problems) > 0 {
			f.say("asking for Apache's files again: " + strings.Join(ts.problems, "; "))
		}
		return true, nil
	case len(ts.byVoter)+len(ts.problems) > 0:
		f.log.Warn("too few of Apache's files are at hand, so the take-over rests on its having had no clients",
			"files", len(ts.byVoter), "needed", v.majority, "problems", strings.Join(ts.problems, "; "))
	}

	// From here the outcome is not this member's to call off, so all is checked once more.
	confirm, cancel := context.WithTimeout(ctx, f.cfg.QuorumTimeout)
	defer cancel()
	if _, err := f.member.Replica.QueryLeader(confirm, nil); err != nil {
		return true, nil
	}
	var now *verdict
	var differences int64
	f.view(func() {
		now = f.judge(f.said)
		differences = f.unaccepted(now)
	})
	if ctx.Err() != nil || differences > 0 || len(now.onWord) != len(v.onWord) || now.canCommit() || now.lingering != "" || v.doubt == "" && now.doubt != "" {
		return true, nil
	}
	at := f.member.Now()
	c.Term, c.First, c.Time = f.member.Replica.Status().Term, backup.FirstZxidAfterApache(c.Seen, at), at.UnixMilli()
	f.flushProof()
	f.propose(c.Append(nil))
	f.fromFiles = len(c.Tail)
	return true, f.awaitOutcome(ctx)
}

// needsFiles reports whether the take-over must wait for Apache's files. An operator who names some wants them used.
func (f *finisher) needsFiles(v *verdict) bool { return v.doubt != "" || len(f.req.From) > 0 }

// drain has the state apply all that this member's link has brought, if it can. It fails only without a quorum.
func (f *finisher) drain(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, drainWait)
	defer cancel()
	f.view(func() { f.feed.draining = true })
	defer f.view(func() { f.feed.draining = false })
	wake.Signal(f.feedWake)
	if _, err := f.member.Replica.QueryLeader(ctx, nil); err != nil {
		return err
	}
	_ = f.await(ctx, func() bool { return f.applied.zxid >= f.received || f.feed.startsAfter(f.applied.zxid) })
	return nil
}

// awaitOutcome waits until the TakeOver has been applied or ignored.
func (f *finisher) awaitOutcome(ctx context.Context) error {
	wait, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	defer context.AfterFunc(ctx, func() {
		wake.Sleep(wait, outcomeWait)
		giveUp()
	})()
	if err := f.awaitMark(wait, f.mark()); err != nil && !errors.Is(err, errOver) {
		return errUnknown
	}
	return nil
}
