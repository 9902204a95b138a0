package wire

// A ReplyHeader starts every frame from a server after the handshake.
type ReplyHeader struct {
	Xid  int32
	Zxid int64
	Code Code
}

// ReplyHeaderSize is the size of an encoded ReplyHeader.
const ReplyHeaderSize = 16

// Append appends h.
func (h ReplyHeader) Append(b []byte) []byte {
	return AppendInt(AppendLong(AppendInt(b, h.Xid), h.Zxid), int32(h.Code))
}

// DecodeReplyHeader splits a frame's payload. The body counts only if the code is OK.
func DecodeReplyHeader(frame []byte) (h ReplyHeader, body []byte, err error) {
	d := NewDecoder(frame)
	h = ReplyHeader{Xid: d.Int(), Zxid: d.Long(), Code: Code(d.Int())}
	return h, d.Rest(), d.Err()
}

// AppendKeepAlive appends a frame that answers no request. It tells a client whose
// requests are waiting that the server is still there. It has the xid of a ping,
// whose replies clients do not count, and a zxid that no reply to a ping has.
func AppendKeepAlive(b []byte) []byte {
	b, start := BeginFrame(b)
	return EndFrame(ReplyHeader{Xid: XidPing, Zxid: -1}.Append(b), start)
}

// IsKeepAlive reports whether h starts a frame made by AppendKeepAlive.
func (h ReplyHeader) IsKeepAlive() bool { return h == ReplyHeader{Xid: XidPing, Zxid: -1} }

// A Reply is the answer to any request. Op says which of the other fields count.
//
// A failed multi has the code OK, and every step has OpError: with OK before
// the step that failed, and RuntimeInconsistency after it.
type Reply struct {
	Op         Op
	Code       Code
	Path       string
	Data       []byte // node data, the configuration or a SASL token
	Stat       Stat
	Count      int32    // getAllChildrenNumber
	Names      []string // children, or for getEphemerals whole paths
	ACL        []ACL
	Identities []Identity // whoAmI
	Steps      []Reply    // multi and multiRead
}

// AppendReply appends a whole frame that carries r.
func AppendReply(b []byte, xid int32, zxid int64, r *Reply) []byte {
	b, start := BeginFrame(b)
	b = ReplyHeader{Xid: xid, Zxid: zxid, Code: r.Code}.Append(b)
	// The Java client reads a token even from a refusal.
	if r.Code == OK || r.Op == OpSASL {
		b = r.AppendBody(b)
	}
	return EndFrame(b, start)
}

// AppendReplyHead appends a successful reply up to where its body of size bytes begins.
func AppendReplyHead(b []byte, xid int32, zxid int64, size int) []byte {
	return ReplyHeader{Xid: xid, Zxid: zxid}.Append(AppendInt(b, int32(ReplyHeaderSize+size)))
}

// AppendDataReplyHead appends a getData reply up to where its size bytes of
// data begin. The caller sends the data, without a copy, and then the Stat.
func AppendDataReplyHead(b []byte, xid int32, zxid int64, size int) []byte {
	return AppendInt(AppendReplyHead(b, xid, zxid, 4+size+StatSize), int32(size))
}

// StepHeaderSize is the size of what comes before each step of a multi, and after the last.
const StepHeaderSize = 9

// BodySize returns the number of bytes that AppendBody appends.
func (r *Reply) BodySize() (size int) {
	switch r.Op {
	case OpCreate, OpSync:
		return 4 + len(r.Path)
	case OpCreate2, OpCreateContainer, OpCreateTTL:
		return 4 + len(r.Path) + StatSize
	case OpExists, OpSetData, OpSetACL:
		return StatSize
	case OpGetData, OpReconfig:
		return 4 + len(r.Data) + StatSize
	case OpGetACL:
		for _, a := range r.ACL {
			size += 12 + len(a.Scheme) + len(a.ID)
		}
		return 4 + size + StatSize
	case OpGetChildren, OpGetEphemerals:
		return stringsSize(r.Names)
	case OpGetChildren2:
		return stringsSize(r.Names) + StatSize
	case OpGetAllChildrenNumber, OpAddWatch, OpError:
		return 4
	case OpWhoAmI:
		for _, id := range r.Identities {
			size += 8 + len(id.Scheme) + len(id.ID)
		}
		return 4 + size
	case OpSASL:
		return 4 + len(r.Data)
	case OpMulti, OpMultiRead:
		for i := range r.Steps {
			size += StepHeaderSize + r.Steps[i].BodySize()
		}
		return size + StepHeaderSize
	}
	return 0
}

func stringsSize(v []string) int {
	size := 4
	for _, s := range v {
		size += 4 + len(s)
	}
	return size
}

// AppendBody appends what follows the header of a successful reply.
func (r *Reply) AppendBody(b []byte) []byte {
	switch r.Op {
	case OpCreate, OpSync:
		b = AppendString(b, r.Path)
	case OpCreate2, OpCreateContainer, OpCreateTTL:
		b = AppendStat(AppendString(b, r.Path), &r.Stat)
	case OpExists, OpSetData, OpSetACL:
		b = AppendStat(b, &r.Stat)
	case OpGetData, OpReconfig:
		b = AppendStat(AppendBuffer(b, r.Data), &r.Stat)
	case OpGetACL:
		b = AppendStat(AppendACLs(b, r.ACL), &r.Stat)
	case OpGetChildren, OpGetEphemerals:
		b = AppendStrings(b, r.Names)
	case OpGetChildren2:
		b = AppendStat(AppendStrings(b, r.Names), &r.Stat)
	case OpGetAllChildrenNumber:
		b = AppendInt(b, r.Count)
	case OpWhoAmI:
		b = AppendIdentities(b, r.Identities)
	case OpSASL:
		b = AppendBuffer(b, r.Data)
	case OpAddWatch, OpError:
		b = AppendInt(b, int32(r.Code))
	case OpMulti, OpMultiRead:
		for i := range r.Steps {
			step := &r.Steps[i]
			b = step.AppendBody(AppendStepHeader(b, step.Op, step.Code))
		}
		b = AppendLastStep(b)
	}
	return b
}

// DecodeBody replaces r with the successful reply to op in body. A step of a
// multi has the op that the server gave it, which may differ from the
// request's. Data shares the bytes of body.
func (r *Reply) DecodeBody(op Op, body []byte) error {
	*r = Reply{Op: op}
	d := Decoder{bytes: body}
	if op == OpMulti || op == OpMultiRead {
		r.decodeSteps(&d)
	} else {
		r.decode(&d)
	}
	return d.Err()
}

func (r *Reply) decode(d *Decoder) {
	switch r.Op {
	case OpCreate, OpSync:
		r.Path = d.Text()
	case OpCreate2, OpCreateContainer, OpCreateTTL:
		r.Path, r.Stat = d.Text(), d.Stat()
	case OpExists, OpSetData, OpSetACL:
		r.Stat = d.Stat()
	case OpGetData, OpReconfig:
		r.Data, r.Stat = d.Buffer(), d.Stat()
	case OpGetACL:
		r.ACL, r.Stat = d.ACLs(), d.Stat()
	case OpGetChildren, OpGetEphemerals:
		r.Names = d.Texts()
	case OpGetChildren2:
		r.Names, r.Stat = d.Texts(), d.Stat()
	case OpGetAllChildrenNumber:
		r.Count = d.Int()
	case OpWhoAmI:
		r.Identities = d.Identities()
	case OpSASL:
		r.Data = d.Buffer()
	case OpError:
		r.Code = Code(d.Int())
	}
}

func (r *Reply) decodeSteps(d *Decoder) {
	for op, done := d.stepHeader(); !done; op, done = d.stepHeader() {
		if op != OpError && !r.Op.Holds(op) {
			d.fail()
			return
		}
		r.Steps = append(r.Steps, Reply{Op: op})
		r.Steps[len(r.Steps)-1].decode(d)
	}
}

// DecodeSteps is DecodeBody for a multi or multiRead that had n steps. Any
// other number is malformed, so the request bounds the memory, not the reply.
func (r *Reply) DecodeSteps(op Op, body []byte, n int) error {
	*r = Reply{Op: op, Steps: make([]Reply, n)}
	d := Decoder{bytes: body}
	for i := range r.Steps {
		step, done := d.stepHeader()
		if done || step != OpError && !op.Holds(step) {
			return ErrMalformed
		}
		r.Steps[i].Op = step
		r.Steps[i].decode(&d)
	}
	if _, done := d.stepHeader(); !done {
		return ErrMalformed
	}
	return d.Err()
}
