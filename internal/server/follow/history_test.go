package follow_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/paddock-zk/paddock/internal/proto/control"
	"github.com/paddock-zk/paddock/internal/proto/wire"
	"github.com/paddock-zk/paddock/internal/testutil/cluster"
)

// changes describes a member's history of /a and all below it.
func (w *world) changes(s *cluster.Server) (lines []string, covered control.Coverage) {
	w.Helper()
	covered, err := s.Core().History.Log(w.Context(), control.LogQuery{Path: "/a", Recursive: true}, func(batch []control.LogEntry) error {
		for _, e := range batch {
			if c := e.Change; c != nil {
				lines = append(lines, fmt.Sprintf("%s %s %s %#x", c.Cause, c.Op, c.Path, c.Session))
			} else {
				lines = append(lines, "gap: "+e.Gap.Reason)
			}
		}
		return nil
	})
	w.check(err)
	return lines, covered
}

func TestTheHistoryHasApachesChangesOnceAndOutlastsTheTakeOver(t *testing.T) {
	following(t, 3, func(w *world) {
		// The first copy and the members' first write of /zookeeper/config reach the log in either
		// order. The history has a gap after that write, or else begins with the copy.
		want := []string{"gap: the server took a new copy of Apache's data"}
		if _, covered := w.changes(w.leader()); covered.From.Zxid == w.leader().Core().Store.Zxid() {
			w.contains(covered.Reason, "began to record here")
			want = nil
		}
		made := func(session int64, changes ...string) {
			w.Helper()
			for _, change := range changes {
				want = append(want, fmt.Sprintf("%s %#x", change, session))
			}
			for _, s := range w.members {
				if got, covered := w.changes(s); !slices.Equal(got, want) || covered.To.Behind {
					w.Fatalf("member %d has %q, %+v; want %q", s.ID, got, covered, want)
				}
			}
		}
		there := w.onApache(1, 0)
		w.writeOnApache(there, set("/a", "good"), create("/a/e", wire.ModeEphemeral), wire.Request{Op: wire.OpCloseSession})
		there.Leave()
		made(there.Session, "apache setData /a", "apache create /a/e", "apache delete /a/e")
		good := control.RevertQuery{Path: "/a", To: control.Moment{Zxid: w.leader().Core().Store.Zxid()}}

		w.apache.BreakLinks()
		w.restart(w.leader())
		w.settle()
		s := w.other()
		c, history := w.open(s), s.Core().History
		c.expect(wire.OK, set("/a", "bad"))
		made(c.Session.SessionID, "apache setData /a")
		plan, err := history.Plan(w.Context(), good, func([]control.RevertStep) error { return nil })
		w.check(err)
		_, err = history.Revert(w.Context(), plan, nil)
		w.contains(fmt.Sprint(err), "follows Apache")

		f := w.finish(s, control.Finish{})
		w.apache.Stop(1, 2)
		c.expect(wire.OK, create("/b", wire.ModePersistent))
		f.succeeds()
		_, err = history.Revert(w.Context(), plan, nil)
		w.check(err)
		c.expectA("good", 3)
		made(0, "operator setData /a")
	})
}
