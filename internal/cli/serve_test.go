//go:build unix

package cli_test

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/paddock-zk/paddock/internal/testutil/testenv"
)

func serveIn(t *testing.T, dir string) testenv.Program {
	t.Helper()
	return testenv.Program{Args: []string{testenv.PaddockBinary(t), "serve"}, Dir: dir}
}

// serveFails expects exit status 1 and a single line that holds each of words.
func serveFails(t *testing.T, args []string, words ...string) {
	t.Helper()
	out, err := serveIn(t, t.TempDir()).Try(t, args...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != 1 || strings.Count(out, "\n") != 1 {
		t.Fatalf("%q ended with %v:\n%s", args, err, out)
	}
	for _, word := range words {
		if !strings.Contains(out, word) {
			t.Errorf("%q did not say %q: %s", args, word, out)
		}
	}
}

func TestServeChecksWhatItIsToFollow(t *testing.T) {
	apache := testenv.WriteFile(t, "apache.cfg", "dataDir=apache\ninitLimit=5\nsyncLimit=2\nserver.1=127.0.0.1:1:2;3\nserver.2=127.0.0.1:4:5;6\n")
	if got := serveIn(t, t.TempDir()).Run(t, "--check", "--follow", apache); !strings.Contains(got, "follows      "+apache) {
		t.Errorf("--check said %q", got)
	}
	serveFails(t, []string{"--check", "--follow", apache, "--data-dir", "apache"}, "is Apache's dataDir")
	if out, err := serveIn(t, t.TempDir()).Try(t, "--check", "--follow="); err == nil {
		t.Errorf("an empty --follow was accepted: %s", out)
	}
}

func TestServeDefaults(t *testing.T) {
	dir := t.TempDir()
	if got := strings.Fields(serveIn(t, dir).Run(t, "--check")); strings.Join(got, " ") != "clients 127.0.0.1:2181 data paddock-data" {
		t.Errorf("--check said %q", got)
	}
	if got := serveIn(t, dir).Run(t, "--check", "-Dpaddock.levelLimit=1"); !strings.Contains(got, "level limit  1") {
		t.Errorf("with a limit, --check said %q", got)
	}
	serveIn(t, dir).Start(t, "--listen", "127.0.0.1:0").Expect(t, "addr=127.0.0.1:")
	if info, err := os.Stat(filepath.Join(dir, "paddock-data")); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the default folder: %v, %v", info, err)
	}
}

func TestServerCommandsPrintJSON(t *testing.T) {
	paddock := testenv.Program{Args: []string{testenv.PaddockBinary(t), "--json"}, Dir: t.TempDir()}
	p := paddock.Start(t, "serve", "--listen", "127.0.0.1:0")
	p.Expect(t, `"msg":"listening"`)
	p.Kill()
	for _, c := range [][2]string{
		{"serve --check", `{"clients":"127.0.0.1:2181","dataDir":"paddock-data"}`},
		{"backup saved", `{"file":"saved","dataDir":"paddock-data","zxid":"0x0","term":`},
		{"restore saved --data-dir new", `{"file":"saved","dataDir":"new","zxid":"0x`},
	} {
		if got := paddock.Run(t, strings.Fields(c[0])...); !strings.HasPrefix(got, c[1]) || !json.Valid([]byte(got)) {
			t.Errorf("%s printed %s", c[0], got)
		}
	}
}

func TestServeFlagsOverrideTheFile(t *testing.T) {
	dir, addr := t.TempDir(), testenv.FreeAddr(t)
	file := testenv.WriteFile(t, "zoo.cfg", "dataDir=unused\nclientPortAddress=127.0.0.1\nclientPort=1\nmisspelt=1\n")
	p := serveIn(t, dir).Start(t, "--listen", addr, "--data-dir", "données", "--log-format", "json", "-Dzookeeper.superUser=a=,b", "-Djava.awt.headless", file)
	var warning struct{ Level, Msg string }
	if line := p.Expect(t, "\n"); json.Unmarshal([]byte(line), &warning) != nil || warning.Level != "WARN" || !strings.Contains(warning.Msg, "misspelt") {
		t.Errorf("the first line is %s", line)
	}
	p.Expect(t, `"addr":"`+addr+`"`)
	if entries, _ := os.ReadDir(dir); len(entries) != 1 || entries[0].Name() != "données" {
		t.Errorf("it made %v", entries)
	}
}

func TestServeOutlivesTheReaderOfItsLog(t *testing.T) {
	cmd := exec.CommandContext(t.Context(), testenv.PaddockBinary(t), "serve", "--listen", "127.0.0.1:0", "--data-dir", t.TempDir())
	log, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	for lines := bufio.NewScanner(log); !strings.Contains(lines.Text(), "msg=listening"); {
		if !lines.Scan() {
			t.Fatal("it never listened")
		}
	}
	// It logs that it is stopping, to nobody.
	if err := errors.Join(log.Close(), cmd.Process.Signal(syscall.SIGTERM), cmd.Wait()); err != nil {
		t.Fatal(err)
	}
}

func TestServeStopsCleanlyOnSIGTERM(t *testing.T) {
	alone := testenv.Start(t, testenv.Paddock)
	noQuorum := testenv.NewEnsemble(t, testenv.Paddock, 3).Servers[0]
	noQuorum.Launch(t)
	for _, s := range []*testenv.Server{alone, noQuorum} {
		testenv.Eventually(t, "the server to listen", func() bool { return strings.Contains(s.Log(), "msg=listening") })
		s.Stop(t)
		if err := s.Wait(t); err != nil {
			t.Errorf("it ended with %v:\n%s", err, s.Log())
		}
	}
}

func TestServeFailsInOneLine(t *testing.T) {
	const anyPort = "--listen=127.0.0.1:0"
	t.Run("taken port", func(t *testing.T) {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		defer l.Close()
		serveFails(t, []string{"--listen", l.Addr().String()}, l.Addr().String(), "in use")
	})
	t.Run("folder in use", func(t *testing.T) {
		s := testenv.Start(t, testenv.Paddock)
		serveFails(t, []string{anyPort, "--data-dir", s.DataDir}, s.DataDir, "in use")
	})
	t.Run("folder is a file", func(t *testing.T) {
		file := testenv.WriteFile(t, "file", "")
		serveFails(t, []string{anyPort, "--data-dir", file}, file, "not a directory")
	})
	t.Run("folder not writable", func(t *testing.T) {
		dir := t.TempDir()
		if err := os.Chmod(dir, 0o500); err != nil {
			t.Fatal(err)
		}
		if os.Geteuid() == 0 {
			dir = "/dev/fd" // whose entries the kernel makes, so that root cannot
		}
		serveFails(t, []string{anyPort, "--data-dir", dir}, dir, "not writable")
	})
	t.Run("no such file", func(t *testing.T) { serveFails(t, []string{anyPort, "missing.cfg"}, "missing.cfg") })
	t.Run("bad value", func(t *testing.T) { serveFails(t, []string{anyPort, "-Djute.maxbuffer=4M"}, `-Djute.maxbuffer="4M"`) })
}

func TestServeSaysHowManyProcessorsItHas(t *testing.T) {
	wanted := map[string]int{"7": 7}
	if cores := runtime.NumCPU(); cores <= 2 { // Go uses that many under any quota
		wanted[""] = cores + 1
	}
	for setting, processors := range wanted {
		serve := serveIn(t, t.TempDir())
		serve.Env = []string{"GOMAXPROCS=" + setting}
		serve.Start(t, "--data-dir", "data", "--listen", "127.0.0.1:0").Expect(t, fmt.Sprintf(" processors=%d\n", processors))
	}
}

func TestServeTakesItsIDFromAFlag(t *testing.T) {
	dir := t.TempDir()
	alone := []string{"--data-dir", dir, "--listen", "127.0.0.1:0"}
	serveFails(t, append(alone, "--id", "2"), "server.2", "give it no id")

	member := append([]string{"-Dzookeeper.standaloneEnabled=false", "-Dzookeeper.server.2=" + testenv.FreeAddr(t) + ":1"}, alone...)
	serveFails(t, append(member, "--id", "3"), "server.3", "no such line")
	p := serveIn(t, dir).Start(t, append(member, "--id", "2")...)
	p.Expect(t, "msg=listening")
	p.Kill()
	if got := serveIn(t, dir).Run(t, append(member, "--check")...); !strings.Contains(got, "myid         2") {
		t.Errorf("without the flag, --check then said %q", got)
	}
	serveFails(t, append(member, "--id", "3"), "is server 2's", "the id 3")
}
