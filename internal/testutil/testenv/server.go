package testenv

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/proto/fourletter"
)

// Kind is an implementation of the server.
type Kind string

// The servers that a test can run.
const (
	Apache  Kind = "apache"  // Apache ZooKeeper: Debian's, or that of PADDOCK_APACHE_JARS
	Paddock Kind = "paddock" // "paddock serve", built from this checkout
)

// EachKind runs test once for each kind of server, as subtests named after them.
func EachKind(t *testing.T, test func(t *testing.T, kind Kind)) {
	t.Helper()
	for _, kind := range []Kind{Apache, Paddock} {
		t.Run(string(kind), func(t *testing.T) { test(t, kind) })
	}
}

// Server is one server process with its files and ports, which outlast restarts.
// Its life cycle is not safe for concurrent use.
type Server struct {
	Kind       Kind   // may be changed while stopped, to swap servers on the same data
	ID         int    // its myid; 0 when standalone
	Addr       string // the client port, "127.0.0.1:port"
	SecureAddr string // the TLS client port, if there is one
	Member     string // its "server.N=..." line, in an ensemble
	DataDir    string
	ConfigFile string
	Follow     string // for Paddock, the zoo.cfg of an Apache to follow; may be changed while stopped

	settings settings
	log      output
	proc     *Process
}

// Start starts a standalone server and waits until it serves.
func Start(t testing.TB, kind Kind, options ...Option) *Server {
	t.Helper()
	s := New(t, kind, options...)
	s.Start(t)
	return s
}

// New prepares a standalone server without starting it.
func New(t testing.TB, kind Kind, options ...Option) *Server {
	t.Helper()
	s := newServer(t, kind, options)
	s.SetLines(t)
	return s
}

func newServer(t testing.TB, kind Kind, options []Option) *Server {
	t.Helper()
	dir := t.TempDir()
	s := &Server{
		Kind:       kind,
		Addr:       FreeAddr(t),
		DataDir:    filepath.Join(dir, "data"),
		ConfigFile: filepath.Join(dir, "zoo.cfg"),
		settings:   settings{properties: map[string]string{}},
	}
	check(t, os.Mkdir(s.DataDir, 0o700))
	for _, apply := range options {
		apply(t, s)
	}
	t.Cleanup(func() {
		s.Kill()
		s.log.showOnFailure(t, string(s.Kind)+" at "+s.Addr)
	})
	return s
}

// writeConfig puts the options' lines last, so that they override the rest.
func (s *Server) writeConfig(t testing.TB, lines ...string) {
	t.Helper()
	lines = slices.Concat([]string{
		"dataDir=" + filepath.ToSlash(s.DataDir),
		"tickTime=500",
		"maxSessionTimeout=120000",
		"initLimit=60",
		"syncLimit=20",
		"maxClientCnxns=0",
		"preAllocSize=1024",
		"admin.enableServer=false",
		"4lw.commands.whitelist=*",
	}, lines, s.settings.lines)
	check(t, os.WriteFile(s.ConfigFile, []byte(strings.Join(lines, "\n")+"\n"), 0o600))
}

// Start launches a stopped server and waits until it serves.
func (s *Server) Start(t testing.TB) {
	t.Helper()
	s.Launch(t)
	s.WaitServing(t)
}

// Launch starts the process without waiting, as a member that lacks a quorum needs.
func (s *Server) Launch(t testing.TB) {
	t.Helper()
	if s.Running() {
		t.Fatalf("the server at %s is already running", s.Addr)
	}
	var properties []string
	for _, key := range slices.Sorted(maps.Keys(s.settings.properties)) {
		properties = append(properties, "-D"+key+"="+s.settings.properties[key])
	}
	var program Program
	if s.Kind == Apache {
		program = apacheProgram(t, cmp.Or(s.settings.apacheJars, releaseFolder()), slices.Concat(s.settings.jvmFlags, properties))
	} else {
		program.Args = append([]string{PaddockBinary(t), "serve"}, properties...)
		if s.Follow != "" {
			program.Args = append(program.Args, "--follow", s.Follow)
		}
	}
	if n := s.settings.descriptors; n > 0 {
		program.Args = append([]string{Tool(t, "prlimit", "util-linux"), fmt.Sprint("--nofile=", n)}, program.Args...)
	}
	program.Dir, program.ownSession = filepath.Dir(s.ConfigFile), s.settings.equalShare
	s.proc = program.start(t, &s.log, []string{s.ConfigFile})
}

// WaitServing waits until the server takes sessions, if only read-only ones.
func (s *Server) WaitServing(t testing.TB) {
	t.Helper()
	Eventually(t, "the server at "+s.Addr, func() bool {
		if !s.Running() {
			t.Fatalf("the server at %s is not running:\n%s", s.Addr, tail(s.Log()))
		}
		return s.Mode() != ""
	})
}

// Wait waits for the process to end by itself and returns its exit error.
func (s *Server) Wait(t testing.TB) error {
	t.Helper()
	_, err := s.proc.Wait(t)
	return err
}

// Stop sends SIGTERM and waits for the process to end. Wait then tells how it did.
func (s *Server) Stop(t testing.TB) {
	t.Helper()
	if s.Running() {
		check(t, terminate(s.proc.cmd.Process))
		_ = s.Wait(t) // a JVM reports the signal as a failure
	}
}

// Kill sends SIGKILL and waits for the process to end.
func (s *Server) Kill() {
	if s.proc != nil {
		s.proc.Kill()
	}
}

// Restart kills the server, starts it again and waits until it serves.
func (s *Server) Restart(t testing.TB) {
	t.Helper()
	s.Kill()
	s.Start(t)
}

// Freeze suspends the process: its connections stay open and fall silent.
func (s *Server) Freeze(t testing.TB) {
	t.Helper()
	check(t, freeze(s.proc.cmd.Process))
}

// Thaw undoes Freeze.
func (s *Server) Thaw(t testing.TB) {
	t.Helper()
	check(t, thaw(s.proc.cmd.Process))
}

// Running reports whether the process is alive.
func (s *Server) Running() bool { return s.proc != nil && !s.proc.Exited() }

// PID returns the id of the latest process.
func (s *Server) PID() int { return s.proc.cmd.Process.Pid }

// Log returns what the server has printed, over all of its runs.
func (s *Server) Log() string { return s.log.String() }

// Word sends a four-letter word and returns the answer.
func (s *Server) Word(word string) (string, error) { return s.word(word, 30*time.Second) }

func (s *Server) word(word string, timeout time.Duration) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	answer, err := fourletter.Ask(ctx, s.Addr, word)
	if errors.Is(err, fourletter.ErrNoAnswer) {
		return "", nil // to some words, such as wchc without watches, that is the answer
	}
	return answer, err
}

// Mode returns "standalone", "leader", "follower", "observer" or "read-only",
// or "" if the server is not serving or is slow to say.
func (s *Server) Mode() string {
	answer, _ := s.word("srvr", 2*time.Second)
	return fourletter.Field(answer, "Mode")
}

// Term returns a number that each election raises: Raft's term, or Apache's epoch.
func (s *Server) Term() (int64, error) {
	word, field, shift := "mntr", "zk_paddock_term", 0
	if s.Kind == Apache {
		word, field, shift = "srvr", "Zxid", 32
	}
	answer, err := s.word(word, 5*time.Second)
	if err != nil {
		return 0, err
	}
	term, err := strconv.ParseInt(fourletter.Field(answer, field), 0, 64)
	if err != nil {
		return 0, fmt.Errorf("the answer of %s to %s has no %s", s.Addr, word, field)
	}
	return term >> shift, nil
}
