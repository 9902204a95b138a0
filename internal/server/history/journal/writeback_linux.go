package journal

import (
	"os"

	"golang.org/x/sys/unix"
)

// startWriteback does not wait for the first size bytes to reach the disk. A later Sync reports any failure.
func startWriteback(f *os.File, size int64) {
	_ = unix.SyncFileRange(int(f.Fd()), 0, size, unix.SYNC_FILE_RANGE_WRITE)
}
