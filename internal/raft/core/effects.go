package core

import (
	"io"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/paddock-zk/paddock/internal/raft/bootstrap"
	"github.com/paddock-zk/paddock/internal/raft/transport"
)

// Effects is what a Node asks of its driver. No method may block or call the
// Node: the results come back later, as the inputs that are named here.
type Effects interface {
	Network

	// Write queues work for the log's writer, which saves it in order and then calls Written.
	Write(Write)
	// WakeWriter has the writer call Flush as soon as it is not waiting for the disk.
	WakeWriter()
	// Apply queues work for the applier.
	Apply(Job)
	// WakeApplier has the applier run, even without a job.
	WakeApplier()
	// Answer has the machine answer a peer's query. Answered follows.
	Answer(Question)
	// SetCheckpointTimer has CheckpointTimerFired called once, after d.
	SetCheckpointTimer(d time.Duration)

	// Changed says that the leadership has changed, or that a new term or level has been applied.
	Changed()
	// Fail stops the member. No input but Stop may follow the present one.
	Fail(error)
}

// Network is the part of Effects that concerns peers. A standalone Node never uses it.
type Network interface {
	// Send may lose the message, and returns false if that is likely.
	Send(server uint64, lane transport.Lane, message transport.Message) bool
	// SendSnapshot streams a header and a snapshot's file. SnapshotSent follows, whatever the outcome.
	SendSnapshot(Transfer)
	// Probe asks a server for its Hello. The Search's ProbeEnded follows, whatever the outcome.
	Probe(bootstrap.Probe)
	// Reach returns the Raft id of a connected server. Otherwise it returns 0 and starts to dial.
	Reach(server uint64) (raftID uint64)
	// SetAddr says where a server is to be dialled from now on, and where, if anywhere, after that fails.
	SetAddr(server uint64, addr, former string)
}

// Log is what has been written, for reading. Term and Entries are as in [raft.Storage].
type Log interface {
	HardState() *pb.HardState
	// Bounds returns the indexes of the first and last entries. In an empty log first is last+1.
	Bounds() (first, last uint64)
	Term(index uint64) (uint64, error)
	Entries(lo, hi, maxSize uint64) ([]*pb.Entry, error)
}

// A Job is work for the applier. One of its fields is set.
type Job struct {
	// Committed holds entries to apply. Applied follows.
	Committed *pb.Message
	// Install is a snapshot that has replaced the log. The writer queues it. Installed follows.
	Install SnapshotReader

	// These are as in [bootstrap.Effects].
	Vote        *bootstrap.Vote
	Join, Found *bootstrap.ClusterInfo
	// LoadMeasured comes from the driver, when the applier has asked for it.
	LoadMeasured bool
}

// A SnapshotReader reads one snapshot. It yields no damaged byte.
type SnapshotReader interface {
	io.ReadCloser
	// Damage returns the error that Read has met, if any, whatever its caller made of it.
	Damage() error
}
