package zktest_test

import (
	"context"
	"fmt"
	"log"
	"slices"

	"github.com/paddock-zk/paddock/zk"
	"github.com/paddock-zk/paddock/zktest"
)

// A scope stands in for a *testing.T where there is none, as here or in TestMain.
type scope struct{ cleanups []func() }

func (*scope) Helper()                           {}
func (*scope) Errorf(format string, args ...any) { log.Printf(format, args...) }
func (*scope) Fatalf(format string, args ...any) { log.Panicf(format, args...) }
func (s *scope) Cleanup(f func())                { s.cleanups = append(s.cleanups, f) }

func (s *scope) end() {
	for _, f := range slices.Backward(s.cleanups) {
		f()
	}
}

func Example() {
	t, ctx := new(scope), context.Background() // in a test: t and t.Context()
	defer t.end()

	e, c := zktest.Start(t)

	e.Link(c).LoseReply(zktest.Create, "/worker")
	_, _, err := c.Create(ctx, "/worker", nil, zk.Ephemeral())
	fmt.Println("create:", zk.OutcomeOf(err))
	exists, _, err := c.Exists(ctx, "/worker")
	fmt.Println("it happened:", exists, err)

	e.Link(c).Expire()
	exists, _, err = c.Exists(ctx, "/worker")
	fmt.Println("after expiry:", exists, err)
	// Output:
	// create: outcome unknown
	// it happened: true <nil>
	// after expiry: false <nil>
}
