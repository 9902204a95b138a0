package recipes

import (
	"context"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/testutil/testenv"
	"github.com/paddock-zk/paddock/zk"
)

// A fixture is one server, which the subtests share under paths of their own.
type fixture struct {
	*testenv.Server
	dialing *sync.Mutex // held to keep clients from reconnecting
}

func TestRecipes(t *testing.T) {
	testenv.EachKind(t, func(t *testing.T, kind testenv.Kind) {
		t.Parallel()
		s := fixture{testenv.Start(t, kind, testenv.TTL()), new(sync.Mutex)}
		// These mostly wait, and so run beside the rest.
		var slow sync.WaitGroup
		slow.Go(func() { t.Run("Curator", s.testCurator) })
		slow.Go(func() { t.Run("Kazoo", s.testKazoo) })
		slow.Go(func() { t.Run("UnreadableMember", s.testUnreadableMember) })
		t.Run("Lease", s.testLease)
		t.Run("PredictedNumber", s.testPredictedNumber)
		t.Run("ReapedParent", s.testReapedParent)
		t.Run("Semaphore", s.testSemaphore)
		t.Run("Cache", s.testCache)
		t.Run("CacheBesideLock", s.testCacheBesideLock)
		t.Run("Discovery", s.testDiscovery)
		t.Run("Prometheus", s.testPrometheus)
		t.Run("Party", s.testParty)
		t.Run("Group", s.testGroup)
		t.Run("Observer", s.testObserver)
		t.Run("DoubleBarrier", s.testDoubleBarrier)
		t.Run("Partition", s.testPartition)
		t.Run("DelayedItem", s.testDelayedItem)
		t.Run("Queue", s.testQueue)
		t.Run("DeadLetter", s.testDeadLetter)
		slow.Wait()
		t.Run("FrozenServer", s.testFrozenServer)
	})
}

// connect returns a new client, and a context that bounds the test.
func (s fixture) connect(t *testing.T, opts ...zk.Option) (context.Context, *zk.Client) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(cancel)
	c, err := zk.Connect(ctx, s.Addr, append(opts, zk.WithDialer(s.dial))...)
	check(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return ctx, c
}

func (s fixture) dial(ctx context.Context, network, address string) (net.Conn, error) {
	s.dialing.Lock()
	defer s.dialing.Unlock()
	return new(net.Dialer).DialContext(ctx, network, address)
}

// endSession closes c's session from another connection, and waits until c knows.
func (s fixture) endSession(ctx context.Context, t *testing.T, c *zk.Client) {
	t.Helper()
	session, err := c.Session(ctx)
	check(t, err)
	s.dialing.Lock()
	other, err := zk.Connect(ctx, s.Addr, zk.WithResume(session.ID(), session.Password()))
	if err == nil {
		err = other.Close()
	}
	s.dialing.Unlock()
	check(t, err)
	testenv.Eventually(t, "the session ends", func() bool { return session.Context().Err() != nil })
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func awaitChildren(ctx context.Context, t *testing.T, c *zk.Client, path string, n int) {
	t.Helper()
	testenv.Eventually(t, path+" has the expected children", func() bool {
		names, _, _ := c.Children(ctx, path)
		return len(names) == n
	})
}

// start runs f in the background, and returns what waits for its result.
func start[T any](t *testing.T, f func() (T, error)) func() T {
	var value T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = f()
		done <- err
	}()
	return func() T {
		t.Helper()
		check(t, <-done)
		return value
	}
}
