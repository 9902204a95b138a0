// Package version says which Paddock this is, and which ZooKeeper it stands in for.
package version

import (
	"runtime/debug"
	"strings"
)

const (
	// Paddock is this release.
	Paddock = "0.1.0"
	// Protocol is the release of Apache ZooKeeper whose client protocol Paddock speaks.
	Protocol = "3.9.5"
)

// Server is the version that a server reports. Clients and monitors choose
// features by the number that it starts with, so that is Protocol.
func Server() string { return Protocol + "-paddock-" + Paddock }

// Commit returns the revision that the program was built from and that
// revision's time, in RFC 3339. Both are empty if the build did not record them,
// or if the program is not Paddock's own but one that embeds it.
func Commit() (revision, time string) {
	info, ok := debug.ReadBuildInfo()
	if !ok || !strings.HasSuffix(info.Path, "/cmd/paddock") {
		return "", ""
	}
	for _, setting := range info.Settings {
		switch setting.Key {
		case "vcs.revision":
			revision = setting.Value
		case "vcs.time":
			time = setting.Value
		}
	}
	return revision, time
}
