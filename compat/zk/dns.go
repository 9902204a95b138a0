package zk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"time"

	native "github.com/paddock-zk/paddock/zk"
)

const defaultLookupTimeout = 3 * time.Second

// A DNSHostProvider provides every address of its servers, as ip:port, shuffled.
// It looks them up again each time all have had their turn. The zero value works.
type DNSHostProvider struct {
	timeout  time.Duration
	resolver native.Resolver // nil for the system's

	mu      sync.Mutex
	servers []string
	addrs   []string
	next    int
	offered int // since Connected
}

// A DNSHostProviderOption configures [NewDNSHostProvider].
type DNSHostProviderOption interface{ apply(*DNSHostProvider) }

type lookupTimeout time.Duration

func (d lookupTimeout) apply(hp *DNSHostProvider) { hp.timeout = time.Duration(d) }

// WithLookupTimeout bounds each look-up. The default is three seconds.
func WithLookupTimeout(timeout time.Duration) DNSHostProviderOption { return lookupTimeout(timeout) }

// NewDNSHostProvider returns a provider for [WithHostProvider].
func NewDNSHostProvider(options ...DNSHostProviderOption) *DNSHostProvider {
	hp := new(DNSHostProvider)
	for _, option := range options {
		option.apply(hp)
	}
	return hp
}

// Init looks up servers, each a host:port. It fails only if none has an address.
func (hp *DNSHostProvider) Init(servers []string) error {
	addrs, err := hp.lookUp(servers)
	if len(addrs) == 0 {
		return cmp.Or(err, fmt.Errorf("zk: no address among the servers %q", servers))
	}
	hp.mu.Lock()
	defer hp.mu.Unlock()
	hp.servers, hp.addrs, hp.next, hp.offered = slices.Clone(servers), addrs, 0, 0
	return nil
}

// Len returns how many addresses there are.
func (hp *DNSHostProvider) Len() int {
	hp.mu.Lock()
	defer hp.mu.Unlock()
	return len(hp.addrs)
}

// Next returns an address, and whether it begins another round with no
// connection since the last.
func (hp *DNSHostProvider) Next() (server string, retryStart bool) {
	hp.mu.Lock()
	defer hp.mu.Unlock()
	if len(hp.addrs) == 0 {
		return "", true
	}
	if retryStart = hp.offered >= len(hp.addrs); retryStart {
		hp.offered = 0
		hp.refresh()
	}
	server = hp.addrs[hp.next]
	hp.next, hp.offered = (hp.next+1)%len(hp.addrs), hp.offered+1
	return server, retryStart
}

// Connected starts a round at the address that Next last returned.
func (hp *DNSHostProvider) Connected() {
	hp.mu.Lock()
	defer hp.mu.Unlock()
	hp.offered = 1
}

// refresh keeps the old addresses if nothing resolves, and their order if nothing changed.
func (hp *DNSHostProvider) refresh() {
	addrs, _ := hp.lookUp(hp.servers)
	if len(addrs) > 0 && !slices.Equal(slices.Sorted(slices.Values(addrs)), slices.Sorted(slices.Values(hp.addrs))) {
		hp.addrs, hp.next = addrs, 0
	}
}

// lookUp returns the addresses that it finds, and why it missed any.
func (hp *DNSHostProvider) lookUp(servers []string) (addrs []string, missed error) {
	resolver := cmp.Or[native.Resolver](hp.resolver, net.DefaultResolver)
	for _, server := range servers {
		host, port, err := net.SplitHostPort(server)
		if err != nil {
			return nil, err
		}
		ctx, cancel := context.WithTimeout(context.Background(), cmp.Or(hp.timeout, defaultLookupTimeout))
		ips, err := resolver.LookupHost(ctx, host)
		cancel()
		missed = errors.Join(missed, err)
		for _, ip := range ips {
			addrs = append(addrs, net.JoinHostPort(ip, port))
		}
	}
	rand.Shuffle(len(addrs), func(i, j int) { addrs[i], addrs[j] = addrs[j], addrs[i] })
	return addrs, missed
}
