package wire_test

import (
	"encoding/hex"
	"errors"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/proto/wire"
)

func unhex(t *testing.T, text string) []byte {
	t.Helper()
	b, err := hex.DecodeString(strings.Join(strings.Fields(text), ""))
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func sampleRequests() []wire.Request {
	create := wire.Request{Op: wire.OpCreate2, Path: "/a", Data: []byte{}, ACL: wire.OpenACL(), Mode: wire.ModeEphemeral}
	return []wire.Request{
		create,
		{Op: wire.OpCreateTTL, Path: "/é", ACL: []wire.ACL{{Perms: 1, Scheme: "ip", ID: "::1"}}, Mode: wire.ModeTTL, TTL: 7},
		{Op: wire.OpDelete, Path: "/a", Version: -1},
		{Op: wire.OpGetData, Path: "/a", Watch: true},
		{Op: wire.OpSetData, Path: "/a", Data: []byte("x"), Version: 3},
		{Op: wire.OpSetACL, Path: "/a", ACL: wire.OpenACL(), Version: 3},
		{Op: wire.OpSync, Path: "/a"},
		{Op: wire.OpPing},
		{Op: wire.OpRemoveWatches, Path: "/a", WatchType: wire.WatchRecursive},
		{Op: wire.OpAddWatch, Path: "/a", Recursive: true},
		{Op: wire.OpSetWatches2, Watches: &wire.Watches{
			Zxid: 9, Data: []string{"/a"}, Exist: []string{}, Child: []string{}, Persistent: []string{"/b"}, Recursive: []string{"/c"},
		}},
		{Op: wire.OpMulti, Steps: []wire.Request{create, {Op: wire.OpCheck, Path: "/a", Version: 1}}},
		{Op: wire.OpMultiRead, Steps: []wire.Request{{Op: wire.OpGetChildren, Path: "/"}}},
		{Op: wire.OpReconfig, Reconfig: &wire.Reconfig{Leaving: new(""), From: -1}},
		{Op: wire.OpAuth, Scheme: "digest", Data: []byte("a:b")},
		{Op: wire.OpSASL, Data: []byte{}},
	}
}

func TestRequestsSurviveTheWireButNotTruncation(t *testing.T) {
	for _, want := range sampleRequests() {
		xid, op, body, err := wire.DecodeRequestHeader(wire.AppendRequest(nil, 5, &want)[wire.PrefixSize:])
		var got wire.Request
		if err := errors.Join(err, got.DecodeBody(op, body)); err != nil || xid != 5 || !reflect.DeepEqual(got, want) {
			t.Errorf("%v came back as %+v, xid %d, error %v", want.Op, got, xid, err)
		}
		for size := range body {
			if err := got.DecodeBody(op, body[:size]); !errors.Is(err, wire.ErrMalformed) {
				t.Errorf("%v cut to %d bytes: error %v", op, size, err)
			}
		}
	}
}

func TestRepliesSurviveTheWire(t *testing.T) {
	stat := wire.Stat{Czxid: 1, Mzxid: 2, Ctime: 3, Mtime: 4, Version: 5, Cversion: 6, Aversion: 7, EphemeralOwner: -8, DataLength: 9, NumChildren: 10, Pzxid: 11}
	for _, want := range []wire.Reply{
		{Op: wire.OpCreate2, Path: "/a", Stat: stat},
		{Op: wire.OpGetData, Stat: stat},
		{Op: wire.OpGetData, Data: []byte{}, Stat: stat},
		{Op: wire.OpGetACL, ACL: wire.OpenACL(), Stat: stat},
		{Op: wire.OpGetChildren2, Names: []string{"a", "b"}, Stat: stat},
		{Op: wire.OpGetAllChildrenNumber, Count: 3},
		{Op: wire.OpWhoAmI, Identities: []wire.Identity{{Scheme: "ip", ID: "::1"}}},
		{Op: wire.OpMultiRead, Steps: []wire.Reply{{Op: wire.OpError, Code: wire.NoNode}, {Op: wire.OpGetChildren, Names: []string{}}}},
	} {
		header, body, err := wire.DecodeReplyHeader(wire.AppendReply(nil, 5, 6, &want)[wire.PrefixSize:])
		if want.BodySize() != len(body) {
			t.Errorf("%v has %d bytes, and was measured as %d", want.Op, len(body), want.BodySize())
		}
		var got wire.Reply
		if err := errors.Join(err, got.DecodeBody(want.Op, body)); err != nil || header != (wire.ReplyHeader{Xid: 5, Zxid: 6}) || !reflect.DeepEqual(got, want) {
			t.Errorf("%v came back as %+v, header %+v, error %v", want.Op, got, header, err)
		}
	}
}

func TestSizesAreThoseOfTheEncodings(t *testing.T) {
	for op := wire.OpCloseSession; op < 200; op++ {
		reply := wire.Reply{
			Op: op, Path: "/path", Data: []byte("data"), Names: []string{"a", "bc"}, ACL: wire.OpenACL(),
			Identities: []wire.Identity{{Scheme: "ip", ID: "::1"}}, Steps: []wire.Reply{{Op: wire.OpCreate, Path: "/a"}, {Op: wire.OpError}},
		}
		if got, want := reply.BodySize(), len(reply.AppendBody(nil)); got != want {
			t.Errorf("%v: %d bytes, want %d", op, got, want)
		}
	}
	if ev := (wire.Event{Path: "/path"}); wire.EventSize(ev) != len(wire.AppendEvent(nil, ev)) {
		t.Errorf("an event: %d bytes", wire.EventSize(ev))
	}
}

func TestFailedMultiHasTheBytesThatApacheSends(t *testing.T) {
	reply := wire.Reply{Op: wire.OpMulti, Steps: []wire.Reply{
		{Op: wire.OpError}, {Op: wire.OpError, Code: wire.BadVersion}, {Op: wire.OpError, Code: wire.RuntimeInconsistency},
	}}
	want := unhex(t, `00000040 00000001 0000000000000002 00000000
		ffffffff 00 00000000 00000000
		ffffffff 00 ffffff99 ffffff99
		ffffffff 00 fffffffe fffffffe
		ffffffff 01 ffffffff`)
	if got := wire.AppendReply(nil, 1, 2, &reply); !reflect.DeepEqual(got, want) {
		t.Errorf("got  %x\nwant %x", got, want)
	}
}

func TestHandshakeWithAndWithoutTheReadOnlyByte(t *testing.T) {
	for legacy, size := range map[bool]int{false: 45, true: 44} {
		want := wire.ConnectRequest{LastZxid: 1, Timeout: 2, SessionID: 3, Password: make([]byte, 16), Legacy: legacy}
		payload := wire.AppendConnectRequest(nil, &want)[wire.PrefixSize:]
		if got, err := wire.DecodeConnectRequest(payload); err != nil || len(payload) != size || !reflect.DeepEqual(got, want) {
			t.Errorf("%d bytes came back as %+v, error %v", len(payload), got, err)
		}
	}
}

func allocatedBy(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestHostileCountCostsNoMemory(t *testing.T) {
	body := unhex(t, "7fffffff 00000000")
	var err error
	if n := allocatedBy(func() { err = new(wire.Reply).DecodeBody(wire.OpGetChildren, body) }); err == nil || n > 64<<10 {
		t.Errorf("allocated %d bytes, error %v", n, err)
	}
}

// Whatever decodes must encode to bytes that decode to the same.
func TestMeasuringAgreesWithDecodingWhereverARequestIsCut(t *testing.T) {
	for _, req := range sampleRequests() {
		body := append(req.AppendBody(nil), "more"...)
		for end := range len(body) + 1 {
			size, err := new(wire.Request).DecodePrefix(req.Op, body[:end])
			if measured, refused := wire.MeasureRequest(req.Op, body[:end]); measured != size || !errors.Is(refused, err) {
				t.Errorf("%v cut at %d: measured as %d bytes (%v), and decoded as %d (%v)", req.Op, end, measured, refused, size, err)
			}
		}
		if !req.Op.IsWrite() || req.Op == wire.OpReconfig {
			continue
		}
		if allocations := testing.AllocsPerRun(5, func() { _, _ = wire.MeasureRequest(req.Op, body) }); allocations > 0 {
			t.Errorf("measuring a %v made %v allocations", req.Op, allocations)
		}
	}
}

func FuzzRequest(f *testing.F) {
	for _, req := range sampleRequests() {
		f.Add(int32(req.Op), req.AppendBody(nil))
	}
	f.Fuzz(func(t *testing.T, op int32, body []byte) {
		var first, second wire.Request
		size, err := first.DecodePrefix(wire.Op(op), body)
		if measured, refused := wire.MeasureRequest(wire.Op(op), body); measured != size || !errors.Is(refused, err) {
			t.Errorf("measured as %d bytes (%v), and decoded as %d (%v)", measured, refused, size, err)
		}
		if err != nil {
			return
		}
		encoded := first.AppendBody(nil)
		if err := second.DecodeBody(first.Op, encoded); err != nil || !reflect.DeepEqual(second.AppendBody(nil), encoded) {
			t.Errorf("%+v came back as %+v, error %v", first, second, err)
		}
	})
}
