package wire

import "errors"

// ErrUnknownOp reports a request whose opcode no client may send.
var ErrUnknownOp = errors.New("unknown opcode")

// A Request is any request. Op says which of the other fields count.
type Request struct {
	Op        Op
	Path      string // for getEphemerals, the prefix
	Data      []byte // node data, an auth credential or a SASL token
	ACL       []ACL
	Mode      CreateMode
	Version   int32
	TTL       int64     // createTTL, in milliseconds
	Watch     bool      // exists, getData, getChildren and getChildren2
	Recursive bool      // addWatch
	WatchType WatchType // checkWatches and removeWatches
	Scheme    string    // auth
	Steps     []Request // multi and multiRead
	Watches   *Watches  // setWatches and setWatches2
	Reconfig  *Reconfig
}

// Watches are what a client registers again on a new connection.
type Watches struct {
	Zxid                  int64 // the last that the client saw
	Data, Exist, Child    []string
	Persistent, Recursive []string // setWatches2 only
}

// Reconfig is a change of members. The lists are comma-separated, and one that
// is not used must be nil: even an empty Members replaces the whole ensemble.
type Reconfig struct {
	Joining, Leaving, Members *string
	From                      int64 // the version to change, or -1 for any
}

// AppendRequest appends a whole frame that carries r.
func AppendRequest(b []byte, xid int32, r *Request) []byte {
	b, start := BeginFrame(b)
	b = AppendInt(AppendInt(b, xid), int32(r.Op))
	return EndFrame(r.AppendBody(b), start)
}

// DecodeRequestHeader splits a frame's payload.
func DecodeRequestHeader(frame []byte) (xid int32, op Op, body []byte, err error) {
	d := NewDecoder(frame)
	xid, op = d.Int(), Op(d.Int())
	return xid, op, d.Rest(), d.Err()
}

// AppendBody appends what follows the request header.
func (r *Request) AppendBody(b []byte) []byte {
	switch r.Op {
	case OpCreate, OpCreate2, OpCreateContainer, OpCreateTTL:
		b = AppendBuffer(AppendString(b, r.Path), r.Data)
		b = AppendInt(AppendACLs(b, r.ACL), int32(r.Mode))
		if r.Op == OpCreateTTL {
			b = AppendLong(b, r.TTL)
		}
	case OpDelete, OpCheck:
		b = AppendInt(AppendString(b, r.Path), r.Version)
	case OpExists, OpGetData, OpGetChildren, OpGetChildren2:
		b = AppendBool(AppendString(b, r.Path), r.Watch)
	case OpSetData:
		b = AppendInt(AppendBuffer(AppendString(b, r.Path), r.Data), r.Version)
	case OpSetACL:
		b = AppendInt(AppendACLs(AppendString(b, r.Path), r.ACL), r.Version)
	case OpGetACL, OpSync, OpGetEphemerals, OpGetAllChildrenNumber:
		b = AppendString(b, r.Path)
	case OpCheckWatches, OpRemoveWatches:
		b = AppendInt(AppendString(b, r.Path), int32(r.WatchType))
	case OpAddWatch:
		var mode int32
		if r.Recursive {
			mode = 1
		}
		b = AppendInt(AppendString(b, r.Path), mode)
	case OpSetWatches, OpSetWatches2:
		w := r.Watches
		b = AppendStrings(AppendStrings(AppendStrings(AppendLong(b, w.Zxid), w.Data), w.Exist), w.Child)
		if r.Op == OpSetWatches2 {
			b = AppendStrings(AppendStrings(b, w.Persistent), w.Recursive)
		}
	case OpMulti, OpMultiRead:
		for i := range r.Steps {
			b = r.Steps[i].AppendBody(AppendStepHeader(b, r.Steps[i].Op, null))
		}
		b = AppendLastStep(b)
	case OpReconfig:
		c := r.Reconfig
		b = AppendOptionalString(AppendOptionalString(b, c.Joining), c.Leaving)
		b = AppendLong(AppendOptionalString(b, c.Members), c.From)
	case OpAuth:
		b = AppendBuffer(AppendString(AppendInt(b, 0), r.Scheme), r.Data)
	case OpSASL:
		b = AppendBuffer(b, r.Data)
	}
	return b
}

// DecodeBody replaces r with the request of the given op in body. Bytes left
// over are ignored, as Apache ignores them. Data shares the bytes of body.
func (r *Request) DecodeBody(op Op, body []byte) error {
	_, err := r.DecodePrefix(op, body)
	return err
}

// DecodePrefix is DecodeBody, and also returns how many bytes the request took.
// It is part of the format of the server's log: see the package's comment.
func (r *Request) DecodePrefix(op Op, body []byte) (size int, err error) {
	*r = Request{Op: op}
	return r.decodeWhole(&Decoder{bytes: body})
}

// MeasureRequest returns what DecodePrefix would, and spares the allocations.
func MeasureRequest(op Op, body []byte) (size int, err error) {
	return (&Request{Op: op}).decodeWhole(&Decoder{bytes: body, measuring: true})
}

func (r *Request) decodeWhole(d *Decoder) (size int, err error) {
	size = len(d.Rest())
	switch {
	case r.Op == OpMulti || r.Op == OpMultiRead:
		r.decodeSteps(d)
	case !r.decode(d):
		return 0, ErrUnknownOp
	}
	return size - len(d.Rest()), d.Err()
}

func (r *Request) decode(d *Decoder) (known bool) {
	switch r.Op {
	case OpCreate, OpCreate2, OpCreateContainer, OpCreateTTL:
		r.Path, r.Data, r.ACL, r.Mode = d.requiredText(), d.Buffer(), d.ACLs(), CreateMode(d.Int())
		if r.Op == OpCreateTTL {
			r.TTL = d.Long()
		}
	case OpDelete, OpCheck:
		r.Path, r.Version = d.requiredText(), d.Int()
	case OpExists, OpGetData, OpGetChildren, OpGetChildren2:
		r.Path, r.Watch = d.requiredText(), d.Bool()
	case OpSetData:
		r.Path, r.Data, r.Version = d.requiredText(), d.Buffer(), d.Int()
	case OpSetACL:
		r.Path, r.ACL, r.Version = d.requiredText(), d.ACLs(), d.Int()
	case OpGetACL, OpGetAllChildrenNumber:
		r.Path = d.requiredText()
	case OpSync, OpGetEphemerals:
		r.Path = d.Text()
	case OpCheckWatches, OpRemoveWatches:
		r.Path, r.WatchType = d.requiredText(), WatchType(d.intBetween(int32(WatchChildren), int32(WatchRecursive)))
	case OpAddWatch:
		r.Path, r.Recursive = d.requiredText(), d.intBetween(0, 1) == 1
	case OpSetWatches, OpSetWatches2:
		r.Watches = &Watches{Zxid: d.Long(), Data: d.paths(), Exist: d.paths(), Child: d.paths()}
		if r.Op == OpSetWatches2 {
			r.Watches.Persistent, r.Watches.Recursive = d.paths(), d.paths()
		}
	case OpReconfig:
		r.Reconfig = &Reconfig{Joining: d.OptionalText(), Leaving: d.OptionalText(), Members: d.OptionalText(), From: d.Long()}
	case OpAuth:
		d.Int()
		r.Scheme, r.Data = d.Text(), d.Buffer()
	case OpSASL:
		r.Data = d.Buffer()
	case OpPing, OpWhoAmI, OpCloseSession:
	default:
		return false
	}
	return true
}

func (r *Request) decodeSteps(d *Decoder) {
	for op, done := d.stepHeader(); !done; op, done = d.stepHeader() {
		if !r.Op.Holds(op) {
			d.fail()
			return
		}
		step := Request{Op: op}
		if step.decode(d); !d.measuring {
			r.Steps = append(r.Steps, step)
		}
	}
}

func (d *Decoder) intBetween(low, high int32) int32 {
	v := d.Int()
	if v < low || v > high {
		d.fail()
	}
	return v
}

// paths reads a vector of strings that must not be null.
func (d *Decoder) paths() []string {
	v := d.Texts()
	if v == nil {
		d.fail()
	}
	return v
}

func appendStepHeader(b []byte, op Op, done bool, code Code) []byte {
	return AppendInt(AppendBool(AppendInt(b, int32(op)), done), int32(code))
}

// AppendStepHeader appends what comes before a step of a multi.
func AppendStepHeader(b []byte, op Op, code Code) []byte { return appendStepHeader(b, op, false, code) }

// AppendLastStep appends what comes after the steps of a multi.
func AppendLastStep(b []byte) []byte { return appendStepHeader(b, OpError, true, null) }

// stepHeader reads the header of a multi's entry. A failed read counts as done.
func (d *Decoder) stepHeader() (op Op, done bool) {
	op, done = Op(d.Int()), d.Bool()
	d.Int()
	return op, done || d.failed
}

// DecodeLookup decodes the body of an exists or a getData, and allocates nothing: path is part of body.
func DecodeLookup(body []byte) (path []byte, watch, ok bool) {
	d := Decoder{bytes: body}
	path, watch = d.Buffer(), d.Bool()
	return path, watch, path != nil && !d.failed
}
