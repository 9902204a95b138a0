// Package cli is the paddock command.
package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/paddock-zk/paddock/internal/version"
)

// Main runs the command that the process's arguments name, and returns its exit
// status. SIGINT or SIGTERM cancels the command's context; a second one kills.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)
	if err := newRoot().ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "paddock:", err)
		return 1
	}
	return 0
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:           "paddock",
		Short:         "A ZooKeeper server, and the tools to work with one",
		Version:       version.Server(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(newServe())
	return root
}
