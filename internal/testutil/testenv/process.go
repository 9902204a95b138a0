package testenv

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// Program is a command line, ready for more arguments.
type Program struct {
	Args []string // the executable first
	Env  []string // added to this process's environment
	Dir  string

	ownSession bool
}

// Run runs the program to its end and returns its output, standard error
// included. The test fails unless it exits with status 0.
func (p Program) Run(t testing.TB, args ...string) string {
	t.Helper()
	out, err := p.Try(t, args...)
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", filepath.Base(p.Args[0]), args, err, tail(out))
	}
	return out
}

// Try is Run for a program that may fail.
func (p Program) Try(t testing.TB, args ...string) (string, error) {
	t.Helper()
	proc := p.start(t, new(output), args)
	defer proc.Kill()
	return proc.Wait(t)
}

// Start starts the program. It is killed when the test ends, and its output is
// shown if the test failed.
func (p Program) Start(t testing.TB, args ...string) *Process {
	t.Helper()
	proc := p.start(t, new(output), args)
	t.Cleanup(func() {
		proc.Kill()
		proc.out.showOnFailure(t, filepath.Base(p.Args[0]))
	})
	return proc
}

// start leaves it to the caller to kill the process.
func (p Program) start(t testing.TB, out *output, args []string) *Process {
	t.Helper()
	return p.startWith(t, out, out, args)
}

func (p Program) startWith(t testing.TB, stdout io.Writer, out *output, args []string) *Process {
	t.Helper()
	cmd := exec.Command(p.Args[0], slices.Concat(p.Args[1:], args)...)
	cmd.Env, cmd.Dir = append(os.Environ(), p.Env...), p.Dir
	cmd.Stdout, cmd.Stderr = stdout, out
	cmd.SysProcAttr = childAttributes(p.ownSession)
	cmd.WaitDelay = 10 * time.Second
	stdin, err := cmd.StdinPipe()
	check(t, err)

	proc := &Process{cmd: cmd, stdin: stdin, out: out, done: make(chan struct{})}
	started := make(chan error)
	go func() {
		// Linux kills the child when the thread that started it ends, so keep that thread.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(proc.done)
		err := cmd.Start()
		started <- err
		if err == nil {
			proc.err = cmd.Wait()
		}
	}()
	check(t, <-started)
	return proc
}

// Process is a started Program.
type Process struct {
	cmd   *exec.Cmd
	stdin io.WriteCloser
	out   *output
	seen  int // how much output Expect has consumed
	done  chan struct{}
	err   error // set before done is closed
}

// PID returns the id of the process.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Send writes a line to the process's standard input.
func (p *Process) Send(t testing.TB, line string) {
	t.Helper()
	_, err := io.WriteString(p.stdin, line+"\n")
	check(t, err)
}

// Expect waits until the process prints text, later than what the previous
// Expect matched. It returns the output from there to the end of text.
func (p *Process) Expect(t testing.TB, text string) (upTo string) {
	t.Helper()
	Eventually(t, "the output "+text, func() bool {
		exited := p.Exited()
		before, _, found := strings.Cut(p.out.String()[p.seen:], text)
		if !found && exited {
			t.Fatalf("the program ended (%v) without printing %q", p.err, text)
		}
		upTo = before + text
		return found
	})
	p.seen += len(upTo)
	return upTo
}

// Output returns what the process has printed so far.
func (p *Process) Output() string { return p.out.String() }

// Wait closes the process's standard input, waits for it to end, and returns
// all of its output and its exit error.
func (p *Process) Wait(t testing.TB) (string, error) {
	t.Helper()
	p.stdin.Close()
	select {
	case <-p.done:
	case <-time.After(waitTimeout):
		t.Fatalf("%s did not end:\n%s", p.cmd.Path, tail(p.out.String()))
	}
	return p.out.String(), p.err
}

// Interrupt does what Ctrl-C does.
func (p *Process) Interrupt(t testing.TB) {
	t.Helper()
	check(t, p.cmd.Process.Signal(os.Interrupt))
}

// Kill ends the process and its children at once, and waits for it.
func (p *Process) Kill() {
	if !p.Exited() {
		kill(p.cmd.Process)
		<-p.done
	}
}

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// output collects what processes print.
type output struct {
	mu   sync.Mutex
	text strings.Builder
}

// Write drops what comes after 64 MiB, which only a runaway program reaches.
func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.text.Len() < 64<<20 {
		o.text.Write(p)
	}
	return len(p), nil
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

func (o *output) showOnFailure(t testing.TB, name string) {
	if t.Failed() {
		t.Logf("last output of %s:\n%s", name, tail(o.String()))
	}
}

func tail(text string) string {
	lines := strings.Split(text, "\n")
	return strings.Join(lines[max(0, len(lines)-60):], "\n")
}
