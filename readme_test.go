package paddock_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/server"
	"github.com/paddock-zk/paddock/zk"
)

func readme(ctx context.Context) error {
	srv, err := server.Start(ctx, server.Config{InMemory: true}) // or use any ZooKeeper
	if err != nil {
		return err
	}
	defer srv.Close()

	c, err := zk.Connect(ctx, srv.Addr())
	if err != nil {
		return err
	}
	defer c.Close()

	w, err := c.Watch(ctx, "/workers", zk.Recursive())
	if err != nil {
		return err
	}
	defer w.Close()

	_, _, err = c.Create(ctx, "/workers/w-", []byte("idle"), zk.Ephemeral(), zk.Sequential(), zk.WithParents())
	if err != nil {
		return err
	}
	ev := <-w.Events()
	fmt.Println(ev.Type, ev.Path) // NodeCreated /workers
	return nil
}

func Example() {
	if err := readme(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Output: NodeCreated /workers
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestReadmeShowsTheProgramThatIsRunHere(t *testing.T) {
	_, program, _ := strings.Cut(read(t, "README.md"), "```go\n")
	program, _, found := strings.Cut(program, "```")
	if here := strings.ReplaceAll(read(t, "readme_test.go"), "\n\t", "\n"); !found || !strings.Contains(here, program) {
		t.Errorf("the README has another program:\n%s", program)
	}
}
