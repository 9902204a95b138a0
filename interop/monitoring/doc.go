// Package monitoring checks that what Paddock tells its operators has the form
// that Apache ZooKeeper gives it, and that Apache's own tools can read it.
package monitoring
