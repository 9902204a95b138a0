import java.util.Objects;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.TimeUnit;
import org.apache.zookeeper.KeeperException;

/** Assertions, and a main loop, for the programs beside it. */
final class Check {
    static final int PATIENCE_SECONDS = 90;

    interface Step {
        void run() throws Exception;
    }

    /** Exits by itself, because the clients leave threads running. */
    static void all(Step... steps) {
        try {
            for (Step step : steps) {
                step.run();
            }
            System.out.println("all passed");
            System.exit(0);
        } catch (Throwable e) {
            e.printStackTrace();
            System.exit(1);
        }
    }

    static void equal(Object got, Object want) {
        if (!Objects.equals(got, want)) {
            throw new AssertionError("got " + got + ", want " + want);
        }
    }

    static KeeperException fails(KeeperException.Code want, Step step) throws Exception {
        try {
            step.run();
        } catch (KeeperException e) {
            equal(e.code(), want);
            return e;
        }
        throw new AssertionError("succeeded, want " + want);
    }

    static void next(BlockingQueue<String> queue, String... wanted) throws Exception {
        for (String want : wanted) {
            equal(queue.poll(PATIENCE_SECONDS, TimeUnit.SECONDS), want);
        }
    }

    static void eventually(Callable<Boolean> done) throws Exception {
        for (int i = 0; !done.call(); i++) {
            if (i > PATIENCE_SECONDS * 20) {
                throw new AssertionError("gave up waiting");
            }
            Thread.sleep(50);
        }
    }
}
