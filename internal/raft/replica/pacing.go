package replica

import (
	"context"
	"io"
	"time"

	"github.com/paddock-zk/paddock/internal/base/wake"
)

const (
	// A snapshot that can afford to works for snapshotStep, and then pauses for snapshotPause.
	snapshotStep  = 300 * time.Microsecond
	snapshotPause = 700 * time.Microsecond
	// snapshotLead is how many of its bytes must have been written for each that was logged meanwhile.
	// It then ends by the time the log is half its size, when the next is due at the soonest under load.
	snapshotLead = 2
)

// A pacedWriter takes a snapshot's bytes, and leaves most of a core and of the disk to the writes
// that come meanwhile. It does not pause if there are none, or if the log would outgrow the snapshot.
type pacedWriter struct {
	ctx     context.Context
	w       io.Writer
	running *runningSnapshot
	written int64
	// These are from the start of the step.
	began  time.Time
	logged int64
}

func newPacedWriter(ctx context.Context, w io.Writer, running *runningSnapshot) *pacedWriter {
	return &pacedWriter{ctx: ctx, w: w, running: running, began: time.Now()}
}

func (p *pacedWriter) Write(b []byte) (int, error) {
	if time.Since(p.began) >= snapshotStep {
		logged := p.running.logged.Load()
		if logged > p.logged && p.written >= snapshotLead*logged {
			wake.Sleep(p.ctx, snapshotPause)
		}
		p.began, p.logged = time.Now(), logged
	}
	p.written += int64(len(b))
	return p.w.Write(b)
}
