package wire

import "slices"

// Stat is a node's metadata. Times are Unix milliseconds.
type Stat struct {
	Czxid          int64
	Mzxid          int64
	Ctime          int64
	Mtime          int64
	Version        int32
	Cversion       int32
	Aversion       int32
	EphemeralOwner int64
	DataLength     int32
	NumChildren    int32
	Pzxid          int64
}

// StatSize is the size of an encoded Stat.
const StatSize = 68

// AppendStat appends s.
func AppendStat(b []byte, s *Stat) []byte {
	// In room of a known size, the compiler leaves out the check before each field.
	b = slices.Grow(b, StatSize)
	room := b[len(b):][:0:StatSize]
	room = AppendLong(AppendLong(room, s.Czxid), s.Mzxid)
	room = AppendLong(AppendLong(room, s.Ctime), s.Mtime)
	room = AppendInt(AppendInt(AppendInt(room, s.Version), s.Cversion), s.Aversion)
	room = AppendLong(room, s.EphemeralOwner)
	room = AppendInt(AppendInt(room, s.DataLength), s.NumChildren)
	return b[:len(b)+len(AppendLong(room, s.Pzxid))]
}

// Stat reads a Stat.
func (d *Decoder) Stat() Stat {
	return Stat{
		Czxid: d.Long(), Mzxid: d.Long(), Ctime: d.Long(), Mtime: d.Long(),
		Version: d.Int(), Cversion: d.Int(), Aversion: d.Int(), EphemeralOwner: d.Long(),
		DataLength: d.Int(), NumChildren: d.Int(), Pzxid: d.Long(),
	}
}

// Perm is a set of permissions.
type Perm int32

// The permissions.
const (
	PermRead Perm = 1 << iota
	PermWrite
	PermCreate
	PermDelete
	PermAdmin
	PermAll = PermRead | PermWrite | PermCreate | PermDelete | PermAdmin
)

// An Identity is who a connection has proved to be, under one scheme.
type Identity struct{ Scheme, ID string }

// AppendIdentities appends a vector of identities.
func AppendIdentities(b []byte, ids []Identity) []byte {
	return appendVector(b, ids, func(b []byte, id Identity) []byte {
		return AppendString(AppendString(b, id.Scheme), id.ID)
	})
}

// Identities reads a vector of identities.
func (d *Decoder) Identities() []Identity {
	return readVector(d, 8, func() Identity { return Identity{Scheme: d.Text(), ID: d.Text()} })
}

// An ACL is one entry of a node's access control list.
type ACL struct {
	Perms  Perm
	Scheme string
	ID     string
}

// OpenACL returns the list that lets anyone do anything.
func OpenACL() []ACL { return []ACL{{Perms: PermAll, Scheme: "world", ID: "anyone"}} }

// AppendACLs appends an access control list.
func AppendACLs(b []byte, list []ACL) []byte {
	return appendVector(b, list, func(b []byte, a ACL) []byte {
		return AppendString(AppendString(AppendInt(b, int32(a.Perms)), a.Scheme), a.ID)
	})
}

// ACLs reads an access control list; null is nil.
func (d *Decoder) ACLs() []ACL {
	return readVector(d, 12, func() ACL {
		return ACL{Perms: Perm(d.Int()), Scheme: d.textLike("world"), ID: d.textLike("anyone")}
	})
}

// textLike is Text, without an allocation when the value is the usual one.
func (d *Decoder) textLike(usual string) string {
	b := d.Buffer()
	if string(b) == usual {
		return usual
	}
	return d.text(b)
}

// An Event is a watch notification.
type Event struct {
	Type EventType
	Path string
	Zxid int64 // of the change; -1 when unknown
}

// stateConnected is the only client state that a server puts in an event.
const stateConnected = 3

// EventSize returns the number of bytes that AppendEvent appends.
func EventSize(ev Event) int { return PrefixSize + ReplyHeaderSize + 3*4 + len(ev.Path) }

// AppendEvent appends a whole frame that carries ev.
func AppendEvent(b []byte, ev Event) []byte {
	b, start := BeginFrame(b)
	b = ReplyHeader{Xid: XidEvent, Zxid: ev.Zxid}.Append(b)
	b = AppendInt(AppendInt(b, int32(ev.Type)), stateConnected)
	return EndFrame(AppendString(b, ev.Path), start)
}

// DecodeEvent reads the body that follows a header whose xid is XidEvent.
func DecodeEvent(h ReplyHeader, body []byte) (Event, error) {
	d := NewDecoder(body)
	ev := Event{Type: EventType(d.Int()), Zxid: h.Zxid}
	d.Int()
	ev.Path = d.Text()
	return ev, d.Err()
}
