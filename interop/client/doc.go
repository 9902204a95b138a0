// Package client runs one suite for package zk against Apache ZooKeeper and
// against Paddock's server. Paddock's half needs only Go.
package client
