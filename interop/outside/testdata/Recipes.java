import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.curator.framework.*;
import org.apache.curator.framework.recipes.atomic.DistributedAtomicLong;
import org.apache.curator.framework.recipes.barriers.DistributedDoubleBarrier;
import org.apache.curator.framework.recipes.cache.CuratorCache;
import org.apache.curator.framework.recipes.leader.LeaderLatch;
import org.apache.curator.framework.recipes.locks.*;
import org.apache.curator.framework.recipes.nodes.PersistentNode;
import org.apache.curator.framework.recipes.queue.SimpleDistributedQueue;
import org.apache.curator.retry.RetryNTimes;
import org.apache.zookeeper.CreateMode;

/** Runs Curator's recipes from three sessions. Its argument is a connect string. */
public class Recipes {
    static final List<CuratorFramework> clients = new ArrayList<>();

    interface Work {
        void run(CuratorFramework client) throws Exception;
    }

    public static void main(String[] args) throws Exception {
        for (int i = 0; i < 3; i++) {
            CuratorFramework client = CuratorFrameworkFactory.builder().connectString(args[0]).namespace("app")
                .sessionTimeoutMs(120_000).connectionTimeoutMs(60_000).retryPolicy(new RetryNTimes(3, 100)).build();
            client.start();
            clients.add(client);
        }
        Check.all(Recipes::mutex, Recipes::readersAndWriter, Recipes::semaphore, Recipes::counter,
            Recipes::barrier, Recipes::queue, Recipes::cache, Recipes::persistentNode, Recipes::leader);
    }

    static void together(Work work) throws Exception {
        List<Future<?>> running = new ArrayList<>();
        ExecutorService threads = Executors.newCachedThreadPool();
        for (CuratorFramework client : clients) {
            running.add(threads.submit(() -> {
                work.run(client);
                return null;
            }));
        }
        for (Future<?> one : running) {
            one.get(Check.PATIENCE_SECONDS, TimeUnit.SECONDS);
        }
    }

    /** Only the lock keeps these unversioned updates from overwriting each other. */
    static void mutex() throws Exception {
        clients.get(0).create().forPath("/total", new byte[] {0});
        together(client -> {
            InterProcessMutex lock = new InterProcessMutex(client, "/mutex");
            for (int i = 0; i < 20; i++) {
                lock.acquire();
                client.setData().forPath("/total", new byte[] {(byte) (client.getData().forPath("/total")[0] + 1)});
                lock.release();
            }
        });
        together(client -> Check.eventually(() -> client.getData().forPath("/total")[0] == 60));
    }

    static void readersAndWriter() throws Exception {
        InterProcessMutex a = new InterProcessReadWriteLock(clients.get(0), "/rw").readLock();
        InterProcessMutex b = new InterProcessReadWriteLock(clients.get(1), "/rw").readLock();
        InterProcessMutex writer = new InterProcessReadWriteLock(clients.get(2), "/rw").writeLock();
        a.acquire();
        b.acquire();
        a.release();
        Check.equal(writer.acquire(100, TimeUnit.MILLISECONDS), false);
        b.release();
        writer.acquire();
    }

    static void semaphore() throws Exception {
        Collection<Lease> leases = new InterProcessSemaphoreV2(clients.get(0), "/semaphore", 2).acquire(2);
        InterProcessSemaphoreV2 other = new InterProcessSemaphoreV2(clients.get(1), "/semaphore", 2);
        Check.equal(other.acquire(100, TimeUnit.MILLISECONDS), null);
        leases.iterator().next().close();
        other.acquire();
    }

    static void counter() throws Exception {
        Set<Long> seen = ConcurrentHashMap.newKeySet();
        together(client -> {
            DistributedAtomicLong counter = new DistributedAtomicLong(client, "/counter", new RetryNTimes(10_000, 1));
            for (int i = 0; i < 20; i++) {
                seen.add(counter.increment().postValue());
            }
        });
        Check.equal(seen.size(), 60);
        Check.equal(Collections.max(seen), 60L);
    }

    static void barrier() throws Exception {
        AtomicInteger arrived = new AtomicInteger();
        together(client -> {
            DistributedDoubleBarrier barrier = new DistributedDoubleBarrier(client, "/barrier", 3);
            arrived.incrementAndGet();
            barrier.enter();
            Check.equal(arrived.get(), 3);
        });
    }

    static void queue() throws Exception {
        SimpleDistributedQueue in = new SimpleDistributedQueue(clients.get(0), "/queue");
        SimpleDistributedQueue out = new SimpleDistributedQueue(clients.get(1), "/queue");
        for (byte i = 0; i < 10; i++) {
            in.offer(new byte[] {i});
        }
        for (byte i = 0; i < 10; i++) {
            Check.equal(out.take()[0], i);
        }
    }

    static void cache() throws Exception {
        BlockingQueue<String> changes = new LinkedBlockingQueue<>();
        CuratorFramework writer = clients.get(0);
        writer.create().forPath("/config");
        CuratorCache cache = CuratorCache.build(clients.get(1), "/config");
        cache.listenable().addListener((type, before, after) -> changes.add(type + " " + (after == null ? before : after).getPath()));
        cache.start();
        Check.next(changes, "NODE_CREATED /config");
        writer.create().forPath("/config/a");
        Check.next(changes, "NODE_CREATED /config/a");
        writer.setData().forPath("/config/a", "new".getBytes());
        Check.next(changes, "NODE_CHANGED /config/a");
        Check.equal(new String(cache.get("/config/a").get().getData()), "new");
        writer.delete().forPath("/config/a");
        Check.next(changes, "NODE_DELETED /config/a");
        cache.close();
    }

    static void persistentNode() throws Exception {
        CuratorFramework other = clients.get(1);
        new PersistentNode(clients.get(0), CreateMode.EPHEMERAL, false, "/member", new byte[0]).start();
        Check.eventually(() -> other.checkExists().forPath("/member") != null);
        other.delete().forPath("/member");
        Check.eventually(() -> other.checkExists().forPath("/member") != null);
    }

    static void leader() throws Exception {
        LeaderLatch first = new LeaderLatch(clients.get(0), "/leader", "first");
        LeaderLatch second = new LeaderLatch(clients.get(1), "/leader", "second");
        first.start();
        first.await();
        second.start();
        Check.eventually(() -> second.getParticipants().size() == 2);
        Check.equal(second.getLeader().getId(), "first");
        Check.equal(second.hasLeadership(), false);
        clients.get(0).close();
        second.await();
    }
}
