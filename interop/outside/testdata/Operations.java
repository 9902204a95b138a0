import static org.apache.zookeeper.CreateMode.*;
import static org.apache.zookeeper.KeeperException.Code.*;

import java.util.*;
import java.util.concurrent.*;
import org.apache.zookeeper.*;
import org.apache.zookeeper.data.*;

/** Uses every kind of call in Apache's client. Its argument is a connect string. */
public class Operations {
    static final List<ACL> OPEN = ZooDefs.Ids.OPEN_ACL_UNSAFE;
    static final BlockingQueue<String> events = new LinkedBlockingQueue<>();
    static final Watcher watcher = e -> {
        if (e.getPath() != null) {
            events.add(e.getType() + " " + e.getPath());
        }
    };
    static String servers;
    static ZooKeeper zk;

    public static void main(String[] args) throws Exception {
        servers = args[0];
        zk = connect("");
        Check.all(Operations::nodes, Operations::multi, Operations::watches, Operations::acls,
            Operations::sessions, Operations::reaping, Operations::pipeline, Operations::restart);
    }

    static ZooKeeper connect(String chroot) throws Exception {
        return new ZooKeeper(servers + chroot, 120_000, watcher);
    }

    static void nodes() throws Exception {
        Stat made = new Stat(), stat = new Stat();
        zk.create("/n", "one".getBytes(), OPEN, PERSISTENT, made);
        Check.equal(new String(zk.getData("/n", false, stat)), "one");
        Check.equal(stat, made);
        Check.equal(zk.setData("/n", null, 0).getVersion(), 1);
        Check.equal(zk.getData("/n", false, null), null);
        Check.equal(zk.create("/n/s-", new byte[0], OPEN, PERSISTENT_SEQUENTIAL), "/n/s-0000000000");
        zk.delete("/n/s-0000000000", 0);
        Check.equal(zk.create("/n/s-", new byte[1_000_000], OPEN, PERSISTENT_SEQUENTIAL), "/n/s-0000000001");
        Check.equal(zk.getData("/n/s-0000000001", false, null).length, 1_000_000);
        Check.equal(zk.getChildren("/n", false, stat), List.of("s-0000000001"));
        Check.equal(stat.getCversion(), 3);
        Check.equal(zk.getAllChildrenNumber("/n"), 1);
        Check.equal(zk.exists("/none", false), null);
        Check.fails(NODEEXISTS, () -> zk.create("/n", null, OPEN, PERSISTENT));
        Check.fails(NONODE, () -> zk.create("/none/x", null, OPEN, PERSISTENT));
        Check.fails(BADVERSION, () -> zk.setData("/n", null, 0));
        Check.fails(NOTEMPTY, () -> zk.delete("/n", -1));
        try (ZooKeeper inside = connect("/n")) {
            Check.equal(inside.create("/é", null, OPEN, PERSISTENT), "/é");
        }
        Check.equal(ZKUtil.listSubTreeBFS(zk, "/n").contains("/n/é"), true);
        Check.equal(ZKUtil.deleteRecursive(zk, "/n", 100), true);
    }

    static void multi() throws Exception {
        List<OpResult> results = zk.multi(List.of(
            Op.create("/m", null, OPEN, PERSISTENT), Op.setData("/m", "x".getBytes(), 0), Op.check("/m", 1)));
        Check.equal(((OpResult.SetDataResult) results.get(1)).getStat().getVersion(), 1);
        results = Check.fails(BADVERSION, () -> zk.multi(List.of(
            Op.create("/m/a", null, OPEN, PERSISTENT), Op.check("/m", 0), Op.delete("/m/a", -1)))).getResults();
        Check.equal(results, List.of(new OpResult.ErrorResult(0), new OpResult.ErrorResult(-103), new OpResult.ErrorResult(-2)));
        results = zk.multi(List.of(Op.getData("/m"), Op.getData("/m/a"), Op.getChildren("/m")));
        Check.equal(new String(((OpResult.GetDataResult) results.get(0)).getData()), "x");
        Check.equal(results.get(1), new OpResult.ErrorResult(-101));
        Check.equal(((OpResult.GetChildrenResult) results.get(2)).getChildren(), List.of());
    }

    static void watches() throws Exception {
        zk.exists("/w", true);
        zk.create("/w", null, OPEN, PERSISTENT);
        zk.getData("/w", true, null);
        zk.getChildren("/w", true);
        zk.setData("/w", null, -1);
        zk.setData("/w", null, -1);
        zk.create("/w/a", null, OPEN, PERSISTENT);
        Check.next(events, "NodeCreated /w", "NodeDataChanged /w", "NodeChildrenChanged /w");

        zk.addWatch("/w", AddWatchMode.PERSISTENT_RECURSIVE);
        zk.setData("/w/a", null, -1);
        zk.delete("/w/a", -1);
        zk.removeAllWatches("/w", Watcher.WatcherType.Any, false);
        Check.next(events, "NodeDataChanged /w/a", "NodeDeleted /w/a", "PersistentWatchRemoved /w");
        Check.fails(NOWATCHER, () -> zk.removeAllWatches("/w", Watcher.WatcherType.Any, false));
    }

    static void acls() throws Exception {
        Check.fails(INVALIDACL, () -> zk.create("/private", null, ZooDefs.Ids.CREATOR_ALL_ACL, PERSISTENT));
        try (ZooKeeper owner = connect("")) {
            owner.addAuthInfo("digest", "bob:secret".getBytes());
            owner.create("/private", null, ZooDefs.Ids.CREATOR_ALL_ACL, PERSISTENT);
            Check.equal(owner.getACL("/private", null).get(0).getId(), new Id("digest", "bob:fyVmFCwVbTJYrznoSu1koqYEYF0="));
            Check.fails(NOAUTH, () -> zk.getData("/private", false, null));
            owner.setACL("/private", Arrays.asList(new ACL(ZooDefs.Perms.READ, new Id("ip", "127.0.0.0/8"))), 0);
            zk.getData("/private", false, null);
            Check.fails(NOAUTH, () -> zk.setData("/private", null, -1));
        }
    }

    static void sessions() throws Exception {
        ZooKeeper first = connect("");
        first.create("/e", null, OPEN, EPHEMERAL);
        Check.equal(first.getEphemerals(), List.of("/e"));
        Check.equal(zk.exists("/e", true).getEphemeralOwner(), first.getSessionId());
        Check.fails(NOCHILDRENFOREPHEMERALS, () -> zk.create("/e/x", null, OPEN, PERSISTENT));
        first.close();
        Check.next(events, "NodeDeleted /e");

        BlockingQueue<String> states = new LinkedBlockingQueue<>();
        new ZooKeeper(servers, 120_000, e -> states.add(e.getState().name()), first.getSessionId(), first.getSessionPasswd());
        Check.next(states, "Expired");
    }

    static void reaping() throws Exception {
        zk.create("/ttl", null, OPEN, PERSISTENT_WITH_TTL, new Stat(), 50);
        zk.create("/box", null, OPEN, CONTAINER);
        zk.delete(zk.create("/box/x", null, OPEN, PERSISTENT), -1);
        Check.eventually(() -> zk.exists("/ttl", false) == null && zk.exists("/box", false) == null);
    }

    static void pipeline() throws Exception {
        BlockingQueue<String> replies = new LinkedBlockingQueue<>();
        zk.create("/p", null, OPEN, PERSISTENT);
        for (int i = 0; i < 500; i++) {
            zk.setData("/p", null, i, (rc, path, ctx, stat) -> replies.add("set " + rc), null);
            zk.getData("/p", false, (rc, path, ctx, data, stat) -> replies.add("get " + stat.getVersion()), null);
        }
        zk.sync("/p", (rc, path, ctx) -> replies.add("sync " + rc), null);
        for (int i = 0; i < 500; i++) {
            Check.next(replies, "set 0", "get " + (i + 1));
        }
        Check.next(replies, "sync 0");
    }

    /** The session, its node and its watches outlive a server that the test kills. */
    static void restart() throws Exception {
        zk.create("/survivor", null, OPEN, EPHEMERAL);
        zk.exists("/later", true);
        zk.addWatch("/p", AddWatchMode.PERSISTENT);
        System.out.println("ready for a restart");
        System.in.read();
        try (ZooKeeper other = connect("")) {
            Check.equal(other.exists("/survivor", false).getEphemeralOwner(), zk.getSessionId());
            other.create("/later", null, OPEN, PERSISTENT);
            Check.next(events, "NodeCreated /later");
            zk.setData("/p", null, -1);
            Check.next(events, "NodeDataChanged /p");
        }
    }
}
