package zk_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strconv"
	"time"

	"github.com/paddock-zk/paddock/server"
	"github.com/paddock-zk/paddock/zk"
)

// demo starts a throwaway server and connects to it.
func demo() (_ context.Context, _ *zk.Client, stop func()) {
	ctx := context.Background()
	s := must(server.Start(ctx, server.Config{InMemory: true}))
	c := must(zk.Connect(ctx, s.Addr()))
	return ctx, c, func() { check(errors.Join(c.Close(), s.Close())) }
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func Example() {
	ctx := context.Background()
	s, err := server.Start(ctx, server.Config{InMemory: true})
	check(err)
	defer s.Close()

	c, err := zk.Connect(ctx, s.Addr()+"/app", zk.WithSessionTimeout(10*time.Second))
	check(err)
	defer c.Close()

	path, stat, err := c.Create(ctx, "/jobs/job-", []byte("new"), zk.Sequential(), zk.WithParents())
	check(err)
	_, err = c.Set(ctx, path, []byte("taken"), stat.Version)
	check(err)
	if _, err = c.Set(ctx, path, []byte("taken twice"), stat.Version); errors.Is(err, zk.ErrBadVersion) {
		fmt.Println(err)
	}
	// Output: zk: set "/jobs/job-0000000000": version conflict
}

func ExampleClient_Watch() {
	ctx, c, stop := demo()
	defer stop()

	w, err := c.Watch(ctx, "/jobs", zk.Recursive())
	check(err)
	_, _, err = c.Create(ctx, "/jobs/a", nil, zk.WithParents())
	check(err)
	w.Close()

	for ev := range w.Events() {
		switch ev.Type {
		case zk.Gap:
			fmt.Println("events may be missing: read", ev.Path, "again")
		case zk.WatchEnded:
			fmt.Println(ev.Err)
		default:
			fmt.Println(ev.Type, ev.Path)
		}
	}
	// Output:
	// NodeCreated /jobs
	// NodeCreated /jobs/a
	// watch closed
}

func ExampleClient_Multi() {
	ctx, c, stop := demo()
	defer stop()

	_, err := c.Multi(ctx, zk.CreateOp("/job", nil), zk.CheckOp("/leader", zk.AnyVersion))
	if step, ok := errors.AsType[*zk.StepError](err); ok {
		fmt.Println(step.Index, step.Op, errors.Is(err, zk.ErrNoNode))
	}
	// Output: 1 check true
}

func ExampleClient_CreateAsync() {
	ctx, c, stop := demo()
	defer stop()

	var futures []*zk.Future[zk.CreateResult]
	for range 3 {
		futures = append(futures, c.CreateAsync(ctx, "/n-", nil, nil, zk.Sequential()))
	}
	for _, f := range futures {
		created, err := f.Wait()
		check(err)
		fmt.Println(created.Path)
	}
	// Output:
	// /n-0000000000
	// /n-0000000001
	// /n-0000000002
}

func ExampleClient_Update() {
	ctx, c, stop := demo()
	defer stop()
	_, _, err := c.Create(ctx, "/count", []byte("41"))
	check(err)

	_, err = c.Update(ctx, "/count", func(data []byte) ([]byte, error) {
		n, err := strconv.Atoi(string(data))
		return []byte(strconv.Itoa(n + 1)), err
	})
	check(err)

	data, _, err := c.Get(ctx, "/count")
	fmt.Println(string(data), err)
	// Output: 42 <nil>
}

func ExampleClient_Walk() {
	ctx, c, stop := demo()
	defer stop()
	_, _, err := c.Create(ctx, "/app/db/url", []byte("postgres://db"), zk.WithParents())
	check(err)

	for node, err := range c.Walk(ctx, "/app", zk.WalkData()) {
		check(err)
		fmt.Printf("%s %q\n", node.Path, node.Data)
	}
	// Output:
	// /app ""
	// /app/db ""
	// /app/db/url "postgres://db"
}

func ExampleSession_Trust() {
	ctx, c, stop := demo()
	defer stop()

	s, err := c.Session(ctx)
	check(err)
	_, _, err = s.Create(ctx, "/leader", nil, zk.Ephemeral())
	check(err)
	leading, err := s.Trust(ctx)
	check(err)

	// Work under leading: it ends before anyone else can create /leader.
	check(c.Close())
	fmt.Println(context.Cause(leading))
	// Output: client closed
}

func ExampleOutcomeOf() {
	ctx, c, stop := demo()
	defer stop()

	for _, path := range []string{"relative", "/missing"} {
		_, err := c.Set(ctx, path, nil, zk.AnyVersion)
		fmt.Println(zk.OutcomeOf(err))
	}
	// Output:
	// not sent
	// refused
}
