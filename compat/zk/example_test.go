package zk_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/paddock-zk/paddock/compat/zk" // was "github.com/go-zookeeper/zk"
	"github.com/paddock-zk/paddock/server"
)

func Example() {
	ctx := context.Background()
	srv, err := server.Start(ctx, server.Config{InMemory: true})
	if err != nil {
		log.Fatal(err)
	}
	defer srv.Close()

	// The old code stays as it is.
	conn, _, err := zk.Connect([]string{srv.Addr()}, 10*time.Second, zk.WithLogInfo(false))
	if err != nil {
		log.Print(err)
		return
	}
	defer conn.Close()
	exists, _, watch, err := conn.ExistsW("/ready")
	fmt.Println(exists, err)

	// New code uses the native client, in the same session.
	path, _, err := conn.Native().Create(ctx, "/ready", nil)
	fmt.Println(path, err)

	fmt.Println((<-watch).Type)
	// Output:
	// false <nil>
	// /ready <nil>
	// EventNodeCreated
}
