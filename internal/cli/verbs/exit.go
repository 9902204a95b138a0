package verbs

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/paddock-zk/paddock/zk"
)

// The exit statuses. Scripts depend on them.
const (
	exitFailure      = 1
	exitUsage        = 2
	exitNoNode       = 3
	exitExists       = 4
	exitBadVersion   = 5
	exitNoPermission = 6
	exitNoConnection = 7
	exitNotEmpty     = 8
	exitLockBusy     = 75
	exitLockLost     = 76
	exitCannotRun    = 126
	exitNotFound     = 127
	exitInterrupted  = 130
)

// An exitError sets the exit status. Without err there is nothing to say.
type exitError struct {
	status int
	err    error
}

func (e *exitError) Error() string {
	if e.err == nil {
		return ""
	}
	return e.err.Error()
}

func (e *exitError) Unwrap() error { return e.err }

// Usage marks err as a mistake in the command line.
func Usage(err error) error { return &exitError{exitUsage, err} }

func usagef(format string, args ...any) error { return Usage(fmt.Errorf(format, args...)) }

func flagError(cmd *cobra.Command, err error) error {
	hint := ""
	if strings.HasPrefix(err.Error(), "unknown shorthand") {
		hint = "put -- before a value that starts with a dash, or "
	}
	return usagef("%w; %ssee %q", err, hint, strings.TrimSpace(cmd.CommandPath()+" --help"))
}

// Report says what went wrong, if anything, and returns the exit status.
func (a *App) Report(err error) int {
	if err == nil {
		return 0
	}
	prefix := "paddock: "
	if a.shell != nil && a.shell.editor != nil {
		prefix = "error: "
	}
	if text := describe(err); text != "" {
		fmt.Fprintln(a.notes, prefix+strings.TrimSpace(text))
	}
	return statusOf(err)
}

func describe(err error) string {
	text := err.Error()
	e, ok := errors.AsType[*zk.Error](err)
	if ok {
		text = strings.Replace(text, e.Error(), strings.TrimPrefix(e.Error(), "zk: "), 1)
	}
	if statusOf(err) == exitInterrupted {
		if ok && e.Outcome == zk.Unknown && !strings.Contains(text, "interrupted") {
			return fmt.Sprintf("interrupted before %s %q was answered", e.Op, e.Path)
		}
		if !strings.Contains(text, "interrupted") {
			return "interrupted"
		}
	}
	return text
}

func statusOf(err error) int {
	if e, ok := errors.AsType[*exitError](err); ok {
		return e.status
	}
	for _, kind := range []struct {
		status int
		causes []error
	}{
		{exitInterrupted, []error{context.Canceled}},
		{exitNoNode, []error{zk.ErrNoNode}},
		{exitExists, []error{zk.ErrNodeExists}},
		{exitBadVersion, []error{zk.ErrBadVersion}},
		{exitNoPermission, []error{zk.ErrNoAuth, zk.ErrAuthFailed, zk.ErrAuthRequired}},
		{exitNoConnection, []error{zk.ErrNoServer, zk.ErrConnectionLost, zk.ErrSessionExpired, zk.ErrSessionMoved, zk.ErrClosed}},
		{exitNotEmpty, []error{zk.ErrNotEmpty}},
		{exitUsage, []error{zk.ErrInvalidPath}},
	} {
		for _, cause := range kind.causes {
			if errors.Is(err, cause) {
				return kind.status
			}
		}
	}
	return exitFailure
}
