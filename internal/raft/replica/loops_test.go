package replica

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyALightStandaloneWriteIsAppliedBeforeTheNextIsLogged(t *testing.T) {
	const heavy = 200
	for name, c := range map[string]struct {
		members []uint64
		bursts  []int
		waits   bool
	}{
		"light":                  {bursts: []int{1}, waits: true},
		"heavy":                  {bursts: []int{heavy}},
		"light just after heavy": {bursts: []int{heavy, 1}},
		"light long after heavy": {bursts: []int{heavy, 1, 1, 1, 1, 1, 1}, waits: true},
		"light in an ensemble":   {members: []uint64{1, 2, 3}, bursts: []int{1}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				g := newGroup(t, c.members...)
				ids := []uint64{1, 2, 3}[:max(1, len(c.members))]
				g.start(ids...)
				n := g.servers[g.settle(ids...)]
				n.machine.batchTime.Store(int64(time.Millisecond))
				for _, count := range c.bursts {
					g.until("the burst before", n.caughtUp)
					synctest.Wait()
					n.mu.Lock() // so that the burst is one batch
					n.propose(count)
					n.mu.Unlock()
					synctest.Wait()
				}

				_, before := n.store.Bounds()
				n.propose(1)
				synctest.Wait()
				if _, after := n.store.Bounds(); (after == before) != c.waits {
					t.Errorf("while a batch is applied, the log goes from entry %d to %d", before, after)
				}
				g.until("all to be applied", n.caughtUp)
			})
		})
	}
}

// The machine fails on a command that is out of order, repeated or left out.
func TestWriterAndApplierKeepTheOrderBetweenThem(t *testing.T) {
	for seed := range uint64(8) {
		synctest.Test(t, func(t *testing.T) {
			rng, g := rand.New(rand.NewPCG(seed, 0)), newGroup(t)
			g.start(1)
			n := g.servers[g.settle(1)]
			for range 300 {
				n.machine.batchTime.Store(int64(rng.IntN(400)) * int64(time.Microsecond))
				if n.propose(1); rng.IntN(12) == 0 {
					n.propose(100)
				}
				time.Sleep(time.Duration(rng.IntN(200)) * time.Microsecond)
			}
			g.until("all to be applied", n.caughtUp)
			must(t, n.Close())
		})
	}
}

// A slowLog lengthens the time from a panic, which is logged, to the stop.
type slowLog struct{ slog.Handler }

func (slowLog) Enabled(_ context.Context, level slog.Level) bool {
	if level == slog.LevelError {
		time.Sleep(10 * time.Millisecond)
	}
	return false
}

func TestNothingIsAppliedAfterACommandHasPanicked(t *testing.T) {
	for seed := range uint64(20) {
		synctest.Test(t, func(t *testing.T) {
			rng, g := rand.New(rand.NewPCG(seed, 0)), newGroup(t)
			fatal := 90 + rng.IntN(30) // the applier gets those of the burst, and the writer the later ones
			g.tune = func(cfg *Config, m *counterMachine) {
				cfg.Logger = slog.New(slowLog{slog.DiscardHandler})
				m.onApply = func(_ counterState, c command, _ Batch) error {
					if c.N == fatal {
						panic("a bug")
					}
					return nil
				}
			}
			g.start(1)
			n := g.servers[g.settle(1)]
			n.machine.batchTime.Store(int64(100 * time.Microsecond))
			n.mu.Lock() // so that the burst is one batch
			n.propose(100)
			n.mu.Unlock()
			for range 40 {
				time.Sleep(time.Duration(rng.IntN(200)) * time.Microsecond)
				n.propose(1)
			}
			<-n.Done()
			if got := n.machine.get().Counts[n.writer]; got != fatal {
				t.Errorf("seed %d: the machine was given command %d after number %d had panicked", seed, got, fatal)
			}
		})
	}
}
