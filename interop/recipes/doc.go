// Package recipes runs the recipes on Apache ZooKeeper and on the paddock binary,
// alone and against Curator.
package recipes
