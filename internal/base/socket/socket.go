// Package socket reads and writes a TCP connection with system calls that Go's scheduler is not told of.
//
// These calls cannot block, so the scheduler has no need to know. Telling it would wake its monitor
// thread for each message that finds the process idle, which costs about as much as the message.
package socket

import (
	"errors"
	"io"
	"net"
	"os"
	"syscall"
)

// A Conn allows one reading and one writing goroutine at a time.
type Conn struct {
	net.Conn
	raw     syscall.RawConn
	in, out call
}

// A call is the arguments and results of a read or a write.
type call struct {
	bytes []byte
	n     int
	err   error                        // the system's
	run   func(fd uintptr) (done bool) // made once, so that a call allocates nothing
}

// New returns nil unless c is a TCP connection on Linux.
func New(c net.Conn) *Conn {
	tcp, ok := c.(*net.TCPConn)
	if !ok || !supported {
		return nil
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return nil
	}
	s := &Conn{Conn: c, raw: raw}
	s.in.run, s.out.run = s.in.read, s.out.write
	return s
}

func (s *Conn) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	s.in.bytes = p
	err := s.raw.Read(s.in.run)
	s.in.bytes = nil
	switch {
	case err != nil:
		if op, ok := errors.AsType[*net.OpError](err); ok {
			op.Op = "read" // for "raw-read"
		}
		return 0, err
	case s.in.err != nil:
		return 0, s.failure("read", s.in.err)
	case s.in.n == 0:
		return 0, io.EOF
	}
	return s.in.n, nil
}

func (s *Conn) Write(p []byte) (int, error) {
	n := s.TryWrite(p)
	if s.out.err != nil {
		return 0, s.failure("write", s.out.err) // the kernel reports a reset only once
	}
	if n == len(p) {
		return n, nil
	}
	rest, err := s.Conn.Write(p[n:])
	return n + rest, err
}

// TryWrite writes as much of p as the kernel takes at once. It reports no error, but after
// one a Write of the rest fails too.
func (s *Conn) TryWrite(p []byte) int {
	s.out.bytes, s.out.n, s.out.err = p, 0, nil
	_ = s.raw.Write(s.out.run)
	s.out.bytes = nil
	return s.out.n
}

// Control is as in [syscall.RawConn].
func (s *Conn) Control(f func(fd uintptr)) error { return s.raw.Control(f) }

// failure has the form of package net's errors.
func (s *Conn) failure(op string, err error) error {
	return &net.OpError{Op: op, Net: "tcp", Source: s.LocalAddr(), Addr: s.RemoteAddr(), Err: os.NewSyscallError(op, err)}
}
