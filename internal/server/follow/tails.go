package follow

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/paddock-zk/paddock/internal/apache/apachedata"
	"github.com/paddock-zk/paddock/internal/apache/apachetxn"
	"github.com/paddock-zk/paddock/internal/apache/observer"
	"github.com/paddock-zk/paddock/internal/proto/wire"
)

// Apache acknowledges a write once a majority of its voters have logged it. So among the files
// of any majority that has stopped, the history that Apache itself would elect has every such write.

const (
	// maxTailBytes bounds what a take-over brings from files. It is in the log once for each voter.
	maxTailBytes = 64 << 20
	// tailWait is how long a member may take to read its Apache's files.
	tailWait = 5 * time.Second
)

// A tail is the end of one voter's history, or why that is not known.
type tail struct {
	Voter uint64 `json:"voter"`
	apachedata.Tail
	Problem string `json:"problem,omitempty"`
	// copied says that the files are a copy, which may be from before the voter stopped.
	copied bool
}

// reached returns the highest zxid that the voter can have shown to a client.
func (t *tail) reached() int64 { return max(t.Zxid, apachetxn.EpochStart(t.Epoch)) }

func readTail(ctx context.Context, files Files, after int64) *tail {
	found, err := apachedata.ReadTail(ctx, files.DataDir, files.LogDir, after, maxTailBytes)
	if err != nil {
		return &tail{Voter: files.Voter, Problem: err.Error()}
	}
	return &tail{Voter: files.Voter, Tail: found}
}

// readLocalTail returns nil unless the Apache on this host is stopped, both before and after its files are read.
func (f *Follower) readLocalTail(ctx context.Context, after int64) *tail {
	var server *observer.Server
	f.view(func() {
		if at := f.survey.find(f.cfg.Local.Voter); at != nil {
			server = &at.server
		}
	})
	ctx, cancel := context.WithTimeout(ctx, tailWait)
	defer cancel()
	stopped := func() bool { return server != nil && f.cfg.Dialer.Probe(ctx, *server).Condition == observer.Stopped }
	if stopped() {
		if t := readTail(ctx, f.cfg.Local, after); stopped() {
			return t
		}
	}
	return nil
}

// tails are those of stopped voters, by id.
type tails struct {
	after    int64
	stopped  []uint64
	byVoter  map[uint64]*tail
	problems []string
	// cutShort says that asking again at once may bring more.
	cutShort bool
}

func (ts *tails) add(t *tail) {
	switch {
	case t == nil || !slices.Contains(ts.stopped, t.Voter):
	case t.Problem != "":
		if problem := fmt.Sprintf("server %d: %s", t.Voter, t.Problem); !slices.Contains(ts.problems, problem) {
			ts.problems = append(ts.problems, problem)
		}
	default:
		ts.byVoter[t.Voter] = t
	}
}

// counted returns how many are known to be the voter's last word. A copy that ends before the
// state does may be of a voter that lagged, or may be old. With every voter's, the rest cover for it.
func (ts *tails) counted(voters int) (count int) {
	for _, t := range ts.byVoter {
		if !t.copied || t.Zxid >= ts.after || len(ts.byVoter) == voters {
			count++
		}
	}
	return count
}

// newest returns the history that Apache would go on from, or says what is missing.
func (ts *tails) newest(v *verdict) (newest *tail, missing string) {
	if counted := ts.counted(v.voters); counted < v.majority {
		for _, voter := range slices.Sorted(maps.Keys(ts.byVoter)) {
			if t := ts.byVoter[voter]; t.copied && t.Zxid < ts.after {
				ts.problems = append(ts.problems, fmt.Sprintf("the copy of server %d ends at %s, before Paddock's %s, so it may be old", voter, hex(t.Zxid), hex(ts.after)))
			}
		}
		return nil, strings.Join(append([]string{fmt.Sprintf(
			"Apache may have acknowledged writes that only its files have, since %s. That needs the files of %d stopped voters, and there are %d: "+
				"copy their myid and version-2 to this host and name each folder with --from, or start Apache again and move its clients first",
			cmp.Or(v.doubt, "a client may have come just before it stopped"), v.majority, counted)}, ts.problems...), "; ")
	}
	newest = slices.MaxFunc(slices.Collect(maps.Values(ts.byVoter)), func(a, b *tail) int {
		return cmp.Or(cmp.Compare(a.Epoch, b.Epoch), cmp.Compare(a.Zxid, b.Zxid), cmp.Compare(count(a.Joins), count(b.Joins)))
	})
	if !newest.Joins {
		return nil, fmt.Sprintf("the newest of Apache's files, of server %d, end at %s and do not go on from Paddock's %s: start Apache again, and let Paddock catch up",
			newest.Voter, hex(newest.Zxid), hex(ts.after))
	}
	if newest.reached() < v.reached {
		return nil, fmt.Sprintf("the newest of Apache's files, of server %d, end at %s, and Apache was seen at %s: copy them again, now that it is stopped",
			newest.Voter, hex(newest.Zxid), hex(v.reached))
	}
	var x apachetxn.Txn
	for last, records := ts.after, newest.Records; len(records) > 0; last, records = x.Zxid, records[1:] {
		if x.Decode(records[0]) != nil || !apachetxn.Follows(last, x.Zxid) {
			return nil, fmt.Sprintf("the files of server %d have a transaction after %s that cannot be read", newest.Voter, hex(last))
		} else if x.Op == wire.OpReconfig {
			return nil, "Apache's members were changing when it stopped, so its majority is not known: start Apache again, and let Paddock catch up"
		}
	}
	return newest, ""
}

func count(b bool) int {
	if b {
		return 1
	}
	return 0
}
