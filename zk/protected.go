package zk

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"github.com/paddock-zk/paddock/internal/zpath"
)

// Protected makes a create safe against a lost reply, which for a sequential
// node would otherwise leave a node that nobody knows. The name gets the prefix
// "_c_<random UUID>-", as in Curator. After a reconnect Create looks for that,
// and tries again only if it is not there, all within one session.
//
// If Create fails with the outcome [Unknown] and the node is ephemeral, the
// client deletes it in the background.
func Protected() CreateOption {
	return func(o *creation) {
		var b [16]byte
		rand.Read(b[:])
		ProtectedBy(fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:]))(o)
	}
}

// ProtectedBy is [Protected] with the prefix "_c_<id>-". No other call may use
// the same id under the same parent.
func ProtectedBy(id string) CreateOption { return func(o *creation) { o.guard = "_c_" + id + "-" } }

func (c *Client) createProtected(ctx context.Context, path string, data []byte, o *creation) (CreateResult, error) {
	err := c.create(path, data, o).err
	if err == nil && strings.Contains(o.guard, "/") {
		err = badArguments("a protecting id cannot contain /")
	}
	if err != nil {
		return CreateResult{}, &Error{Op: "create", Path: path, Outcome: NotSent, Err: err}
	}
	c = c.pinned()
	parent, name := zpath.Split(path)
	for {
		created, err := c.createWithParents(ctx, zpath.Join(parent, o.guard+name), data, o)
		if err == nil {
			return created, nil
		}
		lost := errors.Is(err, ErrConnectionLost)
		if OutcomeOf(err) != Unknown {
			if lost {
				continue
			}
			return created, err
		}
		if lost {
			if created, err = c.findGuarded(ctx, parent, o.guard); err == nil && created.Path == "" {
				continue
			}
			if err == nil {
				return created, nil
			}
			err = &Error{Op: "create", Path: path, Outcome: Unknown, Err: errors.Unwrap(err)}
		}
		if o.ephemeral {
			c.e.background(func() { c.deleteGuarded(parent, o.guard) })
		}
		return CreateResult{}, err
	}
}

// findGuarded returns the child of parent whose name starts with guard, if there is one.
func (c *Client) findGuarded(ctx context.Context, parent, guard string) (CreateResult, error) {
	// The new server may not have applied the create yet.
	if err := c.Sync(ctx, parent); err != nil {
		return CreateResult{}, err
	}
	names, _, err := c.Children(ctx, parent)
	if err != nil && !errors.Is(err, ErrNoNode) {
		return CreateResult{}, err
	}
	for _, name := range names {
		if strings.HasPrefix(name, guard) {
			path := zpath.Join(parent, name)
			if exists, stat, err := c.Exists(ctx, path); exists || err != nil {
				return CreateResult{Path: path, Stat: stat}, err
			}
		}
	}
	return CreateResult{}, nil
}

// deleteGuarded removes the node of a create that was given up, unless the session ends first.
func (c *Client) deleteGuarded(parent, guard string) {
	ctx := c.pin.ctx
	for {
		found, err := c.findGuarded(ctx, parent, guard)
		if err == nil && found.Path != "" {
			err = c.Delete(ctx, found.Path, AnyVersion)
		}
		if err == nil || errors.Is(err, ErrNoNode) || ctx.Err() != nil {
			return
		}
		if OutcomeOf(err) == Refused && !errors.Is(err, ErrThrottled) {
			c.e.opts.log.Warn("zk: could not remove the node of an abandoned create", "error", err)
			return
		}
		sleep(ctx, minBackoff)
	}
}
