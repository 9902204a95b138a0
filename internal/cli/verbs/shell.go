package verbs

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/paddock-zk/paddock/internal/display"
	"github.com/paddock-zk/paddock/internal/shell"
	"github.com/paddock-zk/paddock/internal/zpath"
	"github.com/paddock-zk/paddock/server"
	"github.com/paddock-zk/paddock/zk"
)

// maxPipedLine has room for the largest usual node, written in escapes.
const maxPipedLine = 8 << 20

// A session is the state of a running shell.
type session struct {
	editor    *shell.Editor // nil if the commands are piped
	history   *shell.History
	json      bool           // for every line
	followers sync.WaitGroup // they report on watches and on the connection

	// turn is held by a command while it runs, and by a follower while it
	// prints. It guards the App and the rest of the session.
	turn          sync.Mutex
	cwd, previous string
	muted, quit   bool
}

type shellFlags struct{ embedded, keepGoing bool }

func (a *App) openShell() *cobra.Command {
	var f shellFlags
	cmd := &cobra.Command{
		Use:   "shell",
		Short: "Run commands in one session, typed or piped in",
		Long: `Run commands in one session. On a terminal it has history, completion with Tab,
and relative paths with cd. Piped commands stop at the first that fails, and the
shell exits with its status.`,
		Example: "  paddock shell --embedded\n  paddock --server zk1:2181/app shell\n  paddock shell < commands.txt",
		Args:    exclusive(arguments(0, 0), "embedded", "server"),
		RunE:    a.run(func(ctx context.Context, _ []string) error { return a.runShell(ctx, f) }),
	}
	cmd.Flags().BoolVar(&f.embedded, "embedded", false, "use a throwaway server inside this process")
	cmd.Flags().BoolVarP(&f.keepGoing, "keep-going", "k", false, "go on after a piped command has failed")
	return cmd
}

func (a *App) runShell(ctx context.Context, f shellFlags) error {
	if f.embedded {
		srv, err := server.Start(ctx, server.Config{
			InMemory: true, ExtendedTypes: true, EnforceQuota: true, Reaper: server.Reaper{Interval: time.Second},
		})
		if err != nil {
			return err
		}
		defer srv.Close()
		a.dialer.server = srv.Addr()
	}
	a.dialer.stamina = manySessions
	c, err := a.Dial(ctx, a.dialer.server)
	if err != nil {
		return err
	}
	s := &session{history: new(shell.History), json: a.json, cwd: zpath.Root, previous: zpath.Root}
	a.shell = s
	defer func() {
		s.turn.Lock()
		a.Close()
		s.turn.Unlock()
		s.followers.Wait()
		a.shell = nil
	}()
	if !isTerminal(a.stdin) || !isTerminal(a.stderr) {
		a.adopt(c)
		return a.runPiped(ctx, f.keepGoing)
	}
	if f.embedded {
		a.note("A throwaway server is listening on %s. Its data ends with this shell.", a.dialer.server)
	}
	return a.runTyped(ctx, c)
}

func (a *App) runPiped(ctx context.Context, keepGoing bool) error {
	in := interruptible(ctx, io.NopCloser(a.stdin))
	defer in.Close()
	lines := bufio.NewScanner(transform.NewReader(in, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, maxPipedLine)
	var failed error
	n := 1
	for ; !a.shell.quit && lines.Scan() && lines.Err() == nil; n++ {
		a.shell.turn.Lock()
		if err := a.runLine(ctx, lines.Text()); err != nil {
			if err.Error() != "" {
				err = fmt.Errorf("line %d: %w", n, err)
			}
			failed = &exitError{status: a.Report(err)}
		}
		a.shell.turn.Unlock()
		if failed != nil && (!keepGoing || ctx.Err() != nil) {
			return failed
		}
	}
	if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
		return fmt.Errorf("line %d: longer than the limit of %d MiB", n, maxPipedLine>>20)
	} else if err != nil {
		return err
	}
	return failed
}

func (a *App) runTyped(ctx context.Context, c *zk.Client) error {
	// Here Ctrl-C ends a command, and never the shell.
	ctx, stop := signal.NotifyContext(context.WithoutCancel(ctx), syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	defer signal.Stop(interrupts)

	s := a.shell
	s.history = a.openHistory()
	s.editor = shell.NewEditor(a.stdin, a.stderr, s.history, func(before []string, typed string) []string {
		s.turn.Lock()
		defer s.turn.Unlock()
		return a.complete(ctx, before, typed)
	})
	a.note("Type help for the commands. Tab completes, and Ctrl-D leaves.")
	a.adopt(c)
	for !s.quit {
		s.turn.Lock()
		a.showPrompt()
		s.turn.Unlock()
		line, err := s.editor.ReadLine(ctx)
		if errors.Is(err, io.EOF) {
			s.editor.SetPrompt("")
			return nil
		} else if ignore(err, shell.ErrLineTooLong) != nil {
			return err
		}
		s.turn.Lock()
		if err == nil {
			command, stop := signal.NotifyContext(ctx, os.Interrupt)
			err = a.runLine(command, line)
			stop()
		}
		a.Report(err)
		s.turn.Unlock()
	}
	return nil
}

// runLine runs a line as the command line would, and adds it to the history.
func (a *App) runLine(ctx context.Context, line string) error {
	words, err := shell.Split(line)
	if a.shell != nil && memorable(line) {
		if err := a.shell.history.Add(line); err != nil {
			a.note("the history is no longer saved: %v", err)
		}
	}
	if err != nil {
		return Usage(err)
	}
	if len(words) > 0 && words[0] == "paddock" {
		words = words[1:] // pasted from an example
	}
	if len(words) == 0 {
		return nil
	}
	root := a.lineCommands()
	root.SetArgs(Respell(words))
	return Execute(ctx, root)
}

// memorable reports whether a line is fit for the history: it cannot hold a
// password, even if it is mistyped, and redoing it cannot go round in circles.
func memorable(line string) bool {
	line = strings.ToLower(line)
	for _, sign := range []string{"addauth", "-digest", "-sasl", " digest "} {
		if strings.Contains(line, sign) {
			return false
		}
	}
	words, _ := shell.Split(line)
	return !slices.Contains(words[:min(len(words), 3)], "redo")
}

// lineCommands returns the commands afresh, since flags keep their values.
func (a *App) lineCommands() *cobra.Command {
	root := &cobra.Command{SilenceErrors: true, SilenceUsage: true, CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true}}
	root.SetOut(a.stdout)
	root.SetErr(a.notes)
	root.SetUsageTemplate(shellUsage)
	asJSON := a.json
	if a.shell != nil {
		asJSON = a.shell.json
	}
	root.PersistentFlags().BoolVar(&a.json, "json", asJSON, a.flags.Lookup("json").Usage)
	a.addCommands(root)
	for _, cmd := range root.Commands() {
		cmd.Example = strings.ReplaceAll(cmd.Example, "  paddock ", "  ")
	}
	root.InitDefaultHelpCmd()
	return root
}

const shellUsage = `{{if .HasParent}}Usage:
  {{.Use}}{{with .Example}}

Examples:
{{.}}{{end}}

Flags:
{{.LocalFlags.FlagUsages}}{{else}}{{range $group := .Groups}}{{.Title}}{{range $.Commands}}{{if and (eq .GroupID $group.ID) .IsAvailableCommand}}
  {{rpad .Name .NamePadding}} {{.Short}}{{end}}{{end}}

{{end}}"help COMMAND" shows a command's flags. Each that prints takes --json.
{{end}}`

// Execute runs a root command. A command that it lacks is a mistake of usage.
func Execute(ctx context.Context, root *cobra.Command) error {
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && cmd == root {
		return Usage(errors.New(strings.Replace(err.Error(), ` for ""`, "", 1)))
	}
	return err
}

// complete offers commands, flags, and whatever the command offers.
func (a *App) complete(ctx context.Context, before []string, typed string) (found []string) {
	offer := func(word string) {
		if strings.HasPrefix(word, typed) {
			found = append(found, word)
		}
	}
	root := a.lineCommands()
	cmd, args, err := root.Find(before)
	switch {
	case err != nil:
	case cmd == root || cmd.Name() == "help":
		for _, cmd := range root.Commands() {
			if !cmd.Hidden {
				offer(cmd.Name())
			}
		}
	case cmd.ParseFlags(args) != nil:
	case strings.HasPrefix(typed, "-"):
		cmd.Flags().VisitAll(func(f *pflag.Flag) { offer("--" + f.Name) })
	case cmd.ValidArgsFunction != nil:
		cmd.SetContext(ctx)
		found, _ = cmd.ValidArgsFunction(cmd, cmd.Flags().Args(), typed)
	}
	return found
}

// adopt makes c the shell's connection, and reports on it until it is closed.
func (a *App) adopt(c *zk.Client) {
	s, last := a.shell, c.Status().State
	a.client = c
	s.followers.Go(func() {
		for status := range c.Statuses(context.Background()) {
			s.turn.Lock()
			if a.client == c && status.State != last && status.State != zk.StateConnecting {
				a.announce(news(status))
			}
			if last = status.State; a.client == c {
				a.showPrompt()
			}
			s.turn.Unlock()
		}
	})
}

func news(status zk.Status) string {
	switch status.State {
	case zk.StateConnected:
		return fmt.Sprintf("connected to %s, in session %v", status.Host, hex(status.SessionID))
	case zk.StateDisconnected:
		return fmt.Sprintf("lost %s (%v); reconnecting", status.Host, status.Err)
	case zk.StateExpired:
		return "the session has expired, and its ephemeral nodes with it; opening another"
	}
	return status.String()
}

// connected returns the shell's connection, after a limited wait if it is down.
func (a *App) connected(ctx context.Context) (*zk.Client, error) {
	c := a.client
	if c == nil {
		return nil, &exitError{exitNoConnection, errors.New("not connected: use connect")}
	}
	wait, cancel := context.WithTimeout(ctx, time.Duration(a.dialer.connect))
	defer cancel()
	for status := range c.Statuses(wait) {
		if status.State == zk.StateConnected || status.State == zk.StateReadOnly {
			return c, nil
		}
	}
	if err := errors.Join(ctx.Err(), c.Err()); err != nil {
		return nil, err
	}
	return nil, fmt.Errorf("%w at %s; still trying", zk.ErrNoServer, a.dialer.server)
}

func (a *App) showPrompt() {
	if a.shell.editor == nil {
		return
	}
	state := zk.StateClosed.String()
	if a.client != nil {
		status := a.client.Status()
		if state = status.State.String(); status.State == zk.StateConnected || status.State == zk.StateReadOnly {
			state = status.Host + strings.TrimSuffix(a.client.Root(), "/") + " " + state
		}
	}
	a.shell.editor.SetPrompt("[" + state + "] " + a.shell.cwd + "> ")
}

// announce tells the user something between commands.
func (a *App) announce(text string) {
	if a.shell.editor == nil {
		a.note("%s", text)
		return
	}
	a.shell.editor.Print(display.Line(text) + "\n")
}

// printEvent prints a change between commands.
func (a *App) printEvent(ch change, asJSON bool) {
	line := "watch: " + ch.String()
	if asJSON {
		text, _ := json.Marshal(ch) // it has only strings
		line = string(text)
	}
	if a.shell.editor != nil && isTerminal(a.stdout) {
		a.announce(line)
		return
	}
	fmt.Fprintln(a.out, line)
	_ = a.out.Flush() // the error stays for the next command's flush
}
