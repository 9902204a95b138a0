package sim

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/raft/membership"
)

// Which seed shows a bug changes with every change to the code. So each test here sets up
// what a seed once found, and a patch in testdata/planted puts the bug back and names the test.

func quietScenario(voters int) Scenario {
	return Scenario{
		Seed: 1, Voters: voters, SnapshotEntries: 100_000, SnapshotBytes: 64 << 20,
		LinkRate: 1000 * mbit, Delay: 5 * ms, Fsync: 4 * ms, DiskRate: 200 * mb, Pause: 100 * ms, Duration: 5 * time.Second,
	}
}

// script runs an ensemble whose only faults are those that steps makes.
func script(t *testing.T, voters int, steps func(w *world, leader, follower *host)) {
	w := newWorld(t, quietScenario(voters), nil)
	if w.start() {
		w.scenario.Faults = []Fault{"scripted"}
		w.runUntil(w.now + time.Second)
		leader := w.leader().host
		steps(w, leader, w.host(leader.id%uint64(voters)+1))
		w.finish()
	}
	passed(t, w.scenario.Seed, w.result)
}

func TestAFollowerThatIsSlowToAnswerAProbeGetsItsEntriesOnce(t *testing.T) {
	script(t, 3, func(w *world, _, follower *host) {
		follower.crash(300 * ms)
		follower.disk.stalled.extend(w, 3*time.Second)
	})
}

func TestALeaderThatForgetsAChangeOfMembersIsElectedAgain(t *testing.T) {
	script(t, 2, func(w *world, leader, follower *host) {
		w.operator.ask(leader.process.front.clients[0], []membership.Server{server(leader.id, false), server(follower.id, true)})
		for w.history.lastChange == 0 && w.loaded() {
			w.step(w.loadEnds)
		}
		// The follower learns that it has lost its vote, and gets entries that the leader never saves.
		leader.disk.stalled.extend(w, time.Second)
		w.runUntil(w.now + 900*ms)
		leader.losePower(200 * ms)
		_, leaderHas := leader.disk.Bounds()
		if _, followerHas := follower.disk.Bounds(); leader.disk.commit >= w.history.lastChange || followerHas <= leaderHas {
			t.Fatalf("the leader has %d entries and knows %d to be committed; the follower has %d, and the change is entry %d",
				leaderHas, leader.disk.commit, followerHas, w.history.lastChange)
		}
	})
}

func TestTwoEmptiedMembersWaitForTheThird(t *testing.T) {
	w := newWorld(t, quietScenario(3), nil)
	w.start()
	w.scenario.Faults = []Fault{"scripted"}
	w.runUntil(w.now + time.Second)
	w.host(3).losePower(time.Minute)
	for _, h := range w.hosts[:2] {
		h.crash(0)
		h.disk = newDisk(h)
	}
	w.runUntil(w.now + 50*time.Second)
	for _, h := range w.hosts[:2] {
		if status := h.process.node.Status(); status.Cluster != 0 || !strings.Contains(status.Problem, "waiting for the servers [3]") {
			t.Errorf("server %d is in cluster %x, with the problem %q", h.id, status.Cluster, status.Problem)
		}
	}
	w.runUntil(w.now + 30*time.Second)
	if emptied := w.host(3).process.node.Status().Emptied; !slices.Equal(emptied, []uint64{1, 2}) || w.leader() != nil {
		t.Errorf("the third sees that %v were emptied; there is a leader: %t", emptied, w.leader() != nil)
	}
	passed(t, w.scenario.Seed, w.result)
}

func TestLateAcknowledgementsDoNotFillTheQueueOfALinkThatIsDown(t *testing.T) {
	script(t, 3, func(w *world, leader, follower *host) {
		w.scenario.CutsRefuse = true
		// The follower's acknowledgements wait in the network, while the leader's connection fails.
		w.network.cut(follower, leader, 2*time.Second)
		w.runUntil(w.now + 1500*ms)
		w.network.cut(leader, follower, 500*ms)
		leader.process.links[follower.id].conn.closeSender()
	})
}

func TestANewVoterCountsAfterTwoPowerLossesAndAnEmptiedDisk(t *testing.T) {
	script(t, 3, func(w *world, leader, follower *host) {
		third := w.host(6 - leader.id - follower.id)
		w.quiet = true // a client's write would save the commit index
		w.operator.replaceDisk(follower, 0)
		hasItsVoteAgain := func() bool {
			return follower.process != nil && follower.process.node.Status().Settled && leader.process.node.Status().Settled
		}
		for !hasItsVoteAgain() && w.loaded() {
			w.step(w.loadEnds)
		}
		if !hasItsVoteAgain() {
			t.Fatal("the emptied member has not become a voter")
		}
		w.quiet = false
		leader.losePower(200 * ms)
		follower.losePower(200 * ms)
		third.crash(0)
		third.disk = newDisk(third)
	})
}
