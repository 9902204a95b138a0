// Package takeover tests Paddock on data folders that Apache ZooKeeper wrote.
package takeover
