module github.com/paddock-zk/paddock/bench

go 1.26.0

replace github.com/paddock-zk/paddock => ../

require (
	github.com/go-zookeeper/zk v1.0.4
	github.com/paddock-zk/paddock v0.0.0
)
