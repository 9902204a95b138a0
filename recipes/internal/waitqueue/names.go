package waitqueue

import (
	"crypto/rand"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// A marker is what precedes the sequence number in a node's name. These are the
// markers of the locks and elections that this package knows.
const (
	MutexMarker     = "lock-"     // also Curator's mutex and LeaderSelector, and go-zookeeper's Lock
	LatchMarker     = "latch-"    // also Curator's LeaderLatch
	ReadMarker      = "__READ__"  // also Curator's read lock
	WriteMarker     = "__WRIT__"  // also Curator's write lock
	SemaphoreMarker = "slot-"     // no other library's
	KazooMarker     = "__lock__"  // kazoo's Lock, WriteLock and Election
	KazooReadMarker = "__rlock__" // kazoo's ReadLock
)

func knownMarkers() []string {
	return []string{MutexMarker, LatchMarker, ReadMarker, WriteMarker, SemaphoreMarker, KazooMarker, KazooReadMarker}
}

func isReader(marker string) bool { return marker == ReadMarker || marker == KazooReadMarker }

func isSemaphore(marker string) bool {
	return marker == SemaphoreMarker || marker == curatorLeaseMarker
}

// kindOf returns one value for all the markers that belong to one kind of lock.
// Contenders of one kind see each other, whichever library they come from.
func kindOf(marker string) string {
	switch marker {
	case ReadMarker:
		return WriteMarker
	case KazooReadMarker:
		return KazooMarker
	}
	return marker
}

// protectedPrefix and an id start a contender's name, as with [zk.ProtectedBy].
const protectedPrefix = "_c_"

// idPrefix starts the UUID in the name of every contender that waits for earlier
// ones of any kind. Nothing else tells an election's node from a LeaderLatch's,
// which would not wait for a mutex. Package compat/zk uses the same prefix.
const idPrefix = "9add0c00"

func newID() string {
	var b [12]byte
	rand.Read(b[:])
	return fmt.Sprintf("%s-%x-%x-%x-%x", idPrefix, b[:2], b[2:4], b[4:6], b[6:])
}

// WithSize returns a marker that also states a size, such as a semaphore's limit.
// Whoever looks only for marker still finds it.
func WithSize(marker string, size int) string { return fmt.Sprintf("of%d-%s", size, marker) }

// An Entry is a sequential node in a queue.
type Entry struct {
	Name   string
	Marker string // "" for a contender of an unknown kind
	Size   int    // as given to [WithSize], or 0
	rank   int64  // the sequence number, or after [withStats] the czxid
	owner  int64  // the session, after withStats
}

// waitsForEveryKind reports whether e's owner is known to.
func (e Entry) waitsForEveryKind() bool { return strings.HasPrefix(e.Name, protectedPrefix+idPrefix) }

// sequenceWidth is how many characters a server appends. The lowest negative numbers take one more.
const sequenceWidth = 10

// parse reads a name that ends in one of markers and a sequence number. A hand-over
// waits for it to read every name in the queue, so it looks only at their ends.
func parse(name string, markers ...string) (Entry, bool) {
	for width := sequenceWidth; width <= min(sequenceWidth+1, len(name)); width++ {
		stem, number := name[:len(name)-width], name[len(name)-width:]
		for _, marker := range markers {
			prefix, ok := strings.CutSuffix(stem, marker)
			if !ok {
				continue
			}
			if n, err := strconv.ParseInt(number, 10, 32); err == nil {
				return Entry{Name: name, Marker: marker, Size: parseSize(prefix), rank: n}, true
			}
		}
	}
	return Entry{}, false
}

// parseSize reads the size at the end of what precedes a marker, or returns 0.
func parseSize(prefix string) int {
	prefix = strings.TrimSuffix(prefix, "-")
	stem := strings.TrimRightFunc(prefix, func(r rune) bool { return '0' <= r && r <= '9' })
	if !strings.HasSuffix(stem, "-of") {
		return 0
	}
	size, err := strconv.Atoi(prefix[len(stem):])
	if err != nil {
		return 0
	}
	return size
}

// sequential matches what may be a sequential node's name. The number is
// negative once the parent's counter has overflowed.
var sequential = regexp.MustCompile(`[-\d]\d{9}$`)

// isKazooLease reports whether name is that of a holder of kazoo's Semaphore: a UUID in hexadecimal.
func isKazooLease(name string) bool {
	return len(name) == 32 && strings.Trim(name, "0123456789abcdef") == ""
}

// Curator's semaphore keeps its holders in one child of its path, and its waiters in another.
const (
	curatorLocks       = "locks"
	curatorLeases      = "leases"
	curatorLeaseMarker = "lease-"
)
