//go:build !linux || 386

package socket

const supported = false

func (*call) read(uintptr) (done bool)  { return true }
func (*call) write(uintptr) (done bool) { return true }

func wakeMonitor() {}
