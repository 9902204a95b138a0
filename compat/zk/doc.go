// Package zk has the API of github.com/go-zookeeper/zk v1.0.4 and runs on
// Paddock's client. A program moves to it by changing the import path:
//
//	import "github.com/paddock-zk/paddock/compat/zk"
//
// Errors are the same bare values, events come in the same order, and a [Lock]
// excludes one taken with go-zookeeper. The main difference is that a session
// which has heard from no server for 4/3 of its timeout counts as expired.
// docs/moving-from-go-zookeeper.md lists the others.
//
// Four names are new: [Conn.Native], [WithNativeOptions], [Conn.Unwatch] and
// [ErrEventsLost]. New programs should use package
// github.com/paddock-zk/paddock/zk, which is called native here.
package zk
