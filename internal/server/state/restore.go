package state

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"

	"github.com/paddock-zk/paddock/internal/proto/wire"
	"github.com/paddock-zk/paddock/internal/server/acl"
	"github.com/paddock-zk/paddock/internal/server/membership"
	"github.com/paddock-zk/paddock/internal/server/tree"
)

// Restore reads a snapshot to its end, and checks it against its own digest. A
// snapshot above MaxLevel gives a *TooOldError.
func Restore(r io.Reader, log *slog.Logger) (*State, error) {
	in := restorer{frames: wire.NewFrameReader(r, math.MaxInt32), state: &State{level: LevelInitial, supported: MaxLevel, log: log}}
	err := in.each(1, in.header)
	if err == nil {
		err = in.each(in.sessions, in.session)
	}
	if err == nil {
		err = in.allNodes()
	}
	if err == nil {
		err = in.end()
	}
	if err != nil {
		return nil, fmt.Errorf("read the state in a snapshot: %w", err)
	}
	return in.state, nil
}

type restorer struct {
	frames          *wire.FrameReader
	state           *State
	version         int32
	digest          uint64
	sessions, nodes int64
	lists           []*acl.List
	loader          *tree.Loader
}

func (in *restorer) each(count int64, record func(*wire.Decoder) error) error {
	var d wire.Decoder
	for range count {
		frame, err := in.frames.Next()
		if errors.Is(err, io.EOF) {
			return io.ErrUnexpectedEOF
		} else if err != nil {
			return err
		}
		d = *wire.NewDecoder(frame)
		if err := record(&d); err != nil || d.Err() != nil {
			return errors.Join(err, d.Err())
		}
	}
	return nil
}

func (in *restorer) header(d *wire.Decoder) error {
	switch in.version = d.Int(); in.version {
	case versionInitial:
	case versionLeveled, versionRuns:
		if in.state.level = Level(d.Int()); in.state.level <= LevelInitial {
			return wire.ErrMalformed
		}
		if err := in.state.checkSupported(in.state.level); err != nil {
			return err
		}
	default:
		return fmt.Errorf("its format is version %d and this release reads up to version %d: use a newer release", in.version, versionRuns)
	}
	if in.state.level >= LevelMonotonicTime {
		in.state.wallTime, in.state.elapsed = d.Long(), d.Long()
	}
	if in.state.level >= LevelEndInSteps {
		for count := d.Int(); count != 0 && d.Err() == nil; count-- {
			in.state.markEnding(d.Long())
		}
	}
	if in.state.level >= LevelOperators {
		in.state.historyFloor = d.Long()
	}
	in.state.zxid, in.state.lastSession, in.digest = d.Long(), d.Long(), uint64(d.Long())
	if text := d.OptionalText(); text != nil {
		members, err := membership.Parse(*text)
		if err != nil {
			return err
		}
		in.state.setMembers(&members)
	}
	if in.sessions, in.nodes = d.Long(), d.Long(); in.state.level < LevelFollow || len(d.Rest()) == 0 {
		return nil
	}
	migration, err := decodeMigration(d)
	in.state.setMigration(migration)
	return err
}

func (in *restorer) session(d *wire.Decoder) error {
	id := d.Long()
	secret, err := decodeSecret(d)
	in.state.putSession(id, Session{Secret: secret, Timeout: duration(d), Generation: d.Int()})
	return err
}

// decodeNodeFields fills in n, which must be zero. The path and the data share the Decoder's bytes.
func decodeNodeFields(d *wire.Decoder, n *tree.Node) (path []byte, err error) {
	path, n.Data, n.Kind = d.Buffer(), d.Buffer(), tree.Kind(d.Byte())
	n.Czxid, n.Mzxid, n.Pzxid, n.Ctime, n.Mtime = d.Long(), d.Long(), d.Long(), d.Long(), d.Long()
	switch ownerOrTTL := d.Long(); {
	case n.Kind == tree.Ephemeral:
		n.SetOwner(ownerOrTTL)
	case n.Kind == tree.Timed:
		n.SetTTL(ownerOrTTL)
	case ownerOrTTL != 0, n.Kind > tree.Timed:
		err = wire.ErrMalformed
	}
	n.Version, n.Aversion, n.Creates, n.Children = d.Int(), d.Int(), d.Int(), d.Int()
	return path, err
}

func (in *restorer) allNodes() (err error) {
	in.loader = tree.NewLoader(&in.state.tree, in.state.elapsed)
	defer func() { err = cmp.Or(err, in.loader.Finish()) }()
	if in.version == versionRuns {
		return in.loader.ReadRuns(in.frames)
	}
	return in.each(in.nodes, in.node)
}

func (in *restorer) node(d *wire.Decoder) error {
	var n tree.Node
	path, err := decodeNodeFields(d, &n)
	if err != nil {
		return err
	}
	number := int(d.Int())
	if number == len(in.lists) {
		in.lists = append(in.lists, in.state.tree.ACL(d.ACLs()))
	}
	if number < 0 || number >= len(in.lists) {
		return wire.ErrMalformed
	}
	n.ACL = in.lists[number]
	if len(d.Rest()) > 0 {
		reading := d.Long()
		if reading < 1 {
			return wire.ErrMalformed
		}
		n.StartTimer(reading)
	}
	if d.Err() != nil {
		return nil // each reports it
	}
	return in.loader.Add(path, &n)
}

func (in *restorer) end() error {
	if _, err := in.frames.Next(); err == nil {
		return errors.New("it goes on after its last node")
	} else if !errors.Is(err, io.EOF) {
		return err
	}
	if got := int64(in.state.tree.Len()); got != in.nodes {
		return fmt.Errorf("it has %d nodes, not the %d that it was written with", got, in.nodes)
	}
	if got := in.state.Digest(); got != in.digest {
		return fmt.Errorf("its content has the digest %016x, not the %016x that it was written with", got, in.digest)
	}
	return nil
}
