package zk

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	native "github.com/paddock-zk/paddock/zk"
)

// A CreateRequest is Create as a step of [Conn.Multi].
type CreateRequest struct {
	Path  string
	Data  []byte
	Acl   []ACL //nolint:revive // the name is go-zookeeper's
	Flags int32
}

// A CreateTTLRequest is CreateTTL as a step of [Conn.Multi], with Ttl in milliseconds.
type CreateTTLRequest struct {
	Path  string
	Data  []byte
	Acl   []ACL //nolint:revive // the name is go-zookeeper's
	Flags int32
	Ttl   int64 //nolint:revive // likewise
}

// A SetDataRequest is Set as a step of [Conn.Multi].
type SetDataRequest struct {
	Path    string
	Data    []byte
	Version int32
}

// A PathVersionRequest names a node, and the version it must have or -1.
type PathVersionRequest struct {
	Path    string
	Version int32
}

// A DeleteRequest is Delete as a step of [Conn.Multi].
type DeleteRequest PathVersionRequest

// A CheckVersionRequest is a step of [Conn.Multi] that only tests a version.
type CheckVersionRequest PathVersionRequest

// A MultiResponse is what one step did.
type MultiResponse struct {
	Stat   *Stat  // after a set
	String string // the path of a created node
	Error  error  // nil before the step that failed, and native.ErrSkipped after it
}

// Multi performs the steps in order, all or none. Each is a pointer to one of
// the Request types. If one fails, its error is returned beside the responses.
func (c *Conn) Multi(ops ...any) ([]MultiResponse, error) {
	steps := make([]native.Op, len(ops))
	for i, op := range ops {
		var err error
		if steps[i], err = nativeOp(op); err != nil {
			return nil, err
		}
	}
	var failed *native.StepError
	results, err := call(c, func(ctx context.Context, done func([]native.OpResult, error)) {
		c.client.MultiAsync(ctx, steps, func(results []native.OpResult, err error) {
			failed, _ = errors.AsType[*native.StepError](err)
			done(results, err)
		})
	}, nil)
	switch {
	case failed != nil:
		if errors.Is(err, ErrInvalidPath) {
			err = ErrBadArguments // as from a server, to which go-zookeeper leaves this check
		}
		return failedAt(failed.Index, len(ops), err), err
	case err != nil:
		return nil, err
	}
	responses := make([]MultiResponse, len(ops))
	for i, op := range ops {
		switch op.(type) {
		case *CreateRequest, *CreateTTLRequest:
			responses[i].String = results[i].Path
		case *SetDataRequest:
			responses[i].Stat = new(Stat(results[i].Stat))
		}
	}
	return responses, nil
}

func failedAt(step, steps int, err error) []MultiResponse {
	responses := make([]MultiResponse, steps)
	responses[step].Error = err
	for i := step + 1; i < steps; i++ {
		responses[i].Error = native.ErrSkipped
	}
	return responses
}

func nativeOp(op any) (native.Op, error) {
	switch r := op.(type) {
	case *CreateRequest:
		opts, err := createOptions(r.Flags, r.Acl)
		return native.CreateOp(r.Path, r.Data, opts...), err
	case *CreateTTLRequest:
		const longest = int64(math.MaxInt64 / time.Millisecond)
		opts, err := ttlOptions(r.Flags, r.Acl, time.Duration(min(max(r.Ttl, 0), longest))*time.Millisecond)
		return native.CreateOp(r.Path, r.Data, opts...), err
	case *SetDataRequest:
		return native.SetOp(r.Path, r.Data, r.Version), nil
	case *DeleteRequest:
		return native.DeleteOp(r.Path, r.Version), nil
	case *CheckVersionRequest:
		return native.CheckOp(r.Path, r.Version), nil
	}
	return native.Op{}, fmt.Errorf("unknown operation type %T", op)
}
