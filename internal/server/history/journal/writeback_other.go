//go:build !linux

package journal

import "os"

func startWriteback(*os.File, int64) {}
