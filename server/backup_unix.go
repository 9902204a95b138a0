//go:build unix

package server

import (
	"os"
	"syscall"
)

// otherOwner returns the owner of path, if that is not the user of this process.
func otherOwner(path string) (uid int, other bool) {
	info, err := os.Stat(path)
	if err != nil {
		return 0, false
	}
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok {
		return 0, false
	}
	return int(stat.Uid), int(stat.Uid) != os.Geteuid()
}
