package cli

import (
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestNewThreadsAreTunedAndKeepTheirNiceness(t *testing.T) {
	const child = "PADDOCK_TEST_THREADS"
	if os.Getenv(child) == "" { // the settings would last for the other tests
		cmd := exec.CommandContext(t.Context(), "nice", "-n", "19", os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), child+"=1")
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	type settings struct {
		slack, slice time.Duration
		nice         int32
	}
	ofThisThread := func() settings {
		slack, _ := unix.PrctlRetInt(unix.PR_GET_TIMERSLACK, 0, 0, 0, 0)
		attr, err := unix.SchedGetAttr(0, 0)
		if err != nil {
			t.Error(err)
			return settings{}
		}
		return settings{time.Duration(slack), time.Duration(attr.Runtime), attr.Nice}
	}
	want := ofThisThread()
	want.nice, want.slice = 19, min(want.slice, serverSlice) // an older kernel has 0
	if _, _, errno := syscall.AllThreadsSyscall(unix.SYS_GETPID, 0, 0, 0); errno == 0 && want.slack == kernelSlack {
		want.slack = serverSlack
	}

	tuneThreads()
	found := make(chan settings)
	for range 30 { // more than there are
		go func() {
			runtime.LockOSThread()
			found <- ofThisThread()
			<-t.Context().Done()
		}()
		if got := <-found; got != want {
			t.Fatalf("a thread has %+v, want %+v", got, want)
		}
	}
}
