package watch

import (
	"sync/atomic"

	"github.com/cespare/xxhash/v2"

	"github.com/paddock-zk/paddock/internal/proto/zpath"
)

// A filter counts entries by a hash of their path, and by one of their path's parent. A path for
// which either count is zero has no entry. Its size is fixed, so it rules out little once there
// are tens of thousands of watched paths, except in the parts of the tree that have none.
// It is safe for concurrent use.
type filter struct {
	paths   [16 << 10]atomic.Int32
	parents [4 << 10]atomic.Int32
}

func counter(counts []atomic.Int32, path string) *atomic.Int32 {
	return &counts[xxhash.Sum64String(path)%uint64(len(counts))]
}

// add counts more entries on path, or fewer.
func (f *filter) add(path string, entries int32) {
	counter(f.paths[:], path).Add(entries)
	counter(f.parents[:], zpath.Parent(path)).Add(entries)
}

func (f *filter) mayHave(path string) bool {
	return counter(f.paths[:], path).Load() != 0 && counter(f.parents[:], zpath.Parent(path)).Load() != 0
}
