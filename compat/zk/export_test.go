package zk

import native "github.com/paddock-zk/paddock/zk"

// NewDNSHostProviderOn returns a provider that asks resolver.
func NewDNSHostProviderOn(resolver native.Resolver) *DNSHostProvider {
	return &DNSHostProvider{resolver: resolver}
}
