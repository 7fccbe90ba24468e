import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.locks.InterProcessLock;
import org.apache.curator.framework.recipes.locks.InterProcessMultiLock;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.framework.recipes.locks.InterProcessReadWriteLock;
import org.apache.curator.framework.recipes.locks.InterProcessSemaphoreMutex;
import org.apache.curator.framework.recipes.locks.InterProcessSemaphoreV2;
import org.apache.curator.framework.recipes.locks.Lease;
import org.apache.curator.framework.recipes.locks.Revoker;
import org.apache.curator.retry.ExponentialBackoffRetry;

/**
 * Takes Curator's locks on request: CuratorPeer SERVERS OWNER. The protocol is described in
 * driver_test.go.
 */
public final class CuratorPeer {
    public static void main(String[] args) throws Exception {
        CuratorFramework client = CuratorFrameworkFactory.builder()
                .connectString(args[0])
                .ensembleTracker(false)
                .defaultData(args[1].getBytes(UTF_8))
                .retryPolicy(new ExponentialBackoffRetry(100, 5))
                .build();
        client.start();

        Map<String, Handle> handles = new HashMap<>();
        BufferedReader requests = new BufferedReader(new InputStreamReader(System.in, UTF_8));
        for (String line; (line = requests.readLine()) != null; ) {
            List<String> words = List.of(line.split(" "));
            handles.computeIfAbsent(words.get(0), name -> new Handle(client, name))
                    .submit(words.get(1), words.subList(2, words.size()));
        }
        client.close();
        System.exit(0);
    }

    /** One lock, with a thread of its own, because Curator ties a hold to the thread that took it. */
    private static final class Handle {
        private final ExecutorService thread = Executors.newSingleThreadExecutor();
        private final CountDownLatch revoked = new CountDownLatch(1);
        private final CuratorFramework client;
        private final String name;
        private InterProcessLock lock;
        private InterProcessReadWriteLock readWrite;
        private InterProcessSemaphoreV2 semaphore;
        private Lease lease;

        Handle(CuratorFramework client, String name) {
            this.client = client;
            this.name = name;
        }

        void submit(String verb, List<String> args) {
            thread.execute(() -> {
                try {
                    run(verb, args);
                    System.out.println(name + " ok");
                } catch (Exception e) {
                    System.out.println(name + " " + e);
                }
            });
        }

        private void run(String verb, List<String> args) throws Exception {
            switch (verb) {
                case "ping" -> client.blockUntilConnected();
                case "open" -> open(args.get(0), args.subList(1, args.size()));
                case "acquire" -> {
                    if (semaphore != null) {
                        lease = semaphore.acquire();
                    } else {
                        lock.acquire();
                    }
                }
                case "release" -> {
                    if (semaphore != null) {
                        lease.close();
                    } else {
                        lock.release();
                    }
                }
                case "downgrade" -> {
                    readWrite.readLock().acquire();
                    readWrite.writeLock().release();
                    lock = readWrite.readLock();
                }
                case "make-revocable" -> ((InterProcessMutex) lock).makeRevocable(held -> revoked.countDown());
                case "await-revocation" -> revoked.await();
                case "revoke-first" -> Revoker.attemptRevoke(
                        client, ((InterProcessMutex) lock).getParticipantNodes().iterator().next());
                default -> throw new IllegalArgumentException("unknown verb " + verb);
            }
        }

        private void open(String kind, List<String> args) {
            String path = args.get(0);
            switch (kind) {
                case "mutex" -> lock = new InterProcessMutex(client, path);
                case "read", "write" -> {
                    readWrite = new InterProcessReadWriteLock(client, path);
                    lock = kind.equals("read") ? readWrite.readLock() : readWrite.writeLock();
                }
                case "semaphore" -> semaphore = new InterProcessSemaphoreV2(client, path, Integer.parseInt(args.get(1)));
                case "semaphore-mutex" -> lock = new InterProcessSemaphoreMutex(client, path);
                case "multi" -> lock = new InterProcessMultiLock(client, args);
                default -> throw new IllegalArgumentException("unknown kind " + kind);
            }
        }
    }
}
