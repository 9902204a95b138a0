// Package paddock is ZooKeeper for Go. It holds no code itself: the client is
// package zk, the server is package server, and the command is cmd/paddock.
package paddock
