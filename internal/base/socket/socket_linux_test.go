//go:build !386

package socket

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"runtime"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

func pair(t *testing.T) (near, far *net.TCPConn) {
	ln, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer ln.Close()
	if near, err = net.DialTCP("tcp", nil, ln.Addr().(*net.TCPAddr)); err == nil {
		far, err = ln.AcceptTCP()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = near.Close(), far.Close() })
	return near, far
}

func TestOnlyTCPIsTaken(t *testing.T) {
	pipe, _ := net.Pipe()
	if New(pipe) != nil || Preemptive(pipe) != pipe {
		t.Error("a pipe was wrapped")
	}
}

func TestWritesOfAnySizeArriveWholeAndThenTheEnd(t *testing.T) {
	near, far := pair(t)
	sent := make([]byte, 1<<24)
	_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
	go func() {
		defer near.Close()
		for w, rest, size := New(near), sent, 0; len(rest) > 0; size = min(3*size+1, len(rest)) {
			if n, err := w.Write(rest[:size]); n != size || err != nil {
				t.Errorf("wrote %d of %d: %v", n, size, err)
				return
			}
			rest = rest[size:]
		}
	}()
	if got, err := io.ReadAll(Preemptive(far)); err != nil || !bytes.Equal(got, sent) {
		t.Errorf("read %d of %d bytes: %v", len(got), len(sent), err)
	}
}

func TestTryWriteStopsAtAFullSocket(t *testing.T) {
	near, far := pair(t)
	s, block, taken := New(near), make([]byte, 1<<20), 0
	for n := s.TryWrite(block); n > 0; n = s.TryWrite(block) {
		taken += n
	}
	_ = near.Close()
	if n, err := io.Copy(io.Discard, far); taken == 0 || n != int64(taken) || err != nil {
		t.Errorf("%d of %d bytes came: %v", n, taken, err)
	}
}

func TestErrorsAreThoseOfPackageNet(t *testing.T) {
	for want, cause := range map[error]func(near, far *net.TCPConn){
		os.ErrDeadlineExceeded: func(near, _ *net.TCPConn) { _ = near.SetDeadline(time.Unix(1, 0)) },
		net.ErrClosed:          func(near, _ *net.TCPConn) { _ = near.Close() },
		syscall.ECONNRESET:     func(_, far *net.TCPConn) { _, _ = far.SetLinger(0), far.Close() },
	} {
		for name, call := range map[string]func(*Conn, []byte) (int, error){"read": (*Conn).Read, "write": (*Conn).Write} {
			near, far := pair(t)
			cause(near, far)
			var err error
			for s := New(near); err == nil; {
				_, err = call(s, []byte{0})
			}
			if op, ok := errors.AsType[*net.OpError](err); !ok || op.Op != name || !errors.Is(err, want) {
				t.Errorf("%s: %v, want %v", name, err, want)
			}
		}
	}
}

// It is the race detector that would fail this.
func TestAReadComesAfterTheWriteOfIt(t *testing.T) {
	near, far := pair(t)
	shared, done := 0, make(chan struct{})
	go func() {
		defer close(done)
		if _, err := Preemptive(far).Read(make([]byte, 1)); err != nil || shared != 1 {
			t.Errorf("the reader finds %d, and the error %v", shared, err)
		}
	}()
	shared++
	if _, err := Preemptive(near).Write([]byte{0}); err != nil {
		t.Fatal(err)
	}
	<-done
}

// The far end is another process, so that this one is idle while it waits.
func TestWorkThatAReadStartsIsPreempted(t *testing.T) {
	near, far := pair(t)
	file, err := far.File()
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	echo := exec.Command("cat")
	echo.Stdin, echo.Stdout = file, file
	if err := echo.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = echo.Wait() }()
	defer near.Close()

	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	c, b := Preemptive(near), []byte{0}
	for _, exchanges := range []int{1, 2, 3, 10, 50, 100, 200, 500, 1000} {
		for range exchanges {
			if _, err := c.Write(b); err != nil {
				t.Fatal(err)
			}
			if _, err := c.Read(b); err != nil {
				t.Fatal(err)
			}
		}
		var ran atomic.Bool
		go ran.Store(true)
		// Left alone, the monitor would sleep for a minute.
		for began := time.Now(); !ran.Load(); {
			if time.Since(began) > 20*time.Second {
				t.Fatalf("after %d exchanges, a loop kept the only processor", exchanges)
			}
		}
	}
}
