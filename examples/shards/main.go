// Command shards is a small service that shares work among its instances.
//
//	go run ./examples/shards -server 127.0.0.1:2181 -name a -addr 10.0.0.7:8080
//	paddock set /shards/config '{"shards": 12}'
//
// Each instance registers itself. One is elected, and deals the shards to those
// that are alive. It deals again when they or the configuration change. Its
// writes are fenced: once it has been replaced, they fail.
//
// An instance that is cut off keeps its last share while others are dealt it too.
// Work that must have one owner needs a lock for each shard.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/paddock-zk/paddock/zk"
)

func main() {
	servers := flag.String("server", "127.0.0.1:2181", "the connect string")
	name := flag.String("name", fmt.Sprint("process-", os.Getpid()), "this instance's name")
	addr := flag.String("addr", "127.0.0.1:8080", "the address to announce")
	flag.Parse()
	in := instance{name: *name, addr: *addr, log: slog.Default()}
	in.assigned = func(shards []int) { fmt.Println("serving shards", shards) }
	if err := serve(*servers, in); err != nil {
		log.Fatal(err)
	}
}

func serve(servers string, in instance) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	connecting, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	c, err := zk.Connect(connecting, servers, zk.WithSessionTimeout(10*time.Second))
	if err != nil {
		return err
	}
	defer c.Close()
	return in.run(ctx, c)
}
