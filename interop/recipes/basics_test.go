package recipes

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/testutil/testenv"
	"github.com/paddock-zk/paddock/recipes/barrier"
	"github.com/paddock-zk/paddock/recipes/cache"
	"github.com/paddock-zk/paddock/recipes/discovery"
	"github.com/paddock-zk/paddock/recipes/lock"
	"github.com/paddock-zk/paddock/recipes/queue"
	"github.com/paddock-zk/paddock/zk"
)

func (s fixture) testLease(t *testing.T) {
	ctx, c := s.connect(t)
	m := lock.NewMutex(c, "/lease")
	first, err := m.Acquire(ctx)
	check(t, err)
	_, err = c.Multi(ctx, first.Guard())
	check(t, err)
	next := start(t, func() (*lock.Lease, error) { return m.Acquire(ctx) })
	awaitChildren(ctx, t, c, "/lease", 2)

	check(t, c.Delete(ctx, first.Path(), zk.AnyVersion))
	second := next()
	testenv.Eventually(t, "the lease ends", func() bool { return errors.Is(first.Err(), lock.ErrLost) })
	if second.Token() <= first.Token() {
		t.Errorf("token %d follows %d", second.Token(), first.Token())
	}
	_, _, err = c.Create(ctx, first.Path(), nil, zk.Ephemeral())
	check(t, err)
	if _, err := c.Multi(ctx, first.Guard()); !errors.Is(err, zk.ErrBadVersion) {
		t.Errorf("the guard, on a new node of the same name: %v", err)
	}
	check(t, first.Release(ctx))

	s.endSession(ctx, t, c)
	if second.Err() == nil {
		t.Error("the lease outlived its session")
	}
	check(t, second.Release(ctx))
	awaitChildren(ctx, t, c, "/lease", 0)
}

// A setCounter is a zk.Hook that counts the sets that have ended.
type setCounter struct{ sets atomic.Int32 }

func (c *setCounter) Call(_ context.Context, call zk.CallInfo) {
	if call.Op == "set" {
		c.sets.Add(1)
	}
}

func (*setCounter) Attempt(zk.Attempt) {}
func (*setCounter) Status(zk.Status)   {}
func (*setCounter) Event(zk.Event)     {}

// A contender that predicts its sequence number wrongly needs a second set.
func (s fixture) testPredictedNumber(t *testing.T) {
	const turns = 4
	var counter setCounter
	ctx, c := s.connect(t, zk.WithHook(&counter))
	for i := range turns {
		_, _, err := c.Create(ctx, fmt.Sprint("/predicted/other", i), nil, zk.WithParents())
		check(t, err)
		lease, err := lock.NewMutex(c, "/predicted").Acquire(ctx)
		check(t, err)
		check(t, lease.Release(ctx))
	}
	if sets := counter.sets.Load(); sets != turns {
		t.Errorf("%d turns took %d sets", turns, sets)
	}
}

func (s fixture) testReapedParent(t *testing.T) {
	ctx, c := s.connect(t)
	var token int64
	for range 2 {
		lease, err := lock.NewMutex(c, "/reaped/lock").Acquire(ctx)
		check(t, err)
		if lease.Token() <= token {
			t.Errorf("token %d follows %d", lease.Token(), token)
		}
		token = lease.Token()
		_, err = c.Set(ctx, "/reaped", []byte("kept"), zk.AnyVersion)
		check(t, err)
		check(t, lease.Release(ctx))
		testenv.Eventually(t, "the lock's node is reaped", func() bool {
			exists, _, err := c.Exists(ctx, "/reaped/lock")
			return err == nil && !exists
		})
	}
	if data, _, err := c.Get(ctx, "/reaped"); string(data) != "kept" {
		t.Errorf("the ancestor has %q, %v", data, err)
	}
}

func (s fixture) testSemaphore(t *testing.T) {
	ctx, c := s.connect(t)
	sem := lock.NewSemaphore(c, "/semaphore", 2)
	var turns []func() *lock.Lease
	for i := range 5 {
		turns = append(turns, start(t, func() (*lock.Lease, error) { return sem.Acquire(ctx) }))
		awaitChildren(ctx, t, c, "/semaphore", i+1)
	}
	if _, err := sem.TryAcquire(ctx); !errors.Is(err, lock.ErrBusy) {
		t.Errorf("TryAcquire: %v", err)
	}
	keeper := turns[0]()
	for _, turn := range turns[1:] {
		check(t, turn().Release(ctx))
	}
	check(t, keeper.Err())
}

func (s fixture) testCache(t *testing.T) {
	ctx, c := s.connect(t)
	_, writer := s.connect(t)
	const nodes = 2000
	var last *zk.Future[zk.CreateResult]
	for i := range nodes {
		last = writer.CreateAsync(ctx, fmt.Sprintf("/cache/%d/%d", i%2, i), []byte("old"), nil, zk.WithParents())
	}
	_, err := last.Wait()
	check(t, err)
	k, err := cache.Open(ctx, c, "/cache")
	check(t, err)
	defer k.Close()
	if got := len(k.Nodes()); got != nodes+3 {
		t.Errorf("loaded %d nodes", got)
	}

	s.endSession(ctx, t, c)
	check(t, writer.DeleteTree(ctx, "/cache/0"))
	_, err = writer.Set(ctx, "/cache/1/1", []byte("new"), zk.AnyVersion)
	check(t, err)
	check(t, k.Sync(ctx))
	if n, _ := k.Get("/cache/1/1"); string(n.Data) != "new" || len(k.Nodes()) != nodes/2+2 {
		t.Errorf("the cache has %d nodes, and %q", len(k.Nodes()), n.Data)
	}
}

// Apache 3.8 keeps one kind of watch on a path, which the two recipes must share.
func (s fixture) testCacheBesideLock(t *testing.T) {
	ctx, c := s.connect(t)
	k, err := cache.Open(ctx, c, "/beside")
	check(t, err)
	defer k.Close()
	sem := lock.NewSemaphore(c, "/beside", 2)
	var turns []func() *lock.Lease
	for i := range 3 {
		turns = append(turns, start(t, func() (*lock.Lease, error) { return sem.Acquire(ctx) }))
		awaitChildren(ctx, t, c, "/beside", i+1)
	}
	check(t, turns[0]().Release(ctx))
	check(t, turns[2]().Release(ctx))
	check(t, k.Sync(ctx))
	if left := k.Children("/beside"); len(left) != 1 || left[0].Path != turns[1]().Path() {
		t.Errorf("the cache has %v", left)
	}
}

func (s fixture) testDiscovery(t *testing.T) {
	ctx, c := s.connect(t)
	_, provider := s.connect(t)
	service, err := discovery.Watch(ctx, c, "/services/api")
	check(t, err)
	defer service.Close()
	r, err := discovery.Register(ctx, provider, "/services/api", discovery.Instance{Addr: "a:1"})
	check(t, err)
	s.endSession(ctx, t, provider)
	check(t, r.SetMeta(ctx, map[string]string{"life": "second"}))
	testenv.Eventually(t, "the instance is back", func() bool {
		in, _ := service.Pick()
		return in.Addr == "a:1" && in.Meta["life"] == "second"
	})
	check(t, r.Close(ctx))
	testenv.Eventually(t, "the instance is gone", func() bool { return len(service.Instances()) == 0 })
}

func (s fixture) testDoubleBarrier(t *testing.T) {
	ctx, c := s.connect(t)
	var members []func() int
	for range 3 {
		members = append(members, start(t, func() (int, error) {
			for range 5 {
				m, err := barrier.NewDouble(c, "/double", 3).Enter(ctx)
				if err != nil {
					return 0, err
				}
				if err := m.Leave(ctx); err != nil {
					return 0, err
				}
			}
			return 0, nil
		}))
	}
	for _, finish := range members {
		finish()
	}
	awaitChildren(ctx, t, c, "/double", 0)
}

func (s fixture) testQueue(t *testing.T) {
	ctx, c := s.connect(t)
	_, expiring := s.connect(t)
	q := queue.New(c, "/queue")
	check(t, q.Put(ctx, []byte("second")))
	check(t, q.Put(ctx, []byte("third")))
	check(t, q.Put(ctx, []byte("first"), queue.WithPriority(1)))
	_, err := queue.New(expiring, "/queue").Take(ctx)
	check(t, err)
	check(t, expiring.Close())
	var got []string
	for range 3 {
		item, err := q.Take(ctx)
		check(t, err)
		got = append(got, string(item.Data))
		check(t, item.Ack(ctx))
	}
	if !slices.Equal(got, []string{"first", "second", "third"}) {
		t.Errorf("took %q", got)
	}
	awaitChildren(ctx, t, c, "/queue/items", 0)
}

func (s fixture) testDeadLetter(t *testing.T) {
	ctx, c := s.connect(t)
	q := queue.New(c, "/dead-letter").WithRetryPolicy(queue.RetryPolicy{MaxDeliveries: 3, Backoff: 50 * time.Millisecond})
	check(t, q.Put(ctx, []byte("bad")))
	for want := 1; want <= 3; want++ {
		item, err := q.Take(ctx)
		if check(t, err); item.Deliveries != want {
			t.Errorf("delivery %d is number %d", want, item.Deliveries)
		}
		check(t, item.Release(ctx))
	}
	next := start(t, func() (*queue.Item, error) { return q.Take(ctx) })
	var dead queue.DeadLetter
	testenv.Eventually(t, "the item is set aside", func() bool {
		for letter, err := range q.DeadLetters(ctx) {
			check(t, err)
			dead = letter
		}
		return string(dead.Data) == "bad"
	})
	check(t, q.Requeue(ctx, dead.ID))
	item := next()
	if item.ID != dead.ID || item.Deliveries != 1 {
		t.Errorf("requeued as %+v", item)
	}
	check(t, item.Ack(ctx))
	awaitChildren(ctx, t, c, "/dead-letter/deliveries", 0)
}

func (s fixture) testFrozenServer(t *testing.T) {
	ctx, c := s.connect(t, zk.WithSessionTimeout(3*time.Second))
	lease, err := lock.NewMutex(c, "/frozen").Acquire(ctx)
	check(t, err)
	s.Freeze(t)
	defer s.Thaw(t)
	select {
	case <-lease.Context().Done():
	case <-ctx.Done():
	}
	if cause := context.Cause(lease.Context()); !errors.Is(cause, zk.ErrUntrusted) {
		t.Errorf("the lease's cause is %v", cause)
	}
	check(t, lease.Release(ctx))
}
