// Command quickstart shows two clients coordinating through ZooKeeper.
//
//	go run ./examples/quickstart                  # on a server inside this program
//	go run ./examples/quickstart zk1:2181,zk2     # on yours
//
// It works under a node of its own, and removes it at the end.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/paddock-zk/paddock/server"
	"github.com/paddock-zk/paddock/zk"
)

func main() {
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
	err := run(ctx, os.Stdout, os.Args[1:])
	cancel()
	if err != nil {
		fmt.Fprintln(os.Stderr, "quickstart:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer, args []string) error {
	switch len(args) {
	case 0:
		return runEmbedded(ctx, out)
	case 1:
		return coordinate(ctx, out, args[0], nil)
	}
	return errors.New("usage: quickstart [connect string]")
}

func runEmbedded(ctx context.Context, out io.Writer) error {
	dir, err := os.MkdirTemp("", "paddock-quickstart")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()

	srv, err := server.Start(ctx, server.Config{DataDir: dir})
	if err != nil {
		return err
	}
	defer func() { _ = srv.Close() }()
	fmt.Fprintln(out, "server:  listening on", srv.Addr())

	return coordinate(ctx, out, srv.Addr(), func() error {
		if err := srv.Close(); err != nil {
			return err
		}
		again, err := server.Start(ctx, server.Config{DataDir: dir, Listen: srv.Addr()})
		if err == nil {
			srv = again
			fmt.Fprintln(out, "server:  restarted")
		}
		return err
	})
}

// coordinate plays a manager, who hands out work, and a worker. restart is nil
// if the server is not ours to restart.
func coordinate(ctx context.Context, out io.Writer, connect string, restart func() error) error {
	manager, err := zk.Connect(ctx, connect, zk.WithFailFast())
	if err != nil {
		return err
	}
	defer manager.Close()
	worker, err := zk.Connect(ctx, connect)
	if err != nil {
		return err
	}
	defer worker.Close()

	team, _, err := manager.Create(ctx, "/quickstart-", nil, zk.Sequential(), zk.WithParents())
	if err != nil {
		return err
	}
	watch, err := manager.Watch(ctx, team, zk.Recursive())
	if err != nil {
		return err
	}
	defer watch.Close()

	// An ephemeral node lasts as long as the session that made it.
	me, registered, err := worker.Create(ctx, team+"/worker", []byte("idle"), zk.Ephemeral())
	if err != nil {
		return err
	}
	fmt.Fprintln(out, "worker:  registered at", me)
	if err := await(ctx, out, watch, zk.NodeCreated); err != nil {
		return err
	}

	// Of two updates that start from one version, only the first succeeds.
	assigned, err := manager.Set(ctx, me, []byte("job 42"), registered.Version)
	if err != nil {
		return err
	}
	fmt.Fprintln(out, "manager: assigned job 42, making version", assigned.Version)
	if _, err = worker.Set(ctx, me, []byte("asleep"), registered.Version); !errors.Is(err, zk.ErrBadVersion) {
		return errors.Join(errors.New("a stale update should have been refused"), err)
	}
	fmt.Fprintln(out, "worker:  too late:", err)

	if restart != nil {
		if err := restart(); err != nil {
			return err
		}
		// The call waits while the client reconnects.
		data, stat, err := worker.Get(ctx, me)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "worker:  still has %q, in the same session: %v\n", data, stat.EphemeralOwner == worker.Status().SessionID)
		// A watch says so when it may have missed something.
		if err := await(ctx, out, watch, zk.Gap); err != nil {
			return err
		}
	}

	if err := worker.Close(); err != nil {
		return err
	}
	fmt.Fprintln(out, "worker:  closed its session")
	if err := await(ctx, out, watch, zk.NodeDeleted); err != nil {
		return err
	}
	return manager.Delete(ctx, team, zk.AnyVersion)
}

// await waits for the manager's next event of one type.
func await(ctx context.Context, out io.Writer, watch *zk.Watch, want zk.EventType) error {
	for {
		select {
		case <-ctx.Done():
			return fmt.Errorf("waiting for %v: %w", want, ctx.Err())
		case ev := <-watch.Events():
			switch ev.Type {
			case want:
				fmt.Fprintln(out, "manager: saw", ev.Type, "at", ev.Path)
				return nil
			case zk.WatchEnded:
				return ev.Err
			}
		}
	}
}
