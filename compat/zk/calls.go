package zk

import (
	"context"
	"errors"
	"strconv"
	"strings"

	native "github.com/paddock-zk/paddock/zk"
)

// call makes an asynchronous native call and waits for its callback. Callbacks
// take turns with hear, so every event that came before the reply is on its
// channel by then. first, if not nil, runs in that turn, after a success.
func call[T any](c *Conn, start func(ctx context.Context, done func(T, error)), first func(T)) (T, error) {
	type outcome struct {
		value T
		err   error
	}
	ended := make(chan outcome, 1)
	if err := c.client.Err(); err != nil { // without waiting for a turn, as a callback may be asking
		return *new(T), c.translate(err)
	}
	start(context.Background(), func(value T, err error) {
		if err == nil && first != nil {
			first(value)
		}
		ended <- outcome{value, err}
	})
	o := <-ended
	return o.value, c.translate(o.err)
}

// callPlain is call for an operation that has no result.
func callPlain(c *Conn, start func(ctx context.Context, done func(error))) error {
	_, err := call(c, func(ctx context.Context, done func(struct{}, error)) {
		start(ctx, func(err error) { done(struct{}{}, err) })
	}, nil)
	return err
}

// statOf returns a Stat even beside most errors, as programs use it unchecked.
func statOf(stat native.Stat, err error) *Stat {
	if errors.Is(err, ErrInvalidPath) || errors.Is(err, ErrConnectionClosed) {
		return nil
	}
	return new(Stat(stat))
}

// Get returns a node's data, which is nil if it was stored as nil.
func (c *Conn) Get(path string) ([]byte, *Stat, error) {
	r, err := call(c, func(ctx context.Context, done func(native.GetResult, error)) {
		c.client.GetAsync(ctx, path, done)
	}, nil)
	return r.Data, statOf(r.Stat, err), err
}

// GetW is Get, and watches for the node's next change or its deletion. The
// channel gives one event and is closed.
func (c *Conn) GetW(path string) ([]byte, *Stat, <-chan Event, error) {
	events := make(chan Event, 1)
	r, err := call(c, func(ctx context.Context, done func(native.GetResult, error)) {
		c.client.GetWAsync(ctx, path, done)
	}, func(r native.GetResult) { c.watches.add(path, &watch{source: r.Watch, events: events}) })
	if err != nil {
		return nil, nil, nil, err
	}
	return r.Data, new(Stat(r.Stat)), events, nil
}

// Exists reports whether there is a node at path. With an error it reports false.
func (c *Conn) Exists(path string) (bool, *Stat, error) {
	r, err := call(c, func(ctx context.Context, done func(native.ExistsResult, error)) {
		c.client.ExistsAsync(ctx, path, done)
	}, nil)
	return r.Exists, statOf(r.Stat, err), err
}

// ExistsW is Exists, and watches for the node's creation, change or deletion.
// The channel gives one event and is closed.
func (c *Conn) ExistsW(path string) (bool, *Stat, <-chan Event, error) {
	events := make(chan Event, 1)
	r, err := call(c, func(ctx context.Context, done func(native.ExistsResult, error)) {
		c.client.ExistsWAsync(ctx, path, done)
	}, func(r native.ExistsResult) { c.watches.add(path, &watch{source: r.Watch, events: events}) })
	if err != nil {
		return false, nil, nil, err
	}
	return r.Exists, new(Stat(r.Stat)), events, nil
}

// Children returns the names of a node's children, in no order.
func (c *Conn) Children(path string) ([]string, *Stat, error) {
	r, err := call(c, func(ctx context.Context, done func(native.ChildrenResult, error)) {
		c.client.ChildrenAsync(ctx, path, done)
	}, nil)
	if err != nil {
		return nil, statOf(r.Stat, err), err
	}
	return notNil(r.Names), new(Stat(r.Stat)), nil
}

// ChildrenW is Children, and watches for a child to come or go, or the node's
// own deletion. The channel gives one event and is closed.
func (c *Conn) ChildrenW(path string) ([]string, *Stat, <-chan Event, error) {
	events := make(chan Event, 1)
	r, err := call(c, func(ctx context.Context, done func(native.ChildrenResult, error)) {
		c.client.ChildrenWAsync(ctx, path, done)
	}, func(r native.ChildrenResult) {
		c.watches.add(path, &watch{source: r.Watch, children: true, events: events})
	})
	if err != nil {
		return nil, nil, nil, err
	}
	return notNil(r.Names), new(Stat(r.Stat)), events, nil
}

func notNil(names []string) []string {
	if names == nil {
		return []string{}
	}
	return names
}

// Set replaces a node's data, if the node has the given version or that is -1.
func (c *Conn) Set(path string, data []byte, version int32) (*Stat, error) {
	stat, err := call(c, func(ctx context.Context, done func(native.Stat, error)) {
		c.client.SetAsync(ctx, path, data, version, done)
	}, nil)
	return statOf(stat, err), err
}

// Delete removes a node that has no children, if it has the given version or that is -1.
func (c *Conn) Delete(path string, version int32) error {
	return callPlain(c, func(ctx context.Context, done func(error)) { c.client.DeleteAsync(ctx, path, version, done) })
}

// GetACL returns a node's access control list.
func (c *Conn) GetACL(path string) ([]ACL, *Stat, error) {
	r, err := call(c, func(ctx context.Context, done func(native.ACLResult, error)) {
		c.client.GetACLAsync(ctx, path, done)
	}, nil)
	return fromNativeACL(r.ACL...), statOf(r.Stat, err), err
}

// SetACL replaces a node's access control list, if version is its Aversion or -1.
func (c *Conn) SetACL(path string, acl []ACL, version int32) (*Stat, error) {
	stat, err := call(c, func(ctx context.Context, done func(native.Stat, error)) {
		c.client.SetACLAsync(ctx, path, toNativeACL(acl), version, done)
	}, nil)
	return statOf(stat, err), err
}

// AddAuth presents a credential now and, if it is accepted, on every later connection.
func (c *Conn) AddAuth(scheme string, auth []byte) error {
	return callPlain(c, func(ctx context.Context, done func(error)) { c.client.AddAuthAsync(ctx, scheme, auth, done) })
}

// Sync waits until the client's server has caught up with the leader, and returns path.
func (c *Conn) Sync(path string) (string, error) {
	if err := callPlain(c, func(ctx context.Context, done func(error)) { c.client.SyncAsync(ctx, path, done) }); err != nil {
		return "", err
	}
	return path, nil
}

// Reconfig makes members the whole ensemble, if its configuration has the given
// version or that is -1. It returns the Stat of the configuration node.
func (c *Conn) Reconfig(members []string, version int64) (*Stat, error) {
	return c.reconfig(native.Reconfig{Members: members}, version)
}

// IncrementalReconfig is Reconfig by difference: joining holds lines such as
// "server.4=d:2888:3888;2181", and leaving holds ids.
func (c *Conn) IncrementalReconfig(joining, leaving []string, version int64) (*Stat, error) {
	change := native.Reconfig{Joining: joining}
	for field := range strings.FieldsSeq(strings.ReplaceAll(strings.Join(leaving, ","), ",", " ")) {
		id, err := strconv.ParseInt(field, 10, 64)
		if err != nil {
			return new(Stat), ErrBadArguments
		}
		change.Leaving = append(change.Leaving, id)
	}
	return c.reconfig(change, version)
}

func (c *Conn) reconfig(change native.Reconfig, version int64) (*Stat, error) {
	config, err := call(c, func(ctx context.Context, done func(native.Config, error)) {
		c.client.ReconfigAsync(ctx, change, version, done)
	}, nil)
	return statOf(config.Stat, err), err
}
