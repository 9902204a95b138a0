package zk

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
)

// A HostProvider tells one client which servers to use. The default is a [Ring].
// Both methods must return when their ctx ends, and may run at the same time.
type HostProvider interface {
	// Hosts returns one round of servers to try, as host:port, best first. The
	// client puts the one that it has just lost last.
	Hosts(ctx context.Context) ([]string, error)
	// Connected is called each time c has connected to a writable server, with
	// a ctx that ends with the connection. It may block. If it returns true, c
	// finishes the calls in flight and moves, in the same session.
	Connected(ctx context.Context, c *Client, host string) (move bool)
}

// A Ring is a list of hosts, shuffled once and tried in turn. The list can be
// changed while the client runs. The zero Ring has no hosts.
type Ring struct {
	mu      sync.Mutex
	hosts   []string // the next round
	current string   // where the client last connected
	move    bool     // an update has chosen to leave current
	updated signal
}

// NewRing returns a ring of hosts, each written as in a connect string.
func NewRing(hosts ...string) (*Ring, error) {
	r := new(Ring)
	if err := r.Update(hosts...); err != nil {
		return nil, err
	}
	return r, nil
}

// Update replaces the hosts. The client moves if its server was removed, and
// otherwise with the probability that keeps many such clients evenly spread,
// as Apache's client does. After an error the ring is unchanged.
func (r *Ring) Update(hosts ...string) error {
	if err := r.update(hosts); err != nil {
		return fmt.Errorf("zk: %w", err)
	}
	return nil
}

func (r *Ring) update(items []string) error {
	hosts, err := parseHosts(items)
	if err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	var kept, added []string
	for _, host := range shuffled(hosts) {
		if slices.Contains(r.hosts, host) {
			kept = append(kept, host)
		} else {
			added = append(added, host)
		}
	}
	if len(added) == 0 && len(kept) == len(r.hosts) {
		return nil
	}
	move, toKept := rebalance(len(r.hosts), len(hosts), len(kept), slices.Contains(kept, r.current), rand.Float64())
	switch {
	case r.current == "" || !move:
		r.hosts = hosts
	case toKept:
		r.hosts, r.move = slices.Concat(kept, added), true
	default:
		r.hosts, r.move = slices.Concat(added, kept), true
	}
	r.updated.raise()
	return nil
}

// rebalance decides for one client, given a draw from [0, 1), whether it moves
// when a list of before hosts becomes one of after, and if so to which group.
func rebalance(before, after, kept int, currentKept bool, draw float64) (move, toKept bool) {
	switch {
	case currentKept:
		return draw < 1-float64(before)/float64(after), false
	case after >= before:
		return true, false
	}
	return true, draw < float64(kept*(before-after))/float64(after*(before-kept))
}

// Hosts implements [HostProvider].
func (r *Ring) Hosts(context.Context) ([]string, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.hosts), nil
}

// Connected implements [HostProvider].
func (r *Ring) Connected(ctx context.Context, _ *Client, host string) bool {
	r.arrive(host)
	return r.awaitMove(ctx)
}

// arrive turns the ring so that the next round starts after host.
func (r *Ring) arrive(host string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	i := slices.Index(r.hosts, host)
	r.hosts = slices.Concat(r.hosts[i+1:], r.hosts[:i+1])
	r.current, r.move = host, i < 0 // it was removed while the client connected
}

func (r *Ring) awaitMove(ctx context.Context) bool {
	for {
		r.mu.Lock()
		move, updated := r.move, r.updated.next()
		r.mu.Unlock()
		if move {
			return true
		}
		select {
		case <-updated:
		case <-ctx.Done():
			return false
		}
	}
}
