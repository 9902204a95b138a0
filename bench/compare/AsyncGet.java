import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Scanner;
import java.util.concurrent.CountDownLatch;
import org.apache.zookeeper.AsyncCallback;
import org.apache.zookeeper.ZooKeeper;
import org.apache.zookeeper.data.Stat;

/**
 * Keeps gets in flight on one session. The arguments are the server, the path, its data and how many.
 * Each line of input is the milliseconds of one burst, and is answered with its gets a second.
 */
public class AsyncGet implements AsyncCallback.DataCallback {
    private final ZooKeeper client;
    private final byte[] want;
    private final CountDownLatch running;
    private volatile boolean over;
    // Written by the client's one event thread, and read after the latch.
    private long gets;
    private String fault;

    private AsyncGet(ZooKeeper client, byte[] want, int inFlight) {
        this.client = client;
        this.want = want;
        this.running = new CountDownLatch(inFlight);
    }

    @Override
    public void processResult(int code, String path, Object context, byte[] data, Stat stat) {
        gets++;
        if (code != 0 || !Arrays.equals(data, want)) {
            fault = "a wrong reply, with code " + code;
            over = true;
        }
        if (over) {
            running.countDown();
        } else {
            client.getData(path, false, this, null);
        }
    }

    public static void main(String[] args) throws Exception {
        ZooKeeper client = new ZooKeeper(args[0], 30_000, event -> {});
        String path = args[1];
        int inFlight = Integer.parseInt(args[3]);
        for (Scanner input = new Scanner(System.in); input.hasNextLong(); ) {
            long length = input.nextLong();
            AsyncGet burst = new AsyncGet(client, args[2].getBytes(StandardCharsets.UTF_8), inFlight);
            long began = System.nanoTime();
            for (int i = 0; i < inFlight; i++) {
                client.getData(path, false, burst, null);
            }
            Thread.sleep(length);
            burst.over = true;
            burst.running.await();
            double rate = burst.gets * 1e9 / (System.nanoTime() - began);
            System.out.println("result: " + (burst.fault == null ? rate : burst.fault));
        }
        client.close();
    }
}
