//go:build !386

package socket

import (
	"syscall"
	"unsafe"
)

const supported = true

func (c *call) read(fd uintptr) (done bool) {
	for c.errno = syscall.EINTR; c.errno == syscall.EINTR; {
		c.do(syscall.SYS_RECVFROM, fd, 0)
	}
	return c.errno != syscall.EAGAIN
}

func (c *call) write(fd uintptr) (done bool) {
	c.do(syscall.SYS_SENDTO, fd, syscall.MSG_NOSIGNAL)
	return true
}

// do makes a call for sockets, which is spared the checks that read and write make for files.
func (c *call) do(trap, fd, flags uintptr) {
	n, _, errno := syscall.RawSyscall6(trap, fd, uintptr(unsafe.Pointer(unsafe.SliceData(c.bytes))), uintptr(len(c.bytes)), flags, 0, 0)
	if c.n, c.errno = int(n), errno; errno != 0 {
		c.n = 0
	}
}

// wakeMonitor makes a call that does nothing, and that the scheduler is told of.
func wakeMonitor() { _, _, _ = syscall.Syscall(syscall.SYS_GETPID, 0, 0, 0) }
