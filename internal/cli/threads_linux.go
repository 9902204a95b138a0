package cli

import (
	"os"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	kernelSlack = 50 * time.Microsecond // what a thread has unless somebody has chosen
	serverSlack = 500 * time.Microsecond
	serverSlice = 500 * time.Microsecond
)

// tuneThreads sets what new threads then inherit. The server works without it, so a refusal is ignored.
func tuneThreads() {
	widenTimerSlack()
	shortenTimeSlices()
}

// widenTimerSlack lets the kernel end timed sleeps a little later.
//
// While the log waits for the disk, Go's scheduler takes sleeps of a few microseconds by the
// thousand. Each costs a change of threads, on a core that a write needs. The server's own
// timers are of milliseconds. A build with cgo cannot reach all threads, and does without.
func widenTimerSlack() {
	if slack, err := unix.PrctlRetInt(unix.PR_GET_TIMERSLACK, 0, 0, 0, 0); err == nil && time.Duration(slack) == kernelSlack {
		_, _, _ = syscall.AllThreadsSyscall(unix.SYS_PRCTL, unix.PR_SET_TIMERSLACK, uintptr(serverSlack), 0)
	}
}

// shortenTimeSlices has threads that share a core change places sooner, from Linux 6.12 on. Otherwise
// one that a write waits for may be behind the collector for milliseconds. Their share of the core is the same.
func shortenTimeSlices() {
	// A seccomp filter may answer by ending the process, as systemd's ~@resources does.
	if mode, _ := unix.PrctlRetInt(unix.PR_GET_SECCOMP, 0, 0, 0, 0); mode != unix.SECCOMP_MODE_DISABLED {
		return
	}
	threads, _ := os.ReadDir("/proc/self/task")
	for _, thread := range threads {
		id, _ := strconv.Atoi(thread.Name())
		if attr, err := unix.SchedGetAttr(id, 0); err == nil && attr.Policy == unix.SCHED_NORMAL && time.Duration(attr.Runtime) > serverSlice {
			attr.Runtime = uint64(serverSlice)
			_ = unix.SchedSetAttr(id, attr, 0)
		}
	}
}
