package core

import (
	"fmt"
	"log/slog"
	"slices"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
)

func (n *Node) startRaft() (err error) {
	n.raft, err = raft.NewRawNode(&raft.Config{
		ID:                       n.cfg.Self.RaftID,
		Storage:                  raftStorage{n.storage, n},
		Applied:                  n.applied.Index,
		ElectionTick:             electionTicks,
		HeartbeatTick:            heartbeatTicks,
		AsyncStorageWrites:       true,
		PreVote:                  true,
		CheckQuorum:              true,
		StepDownOnRemoval:        true,
		MaxSizePerMsg:            1 << 20,
		MaxInflightMsgs:          512,
		MaxInflightBytes:         8 << 20,
		MaxCommittedSizePerReady: 8 << 20,
		// Past this, proposals are dropped, and their origins send them again.
		MaxUncommittedEntriesSize: 256 << 20,
		Logger:                    raftLogger{n.log},
	})
	return err
}

// step ignores Raft's refusals: they concern a peer it does not know, or a
// proposal that will be sent again.
func (g *group) step(m *pb.Message) { _ = g.raft.Step(m) }

// Drain turns everything that Raft has ready into effects. Raft reports a broken
// invariant by panicking, here or in any input.
func (n *Node) Drain() {
	for n.raft != nil && n.raft.HasReady() {
		rd := n.raft.Ready()
		view := n.view
		if rd.HardState != nil {
			view.term = rd.GetTerm()
		}
		if rd.SoftState != nil {
			view.leader = rd.Lead
		}
		for _, m := range rd.Messages {
			n.dispatch(m)
		}
		if view != n.view {
			n.changeLeader(view)
		}
		for _, rs := range rd.ReadStates {
			n.queries.confirm(rs)
		}
	}
}

func (n *Node) dispatch(m *pb.Message) {
	switch m.GetType() {
	case pb.MsgStorageAppend:
		if m.Snapshot != nil {
			n.reconciler.snapshotAccepted(m.GetSnapshot().GetMetadata().GetIndex())
		}
		for _, e := range m.Entries {
			n.pacing.appended += uint64(len(e.Data))
			n.reconciler.appended = e.GetIndex()
		}
		if n.takingNotice {
			m.Responses = slices.DeleteFunc(m.Responses, isAcceptance)
		}
		n.disk.write(m)
	case pb.MsgApp:
		n.appends.send(m)
	case pb.MsgStorageApply:
		n.out.Apply(Job{Committed: m})
	case pb.MsgSnap:
		n.transfers.sendForRaft(m)
	case pb.MsgTimeoutNow:
		n.explainHandOver(m)
		n.peers.sendRaft(m)
	default:
		n.peers.sendRaft(m)
	}
}

// raftStorage is the log and the snapshots as Raft reads them.
type raftStorage struct {
	Log
	n *Node
}

func (s raftStorage) InitialState() (*pb.HardState, *pb.ConfState, error) {
	return s.HardState(), s.n.applied.Config.ConfState(), nil
}

func (s raftStorage) FirstIndex() (uint64, error) {
	first, _ := s.Bounds()
	return first, nil
}

func (s raftStorage) LastIndex() (uint64, error) {
	_, last := s.Bounds()
	return last, nil
}

func (s raftStorage) Snapshot() (*pb.Snapshot, error) { return s.n.transfers.snapshotForRaft() }

// raftLogger drops Raft's running commentary, which names Raft ids, not servers.
// Raft expects Fatal and Panic not to return; the driver recovers.
type raftLogger struct{ log *slog.Logger }

func (raftLogger) Debug(...any)                     {}
func (raftLogger) Debugf(string, ...any)            {}
func (raftLogger) Info(...any)                      {}
func (raftLogger) Infof(string, ...any)             {}
func (l raftLogger) Warning(v ...any)               { l.log.Debug("raft", "detail", fmt.Sprint(v...)) }
func (l raftLogger) Warningf(form string, v ...any) { l.Warning(fmt.Sprintf(form, v...)) }
func (l raftLogger) Error(v ...any)                 { l.log.Error("raft", "detail", fmt.Sprint(v...)) }
func (l raftLogger) Errorf(form string, v ...any)   { l.Error(fmt.Sprintf(form, v...)) }
func (l raftLogger) Fatal(v ...any)                 { l.Panic(v...) }
func (l raftLogger) Fatalf(form string, v ...any)   { l.Panicf(form, v...) }
func (l raftLogger) Panicf(form string, v ...any)   { l.Panic(fmt.Sprintf(form, v...)) }
func (raftLogger) Panic(v ...any)                   { panic(fmt.Errorf("raft: %s", fmt.Sprint(v...))) }
