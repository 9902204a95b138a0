//go:build !linux

package frontend

import "github.com/paddock-zk/paddock/internal/base/socket"

// Only Linux has a poller. Elsewhere a connection keeps its reader.
type (
	poller struct{}
	armer  struct{}
)

func newPoller(func(id int64)) *poller { return nil }

func (*armer) arm(*poller, *socket.Conn, int64, bool) bool { return false }
func (*poller) close()                                     {}
