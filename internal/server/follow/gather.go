package follow

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/paddock-zk/paddock/internal/apache/zoocfg"
	"github.com/paddock-zk/paddock/internal/raft/membership"
)

// presenceWait is how long a member may take to show that it is up.
const presenceWait = 500 * time.Millisecond

// gatherTails reads the operator's copies, and has each member read the files on its own host.
func (f *finisher) gatherTails(ctx context.Context, v *verdict, after int64) *tails {
	ts := &tails{after: after, stopped: v.stopped, byVoter: map[uint64]*tail{}}
	for _, dir := range f.req.From {
		voter, err := zoocfg.MyID(dir)
		switch {
		case err != nil:
			ts.problems = append(ts.problems, err.Error())
		case !slices.Contains(v.stopped, voter):
			ts.problems = append(ts.problems, fmt.Sprintf("%s is of server %d, which is not a stopped voter", dir, voter))
		default:
			t := readTail(ctx, Files{Voter: voter, DataDir: dir}, after)
			t.copied = true
			ts.add(t)
		}
	}
	if ts.counted(v.voters) < v.majority {
		f.askForTails(ctx, v, ts)
	}
	return ts
}

func (f *finisher) askForTails(ctx context.Context, v *verdict, ts *tails) {
	awaited := f.members()
	if !f.needsFiles(v) { // then writes, which are paused, should not wait long for a member that is down
		awaited = f.findReaders(ctx, v, ts)
	}
	if len(awaited) == 0 || ts.cutShort {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, tailWait+presenceWait)
	defer cancel()
	list := f.ask(ctx, question{TailAfter: ts.after}, func(list []answer) bool {
		for _, a := range list {
			ts.add(a.Tail)
		}
		return f.noteNewStop(v, ts) || ts.counted(v.voters) >= v.majority || len(silentAmong(awaited, list)) == 0
	})
	silent := silentAmong(awaited, list)
	if ts.cutShort {
		f.reading = silent
		return
	}
	f.reading, ts.cutShort = nil, len(silent) > 0
	ts.noteSilent(silent)
}

// noteNewStop needs mu. It cuts the asking short if another voter has stopped since v:
// a member may never answer, while that voter's files would do.
func (f *finisher) noteNewStop(v *verdict, ts *tails) (cutShort bool) {
	ts.cutShort = ts.cutShort || len(f.judge(f.said).stopped) > len(v.stopped)
	return ts.cutShort
}

// findReaders returns the members that are up and have an Apache's files.
func (f *finisher) findReaders(ctx context.Context, v *verdict, ts *tails) (readers []uint64) {
	ctx, cancel := context.WithTimeout(ctx, presenceWait)
	defer cancel()
	list := f.ask(ctx, question{}, func([]answer) bool { return f.noteNewStop(v, ts) })
	if ts.cutShort {
		return nil
	}
	readers = silentAmong(f.reading, list)
	for _, a := range list {
		if a.Reads != 0 {
			readers = append(readers, a.Member)
		}
	}
	ts.noteSilent(slices.DeleteFunc(silentAmong(f.members(), list), func(id uint64) bool { return slices.Contains(readers, id) }))
	// Silence shows that a member is down only if the ensemble is working, with this member in it.
	ts.cutShort = answerOf(list, f.member.ID) == nil || !f.isQuorum(list)
	return readers
}

func (f *finisher) isQuorum(list []answer) bool {
	var voters []uint64
	for _, m := range f.member.Replica.Status().Members {
		if !m.Observer {
			voters = append(voters, m.ID)
		}
	}
	return len(voters) == 0 || len(voters)-len(silentAmong(voters, list)) >= membership.Majority(len(voters))
}

func (ts *tails) noteSilent(members []uint64) {
	for _, id := range members {
		ts.problems = append(ts.problems, fmt.Sprintf("Paddock's member %d does not answer", id))
	}
}
