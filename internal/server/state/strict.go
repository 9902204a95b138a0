package state

import (
	"errors"
	"fmt"

	"github.com/paddock-zk/paddock/internal/proto/wire"
	"github.com/paddock-zk/paddock/internal/server/acl"
)

// A Write holds two parties' bytes. Those of the server that proposed it must be
// understood in full, at every level, or Apply fails. The body is the client's:
//
//   - In a Write that is not Strict, the body is as it came off the network. Junk
//     in it is the client's mistake, and has a result. This stays so at every
//     level, because a member may have proposed such a Write before the level
//     rose, or before it was upgraded.
//   - In a Strict one the proposer has dealt with the client's mistakes, so junk
//     can only mean that the proposer knows something that this binary does not.

// MakeStrict turns c, whose Body is as a client sent it, into the Strict write
// that has the same result. It reports false, and leaves c alone, if there is
// none: the result is then wire.MarshallingError, with no zxid taken and nothing
// changed, and the caller gives that answer itself.
func (c *Write) MakeStrict() bool {
	switch size, err := wire.MeasureRequest(c.Op, c.Body); {
	case err == nil:
		c.Body = c.Body[:size] // Apache ignores what follows
	case c.Op == wire.OpMulti:
		c.Body = nil // see Write.Body
	default:
		return false
	}
	c.Strict = true
	return true
}

// check returns the reason why no proposer at this level can have made c.
func (c *Write) check(level Level) error {
	switch {
	case c.Strict && level < LevelStrictWrites:
		return fmt.Errorf("a strict write at level %v", level)
	case !c.Op.IsWrite():
		return fmt.Errorf("a write of %v", c.Op)
	case c.Rules != c.Rules.At(level):
		return fmt.Errorf("a write with the rule bits %#x", uint8(c.Rules&^c.Rules.At(level)))
	case c.Schemes&^acl.AllSchemes != 0:
		return fmt.Errorf("a write with the scheme bits %#x", uint8(c.Schemes&^acl.AllSchemes))
	case !wellFormedIdentities(c.Identities):
		return errors.New("a write with malformed identities")
	case c.Op == wire.OpReconfig && !wellFormedHealth(c.Health):
		return errors.New("a reconfig with a malformed view of the ensemble")
	}
	return nil
}

// request decodes the body into req. It reports false if the client sent junk.
func (c *Write) request(req *wire.Request) (wellFormed bool, err error) {
	size, err := req.DecodePrefix(c.Op, c.Body)
	switch {
	case !c.Strict, c.Op == wire.OpMulti && len(c.Body) == 0:
		return err == nil, nil
	case err != nil:
		return false, fmt.Errorf("a strict %v: %w", c.Op, err)
	case size < len(c.Body):
		return false, fmt.Errorf("a strict %v with bytes left over: %d", c.Op, len(c.Body)-size)
	}
	return true, nil
}

// wellFormedIdentities allocates nothing, since every write pays for it.
func wellFormedIdentities(b []byte) bool {
	d := wire.NewDecoder(b)
	count := d.Int()
	for ; count > 0 && d.Err() == nil; count-- {
		d.Buffer() // the scheme
		d.Buffer() // the id
	}
	return count == 0 && finish(d) == nil
}

// wellFormedHealth expects a bool, then ids of eight bytes.
func wellFormedHealth(b []byte) bool { return len(b)%8 == 1 && b[0] <= 1 }
