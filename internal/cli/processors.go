package cli

import (
	"os"
	"runtime"
)

// With more cores than this, one that is idle matters little.
const fewCores = 4

// fitToSmallMachine lets Go run one more goroutine than a small machine has cores, and wake them less often.
//
// A goroutine that waits for the disk keeps its processor, for up to 10 ms while the server is
// busy, and the log nearly always has one that does. The spare keeps every core at work
// meanwhile. The settings are the whole process's, so they are for the command, never for a library.
func fitToSmallMachine() {
	now := runtime.GOMAXPROCS(0)
	// Setting it, even to the same, would stop Go from following changes of a container's quota.
	if wanted := withSpareProcessor(os.Getenv("GOMAXPROCS"), now, runtime.NumCPU()); wanted != now {
		runtime.GOMAXPROCS(wanted)
		tuneThreads()
	}
}

// withSpareProcessor adds none to an operator's setting. Nor does it where a quota has made Go use
// fewer processors than there are cores: a spare would let the process run on one core more.
func withSpareProcessor(setting string, processors, cores int) int {
	if setting == "" && processors == cores && cores <= fewCores {
		return processors + 1
	}
	return processors
}
