// Package differential sends the same random requests to Apache ZooKeeper and to
// Paddock, and compares every reply, Stat field and event.
package differential
