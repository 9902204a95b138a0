package wire

// PasswordSize is the length of a session password.
const PasswordSize = 16

const protocolVersion = 0

// ConnectRequest is the first frame from a client.
type ConnectRequest struct {
	LastZxid  int64
	Timeout   int32 // wanted, in milliseconds
	SessionID int64 // 0 asks for a new session
	Password  []byte
	ReadOnly  bool // a read-only server will do
	Legacy    bool // the frame ends before ReadOnly, as it did until 3.4
}

// AppendConnectRequest appends a whole frame that carries r.
func AppendConnectRequest(b []byte, r *ConnectRequest) []byte {
	b, start := BeginFrame(b)
	b = AppendLong(AppendInt(b, protocolVersion), r.LastZxid)
	b = AppendBuffer(AppendLong(AppendInt(b, r.Timeout), r.SessionID), r.Password)
	if !r.Legacy {
		b = AppendBool(b, r.ReadOnly)
	}
	return EndFrame(b, start)
}

// DecodeConnectRequest reads a frame's payload. The password shares its bytes.
func DecodeConnectRequest(frame []byte) (ConnectRequest, error) {
	d := NewDecoder(frame)
	d.Int()
	r := ConnectRequest{LastZxid: d.Long(), Timeout: d.Int(), SessionID: d.Long(), Password: d.Buffer()}
	r.ReadOnly, r.Legacy = d.readOnlyFlag()
	return r, d.Err()
}

// ConnectReply is the first frame from a server.
type ConnectReply struct {
	Timeout   int32 // granted, in milliseconds; 0 or less means expired
	SessionID int64
	Password  []byte
	ReadOnly  bool // this server is read-only
	Legacy    bool // the frame ends before ReadOnly, because the request did
}

// AppendConnectReply appends a whole frame that carries r.
func AppendConnectReply(b []byte, r *ConnectReply) []byte {
	b, start := BeginFrame(b)
	b = AppendInt(AppendInt(b, protocolVersion), r.Timeout)
	b = AppendBuffer(AppendLong(b, r.SessionID), r.Password)
	if !r.Legacy {
		b = AppendBool(b, r.ReadOnly)
	}
	return EndFrame(b, start)
}

// DecodeConnectReply reads a frame's payload. The password shares its bytes.
func DecodeConnectReply(frame []byte) (ConnectReply, error) {
	d := NewDecoder(frame)
	d.Int()
	r := ConnectReply{Timeout: d.Int(), SessionID: d.Long(), Password: d.Buffer()}
	r.ReadOnly, r.Legacy = d.readOnlyFlag()
	return r, d.Err()
}

func (d *Decoder) readOnlyFlag() (readOnly, absent bool) {
	if len(d.Rest()) == 0 {
		return false, true
	}
	return d.Bool(), false
}
