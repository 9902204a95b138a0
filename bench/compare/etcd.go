package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/paddock-zk/paddock/bench/internal/callers"
	"github.com/paddock-zk/paddock/internal/testutil/testenv"
)

const (
	etcdName   = "etcd 3.7"
	contenders = 100
)

// besideEtcd is the trials of Paddock and etcd, each through its own client. Both
// sync every write. A lone client talks to the leader, which hosts lists first.
func (r *run) besideEtcd(owner *scope, members int, hosts func() []string) []trial {
	etcd := sync.OnceValue(func() []etcdMember { return r.startEtcd(owner, members) })
	floor := r.floors(owner)
	size := map[int]string{1: "One member: ", 3: "Three members: "}[members]
	one := func(name, title string, u unit, w callers.Workload, n int) trial {
		load := func(hosts []string, length time.Duration) callers.Load {
			return callers.Load{Workload: w, Hosts: hosts, Callers: n, Size: nodeSize, Duration: length}
		}
		t := trial{
			name: fmt.Sprintf("etcd-%d-%s", members, name), rows: []row{{size + title, u}},
			candidates: []candidate{
				{string(paddock), func(length time.Duration) []float64 {
					return runCallers(owner, self(callersRole), load(hosts(), length))
				}},
				{etcdName, func(length time.Duration) []float64 {
					program := testenv.Program{Args: []string{filepath.Join(r.etcdFolder, "load")}}
					return runCallers(owner, program, load(r.awaitEtcdLeader(etcd()), length))
				}},
			},
		}
		if n == 1 { // a latency
			t.candidates = append(t.candidates, floor(func(addr string, length time.Duration) []float64 {
				return runCallers(owner, self(callersRole), load([]string{addr}, length))
			}))
		}
		return t
	}
	trials := []trial{
		one("put-256", "256 callers putting", perSecond, callers.Put, inFlight),
		one("get-256", "256 callers getting", perSecond, callers.Get, inFlight),
		one("put-1", "one caller putting", perSecond, callers.Put, 1),
		one("watch", "from a put until a watcher has the value", milliseconds, callers.Watch, 1),
		one("lock", fmt.Sprintf("lock hand-overs among %d, beside etcd", contenders), perSecond, callers.Lock, contenders),
	}
	if members > 1 {
		trials = append(trials, one("linearizable", "256 callers getting linearizably", perSecond, callers.GetLatest, inFlight))
	}
	return trials
}

func runCallers(owner *scope, program testenv.Program, l callers.Load) []float64 {
	_, figure, _ := strings.Cut(program.Run(owner, string(must(json.Marshal(l)))), "result: ")
	return parseFigure(figure)
}

type etcdMember struct {
	*testenv.Process
	addr string
}

// startEtcd leaves every setting at its default but the addresses and the logging.
func (r *run) startEtcd(owner *scope, n int) (members []etcdMember) {
	var peers, cluster []string
	for i := range n {
		peers = append(peers, "http://"+testenv.FreeAddr(owner))
		cluster = append(cluster, fmt.Sprintf("m%d=%s", i, peers[i]))
	}
	for i, peer := range peers {
		addr := testenv.FreeAddr(owner)
		p := testenv.Program{Args: []string{filepath.Join(r.etcdFolder, "server")}}.Start(owner,
			fmt.Sprint("--name=m", i), "--data-dir="+owner.TempDir(), "--log-level=error",
			"--listen-client-urls=http://"+addr, "--advertise-client-urls=http://"+addr,
			"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster="+strings.Join(cluster, ","))
		members, r.others = append(members, etcdMember{p, addr}), append(r.others, p)
	}
	return members
}

// awaitEtcdLeader returns the members' addresses with the leader's first, once all follow it and are quiet.
func (r *run) awaitEtcdLeader(members []etcdMember) (hosts []string) {
	r.await("etcd's leader", waitLimit, func() bool {
		var leaders, followers []string
		for _, m := range members {
			if m.Exited() {
				check(fmt.Errorf("etcd has ended:\n%s", m.Output()))
			}
			if metrics := m.metrics(); field(metrics, "etcd_server_is_leader ") == "1" {
				leaders = append(leaders, m.addr)
			} else if field(metrics, "etcd_server_has_leader ") == "1" {
				followers = append(followers, m.addr)
			}
		}
		hosts = slices.Concat(leaders, followers)
		return len(leaders) == 1 && len(hosts) == len(members)
	})
	r.settle()
	return hosts
}

// metrics returns "" if the member does not answer.
func (m etcdMember) metrics() string {
	client := http.Client{Timeout: 5 * time.Second}
	reply, err := client.Get("http://" + m.addr + "/metrics")
	if err != nil {
		return ""
	}
	defer reply.Body.Close()
	text, _ := io.ReadAll(reply.Body)
	return string(text)
}
