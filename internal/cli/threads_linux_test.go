package cli

import (
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// ranInChild runs the test again in a process of its own, unless this is that process.
// Its settings would last for the other tests.
func ranInChild(t *testing.T) bool {
	const child = "PADDOCK_TEST_THREADS"
	if os.Getenv(child) != "" {
		return false
	}
	cmd := exec.CommandContext(t.Context(), "nice", "-n", "19", os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), child+"=1")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return true
}

func TestTuningThreadsSurvivesAFilterThatKills(t *testing.T) {
	if ranInChild(t) {
		return
	}
	runtime.LockOSThread() // the filter is this thread's
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}, // the call's number
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_SCHED_SETATTR, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_KILL_PROCESS},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		t.Fatal(err)
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(&program))); errno != 0 {
		t.Skip("no seccomp filters here:", errno)
	}
	tuneThreads() // the parent fails if this ends the process
}

func TestNewThreadsAreTunedAndKeepTheirNiceness(t *testing.T) {
	if ranInChild(t) {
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
	want.nice = 19
	if mode, _ := unix.PrctlRetInt(unix.PR_GET_SECCOMP, 0, 0, 0, 0); mode == unix.SECCOMP_MODE_DISABLED {
		want.slice = min(want.slice, serverSlice) // an older kernel has 0
	}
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
