//go:build !386

package socket

import (
	"syscall"
	"unsafe"
)

const supported = true

func (c *call) read(fd uintptr) (done bool) { return c.do(syscall.SYS_RECVFROM, fd, 0) }

func (c *call) write(fd uintptr) (done bool) {
	c.do(syscall.SYS_SENDTO, fd, syscall.MSG_NOSIGNAL)
	return true
}

// do makes a call for sockets, which is spared the checks that read and write make for files.
// It reports false if the socket is not ready.
func (c *call) do(trap, fd, flags uintptr) (done bool) {
	for c.n, c.err = 0, nil; ; {
		n, _, errno := syscall.RawSyscall6(trap, fd, uintptr(unsafe.Pointer(unsafe.SliceData(c.bytes))), uintptr(len(c.bytes)), flags, 0, 0)
		switch errno {
		case syscall.EINTR:
			continue
		case syscall.EAGAIN:
			return false
		case 0:
			c.n = int(n)
		default:
			c.err = errno
		}
		return true
	}
}

// wakeMonitor makes a call that does nothing, and that the scheduler is told of.
func wakeMonitor() { _, _, _ = syscall.Syscall(syscall.SYS_GETPID, 0, 0, 0) }
