package zktest_test

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	compat "github.com/paddock-zk/paddock/compat/zk"
	"github.com/paddock-zk/paddock/server"
	"github.com/paddock-zk/paddock/zk"
	"github.com/paddock-zk/paddock/zktest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// onBothNetworks runs test on loopback, and again in memory on fake time.
func onBothNetworks(t *testing.T, test func(*testing.T, *zktest.Ensemble, *zk.Client), opts ...zktest.Option) {
	t.Run("loopback", func(t *testing.T) {
		e, c := zktest.Start(t, opts...)
		test(t, e, c)
	})
	t.Run("synctest", func(t *testing.T) { onFakeTime(t, test, opts...) })
}

func onFakeTime(t *testing.T, test func(*testing.T, *zktest.Ensemble, *zk.Client), opts ...zktest.Option) {
	synctest.Test(t, func(t *testing.T) {
		e, c := zktest.Start(t, append(opts, zktest.InProcess())...)
		test(t, e, c)
	})
}

func create(t *testing.T, c *zk.Client, path string, opts ...zk.CreateOption) {
	t.Helper()
	if _, _, err := c.Create(t.Context(), path, nil, opts...); err != nil {
		t.Fatal(err)
	}
}

func wantNode(t *testing.T, c *zk.Client, path string, want bool) {
	t.Helper()
	if err := c.Sync(t.Context(), "/"); err != nil {
		t.Fatal(err)
	}
	if got, _, err := c.Exists(t.Context(), path); err != nil || got != want {
		t.Fatalf("%s exists: %t, %v; want %t", path, got, err, want)
	}
}

func wantErr(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
}

// Fake time counts only the waiting, on any machine.
func TestStartAndCleanUpWaitForNoTimeout(t *testing.T) {
	for servers, limit := range map[int]time.Duration{1: 20 * time.Millisecond, 3: 100 * time.Millisecond} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			failures := new(recorder).run(func(t zktest.TB) { zktest.Start(t, zktest.InProcess(), zktest.WithServers(servers)) })
			if took := time.Since(began); took >= limit || failures != "" {
				t.Errorf("%d servers took %v: %s", servers, took, failures)
			}
		})
	}
}

func TestNodesAndSessionsOutliveRestarts(t *testing.T) {
	for _, n := range []int{1, 3} {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			onBothNetworks(t, func(t *testing.T, e *zktest.Ensemble, c *zk.Client) {
				create(t, c, "/mine", zk.Ephemeral())
				id := c.Status().SessionID
				e.Restart()
				create(t, c, "/later")
				for _, s := range e.Servers() {
					s.Crash()
				}
				if s := e.ServerOf(c); s != nil {
					t.Fatalf("still connected to %v", s)
				}
				e.Start()
				wantNode(t, c, "/mine", true)
				wantNode(t, c, "/later", true)
				if c.Status().SessionID != id {
					t.Error("the session changed")
				}
			}, zktest.WithServers(n))
		})
	}
}

func TestWipeLosesEverything(t *testing.T) {
	onBothNetworks(t, func(t *testing.T, e *zktest.Ensemble, c *zk.Client) {
		create(t, c, "/old")
		e.Servers()[0].Wipe()
		e.Start()
		wantNode(t, e.Connect(), "/old", false)
	})
}

func TestWipedMemberCatchesUp(t *testing.T) {
	onFakeTime(t, func(t *testing.T, e *zktest.Ensemble, c *zk.Client) {
		create(t, c, "/old")
		wiped := e.Leader()
		wiped.Wipe()
		e.Start()
		wantNode(t, wiped.Connect(), "/old", true)
	}, zktest.WithServers(3))
}

func TestPartitionMovesTheLead(t *testing.T) {
	onBothNetworks(t, func(t *testing.T, e *zktest.Ensemble, _ *zk.Client) {
		old, followers := e.Leader(), e.Followers()
		c := followers[0].Connect()
		if len(followers) != 2 || e.ServerOf(c) != followers[0] {
			t.Fatalf("followers %v, and the client is on %v", followers, e.ServerOf(c))
		}
		e.Partition(old)
		if next := e.Leader(); !slices.Contains(followers, next) {
			t.Fatalf("%v leads from the minority", next)
		}
		create(t, followers[1].Connect(), "/meanwhile")
		e.Heal()
		e.Ready()
		wantNode(t, old.Connect(), "/meanwhile", true)
	}, zktest.WithServers(3))
}

func TestStoppedServersClientMoves(t *testing.T) {
	onBothNetworks(t, func(t *testing.T, e *zktest.Ensemble, c *zk.Client) {
		first := e.ServerOf(c)
		first.Stop()
		create(t, c, "/moved")
		if now := e.ServerOf(c); now == first || first.Running() != nil || len(e.Followers()) != 1 {
			t.Errorf("the client is on %v after %v stopped, with followers %v", now, first, e.Followers())
		}
	}, zktest.WithServers(3))
}

func TestExpireEndsOneSession(t *testing.T) {
	onBothNetworks(t, func(t *testing.T, e *zktest.Ensemble, c *zk.Client) {
		other := e.Connect()
		create(t, other, "/other", zk.Ephemeral())
		for _, expire := range []func(){e.Link(c).Expire, e.Link(c).Expire, func() { e.Expire(c.Status().SessionID) }} {
			create(t, c, "/mine", zk.Ephemeral())
			session, err := c.Session(t.Context())
			wantErr(t, err, nil)
			expire()
			wantErr(t, session.Err(), zk.ErrSessionExpired)
			wantNode(t, c, "/mine", false)
		}
		wantNode(t, other, "/other", true)
	}, zktest.WithServers(3))
}

func TestDropKeepsTheSession(t *testing.T) {
	onBothNetworks(t, func(t *testing.T, e *zktest.Ensemble, c *zk.Client) {
		w, err := c.Watch(t.Context(), "/unchanged")
		wantErr(t, err, nil)
		for i := range 5 {
			e.Link(c).Drop()
			create(t, c, fmt.Sprint("/after", i), zk.Ephemeral())
			if ev := <-w.Events(); ev.Type != zk.Gap {
				t.Fatalf("got %v, want the gap of a reconnect", ev)
			}
		}
		wantNode(t, c, "/after0", true)
	})
}

func TestHeldClientIsKeptFromEveryServer(t *testing.T) {
	for name, hold := range map[string]func(*zktest.Link){"freeze": (*zktest.Link).Freeze, "refuse": (*zktest.Link).Refuse} {
		t.Run(name, func(t *testing.T) {
			onFakeTime(t, func(t *testing.T, e *zktest.Ensemble, c *zk.Client) {
				other := e.Connect()
				create(t, c, "/mine", zk.Ephemeral())
				hold(e.Link(c))
				time.Sleep(time.Second)
				if got := c.Status().State == zk.StateConnected; got != (name == "freeze") {
					t.Errorf("after a second it is %v", c.Status())
				}
				e.Link(c).Thaw()
				wantNode(t, c, "/mine", true)

				hold(e.Link(c))
				time.Sleep(7 * time.Second)
				wantNode(t, other, "/mine", false)
				e.Link(c).Thaw()
				time.Sleep(4 * time.Second)
				create(t, c, "/mine", zk.Ephemeral())
				hold(e.Link(c)) // the end of the test copes with that
			}, zktest.WithServers(3), zktest.WithClient(zk.WithSessionTimeout(6*time.Second)))
		})
	}
}

func TestExpireBehindAFrozenClientsBack(t *testing.T) {
	onBothNetworks(t, func(t *testing.T, e *zktest.Ensemble, c *zk.Client) {
		create(t, c, "/mine", zk.Ephemeral())
		session, err := c.Session(t.Context())
		wantErr(t, err, nil)
		e.Link(c).Freeze()
		e.Link(c).Expire()
		wantNode(t, e.Connect(), "/mine", false)
		wantErr(t, session.Err(), nil)
		e.Link(c).Thaw()
		<-session.Context().Done()
	})
}

func TestClientThatDialsByItself(t *testing.T) {
	onBothNetworks(t, func(t *testing.T, e *zktest.Ensemble, c *zk.Client) {
		link := e.NewLink()
		conn, _, err := compat.Connect(link.Addrs(), time.Minute, compat.WithDialer(e.DialTimeout), compat.WithLogger(nil))
		wantErr(t, err, nil)
		defer conn.Close()
		_, _, watch, err := conn.GetW("/")
		wantErr(t, err, nil)
		link.Expire()
		wantErr(t, (<-watch).Err, compat.ErrSessionExpired)

		direct, err := zk.Connect(t.Context(), e.ConnectString(), zk.WithDialer(e.Dial))
		wantErr(t, err, nil)
		defer direct.Close()
		if e.ServerOf(direct) != e.ServerOf(c) {
			t.Errorf("it is on %v", e.ServerOf(direct))
		}
	})
}

func TestConfigReachesTheServer(t *testing.T) {
	onBothNetworks(t, func(t *testing.T, _ *zktest.Ensemble, c *zk.Client) {
		create(t, c, "/brief", zk.TTL(time.Hour))
		if got := c.Status().Timeout; got != 20*time.Second {
			t.Errorf("granted %v", got)
		}
	}, zktest.WithConfig(func(cfg *server.Config) { cfg.ExtendedTypes = true }),
		zktest.WithConfig(func(cfg *server.Config) { cfg.MaxSessionTimeout = 20 * time.Second }))
}

// A recorder is a TB that keeps its failures.
type recorder struct {
	failures []string
	cleanups []func()
}

func (*recorder) Helper()            {}
func (r *recorder) Cleanup(f func()) { r.cleanups = append(r.cleanups, f) }

func (r *recorder) Errorf(format string, args ...any) {
	r.failures = append(r.failures, fmt.Sprintf(format, args...))
}

func (r *recorder) Fatalf(format string, args ...any) {
	r.Errorf(format, args...)
	runtime.Goexit()
}

func (r *recorder) run(test func(zktest.TB)) string {
	done := make(chan struct{})
	go func() {
		defer close(done)
		test(r)
	}()
	<-done
	for _, f := range slices.Backward(r.cleanups) {
		f()
	}
	return strings.Join(r.failures, "\n")
}

func TestMistakesFailTheTest(t *testing.T) {
	with := func(f func(*zktest.Ensemble, *zk.Client), opts ...zktest.Option) func(zktest.TB) {
		return func(t zktest.TB) { f(zktest.Start(t, append(opts, zktest.InProcess())...)) }
	}
	for want, test := range map[string]func(zktest.TB){
		"cannot start 0 servers": with(nil, zktest.WithServers(0)),
		"zktest: start:":         with(nil, zktest.WithConfig(func(cfg *server.Config) { cfg.Auth.DigestAlgorithm = "none" })),
		"zktest: connect:":       with(nil, zktest.WithClient(zk.WithSessionTimeout(-1))),
		"is not from this":       with(func(e *zktest.Ensemble, c *zk.Client) { e.Link(c.Chroot("/view")) }),
		"0x7 is not open":        with(func(e *zktest.Ensemble, _ *zk.Client) { e.Expire(7) }),
		"no open session":        with(func(e *zktest.Ensemble, _ *zk.Client) { e.NewLink().Expire() }),
		"syntax error":           with(func(e *zktest.Ensemble, c *zk.Client) { e.Link(c).LoseReply(zktest.Set, "/[") }),
		"needs an error code":    with(func(e *zktest.Ensemble, c *zk.Client) { e.Link(c).Fail(zktest.Set, "", 0) }),
		`set "/x" never struck`:  with(func(e *zktest.Ensemble, c *zk.Client) { e.Link(c).LoseReply(zktest.Set, "/x") }),
		"find the leader":        with(func(e *zktest.Ensemble, _ *zk.Client) { e.Stop(); e.Leader() }),
	} {
		synctest.Test(t, func(t *testing.T) {
			if got := new(recorder).run(test); !strings.Contains(got, want) {
				t.Errorf("failed with %q, want %q", got, want)
			}
		})
	}
}

// BenchmarkStart times Start up to a connected client, without the clean-up.
func BenchmarkStart(b *testing.B) {
	for _, bench := range []struct {
		name   string
		option zktest.Option
	}{{"standalone", zktest.WithServers(1)}, {"in-process", zktest.InProcess()}, {"three", zktest.WithServers(3)}} {
		b.Run(bench.name, func(b *testing.B) {
			for b.Loop() {
				failures := new(recorder).run(func(t zktest.TB) {
					zktest.Start(t, bench.option)
					b.StopTimer()
				})
				if failures != "" {
					b.Fatal(failures)
				}
				b.StartTimer()
			}
		})
	}
}
