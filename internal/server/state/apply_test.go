package state_test

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/proto/wire"
	"github.com/paddock-zk/paddock/internal/proto/zpath"
	"github.com/paddock-zk/paddock/internal/server/acl"
	"github.com/paddock-zk/paddock/internal/server/state"
	"github.com/paddock-zk/paddock/internal/server/tree"
)

func TestResumeShutsOutTheOldConnection(t *testing.T) {
	m := newMachine(t)
	resume := &state.Resume{Session: m.write.Session, Timeout: time.Minute}
	if got := m.apply(resume); got.Reply.Code != wire.OK || got.Generation != 1 {
		t.Fatalf("resume: %+v", got)
	}
	zxid := m.Zxid()
	m.expect(wire.SessionMoved, create("/old", wire.ModePersistent))
	if got := m.apply(resume).Reply.Code; got != wire.SessionMoved || m.Zxid() != zxid {
		t.Errorf("a resume that was held up: %v, zxid %d", got, m.Zxid())
	}
	m.write.Generation = 1
	m.expect(wire.OK, create("/new", wire.ModePersistent))
}

func TestExpiryCountsOnlyInItsTermAndGeneration(t *testing.T) {
	m := newMachine(t)
	m.expect(wire.OK, create("/e", wire.ModeEphemeral))
	m.apply(&state.Expire{Session: m.write.Session, Term: term - 1})
	m.apply(&state.Expire{Session: m.write.Session, Term: term, Generation: -1})
	m.expect(wire.OK, set("/e", "alive"))
	if got := m.apply(&state.Expire{Session: m.write.Session, Term: term}); got.Kind != state.Expired || m.Tree().Get("/e") != nil {
		t.Fatalf("outcome %+v", got)
	}
	m.expect(wire.SessionExpired, create("/e", wire.ModeEphemeral))
}

func TestSessionIDsAreNotReusedWhenTheClockGoesBack(t *testing.T) {
	m := newMachine(t)
	m.expect(wire.OK, wire.Request{Op: wire.OpCloseSession})
	if id := m.apply(&state.Open{Server: 1, Time: 999}).Session; id != m.write.Session+1 || id>>56 != 1 {
		t.Errorf("session %#x follows %#x", id, m.write.Session)
	}
}

func TestSequenceAtItsLimitIsRefusedNotRepeated(t *testing.T) {
	m := newMachine(t)
	if err := m.ImportNode("/q", tree.Node{Creates: math.MaxInt32 - 1}, wire.OpenACL()); err != nil {
		t.Fatal(err)
	}
	last := m.expect(wire.OK, create("/q/n", wire.ModePersistentSequential)).Path
	m.expect(wire.OK, remove(last))
	m.expect(wire.OK, create("/q/plain", wire.ModePersistent))
	m.expect(wire.BadArguments, create("/q/n", wire.ModePersistentSequential))
	if last != "/q/n2147483646" || !strings.Contains(m.log.String(), "every sequence number") {
		t.Errorf("last %q, log %q", last, m.log.String())
	}
}

func TestReapChecksAgainWhenItIsApplied(t *testing.T) {
	m := newMachine(t)
	for _, req := range []wire.Request{
		create("/unused", wire.ModeContainer), create("/used", wire.ModeContainer), create("/used/child", wire.ModePersistent),
		remove("/used/child"), create("/timed", wire.ModeTTL),
	} {
		m.expect(wire.OK, req)
	}
	for now, want := range map[int64][]string{1100: {"/used"}, 1101: {"/used", "/timed"}, 2001: {"/used", "/timed", "/unused"}} {
		if got := slices.Collect(m.Snapshot().Expired(now, time.Second)); !slices.Equal(got, want) {
			t.Errorf("at %d: %q, want %q", now, got, want)
		}
	}
	m.write.Time = 1100
	m.expect(wire.OK, set("/timed", "renewed"))
	m.expect(wire.OK, create("/used/child", wire.ModePersistent))
	for _, path := range []string{"/used", "/timed", "/unused", "/missing", zpath.Root} {
		if got := m.apply(&state.Reap{Path: path, Time: 1150}); len(got.Changes) > 0 {
			t.Errorf("reaped %s", path)
		}
	}
	if m.apply(&state.Reap{Path: "/timed", Time: 1201}); m.Tree().Get("/timed") != nil {
		t.Error("/timed outlived its time")
	}
}

func TestQuota(t *testing.T) {
	m := newMachine(t)
	for _, path := range []string{"/q", "/q/a", zpath.Quota + "/q", tree.LimitsPath("/q"), tree.UsagePath("/q")} {
		m.expect(wire.OK, create(path, wire.ModePersistent))
	}
	m.expect(wire.OK, set(tree.LimitsPath("/q"), "count=2,bytes=1=;byteHardLimit=5;countHardLimit=-1"))
	m.expect(wire.OK, set("/q/a", "12345"))
	m.expect(wire.QuotaExceeded, set("/q", "6"))
	if m.log.Len() > 0 {
		t.Errorf("a soft limit counted beside a hard one: %s", &m.log)
	}
	m.expect(wire.OK, create("/q/b", wire.ModeEphemeral))
	if !strings.Contains(m.log.String(), "soft quota exceeded") {
		t.Error("passing the soft limit was not logged")
	}
	m.write.Rules &^= state.EnforceQuota
	m.expect(wire.OK, set("/q", "6"))
	m.expect(wire.OK, wire.Request{Op: wire.OpCloseSession})
	if n := m.Tree().Get(tree.UsagePath("/q")); string(n.Data) != "count=2,bytes=6" || n.Version != 0 {
		t.Errorf("usage %q, version %d", n.Data, n.Version)
	}
}

func TestReconfigChecksInApachesOrder(t *testing.T) {
	m := newMachine(t)
	change := func(want wire.Code, health state.Health, c wire.Reconfig) wire.Reply {
		t.Helper()
		m.write.Health = health.Append(nil)
		return m.expect(want, wire.Request{Op: wire.OpReconfig, Reconfig: &c})
	}
	well, dropThird := state.Health{Settled: true, Live: []uint64{1, 2}}, wire.Reconfig{Leaving: new("3"), From: -1}
	change(wire.Unimplemented, well, dropThird)
	m.apply(&state.Bootstrap{Members: "server.1=a:1:2;3\nserver.2=b:1:2;3\nserver.3=c:1:2;3", Time: 1000})
	m.apply(&state.Bootstrap{Members: "server.9=a:1:2;3"})

	change(wire.ReconfigInProgress, state.Health{}, wire.Reconfig{From: 77})
	change(wire.BadVersion, well, wire.Reconfig{Joining: new("nonsense"), From: 77})
	change(wire.BadArguments, well, wire.Reconfig{Joining: new("nonsense"), From: -1})
	change(wire.MarshallingError, well, wire.Reconfig{Leaving: new("x"), From: -1})
	change(wire.BadArguments, well, wire.Reconfig{Leaving: new("2,3"), From: -1})
	change(wire.NewConfigNoQuorum, well, wire.Reconfig{Leaving: new("2"), From: -1})
	change(wire.NoAuth, well, dropThird)

	m.write.Rules |= state.Unchecked
	m.write.Time += state.SettleTime.Milliseconds()
	reply := change(wire.OK, state.Health{Live: well.Live}, dropThird)
	want := "server.1=a:1:2:participant;0.0.0.0:3\nserver.2=b:1:2:participant;0.0.0.0:3\nversion=a"
	if string(reply.Data) != want || reply.Stat.Version != -1 || reply.Stat.Mzxid != 10 {
		t.Errorf("got %q, %+v", reply.Data, reply.Stat)
	}
	m.write.Rules &^= state.AllowReconfig
	change(wire.ReconfigDisabled, well, dropThird)
}

func TestMultiReadIsBounded(t *testing.T) {
	m := newMachine(t)
	m.expect(wire.OK, set(zpath.Root, strings.Repeat("x", 1<<20)))
	req := wire.Request{Op: wire.OpMultiRead, Steps: slices.Repeat([]wire.Request{{Op: wire.OpGetData, Path: zpath.Root}}, 1000)}
	var reply wire.Reply
	m.Read(&req, 0, new(acl.Caller), &reply)
	if first := slices.IndexFunc(reply.Steps, func(r wire.Reply) bool { return r.Code == wire.BadArguments }); first != 17 {
		t.Errorf("the first refused step is %d", first)
	}
}

func TestReadIsLongOnceItVisitsManyNodes(t *testing.T) {
	m := newMachine(t)
	m.expect(wire.OK, create("/p", wire.ModePersistent))
	list := wire.Request{Op: wire.OpGetChildren, Path: "/p"}
	reads := []wire.Request{
		list, {Op: wire.OpGetEphemerals}, {Op: wire.OpMultiRead, Steps: []wire.Request{list}},
	}
	for _, want := range []bool{false, true} {
		m.multi(slices.Repeat([]wire.Request{create("/p/e", wire.ModeEphemeralSequential)}, 600)...)
		for _, req := range reads {
			if m.Snapshot().IsLongRead(&req, m.write.Session) != want {
				t.Errorf("%v is not long=%v with %d nodes", req.Op, want, m.Tree().Len())
			}
		}
	}
}
