package follow_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/apache/apachetxn"
	"github.com/paddock-zk/paddock/internal/base/wake"
	"github.com/paddock-zk/paddock/internal/proto/control"
	"github.com/paddock-zk/paddock/internal/proto/wire"
	"github.com/paddock-zk/paddock/internal/server/follow"
	"github.com/paddock-zk/paddock/internal/server/member"
	"github.com/paddock-zk/paddock/internal/server/state"
	"github.com/paddock-zk/paddock/internal/testutil/cluster"
	"github.com/paddock-zk/paddock/internal/testutil/fakeapache"
)

func TestATakeOverKeepsClientsAndTheirWritesInFlight(t *testing.T) {
	for name, faults := range map[string]fakeapache.Faults{"never logged": {HoldProposals: true}, "committed": {StallLinks: true}} {
		t.Run(name, func(t *testing.T) {
			following(t, 3, func(w *world) {
				c, f := w.open(w.other()), w.finish(w.other(), control.Finish{})
				w.apache.SetFaults(faults)
				c.sendSets(5)
				w.apache.Stop(1, 2)
				stopped := time.Now()
				w.check(c.Send(set("/a", "6")))
				if c.receiveSets(6); time.Since(stopped) > time.Second {
					w.Errorf("writes paused for %v", time.Since(stopped))
				}
				if got := f.succeeds(); got.Zxid < got.ApacheZxid+1<<44 || got.Already || got.FromFiles > 0 {
					w.Errorf("the result is %+v", got)
				}
				if !w.finish(w.leader(), control.Finish{}).succeeds().Already {
					w.Error("a second finish did not say that there was nothing to do")
				}
			})
		})
	}
}

func TestClientsAreKeptThroughATakeOverThatComesLate(t *testing.T) {
	following(t, 3, func(w *world) {
		c := w.open(w.other())
		w.apache.Stop(1, 2, 3)
		c.sendSets(2)
		time.Sleep(8 * time.Second) // more than two of QuorumTimeout
		w.finish(w.leader(), control.Finish{From: w.copies(1, 2, 3)}).succeeds()
		c.receiveSets(2)
	})
}

// hideWrite has Apache acknowledge a write that reaches no link, and stop.
func (w *world) hideWrite() {
	c := w.onApache(3, 0)
	time.Sleep(time.Second)
	w.apache.SetFaults(fakeapache.Faults{StallLinks: true})
	w.writeOnApache(c, create("/hidden", wire.ModePersistent))
	time.Sleep(moment)
	w.apache.Stop(1, 2, 3)
}

func TestClientsLeftOnApacheNeedTheFilesOfAStoppedMajority(t *testing.T) {
	following(t, 3, func(w *world) {
		s := w.other()
		w.writeOnApache(w.onApache(1, 0), set("/a", "1"))
		w.contains(fmt.Sprint(w.status(s).Obstacles), "Apache still has clients")
		old, f := w.copies(1, 2, 3), w.finish(s, control.Finish{})
		w.hideWrite()
		f.refuses(time.Second, "files of 2 stopped voters, and there are 0")
		w.finish(s, control.Finish{From: w.copies(1, 1)}).refuses(0, "and there are 1")
		w.finish(s, control.Finish{From: []string{w.TempDir(), w.copies(1)[0]}}).refuses(0, "myid")
		w.finish(s, control.Finish{From: old[:2]}).refuses(0, "may be old")
		w.finish(s, control.Finish{From: old}).refuses(0, "do not go on from")
		if got := w.finish(s, control.Finish{From: w.copies(2, 3)}).succeeds(); got.FromFiles != 1 || !w.has(w.leader(), "/hidden") {
			w.Errorf("the result is %+v", got)
		}
	})
}

func TestAClientThatCameBetweenTwoProbesIsNotOverlooked(t *testing.T) {
	for phase := range 4 { // of the probes
		following(t, 1, func(w *world) {
			time.Sleep(5*time.Second + time.Duration(phase)*time.Second/2)
			w.apache.SetFaults(fakeapache.Faults{StallLinks: true})
			w.writeOnApache(w.onApache(1, 0), create("/hidden", wire.ModePersistent))
			time.Sleep(time.Second)
			w.apache.Stop(1, 2, 3)
			w.finish(w.members[0], control.Finish{}).refuses(0, "may have had clients")
		})
	}
}

// No probe can see a client that comes and writes in the instant before the stop.
func TestFilesAtHandAreReadEvenIfNoClientWasSeen(t *testing.T) {
	for _, local := range [][]uint64{nil, {1, 2, 3}, {2, 3}} {
		inWorld(t, func(w *world) {
			dirs, req := w.copies(1, 2, 3), control.Finish{}
			if w.readLocally(dirs, local...); local == nil {
				req.From = dirs
			}
			w.start(3)
			w.settle()
			f := w.finish(w.members[0], req)
			w.hideAWrite(dirs)
			w.apache.Stop(1, 2, 3)
			if got := f.succeeds(); got.FromFiles == 0 || !w.has(w.members[0], "/hidden") {
				w.Errorf("with files on the hosts of the members %v, the result is %+v", local, got)
			}
		})
	}
}

// hideAWrite has Apache acknowledge a write that only its files show, provided that it stops at once.
func (w *world) hideAWrite(dirs []string) {
	time.Sleep(5*time.Second + 7*time.Millisecond) // between two probes
	w.apache.SetFaults(fakeapache.Faults{StallLinks: true})
	w.writeOnApache(w.onApache(1, 0), create("/hidden", wire.ModePersistent))
	for i, dir := range dirs {
		w.check(w.apache.WriteFiles(i+1, dir))
	}
}

func TestFilesAtHandAreReadWhateverInterruptsTheAsking(t *testing.T) {
	const delay = 10 * time.Millisecond
	step := 2 * delay
	if testing.Short() {
		step = 10 * delay
	}
	cutOffFor := func(d time.Duration) func(*world) {
		return func(w *world) {
			w.group.Partition(w.members[0])
			time.Sleep(d)
			w.group.Heal()
		}
	}
	// Each acts at a moment after the stop of the first two voters.
	for name, interrupt := range map[string]func(*world){
		"the last voter stops":                        func(w *world) { w.apache.Stop(3) },
		"the finishing member is cut off briefly":     cutOffFor(300 * time.Millisecond),
		"the finishing member is cut off for a while": cutOffFor(600 * time.Millisecond),
		"the finishing member is cut off for long":    cutOffFor(7 * time.Second),
	} {
		for gap := time.Duration(0); gap <= 24*delay; gap += step {
			inWorld(t, func(w *world) {
				dirs := w.copies(1, 2, 3)
				w.readLocally(dirs, 1, 2, 3)
				w.start(3)
				w.settle()
				w.group.SetMessageFaults(func(_, _ uint64) []time.Duration { return []time.Duration{delay} })
				f := w.finish(w.members[0], control.Finish{})
				w.hideAWrite(dirs)
				w.apache.Stop(1, 2)
				time.Sleep(gap)
				interrupt(w)
				if err := f.end(time.Minute); err != nil || !w.has(w.members[0], "/hidden") {
					w.Errorf("if %s after %v, the write is lost, or the finish ends in %v", name, gap, err)
				}
			})
		}
	}
}

func TestFilesAreReadFromAMemberThatWasAwayWhenTheWaitBegan(t *testing.T) {
	inWorld(t, func(w *world) {
		dirs := w.copies(1, 2, 3)
		w.readLocally(dirs, 1, 3)
		w.start(3)
		w.settle()
		w.check(w.members[2].Stop())
		f := w.finish(w.members[0], control.Finish{})
		w.check(w.members[2].Start(w.Context()))
		w.settle()
		w.hideAWrite(dirs)
		w.apache.Stop(1, 2, 3)
		if got := f.succeeds(); !w.has(w.members[0], "/hidden") {
			w.Errorf("the write is lost: %+v", got)
		}
	})
}

func TestAMemberThatIsStillReadingItsFilesIsNotTakenToBeDown(t *testing.T) {
	inWorld(t, func(w *world) {
		dirs := w.copies(1, 2, 3)
		w.readLocally(dirs, 1, 3)
		var slow atomic.Bool
		withFiles := w.configure
		w.configure = func(cfg *member.Config) {
			if withFiles(cfg); cfg.Replica.ID == 3 { // which probes its Apache before and after it reads
				cfg.Follow.Dialer.Dial = func(ctx context.Context, addr string) (net.Conn, error) {
					if slow.Load() {
						wake.Sleep(ctx, 400*time.Millisecond)
					}
					return w.apache.Dial(ctx, addr)
				}
			}
		}
		w.start(3)
		w.settle()
		f := w.finish(w.members[0], control.Finish{})
		w.hideAWrite(dirs)
		slow.Store(true)
		w.apache.Stop(1, 2)
		time.Sleep(moment)
		w.apache.Stop(3)
		if err := f.end(time.Minute); err != nil || !w.has(w.members[0], "/hidden") {
			w.Errorf("the write is lost, or the finish ends in %v", err)
		}
	})
}

// readLocally gives these members the files of the Apache with the same id.
func (w *world) readLocally(dirs []string, members ...uint64) {
	w.configure = func(cfg *member.Config) {
		if id := cfg.Replica.ID; slices.Contains(members, id) {
			cfg.Follow.Local = follow.Files{Voter: id, DataDir: dirs[id-1]}
		}
	}
}

func TestTooFewCopiesAreRefusedEvenIfNoClientWasSeen(t *testing.T) {
	following(t, 1, func(w *world) {
		f := w.finish(w.members[0], control.Finish{From: w.copies(1)})
		time.Sleep(5 * time.Second)
		w.apache.Stop(1, 2, 3)
		f.refuses(time.Second, "just before it stopped")
	})
}

func TestFilesThatAreNotNeededAreNotAwaitedFromAMemberThatIsDown(t *testing.T) {
	inWorld(t, func(w *world) {
		w.readLocally(w.copies(1, 2, 3), 1, 3)
		w.start(3)
		w.settle()
		w.check(w.members[2].Stop())
		f := w.finish(w.members[0], control.Finish{})
		time.Sleep(5 * time.Second)
		w.apache.Stop(1, 2, 3)
		stopped := time.Now()
		if f.succeeds(); time.Since(stopped) > time.Second {
			w.Errorf("the take-over took %v", time.Since(stopped))
		}
		w.contains(w.logged(), "too few of Apache's files")
		w.contains(w.logged(), "member 3 does not answer")
	})
}

func TestCopiesFromBeforeWhatApacheHasShownAreRefused(t *testing.T) {
	following(t, 1, func(w *world) {
		c := w.onApache(1, 0)
		f := w.finish(w.members[0], control.Finish{From: w.copies(1, 2)})
		w.apache.SetFaults(fakeapache.Faults{StallLinks: true})
		w.writeOnApache(c, create("/hidden", wire.ModePersistent))
		time.Sleep(time.Second)
		w.apache.Stop(1, 2)
		f.refuses(time.Second, "copy them again")
	})
}

func TestMembersReadTheFilesOnTheirOwnHostsAndTakeTheNewest(t *testing.T) {
	inWorld(t, func(w *world) {
		dirs := w.copies(1, 2, 3)
		w.readLocally(dirs, 1, 2, 3)
		w.start(3)
		w.settle()
		w.apache.Stop(2) // so its files lag
		w.hideWrite()
		for i, dir := range dirs {
			w.check(w.apache.WriteFiles(i+1, dir))
		}
		w.check(w.members[2].Stop())
		w.apache.SetFaults(fakeapache.Faults{})
		w.apache.Start(1) // at first the finish waits for the files of server 3, whose member is down
		f := w.finish(w.members[1], control.Finish{})
		w.apache.Stop(1)
		if got := f.succeeds(); got.FromFiles != 1 || !w.has(w.members[0], "/hidden") {
			w.Errorf("the result is %+v", got)
		}
	})
}

func TestATakeOverWaitsUntilApachesLeaderAnswersNoMoreSyncs(t *testing.T) {
	for _, unreachable := range []int{0, 1} {
		following(t, 1, func(w *world) {
			w.onApache(1, 0)
			w.apache.SetFaults(fakeapache.Faults{Linger: true, Unreachable: unreachable})
			time.Sleep(6 * time.Second)
			w.apache.Stop(2, 3)
			w.finish(w.members[0], control.Finish{From: w.copies(2, 3)}).refuses(time.Second, "could read old data")
			f := w.finish(w.members[0], control.Finish{From: w.copies(2, 3)})
			if unreachable == 0 {
				w.apache.Depose()
			}
			f.succeeds()
		})
	}
}

func TestFilesThatDoNotFitChangeNothing(t *testing.T) {
	following(t, 1, func(w *world) {
		c := w.onApache(1, 0)
		w.settle()
		want := w.apache.Nodes()
		w.apache.SetFaults(fakeapache.Faults{StallLinks: true})
		w.writeOnApache(c, create("/fits", wire.ModePersistent))
		w.apache.SetFaults(fakeapache.Faults{StallLinks: true, Alter: func(x *apachetxn.Txn) { x.Changes[0].Path = "/a" }})
		w.writeOnApache(c, create("/b", wire.ModePersistent))
		w.apache.Stop(1, 2)
		w.contains(fmt.Sprint(w.finish(w.members[0], control.Finish{From: w.copies(1, 2)}).end(0)), "have differed")
		w.checkTrees(want)
	})
}

func TestAFinishWaitsUntilAMajorityIsShownToBeStopped(t *testing.T) {
	following(t, 1, func(w *world) {
		s := w.members[0]
		f := w.finish(s, control.Finish{})
		w.contains(fmt.Sprint(w.finish(s, control.Finish{}).end(0)), "another migrate finish")
		for id := 1; id <= 3; id++ { // a rolling restart
			w.apache.Stop(id)
			time.Sleep(time.Second)
			w.apache.Start(id)
		}
		w.apache.Stop(1)
		f.refuses(time.Second, "must be stopped, which is 1 more")

		w.apache.SetFaults(fakeapache.Faults{Unreachable: 2})
		w.apache.Stop(2)
		w.finish(s, control.Finish{}).refuses(3*time.Second, "server 2 at apache2:2181 is unreachable")
		w.apache.Stop(3) // the one that cannot be seen may have had clients
		w.finish(s, control.Finish{}).refuses(lagTimeout, "its server 2 is unreachable")
	})
}

func TestAFinishSpeaksOnlyOfFreshProbes(t *testing.T) {
	following(t, 1, func(w *world) {
		w.onApache(2, 0)
		w.apache.Stop(3)
		time.Sleep(3 * time.Second)
		w.apache.Start(3)
		f := w.finish(w.members[0], control.Finish{})
		if f.refuses(0, "server 3 at apache3:2181 is serving"); len(f.said) != 1 {
			w.Errorf("it said %q", f.said)
		}
	})
}

func TestAServerThatHasClientsIsSeldomProbed(t *testing.T) {
	following(t, 1, func(w *world) {
		w.onApache(1, 0)
		w.onApache(2, 0)
		w.onApache(3, 0)
		time.Sleep(2 * time.Second)
		before := w.apache.Counts().Probes
		if time.Sleep(20 * time.Second); w.apache.Counts().Probes-before > 20 {
			w.Errorf("%d probes in 20 s", w.apache.Counts().Probes-before)
		}
	})
}

func TestAWrongAddressDoesNotPassForAStoppedServer(t *testing.T) {
	for _, wrong := range [][]int{{3}, {2, 3}} {
		inWorld(t, func(w *world) {
			w.misdirect(wrong...)
			w.start(1)
			w.settle()
			f := w.finish(w.members[0], control.Finish{})
			w.apache.Stop(1) // the other two elect a leader
			f.refuses(2*lagTimeout, "never seen it run")
		})
	}
}

func TestAVoterThatWasStoppedAllAlongCountsOnceNoneServes(t *testing.T) {
	inWorld(t, func(w *world) {
		w.apache.Stop(3)
		w.start(1)
		w.settle()
		f := w.finish(w.members[0], control.Finish{})
		w.apache.Stop(1)
		time.Sleep(lagTimeout)
		f.succeeds()
	})
}

func TestNothingButAWaitingFinishStartsATakeOver(t *testing.T) {
	following(t, 3, func(w *world) {
		c := w.open(w.other())
		w.finish(w.leader(), control.Finish{}).refuses(0, "which is 2 more")
		w.apache.Stop(1, 2, 3)
		c.sendSets(1)
		c.expectClosed()
		w.expectPhase(state.Following)
		w.apache.Start(1, 2, 3)
		w.settle()
		w.resume(w.other(), c.Resume()).expectA("", 0)
	})
}

func TestAFinishThatIsCalledOffSaysSoOnlyIfNothingCanFollow(t *testing.T) {
	outcomes := map[string]int{}
	for step := range 6 {
		following(t, 3, func(w *world) {
			s := w.other()
			w.beginTakeOver(s, step, func(f *finish) {
				w.group.Partition(s)
				err := f.end(0)
				w.group.Heal()
				time.Sleep(3 * time.Second)
				if outcomes[fmt.Sprintf("%.30v", err)]++; errors.Is(err, context.Canceled) {
					w.expectPhase(state.Following)
				} else if err == nil {
					w.expectPhase(state.TookOver)
				}
			})
		})
	}
	if len(outcomes) < 2 {
		t.Errorf("the outcomes are %v", outcomes)
	}
}

// beginTakeOver starts a finish with files, and interrupts it after so many steps of Paddock's network.
func (w *world) beginTakeOver(s *cluster.Server, steps int, interrupt func(*finish)) {
	const delay = 5 * time.Millisecond
	w.hideWrite()
	from := w.copies(1, 2)
	time.Sleep(moment)
	w.group.SetMessageFaults(func(_, _ uint64) []time.Duration { return []time.Duration{delay} })
	f := w.beginFinish(s, control.Finish{From: from})
	time.Sleep(time.Duration(steps) * 3 * delay)
	interrupt(f)
}

func TestACrashAtEachStepOfATakeOverLeavesOneHistory(t *testing.T) {
	phases := map[state.Phase]int{}
	for step := range 18 {
		following(t, 3, func(w *world) {
			s := w.other()
			victims := [...][]*cluster.Server{{s}, {w.leader()}, w.members}[step%3]
			w.beginTakeOver(s, step/3, func(f *finish) {
				for _, victim := range victims {
					victim.Crash(uint64(step))
				}
				_ = f.end(0) // it may not know the outcome
			})
			for _, victim := range victims {
				w.check(victim.Start(w.Context()))
			}
			time.Sleep(2 * time.Second)
			phase := w.phase(w.leader())
			phases[phase]++
			if w.expectPhase(phase); !w.all(func(m *member.Core) bool { return m.Store.Digest() == w.leader().Core().Store.Digest() }) {
				w.Fatal("the members differ")
			}
			if w.has(s, "/hidden") != (phase == state.TookOver) {
				w.Fatalf("in the phase %d, the write from the files does not go with the take-over", phase)
			}
			w.finish(s, control.Finish{From: w.copies(2, 3)}).succeeds()
			w.open(s).expect(wire.NodeExists, create("/hidden", wire.ModePersistent))
		})
	}
	if phases[state.Following] == 0 || phases[state.TookOver] == 0 {
		t.Errorf("the crashes left the phases %v", phases)
	}
}

func TestApachesReturnRaisesTheAlarmAndIsNotFollowed(t *testing.T) {
	following(t, 1, func(w *world) {
		s := w.members[0]
		f := w.finish(s, control.Finish{})
		w.apache.Stop(1, 2)
		f.succeeds()
		if time.Sleep(2 * lagTimeout); s.Core().Problem() != "" {
			w.Fatalf("a minority that was left running gives %q", s.Core().Problem())
		}
		attempts := w.apache.Counts().Attempts
		w.apache.Start(1)
		for range 2 {
			time.Sleep(lagTimeout)
			w.contains(w.status(s).Alarm, "running again")
			if w.contains(w.logged(), "ALARM"); !s.Core().Follower.Gauges().Alarm || w.apache.Counts().Attempts != attempts {
				w.Fatal("the metric is not set, or it has tried to attach")
			}
			w.open(s).expect(wire.OK, set("/a", ""))
			w.restart(s)
		}
		w.apache.Stop(1, 3)
		if time.Sleep(lagTimeout); w.status(s).Alarm != "" {
			w.Error("the alarm goes on")
		}
	})
}

// A service manager starts a process again sooner than the next probe comes.
func TestAVoterThatReturnsAtOnceAfterTheTakeOverRaisesTheAlarm(t *testing.T) {
	following(t, 3, func(w *world) {
		f := w.finish(w.members[0], control.Finish{})
		w.apache.Stop(1, 2, 3)
		w.eventually("the take-over", func() bool {
			return w.all(func(m *member.Core) bool { return m.Follower.Gauges().Phase == state.TookOver })
		})
		w.apache.Start(1)
		f.succeeds()
		time.Sleep(3 * time.Second)
		for _, s := range w.members {
			w.contains(w.status(s).Alarm, "server 1")
		}
	})
}

// The take-over needs only a majority stopped, so the last voter may be stopped after it, and briefly.
func TestTheLastVoterRaisesTheAlarmIfItIsStoppedLateAndReturns(t *testing.T) {
	for _, late := range []time.Duration{100 * time.Millisecond, time.Minute} {
		following(t, 1, func(w *world) {
			s := w.members[0]
			f := w.finish(s, control.Finish{})
			w.apache.Stop(2, 3)
			w.eventually("the take-over", func() bool { return w.phase(s) == state.TookOver })
			time.Sleep(late)
			w.apache.Stop(1)
			if late < time.Second {
				time.Sleep(200 * time.Millisecond)
			} else { // the probes are far apart by now, but an operator's count too
				w.contains(w.status(s).Apache[0].State, "stopped")
			}
			w.apache.Start(1)
			f.succeeds()
			time.Sleep(3 * time.Second)
			w.contains(w.status(s).Alarm, "server 1")
		})
	}
}

func TestARestartBeforeTheTakeOverIsNoCauseForAlarm(t *testing.T) {
	following(t, 1, func(w *world) {
		s := w.members[0]
		w.apache.Stop(3)
		time.Sleep(lagTimeout)
		w.apache.Start(3)
		time.Sleep(lagTimeout)
		f := w.finish(s, control.Finish{})
		w.apache.Stop(1, 2)
		f.succeeds()
		if time.Sleep(2 * lagTimeout); w.status(s).Alarm != "" {
			w.Errorf("a voter that was left running gives %q", w.status(s).Alarm)
		}
	})
}

func TestApachesPortsAreHeldOnlyWhileItHasNoNeedOfThem(t *testing.T) {
	inWorld(t, func(w *world) {
		w.configure = func(cfg *member.Config) { cfg.Follow.Local = follow.Files{Voter: 3} }
		w.start(1)
		w.settle()
		expect := func(after time.Duration, want bool) {
			w.Helper()
			var got bool
			for end := time.Now().Add(after); time.Now().Before(end); time.Sleep(moment) { // as the server asks
				got = w.members[0].Core().Follower.MayHoldPorts()
			}
			if got != want {
				w.Fatalf("it may hold them: %v", got)
			}
		}
		expect(11*time.Second, false)
		w.apache.Stop(3)
		expect(9*time.Second, false)
		expect(4*time.Second, true)
		w.apache.Stop(2) // Apache needs its server 3 now
		expect(5*time.Second, false)
		w.finish(w.members[0], control.Finish{}).succeeds()
		expect(moment, true)
	})
}
