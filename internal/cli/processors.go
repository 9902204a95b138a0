package cli

import (
	"os"
	"runtime"
)

// fewCores is the most at which one busy processor is a large share of them.
const fewCores = 4

// addSpareProcessor lets Go run one more goroutine than a small machine has cores.
//
// A goroutine that waits for the disk keeps its processor, for up to 10 ms while the server is
// busy, and the log nearly always has one that does. The spare keeps every core at work
// meanwhile. The setting is the whole process's, so it is for the command, never for a library.
func addSpareProcessor() {
	if os.Getenv("GOMAXPROCS") == "" && wantsSpareProcessor(runtime.GOMAXPROCS(0), runtime.NumCPU()) {
		runtime.GOMAXPROCS(runtime.NumCPU() + 1)
	}
}

// wantsSpareProcessor is false under a quota that is below the cores, which a spare would overdraw.
func wantsSpareProcessor(processors, cores int) bool { return processors == cores && cores <= fewCores }
