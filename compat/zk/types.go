package zk

import native "github.com/paddock-zk/paddock/zk"

// DefaultPort is assumed for a server that is named without a port.
const DefaultPort = 2181

// The bits of [ACL.Perms].
const (
	PermRead   = 1
	PermWrite  = 2
	PermCreate = 4
	PermDelete = 8
	PermAdmin  = 16
	PermAll    = 31
)

// The kinds of node. Only FlagEphemeral and FlagSequence combine as bits.
const (
	FlagPersistent                  = 0
	FlagEphemeral                   = 1
	FlagSequence                    = 2
	FlagEphemeralSequential         = 3
	FlagContainer                   = 4
	FlagTTL                         = 5
	FlagPersistentSequentialWithTTL = 6
)

// Stat is a node's metadata. See [native.Stat] for the fields.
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

// An ACL is one entry of a node's access control list.
type ACL struct {
	Perms  int32
	Scheme string
	ID     string
}

// WorldACL returns a list that grants perms to anyone.
func WorldACL(perms int32) []ACL { return fromNativeACL(native.WorldACL(native.Perm(perms))) }

// AuthACL returns a list that grants perms to each identity that the caller has proved.
func AuthACL(perms int32) []ACL { return fromNativeACL(native.CreatorACL(native.Perm(perms))) }

// DigestACL returns a list that grants perms to clients that call
// AddAuth("digest", "user:password").
func DigestACL(perms int32, user, password string) []ACL {
	return fromNativeACL(native.DigestACL(native.Perm(perms), user, password))
}

func fromNativeACL(list ...native.ACL) (acl []ACL) {
	for _, a := range list {
		acl = append(acl, ACL{Perms: int32(a.Perms), Scheme: a.Scheme, ID: a.ID})
	}
	return acl
}

func toNativeACL(acl []ACL) []native.ACL {
	list := make([]native.ACL, len(acl))
	for i, a := range acl {
		list[i] = native.ACL{Perms: native.Perm(a.Perms), Scheme: a.Scheme, ID: a.ID}
	}
	return list
}

// A State is how a connection stands with the ensemble.
type State int32

// The states. A connection passes through StateConnecting, StateConnected and
// StateHasSession, and can be used only in the last. StateSyncConnected is the
// State of every node event.
const (
	StateUnknown           State = -1
	StateDisconnected      State = 0
	StateConnecting        State = 1
	StateSyncConnected     State = 3
	StateAuthFailed        State = 4
	StateConnectedReadOnly State = 5
	StateSaslAuthenticated State = 6
	StateExpired           State = -112
	StateConnected         State = 100
	StateHasSession        State = 101
)

// String returns the constant's name.
func (s State) String() string {
	return nameOf(s, "Unknown", map[State]string{
		StateUnknown:           "StateUnknown",
		StateDisconnected:      "StateDisconnected",
		StateConnecting:        "StateConnecting",
		StateSyncConnected:     "StateSyncConnected",
		StateAuthFailed:        "StateAuthFailed",
		StateConnectedReadOnly: "StateConnectedReadOnly",
		StateSaslAuthenticated: "StateSaslAuthenticated",
		StateExpired:           "StateExpired",
		StateConnected:         "StateConnected",
		StateHasSession:        "StateHasSession",
	})
}

// An EventType says what an [Event] reports.
type EventType int32

// The types of event. EventSession reports a new State, and EventNotWatching a
// watch that ended without a change.
const (
	EventNodeCreated         EventType = 1
	EventNodeDeleted         EventType = 2
	EventNodeDataChanged     EventType = 3
	EventNodeChildrenChanged EventType = 4
	EventSession             EventType = -1
	EventNotWatching         EventType = -2
)

// String returns the constant's name.
func (t EventType) String() string {
	return nameOf(t, "Unknown", map[EventType]string{
		EventNodeCreated:         "EventNodeCreated",
		EventNodeDeleted:         "EventNodeDeleted",
		EventNodeDataChanged:     "EventNodeDataChanged",
		EventNodeChildrenChanged: "EventNodeChildrenChanged",
		EventSession:             "EventSession",
		EventNotWatching:         "EventNotWatching",
	})
}

func nameOf[T comparable](value T, otherwise string, names map[T]string) string {
	if name, ok := names[value]; ok {
		return name
	}
	return otherwise
}

// An Event is a change to a node or to the connection.
type Event struct {
	Type   EventType
	State  State
	Path   string // empty for EventSession
	Err    error  // why, for EventNotWatching
	Server string // only for EventSession
}
