// Command paddock is a ZooKeeper server, and the tools to work with one.
package main

import (
	"os"

	"github.com/paddock-zk/paddock/internal/cli"
)

func main() { os.Exit(cli.Main()) }
