package verbs

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/spf13/cobra"

	"github.com/paddock-zk/paddock/internal/dump"
	"github.com/paddock-zk/paddock/internal/zpath"
	"github.com/paddock-zk/paddock/zk"
)

// walk visits nodes. It names those that may not be read and goes on, and fails
// for them at the end.
func (a *App) walk(nodes iter.Seq2[zk.Node, error], visit func(zk.Node) error) error {
	visited, denied := 0, 0
	for n, err := range nodes {
		if errors.Is(err, zk.ErrNoAuth) && visited > 0 {
			denied++
			a.note("no permission to read %s", n.Path)
			continue
		}
		if visited++; err == nil {
			err = visit(n)
		}
		if err != nil {
			return err
		}
	}
	if denied > 0 {
		return &exitError{exitNoPermission, fmt.Errorf("%s could not be read", count(denied, "subtree"))}
	}
	return nil
}

func skipSystem(c *zk.Client) zk.WalkOption {
	return zk.WalkSkip(func(path string) bool { return path == zpath.System && c.Root() == zpath.Root })
}

func depthFlag(cmd *cobra.Command, initial int) *int {
	return cmd.Flags().IntP("depth", "d", initial, "show this many `levels` below PATH; -1 for all")
}

func skipDeeper(top string, depth int) zk.WalkOption {
	return zk.WalkSkip(func(path string) bool { return depth >= 0 && depthBelow(top, path) > depth })
}

// subtreeSize returns what estimates a subtree's nodes for a progress bar.
func subtreeSize(ctx context.Context, c *zk.Client, top string) func() int64 {
	return func() int64 {
		n, err := c.CountDescendants(ctx, top)
		if err != nil {
			return 0
		}
		return int64(n) + 1
	}
}

func (a *App) tree() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "tree [PATH]",
		Short:   "Draw a subtree",
		Example: "  paddock tree /app\n  paddock tree --data -d 2 /app",
		Args:    arguments(0, 1),
	}
	depth := depthFlag(cmd, -1)
	withData := cmd.Flags().Bool("data", false, "show the start of each node's data; with --json, all of it")
	return a.onNode(cmd, func(ctx context.Context, c *zk.Client, top string, _ []string) error {
		opts := []zk.WalkOption{skipDeeper(top, *depth)}
		if *withData {
			opts = append(opts, zk.WalkData())
		}
		var drawing branches
		return a.walk(c.Walk(ctx, top, opts...), func(n zk.Node) error {
			level := depthBelow(top, n.Path)
			entry := struct {
				Path string `json:"path"`
				dump.Value
				Children  int  `json:"numChildren"`
				Ephemeral bool `json:"ephemeral"`
			}{Path: n.Path, Children: len(n.Children), Ephemeral: n.Stat.EphemeralOwner != 0}
			line := drawing.line(n, level)
			if entry.Ephemeral {
				line += " (ephemeral)"
			}
			if level == *depth && entry.Children > 0 {
				line += fmt.Sprintf(" (+%d)", entry.Children)
			}
			if *withData {
				if entry.Value = dump.ValueOf(n.Data); len(n.Data) > 0 {
					line += " = " + preview(n.Data)
				}
			}
			a.emit(entry, line)
			return nil
		})
	})
}

// preview returns the start of data.
func preview(data []byte) string {
	start := fmt.Sprintf("%.60s", data)
	if len(start) < len(data) {
		return fmt.Sprintf("%s… (%d bytes)", start, len(data))
	}
	return start
}

// branches is what is drawn to the left of the children of each open node.
type branches []struct{ indent, lastChild string }

func (b *branches) line(n zk.Node, level int) (line string) {
	indent, lastChild := "", ""
	if line = n.Path; level > 0 {
		parent := (*b)[level-1]
		_, name := zpath.Split(n.Path)
		if line, indent = parent.indent+"├── "+name, parent.indent+"│   "; name == parent.lastChild {
			line, indent = parent.indent+"└── "+name, parent.indent+"    "
		}
	}
	if len(n.Children) > 0 {
		lastChild = n.Children[len(n.Children)-1]
	}
	*b = append((*b)[:level], branches{{indent, lastChild}}...)
	return line
}

// usage is the size of a subtree.
type usage struct {
	Path  string `json:"path"`
	Nodes int64  `json:"nodes"`
	Bytes int64  `json:"bytes"`
}

func (a *App) du() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "du [PATH]",
		Short:   "Add up the bytes and nodes of subtrees",
		Long:    "Print the bytes of data and the number of nodes in each child's subtree, and then in the whole.",
		Example: "  paddock du /\n  paddock du -d 2 /app | sort -n",
		Args:    arguments(0, 1),
	}
	depth := depthFlag(cmd, 1)
	return a.onNode(cmd, func(ctx context.Context, c *zk.Client, top string, _ []string) error {
		bar := a.progress("du", true, subtreeSize(ctx, c, top))
		defer bar.clear()
		var open []usage // the latest node and its ancestors
		leave := func(level int) {
			for i := len(open) - 1; i >= level; i-- {
				u := open[i]
				if open = open[:i]; i > 0 {
					open[i-1].Nodes += u.Nodes
					open[i-1].Bytes += u.Bytes
				}
				if *depth < 0 || i <= *depth {
					a.emitUsage(u, bar)
				}
			}
		}
		err := a.walk(c.Walk(ctx, top), func(n zk.Node) error {
			leave(depthBelow(top, n.Path))
			open = append(open, usage{n.Path, 1, int64(n.Stat.DataLength)})
			bar.add(1)
			return nil
		})
		if err == nil || statusOf(err) == exitNoPermission {
			leave(0)
		}
		return err
	})
}

func (a *App) emitUsage(u usage, bar *progress) {
	a.emit(u, fmt.Sprintf("%12d bytes %9d nodes  %s", u.Bytes, u.Nodes, u.Path))
	if bar.start != nil && isTerminal(a.stdout) {
		bar.clear()
		_ = a.out.Flush() // the error stays for the last flush
	}
}
