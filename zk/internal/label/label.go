// Package label holds what the telemetry adapters share, so that they report alike.
package label

import (
	"context"
	"errors"

	"github.com/paddock-zk/paddock/zk"
)

var results = []struct {
	err  error
	name string
}{
	{zk.ErrNoServer, "no_server"}, // first, as it wraps the attempts' own errors
	{zk.ErrNoNode, "no_node"},
	{zk.ErrNodeExists, "node_exists"},
	{zk.ErrBadVersion, "bad_version"},
	{zk.ErrNotEmpty, "not_empty"},
	{zk.ErrNoAuth, "no_auth"},
	{zk.ErrAuthFailed, "auth_failed"},
	{zk.ErrConnectionLost, "connection_lost"},
	{zk.ErrSessionExpired, "session_expired"},
	{zk.ErrReadOnly, "read_only"},
	{zk.ErrThrottled, "throttled"},
	{zk.ErrQuotaExceeded, "quota_exceeded"},
	{zk.ErrTooLarge, "too_large"},
	{zk.ErrClosed, "closed"},
	{context.Canceled, "canceled"},
	{context.DeadlineExceeded, "deadline_exceeded"},
}

// Result names how a call ended, from a fixed set that no server can add to.
func Result(err error) string {
	if err == nil {
		return "ok"
	}
	for _, r := range results {
		if errors.Is(err, r.err) {
			return r.name
		}
	}
	return "other"
}

// Attempt names how a try at connecting ended.
func Attempt(a zk.Attempt) string {
	if a.Err != nil {
		return "failed"
	}
	return "ok"
}

// Buckets returns the bounds for a histogram of call durations, in seconds.
func Buckets() []float64 {
	return []float64{.0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 10}
}
