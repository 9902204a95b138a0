package zk

import (
	"strings"
	"testing"
	"time"
)

func TestParseSrvr(t *testing.T) {
	const figures = "\nLatency min/avg/max: 1/2.5/8\nReceived: 57\nSent: 56\nConnections: 2\nOutstanding: 3\n" +
		"Zxid: 0x50000001f\nMode: leader\nNode count: 19\nProposal sizes last/min/max: 36/36/48\n"
	at := time.Date(2024, 12, 29, 17, 54, 0, 0, time.UTC)
	for tail, built := range map[string]time.Time{", built on 2024-12-29 17:54 UTC": at, ", built on 12/29/2024 17:54 UTC": at, "": {}} {
		want := ServerStats{
			Sent: 56, Received: 57, NodeCount: 19, MinLatency: 1, AvgLatency: 2.5, MaxLatency: 8, Connections: 2,
			Outstanding: 3, Epoch: 5, Counter: 31, BuildTime: built, Mode: ModeLeader, Version: "3.8.0-${id}",
		}
		if got, err := parseSrvr("Zookeeper version: 3.8.0-${id}" + tail + figures); err != nil || got != want {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
	}
}

func TestParseCons(t *testing.T) {
	got, err := parseCons(" /127.0.0.1:47274[0](queued=0,recved=1,sent=0)\n" +
		" /[0:0:0:0:0:0:0:1]:47238[1](queued=4,recved=48,sent=49,sid=0xff00000000000001,lop=SETD,est=1798219917413," +
		"to=2000,lcxid=0x2f,lzxid=0xffffffffffffffff,lresp=2387106,llat=2,minlat=1,avglat=3,maxlat=8)\n\n")
	want := ServerClient{
		Queued: 4, Received: 48, Sent: 49, SessionID: -1<<56 | 1, Lcxid: 47, Lzxid: -1, Timeout: 2000,
		LastLatency: 2, MinLatency: 1, AvgLatency: 3, MaxLatency: 8, Established: time.UnixMilli(1798219917413),
		LastResponse: time.UnixMilli(2387106), Addr: "[0:0:0:0:0:0:0:1]:47238", LastOperation: "SETD",
	}
	if err != nil || len(got) != 1 || *got[0] != want {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}

func TestRefusedWordIsQuoted(t *testing.T) {
	const refusal = "This ZooKeeper instance is not currently serving requests"
	_, srvr := parseSrvr(refusal + "\n")
	_, cons := parseCons(refusal + "\n")
	for _, err := range []error{srvr, cons} {
		if err == nil || !strings.Contains(err.Error(), refusal) {
			t.Errorf("got %v", err)
		}
	}
}
