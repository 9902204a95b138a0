package verbs

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/paddock-zk/paddock/internal/dump"
	"github.com/paddock-zk/paddock/internal/zpath"
	"github.com/paddock-zk/paddock/zk"
)

// copyFlags are what dump, load and cp share.
type copyFlags struct {
	noACL, ephemerals, system       bool
	exclude                         []string
	overwrite, skipExisting, dryRun bool
}

func (f *copyFlags) define(cmd *cobra.Command, reads, writes bool) {
	flags := cmd.Flags()
	flags.BoolVar(&f.noACL, "no-acl", false, "leave out the ACLs, so that new nodes are open to all")
	flags.BoolVar(&f.ephemerals, "ephemerals", false, "include ephemeral nodes, whose copies are persistent")
	if reads {
		flags.BoolVar(&f.system, "system", false, "include /zookeeper, which holds the quotas")
		flags.StringArrayVar(&f.exclude, "exclude", nil, "leave out the subtree at this `path`; may be repeated")
	}
	if writes {
		flags.BoolVar(&f.overwrite, "overwrite", false, "replace the data and ACL of nodes that exist and differ")
		flags.BoolVar(&f.skipExisting, "skip-existing", false, "leave alone the nodes that exist and differ")
		flags.BoolVarP(&f.dryRun, "dry-run", "n", false, "change nothing, and list what would be done")
		cmd.Args = exclusive(cmd.Args, "overwrite", "skip-existing")
	}
}

// subtree reads what the flags select, with a hint in the errors that they can avoid.
func (a *App) subtree(ctx context.Context, c *zk.Client, top string, f copyFlags) iter.Seq2[dump.Record, error] {
	return func(yield func(dump.Record, error) bool) {
		s := dump.Selection{Ephemerals: f.ephemerals, System: f.system, NoACL: f.noACL}
		for _, arg := range f.exclude {
			excluded, err := a.resolve(arg)
			if s.Exclude = append(s.Exclude, excluded); err != nil {
				yield(dump.Record{}, err)
				return
			}
		}
		for r, err := range dump.Subtree(ctx, c, top, s) {
			if errors.Is(err, dump.ErrMaskedACL) {
				err = fmt.Errorf("%w; authenticate, or use --no-acl", err)
			} else if errors.Is(err, zk.ErrNoAuth) {
				err = fmt.Errorf("%w; authenticate, or use --exclude", err)
			}
			if !yield(r, err) {
				return
			}
		}
	}
}

func (a *App) dump() *cobra.Command {
	var f copyFlags
	cmd := &cobra.Command{
		Use:   "dump PATH [FILE]",
		Short: "Write a subtree as JSON Lines, for load",
		Long: `Write a subtree's data and ACLs as JSON Lines, to stdout or to a file, which
appears only when it is complete. A dump is not a snapshot: see backup for that.`,
		Example: "  paddock dump /app app.jsonl\n  paddock dump / --exclude /app/cache | gzip > all.jsonl.gz",
		PreRun:  a.lasts(oneSession),
		Args:    arguments(1, 2),
	}
	f.define(cmd, true, false)
	a.onNode(cmd, func(ctx context.Context, c *zk.Client, top string, rest []string) error {
		toFile := len(rest) == 1 && rest[0] != "-"
		bar := a.progress("dump", toFile || isFile(a.stdout), subtreeSize(ctx, c, top))
		defer bar.clear()
		write := func(w io.Writer) error {
			_, err := dump.Write(w, func(yield func(dump.Record, error) bool) {
				a.subtree(ctx, c, top, f)(func(r dump.Record, err error) bool { bar.add(1); return yield(r, err) })
			})
			return err
		}
		if !toFile {
			return write(a.out)
		}
		if err := writeWhole(rest[0], write); err != nil {
			return err
		}
		bar.clear()
		a.note("dumped %s to %s", count(int(bar.done), "node"), rest[0])
		return nil
	})
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) == 1 {
			return nil, cobra.ShellCompDirectiveDefault
		}
		return a.completePaths(1)(cmd, args, typed)
	}
	return cmd
}

// writeWhole replaces a file only with all of its new contents. Only its owner
// can read it, as nodes hold secrets.
func writeWhole(name string, write func(io.Writer) error) error {
	if info, err := os.Lstat(name); err == nil && !info.Mode().IsRegular() {
		return usagef("%s is not a regular file: redirect stdout to it instead", name)
	}
	f, err := os.CreateTemp(filepath.Dir(name), filepath.Base(name)+".*.partial")
	if err != nil {
		return err
	}
	w := bufio.NewWriterSize(f, 64<<10)
	if err = cmp.Or(write(w), w.Flush(), f.Sync(), f.Close()); err == nil {
		err = os.Rename(f.Name(), name)
	}
	if err != nil {
		_ = os.Remove(f.Name()) // the first error is the one to report
	}
	return err
}

func isFile(f *os.File) bool {
	info, err := f.Stat()
	return err == nil && info.Mode().IsRegular()
}

func (a *App) load() *cobra.Command {
	var f copyFlags
	cmd := &cobra.Command{
		Use:   "load [FILE]",
		Short: "Create the nodes of a dump",
		Long: `Create the nodes of a dump, from a file or stdin. Nodes that are already as the
dump has them are left alone, so a load can be run again. It stops at a node that
exists and differs, unless --overwrite or --skip-existing says what to do.`,
		Example: "  paddock load --dry-run app.jsonl\n  paddock load --to /app-copy app.jsonl\n  gunzip < all.jsonl.gz | paddock load",
		PreRun:  a.lasts(oneSession),
		Args:    arguments(0, 1),
	}
	f.define(cmd, false, true)
	to := cmd.Flags().String("to", "", "put the dump's top node at this `path`")
	cmd.RunE = a.run(func(ctx context.Context, args []string) error {
		if args = append(args, "-"); len(args) == 1 && isTerminal(a.stdin) {
			return usagef("name a dump, or pipe one in")
		}
		r, err := a.open(ctx, args[0])
		if err != nil {
			return err
		}
		defer r.Close()
		records := dump.Read(r)
		if cmd.Flags().Changed("to") {
			top, err := a.resolve(*to)
			if err != nil {
				return err
			}
			records = dump.Move(records, top)
		}
		c, err := a.Client(ctx)
		if err != nil {
			return err
		}
		return a.store(ctx, c, records, f, a.progress("load", true, func() int64 { return countLines(args[0]) }))
	})
	return cmd
}

// countLines returns 0 for what is not a file, or can be read only once.
func countLines(name string) (n int64) {
	if info, err := os.Stat(name); name == "-" || err != nil || !info.Mode().IsRegular() {
		return 0
	}
	f, err := os.Open(name)
	if err != nil {
		return 0
	}
	defer f.Close()
	for buf := make([]byte, 1<<20); err == nil; {
		var size int
		size, err = f.Read(buf)
		n += int64(bytes.Count(buf[:size], []byte("\n")))
	}
	return n
}

// store loads records, and says what came of it.
func (a *App) store(ctx context.Context, c *zk.Client, records iter.Seq2[dump.Record, error], f copyFlags, bar *progress) error {
	o := dump.Options{DryRun: f.dryRun, NoACL: f.noACL, Ephemerals: f.ephemerals}
	if f.overwrite {
		o.Differing = dump.Overwrite
	} else if f.skipExisting {
		o.Differing = dump.Skip
	}
	n := map[dump.Action]int{}
	o.Done = func(r dump.Record, action dump.Action) {
		if n[action]++; !f.dryRun {
			bar.add(1)
		} else if action != dump.Unchanged {
			a.emit(struct {
				Action dump.Action `json:"action"`
				Path   string      `json:"path"`
			}{action, r.Path}, fmt.Sprintf("%-9s %s", action, r.Path))
		}
	}
	err := dump.Load(ctx, c, records, o)
	bar.clear()
	if len(n) > 0 {
		a.summarize(n, f.dryRun)
	} else if err == nil {
		return errors.New("there are no nodes to copy") // most likely, a dump before the pipe has failed
	}
	if err == nil && n[dump.Conflict] > 0 {
		err = &exitError{exitExists, errors.New(count(n[dump.Conflict], "conflict"))}
	}
	switch {
	case err == nil:
	case statusOf(err) == exitExists:
		return fmt.Errorf("%w; choose --overwrite or --skip-existing", err)
	case statusOf(err) == exitInterrupted && !f.dryRun:
		return interrupted("part of the way; run it again to finish")
	}
	return err
}

func (a *App) summarize(n map[dump.Action]int, dryRun bool) {
	s := struct {
		Created     int  `json:"created"`
		Overwritten int  `json:"overwritten"`
		Unchanged   int  `json:"unchanged"`
		Skipped     int  `json:"skipped"`
		DryRun      bool `json:"dryRun"`
	}{n[dump.Create], n[dump.Overwrite], n[dump.Unchanged], n[dump.Skip], dryRun}
	switch {
	case a.json:
		a.emit(s)
	case dryRun:
		a.note("dry run: %d to create, %d to overwrite, %d unchanged, %d to skip", s.Created, s.Overwritten, s.Unchanged, s.Skipped)
	default:
		a.note("%d created, %d overwritten, %d unchanged, %d skipped", s.Created, s.Overwritten, s.Unchanged, s.Skipped)
	}
}

func (a *App) cp() *cobra.Command {
	var f copyFlags
	cmd := &cobra.Command{
		Use:   "cp SOURCE TARGET",
		Short: "Copy a subtree, also to other servers",
		Long: `Copy a subtree with its ACLs, so that TARGET becomes what SOURCE is. It is dump
and load in one. Both sides get the same credentials: if they need different ones,
pipe dump into load.`,
		Example: "  paddock cp /app /app-backup\n  paddock --server old:2181 cp /app /app --to-server new:2181",
		PreRun:  a.lasts(oneSession),
		Args:    arguments(2, 2),
	}
	f.define(cmd, true, true)
	toServer := cmd.Flags().String("to-server", "", "copy to these servers, as `host:port`,host:port/chroot")
	a.onNode(cmd, func(ctx context.Context, from *zk.Client, source string, rest []string) error {
		target, err := a.resolve(rest[0])
		if err != nil {
			return err
		}
		to := from
		if *toServer != "" {
			if to, err = a.Dial(ctx, *toServer); err != nil {
				return err
			}
			defer to.Close()
		}
		if err := avoidLoop(ctx, from, to, source, target, &f); err != nil {
			return err
		}
		records := dump.Move(a.subtree(ctx, from, source, f), target)
		return a.store(ctx, to, records, f, a.progress("cp", true, subtreeSize(ctx, from, source)))
	})
	cmd.ValidArgsFunction = a.completePaths(2)
	return cmd
}

// avoidLoop keeps a copy from copying itself without end, as it would if its
// target lay inside its source. Two connect strings may name the same servers.
func avoidLoop(ctx context.Context, from, to *zk.Client, source, target string, f *copyFlags) error {
	top, inside := from.Chroot(source).Root(), to.Chroot(target).Root()
	if !zpath.Within(inside, top) || from != to && inside == top {
		return nil
	}
	loop := usagef("cannot copy %s into itself", source)
	if from == to {
		return loop
	}
	twin := path.Join(source, strings.TrimPrefix(inside, top))
	exists, here, err := from.Exists(ctx, twin)
	if err != nil || !exists {
		f.exclude = append(f.exclude, twin)
		return err
	}
	_, there, err := to.Exists(ctx, target)
	if err == nil && here.Czxid == there.Czxid && here.Ctime == there.Ctime {
		return loop
	}
	return err
}
