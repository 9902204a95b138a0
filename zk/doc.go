// Package zk is a client for ZooKeeper: Apache's from 3.5 on, and Paddock's.
//
//	c, err := zk.Connect(ctx, "zk1:2181,zk2:2181/app")
//	if err != nil { ... }
//	defer c.Close()
//
//	path, stat, err := c.Create(ctx, "/jobs/job-", data, zk.Sequential(), zk.WithParents())
//
// A [Client] is safe for concurrent use. It reconnects by itself, and after
// its session has expired it opens another.
//
// # Promises
//
//  1. A request belongs to one session. If that ends, the request fails with
//     [ErrSessionExpired]; it never runs in the next. See [Client.Session].
//  2. Call order is wire order, for blocking and asynchronous calls alike. When a
//     lost connection fails a write, no write queued behind it is sent.
//  3. An error says whether the write may have happened: see [OutcomeOf]. Blocking
//     reads are retried across a reconnect; writes never are. Calls made while
//     disconnected wait, up to their context or the session's end.
//  4. A new connection does SASL, credentials and watches before any call. A
//     watch's event is ready to receive before a call returns the changed data.
//  5. No event is lost in silence. See [Gap] and [WatchEnded].
//  6. Time is bounded. Silence of 2/3 of the session timeout drops the
//     connection, and at 4/3 the client declares the session expired.
//  7. One caller's mistake is its own: a bad path or an oversized request fails
//     that call alone. Nothing a server sends makes the client panic.
//  8. [Client.Close] is prompt in every state and leaves no goroutine behind.
//
// # Asynchronous calls
//
// A method whose name ends in Async queues its request, waiting only if the
// queue is full, and returns a [Future]. Its done argument may be nil; otherwise
// it is called exactly once with the result. Callbacks and the watcher given to
// [WithWatcher] run one at a time, in the order in which the server's frames
// arrived. They may call the client.
//
// There is one exception, which keeps memory bounded. If one callback blocks
// for a whole session timeout while twice [WithMaxPending] others wait, a further
// call fails and runs its callback itself.
package zk
