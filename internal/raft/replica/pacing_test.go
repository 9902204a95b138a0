package replica

import (
	"testing"
	"testing/synctest"
	"time"
)

// A busyDisk takes a step for each write, during which the log grows.
type busyDisk struct {
	running *runningSnapshot
	logs    int64
	got     int
}

func (d *busyDisk) Write(b []byte) (int, error) {
	time.Sleep(snapshotStep)
	d.running.logged.Add(d.logs)
	d.got += len(b)
	return len(b), nil
}

func TestASnapshotPausesOnlyForWritesThatItIsAheadOf(t *testing.T) {
	const steps, block = 10, 1000
	for name, c := range map[string]struct {
		logs   int64 // in each step
		pauses time.Duration
	}{
		"no writes":    {0, 0},
		"light writes": {1, steps - 1},
		"just ahead":   {block / snapshotLead, steps - 1},
		"behind":       {block/snapshotLead + 1, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			disk, began := &busyDisk{running: new(runningSnapshot), logs: c.logs}, time.Now()
			w := newPacedWriter(t.Context(), disk, disk.running)
			for range steps {
				if _, err := w.Write(make([]byte, block)); err != nil {
					t.Fatal(err)
				}
			}
			if took, want := time.Since(began), steps*snapshotStep+c.pauses*snapshotPause; took != want || disk.got != steps*block {
				t.Errorf("%s: %d bytes in %v, want %v", name, disk.got, took, want)
			}
		})
	}
}
