package zk

import (
	"context"
	"math"
	"strings"
	"testing"
)

// Clients that were spread evenly over the old list must end up so over the
// new, with no more of them moving than that takes.
func TestRingRebalancesEvenly(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for _, tc := range []struct {
		before, after string
		moving        float64
	}{
		{"a b c", "a b c d e", 2.0 / 5},
		{"a b c d e", "a b c", 2.0 / 5},
		{"a b c d e", "a b f", 3.0 / 5},
		{"a b c", "a b d e", 1.0 / 2},
		{"a b c", "c b a", 0},
	} {
		const clients, tolerance = 10000, .03 // six standard deviations
		after, load, moved := strings.Fields(tc.after), map[string]float64{}, 0.0
		for range clients {
			ring, err := NewRing(strings.Fields(tc.before)...)
			if err != nil {
				t.Fatal(err)
			}
			host := ring.hosts[0]
			ring.arrive(host)
			if err := ring.Update(after...); err != nil {
				t.Fatal(err)
			}
			if ring.awaitMove(ended) {
				host, moved = ring.hosts[0], moved+1
			}
			load[host]++
		}
		for _, host := range after {
			if share := load[host+":2181"] / clients; math.Abs(share-1/float64(len(after))) > tolerance {
				t.Errorf("%s to %s: %s has %.3f of the clients", tc.before, tc.after, host, share)
			}
		}
		if math.Abs(moved/clients-tc.moving) > tolerance {
			t.Errorf("%s to %s: %.3f moved, want %.3f", tc.before, tc.after, moved/clients, tc.moving)
		}
	}
}
