package frontend

import (
	"os"
	"runtime"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/paddock-zk/paddock/internal/base/socket"
)

// A poller waits for many sockets on one goroutine. It is an epoll instance, for which
// that goroutine waits in Go's own poller, so it takes no thread.
type poller struct {
	fd      int
	file    *os.File // owns fd
	running sync.WaitGroup
}

// newPoller returns nil if the system refuses one. readable must not block.
func newPoller(readable func(id int64)) *poller {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil
	}
	_ = unix.SetNonblock(fd, true) // without which the deadline below fails
	p := &poller{fd: fd, file: os.NewFile(uintptr(fd), "epoll")}
	raw, err := p.file.SyscallConn()
	if err != nil || p.file.SetDeadline(time.Time{}) != nil {
		_ = p.file.Close()
		return nil
	}
	events := make([]unix.EpollEvent, 128)
	p.running.Go(func() {
		_ = raw.Read(func(uintptr) (done bool) { // returns once the file is closed
			for p.poll(events, readable) {
				runtime.Gosched() // so that a crowd's readers reuse a few stacks, rather than all start at once
			}
			return false
		})
	})
	return p
}

// poll reports the sockets that are ready now, and whether there may be more.
func (p *poller) poll(events []unix.EpollEvent, readable func(id int64)) (more bool) {
	n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(p.fd), uintptr(unsafe.Pointer(&events[0])), uintptr(len(events)), 0, 0, 0)
	if errno != 0 {
		return errno == unix.EINTR
	}
	for _, event := range events[:n] {
		readable(int64(event.Pad)<<32 | int64(uint32(event.Fd)))
	}
	return int(n) == len(events)
}

// close waits for the goroutine. Nothing may be armed afterwards.
func (p *poller) close() {
	_ = p.file.Close()
	p.running.Wait()
}

// An armer adds sockets to pollers. It holds the arguments and the result of that call, so that
// only its first allocates.
type armer struct {
	epoll, op int
	event     unix.EpollEvent
	armed     bool
	run       func(fd uintptr)
}

// arm has p's readable called with id, once, when a read of s would not block. first
// says that s has never been armed. Closing s undoes it without a call.
func (a *armer) arm(p *poller, s *socket.Conn, id int64, first bool) (armed bool) {
	if a.run == nil {
		a.run = func(fd uintptr) { a.armed = unix.EpollCtl(a.epoll, a.op, int(fd), &a.event) == nil }
	}
	if a.epoll, a.op = p.fd, unix.EPOLL_CTL_MOD; first {
		a.op = unix.EPOLL_CTL_ADD
	}
	a.event = unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLONESHOT, Fd: int32(id), Pad: int32(id >> 32)}
	return s.Control(a.run) == nil && a.armed
}
