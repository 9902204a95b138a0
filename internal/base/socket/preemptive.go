package socket

import (
	"net"
	"time"
)

const (
	// briskGap is the longest time between two reads for which a timer costs less than waking the monitor.
	briskGap = time.Millisecond
	// timeSlice is how long the monitor lets a goroutine run in any case.
	timeSlice = 10 * time.Millisecond
)

// Preemptive returns c with a Conn's reads and writes if it can have them, and as it is otherwise.
// It is for a process whose other goroutines may compute for long.
//
// The scheduler's monitor is what preempts those. In an idle process it sleeps until the next
// timer, or the next system call that it is told of. So a plain Conn could start work that holds
// up all other goroutines and timers for seconds. After a read of this one, the monitor is
// either awake or due to wake within a timeSlice.
func Preemptive(c net.Conn) net.Conn {
	s := New(c)
	// Only ordinary calls tell the race detector that a write comes before the read of it.
	// Without that it would report goroutines that take turns by way of a server.
	if s == nil || raceDetector {
		return c
	}
	timer := time.AfterFunc(timeSlice, func() {})
	timer.Stop()
	return &preemptive{Conn: s, timer: timer}
}

type preemptive struct {
	*Conn
	woken time.Time // when the monitor last was
	// If timed is set, timer ends the monitor's sleep a timeSlice after that.
	timed bool
	timer *time.Timer
}

func (c *preemptive) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if since := time.Since(c.woken); !c.timed || since >= timeSlice {
		if c.woken, c.timed = time.Now(), since < briskGap; c.timed {
			c.timer.Reset(timeSlice) // first, as the monitor looks at the timers only when it falls asleep
		}
		wakeMonitor()
	}
	return n, err
}
