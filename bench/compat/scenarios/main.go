// Command scenarios is a program written for go-zookeeper. It prints what it
// sees, without anything that differs from run to run. The test beside it builds
// it a second time with one import changed, and expects the same output.
//
// Usage: scenarios host:port /new-node
package main

import (
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-zookeeper/zk"
)

// A run is the program's surroundings.
type run struct {
	addr, root string
	open       []zk.ACL
}

func main() {
	r := run{addr: os.Args[1], root: os.Args[2], open: zk.WorldACL(zk.PermAll)}
	c := r.connect()
	defer c.Close()
	r.say("root")(c.Create(r.root, nil, 0, r.open))
	r.helpers()
	r.nodes(c)
	r.flags(c)
	r.multi(c)
	r.access(c)
	r.watches(c)
	r.lock(c)
	r.words(c)
	r.lifeCycle()
	r.provider()
}

// say returns a function that prints a call's results.
func (r run) say(label string) func(...any) {
	unique := regexp.MustCompile(`_c_[0-9a-f]{32}-`)
	return func(values ...any) {
		line := label + ":"
		for _, v := range values {
			line += " " + show(v)
		}
		line = strings.NewReplacer(r.root, "/ROOT", r.addr, "ADDR").Replace(line)
		fmt.Println(unique.ReplaceAllString(line, "_c_ID-"))
	}
}

func show(value any) string {
	switch v := value.(type) {
	case nil:
		return "nil"
	case error:
		return showError(v)
	case *zk.Stat:
		if v == nil {
			return "no-stat"
		}
		return fmt.Sprintf("stat(set=%t v=%d/%d/%d len=%d children=%d ephemeral=%t)",
			v.Czxid != 0, v.Version, v.Cversion, v.Aversion, v.DataLength, v.NumChildren, v.EphemeralOwner != 0)
	case <-chan zk.Event:
		return fmt.Sprintf("watch=%t", v != nil)
	case zk.Event:
		return fmt.Sprintf("(%v %v %q %s)", v.Type, v.State, v.Path, show(v.Err))
	case zk.State:
		return v.String()
	case []zk.MultiResponse:
		parts := []string{fmt.Sprintf("nil=%t", v == nil)}
		for _, step := range v {
			parts = append(parts, fmt.Sprintf("(%q %s %s)", step.String, show(step.Stat), show(step.Error)))
		}
		return strings.Join(parts, " ")
	}
	return fmt.Sprintf("%#v", value)
}

// showError names an error only if it is the very value, as == would find it.
func showError(err error) string {
	if name, ok := map[error]string{
		zk.ErrAPIError:                "ErrAPIError",
		zk.ErrAuthFailed:              "ErrAuthFailed",
		zk.ErrBadArguments:            "ErrBadArguments",
		zk.ErrBadVersion:              "ErrBadVersion",
		zk.ErrClosing:                 "ErrClosing",
		zk.ErrConnectionClosed:        "ErrConnectionClosed",
		zk.ErrDeadlock:                "ErrDeadlock",
		zk.ErrInvalidACL:              "ErrInvalidACL",
		zk.ErrInvalidFlags:            "ErrInvalidFlags",
		zk.ErrInvalidPath:             "ErrInvalidPath",
		zk.ErrNoAuth:                  "ErrNoAuth",
		zk.ErrNoChildrenForEphemerals: "ErrNoChildrenForEphemerals",
		zk.ErrNoNode:                  "ErrNoNode",
		zk.ErrNoServer:                "ErrNoServer",
		zk.ErrNodeExists:              "ErrNodeExists",
		zk.ErrNotEmpty:                "ErrNotEmpty",
		zk.ErrNotLocked:               "ErrNotLocked",
		zk.ErrNothing:                 "ErrNothing",
		zk.ErrPtrExpected:             "ErrPtrExpected",
		zk.ErrReconfigDisabled:        "ErrReconfigDisabled",
		zk.ErrSessionExpired:          "ErrSessionExpired",
		zk.ErrSessionMoved:            "ErrSessionMoved",
		zk.ErrShortBuffer:             "ErrShortBuffer",
		zk.ErrUnhandledFieldType:      "ErrUnhandledFieldType",
		zk.ErrUnknown:                 "ErrUnknown",
	}[err]; ok {
		return name
	}
	return fmt.Sprintf("error(%v)", err)
}

// quiet is an option of the kind that programs write themselves.
func quiet(c *zk.Conn) { c.SetLogger(log.New(io.Discard, "", 0)) }

func (r run) connect() *zk.Conn {
	c, _, err := zk.Connect([]string{r.addr}, time.Minute, quiet)
	check(err)
	return c
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// A line is a dialer whose connection can be spoiled.
type line struct {
	down    atomic.Bool // dials fail
	forget  atomic.Bool // the next handshake has a wrong password, which reads as expiry
	hangUp  atomic.Bool // the next request is the connection's last
	mu      sync.Mutex
	current net.Conn
}

func (l *line) dial(network, address string, timeout time.Duration) (net.Conn, error) {
	if l.down.Load() {
		return nil, net.ErrClosed
	}
	conn, err := net.DialTimeout(network, address, timeout)
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.current = conn
	return &spoiled{Conn: conn, line: l}, nil
}

func (l *line) cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.current.Close()
}

type spoiled struct {
	net.Conn
	line    *line
	greeted bool
}

func (s *spoiled) Write(p []byte) (int, error) {
	const passwordAt = 32
	if !s.greeted && s.line.forget.Swap(false) {
		p = append([]byte(nil), p...)
		p[passwordAt]++
	}
	if s.greeted = true; s.line.hangUp.Swap(false) {
		return len(p), s.Close()
	}
	return s.Conn.Write(p)
}
