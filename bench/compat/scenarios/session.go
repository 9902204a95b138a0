package main

import (
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/go-zookeeper/zk"
)

// lifeCycle takes one Conn through a drop, an outage, an expiry and Close.
func (r run) lifeCycle() {
	var l line
	heard := make(chan zk.Event, 1000)
	c, events, err := zk.Connect([]string{r.addr}, time.Minute, quiet,
		zk.WithDialer(l.dial), zk.WithEventCallback(func(ev zk.Event) { heard <- ev }))
	check(err)
	r.say("start")(untilSession(events)...)
	r.say("the callback too")(untilSession(heard)...)
	id, node := c.SessionID(), r.root+"/mine"
	r.say("connected")(c.State(), c.Server(), id != 0)
	r.say("auth")(c.AddAuth("digest", []byte("bob:secret")))
	r.say("create")(c.Create(node, nil, 0, zk.AuthACL(zk.PermAll)))
	_, _, watch, _ := c.GetW(node)

	l.hangUp.Store(true)
	r.say("in flight")(c.Set(node, nil, -1))
	r.say("drop")(untilSession(heard)...)
	r.say("same session")(c.SessionID() == id, len(watch))

	// go-zookeeper hangs for good if it is cut off as it sends its credentials
	// again. A reply shows that it is past that.
	_, err = c.Sync(node)
	check(err)
	l.down.Store(true)
	l.cut()
	r.say("outage")(<-heard, <-heard)
	r.say("no server")(c.Get(node))
	r.say("no server")(c.Delete(node, -1), c.State(), c.SessionID() == id, len(watch))

	l.forget.Store(true)
	l.down.Store(false)
	// How often the libraries announce a try that leads to no session is not compared.
	expiry := untilSession(heard)
	r.say("expiry")(expiry[slices.IndexFunc(expiry, func(ev any) bool { return ev.(zk.Event).State == zk.StateExpired }):]...)
	r.say("its watch")(<-watch, <-watch)
	r.say("new session")(c.SessionID() != id)
	r.say("credentials again")(c.Get(node))

	_, _, watch, _ = c.GetW(node)
	r.say("set")(c.Set(node, nil, -1))
	r.say("both hear it")(<-watch, <-heard)

	_, _, watch, _ = c.GetW(node)
	c.Close()
	r.say("closing")(<-watch, <-watch, <-heard, <-heard)
	for range events { // it must end
	}
	c.Close()
	r.say("closed")(c.State(), c.Server(), c.AddAuth("digest", nil))
	r.say("closed")(c.Get(node))
	r.say("closed")(c.Exists(node))
	r.say("closed")(c.Multi())
}

func untilSession(events <-chan zk.Event) (seen []any) {
	for ev := range events {
		if seen = append(seen, ev); ev.State == zk.StateHasSession {
			break
		}
	}
	return seen
}

// A renamer is a provider whose only server has a name that no resolver knows.
type renamer struct {
	given     []string
	once      sync.Once
	connected chan struct{}
}

func (p *renamer) Init(servers []string) error { p.given = servers; return nil }
func (p *renamer) Len() int                    { return 1 }
func (p *renamer) Next() (string, bool)        { return "by way of the tunnel", false }
func (p *renamer) Connected()                  { p.once.Do(func() { close(p.connected) }) }

func (r run) provider() {
	dialed := make(chan []any, 10)
	dial := zk.WithDialer(func(network, address string, timeout time.Duration) (net.Conn, error) {
		dialed <- []any{network, address, timeout.String()}
		return net.Dial(network, r.addr)
	})
	p := &renamer{connected: make(chan struct{})}
	c, _, err := zk.Connect([]string{"anything"}, time.Minute, quiet, dial, zk.WithHostProvider(p))
	check(err)
	defer c.Close()
	<-p.connected
	r.say("own provider")(append(<-dialed, p.given)...)

	named, _, err := zk.Connect([]string{"localhost"}, time.Minute, quiet, dial)
	check(err)
	defer named.Close()
	address, err := netip.ParseAddrPort((<-dialed)[1].(string))
	r.say("default provider")(address.Addr().IsLoopback(), int(address.Port()), err)
}
