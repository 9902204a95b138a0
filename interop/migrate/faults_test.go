package migrate_test

import (
	"fmt"
	"slices"
	"strings"

	"github.com/paddock-zk/paddock/internal/proto/control"
	"github.com/paddock-zk/paddock/internal/proto/wire"
	"github.com/paddock-zk/paddock/internal/testutil/testenv"
	"github.com/paddock-zk/paddock/zk"
)

func (m *move) leaderOf(side testenv.Kind) *testenv.Server {
	m.t.Helper()
	if side == testenv.Apache {
		return m.apache.Leader(m.t)
	}
	return m.paddockLeader()
}

// copyThroughACrash starts Paddock, and kills a leader as soon as it has begun its part of the first copy.
func (m *move) copyThroughACrash(side testenv.Kind) {
	m.t.Helper()
	creates, deletes := bulk()
	sender := m.apache.Leader(m.t)
	write(m.t, sender, creates...)
	m.launch(m.paddock.Servers...)
	testenv.Eventually(m.t, "the copy to begin", func() bool {
		if side == testenv.Apache {
			return strings.Contains(sender.Log(), "Sending snapshot last zxid of peer is 0xffffffffffffffff")
		}
		return strings.Contains(m.paddockLog(), "copying Apache's data")
	})
	if side == testenv.Paddock {
		sender = m.paddockLeader()
	}
	sender.Kill()
	m.t.Logf("copies that had ended by then: %d", m.copies())
	m.launch(sender)
	m.apache.Start(m.t)
	m.awaitFollowing()
	m.survived(fmt.Sprint(side, "'s leader killed in the first copy"))
	write(m.t, m.apache.Leader(m.t), deletes...)
}

func (m *move) copies() int { return strings.Count(m.paddockLog(), "copied Apache's data") }

// crashLeader has the others go on without it, and then starts it again.
func (m *move) crashLeader(side testenv.Kind, when string) {
	m.t.Helper()
	leader := m.leaderOf(side)
	leader.Kill()
	m.awaitProgress()
	m.launch(leader)
	m.apache.Start(m.t)
	m.awaitFollowing()
	m.survived(fmt.Sprint(side, "'s leader killed ", when))
}

// withoutOldWrites makes Apache send its whole tree to a learner that is over 500 writes behind.
func withoutOldWrites() testenv.Option { return testenv.Property("zookeeper.snapshotSizeFactor", "-1") }

// resync needs withoutOldWrites, and the crew on Apache.
func (m *move) resync() {
	m.t.Helper()
	kill(m.paddock.Servers...)
	before := m.copies()
	write(m.t, m.apache.Leader(m.t), slices.Repeat([]wire.Request{{Op: wire.OpSetData, Path: "/crew", Version: -1}}, 600)...)
	m.launch(m.paddock.Servers...)
	m.awaitFollowing()
	if m.copies() == before {
		m.t.Fatal("Paddock has caught up without a new copy")
	}
}

// reconfigure takes a follower out of Apache's ensemble and puts it back, through Paddock.
func (m *move) reconfigure() {
	m.t.Helper()
	c, s := connect(m.t, m.paddock.ConnectString(), asSuperUser()), m.apache.Follower(m.t)
	defer c.Close()
	for i, change := range []zk.Reconfig{{Leaving: []int64{int64(s.ID)}}, {Joining: []string{s.Member}}} {
		testenv.Eventually(m.t, "the reconfig", func() bool {
			config, err := c.Reconfig(m.t.Context(), change, -1)
			return err == nil && len(config.Members) == 2+i
		})
		m.awaitStatus(m.paddock.Servers[0], "the new members to show", func(s status) bool { return len(s.Apache) == 2+i })
	}
	m.apache.Start(m.t)
	m.awaitFollowing()
	m.survived("reconfig")
}

// requireNoTakeOverFromAFrozenMajority stops one voter and freezes another while a finish waits, and calls that off.
func (m *move) requireNoTakeOverFromAFrozenMajority() {
	m.t.Helper()
	voters, finish := m.leaderLast(), m.beginFinish(m.paddock.Servers[0])
	voters[1].Freeze(m.t)
	voters[0].Kill()
	finish.Expect(m.t, voters[1].Addr+" is unreachable")
	m.callOff(finish)
	// Now a majority does stop, with nobody waiting for that.
	voters[1].Kill()
	m.launch(voters...)
	m.apache.Start(m.t)
	m.awaitFollowing()
	m.requirePhase(control.PhaseFollowing)
	m.survived("finish called off")
}

// requireAlarm starts one of Apache's servers after the take-over, and stops it.
func (m *move) requireAlarm() {
	m.t.Helper()
	s := m.paddock.Servers[0]
	// The take-over needs only a majority stopped. The last voter, if it is back before any probe
	// has missed it, is the same as one that was left running.
	m.awaitStatus(s, "the voter to be found stopped", func(s status) bool { return len(s.Apache) > 0 && s.Apache[0].State == "stopped" })
	m.launch(m.apache.Servers[0])
	m.awaitStatus(s, "the alarm", func(s status) bool { return s.Alarm != "" })
	metrics, err := s.Word("mntr")
	if check(m.t, err); !strings.Contains(metrics, "migration_alarm\t1") || !strings.Contains(s.Log(), "ALARM") {
		m.t.Errorf("the metrics or the log have no alarm:\n%s", metrics)
	}
	m.apache.Servers[0].Kill()
	m.awaitStatus(s, "the alarm to end", func(s status) bool { return s.Alarm == "" })
}
