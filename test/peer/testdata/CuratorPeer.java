import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.leader.LeaderLatch;
import org.apache.curator.framework.recipes.leader.LeaderSelector;
import org.apache.curator.framework.recipes.leader.LeaderSelectorListenerAdapter;
import org.apache.curator.framework.recipes.locks.InterProcessLock;
import org.apache.curator.framework.recipes.locks.InterProcessMultiLock;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.framework.recipes.locks.InterProcessReadWriteLock;
import org.apache.curator.framework.recipes.locks.InterProcessSemaphoreMutex;
import org.apache.curator.framework.recipes.locks.InterProcessSemaphoreV2;
import org.apache.curator.framework.recipes.locks.Lease;
import org.apache.curator.framework.recipes.locks.Revoker;
import org.apache.curator.framework.recipes.shared.SharedCount;
import org.apache.curator.retry.ExponentialBackoffRetry;

/**
 * Takes Curator's locks on request: CuratorPeer SERVERS OWNER. The protocol is described in
 * driver_test.go.
 */
public final class CuratorPeer {
    private static String owner;

    public static void main(String[] args) throws Exception {
        CuratorFramework client = CuratorFrameworkFactory.builder()
                .connectString(args[0])
                .ensembleTracker(false)
                .defaultData(args[1].getBytes(UTF_8))
                .retryPolicy(new ExponentialBackoffRetry(100, 5))
                .build();
        client.start();
        client.blockUntilConnected();
        owner = args[1];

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

    private static String version() throws Exception {
        Properties pom = new Properties();
        pom.load(CuratorPeer.class.getResourceAsStream("/META-INF/maven/org.apache.curator/curator-recipes/pom.properties"));
        return pom.getProperty("version");
    }

    /** One lock, with a thread of its own, because Curator ties a hold to the thread that took it. */
    private static final class Handle {
        private final ExecutorService thread = Executors.newSingleThreadExecutor();
        private final CuratorFramework client;
        private final String name;
        private Recipe recipe;

        Handle(CuratorFramework client, String name) {
            this.client = client;
            this.name = name;
        }

        void submit(String verb, List<String> args) {
            thread.execute(() -> {
                try {
                    System.out.println(name + " ok " + run(verb, args));
                } catch (Exception e) {
                    System.out.println(name + " " + e);
                }
            });
        }

        private String run(String verb, List<String> args) throws Exception {
            switch (verb) {
                case "version" -> {
                    return version();
                }
                case "open" -> recipe = open(args.get(0), args.subList(1, args.size()));
                case "acquire" -> recipe.acquire();
                case "release" -> recipe.release();
                default -> {
                    return recipe.run(verb, args);
                }
            }
            return "";
        }

        private Recipe open(String kind, List<String> args) throws Exception {
            String path = args.get(0);
            return switch (kind) {
                case "mutex" -> new Lock(client, new InterProcessMutex(client, path), null);
                case "read", "write" -> {
                    InterProcessReadWriteLock both = new InterProcessReadWriteLock(client, path);
                    yield new Lock(client, kind.equals("read") ? both.readLock() : both.writeLock(), both);
                }
                case "semaphore-mutex" -> new Lock(client, new InterProcessSemaphoreMutex(client, path), null);
                case "multi" -> new Lock(client, new InterProcessMultiLock(client, args), null);
                case "semaphore" -> new Permits(
                        new InterProcessSemaphoreV2(client, path, Integer.parseInt(args.get(1))), Integer.parseInt(args.get(2)), null);
                case "shared-semaphore" -> {
                    SharedCount count = new SharedCount(client, args.get(1), Integer.parseInt(args.get(2)));
                    count.start();
                    yield new Permits(new InterProcessSemaphoreV2(client, path, count), 1, count);
                }
                case "latch" -> new Latch(client, path);
                case "selector" -> new Selector(client, path);
                default -> throw new IllegalArgumentException("unknown kind " + kind);
            };
        }
    }

    private interface Recipe {
        void acquire() throws Exception;

        void release() throws Exception;

        /** Carries out a verb that only this recipe has, and returns its answer. */
        String run(String verb, List<String> args) throws Exception;
    }

    private static final class Lock implements Recipe {
        private final CountDownLatch revoked = new CountDownLatch(1);
        private final CuratorFramework client;
        private final InterProcessReadWriteLock readWrite;
        private InterProcessLock lock;

        Lock(CuratorFramework client, InterProcessLock lock, InterProcessReadWriteLock readWrite) {
            this.client = client;
            this.lock = lock;
            this.readWrite = readWrite;
        }

        public void acquire() throws Exception {
            lock.acquire();
        }

        public void release() throws Exception {
            lock.release();
        }

        public String run(String verb, List<String> args) throws Exception {
            switch (verb) {
                case "read-too" -> readWrite.readLock().acquire();
                case "stop-writing" -> {
                    lock.release();
                    lock = readWrite.readLock();
                }
                case "make-revocable" -> ((InterProcessMutex) lock).makeRevocable(held -> revoked.countDown());
                case "await-revocation" -> revoked.await();
                case "revoke-first" -> Revoker.attemptRevoke(
                        client, ((InterProcessMutex) lock).getParticipantNodes().iterator().next());
                default -> throw new IllegalArgumentException("unknown verb " + verb);
            }
            return "";
        }
    }

    private static final class Permits implements Recipe {
        private final InterProcessSemaphoreV2 semaphore;
        private final int qty;
        private final SharedCount count;
        private Collection<Lease> leases;

        Permits(InterProcessSemaphoreV2 semaphore, int qty, SharedCount count) {
            this.semaphore = semaphore;
            this.qty = qty;
            this.count = count;
        }

        public void acquire() throws Exception {
            leases = semaphore.acquire(qty);
        }

        public void release() {
            semaphore.returnAll(leases);
        }

        public String run(String verb, List<String> args) throws Exception {
            switch (verb) {
                case "set-count" -> count.setCount(Integer.parseInt(args.get(0)));
                case "count" -> {}
                default -> throw new IllegalArgumentException("unknown verb " + verb);
            }
            return String.valueOf(count.getCount());
        }
    }

    /** A LeaderLatch serves for one term, so each acquire makes another. */
    private static final class Latch implements Recipe {
        private final CuratorFramework client;
        private final String path;
        private LeaderLatch latch;

        Latch(CuratorFramework client, String path) {
            this.client = client;
            this.path = path;
        }

        public void acquire() throws Exception {
            latch = new LeaderLatch(client, path, owner);
            latch.start();
            latch.await();
        }

        public void release() throws Exception {
            latch.close();
        }

        public String run(String verb, List<String> args) throws Exception {
            switch (verb) {
                case "leader" -> {
                    return new LeaderLatch(client, path).getLeader().getId();
                }
                case "revoke-first" -> Revoker.attemptRevoke(client, path + "/" + client.getChildren().forPath(path).get(0));
                default -> throw new IllegalArgumentException("unknown verb " + verb);
            }
            return "";
        }
    }

    /** A LeaderSelector leads for as long as its callback runs. */
    private static final class Selector extends LeaderSelectorListenerAdapter implements Recipe {
        private final Semaphore elected = new Semaphore(0);
        private final Semaphore resigned = new Semaphore(0);
        private final CuratorFramework client;
        private final String path;

        Selector(CuratorFramework client, String path) {
            this.client = client;
            this.path = path;
        }

        public void takeLeadership(CuratorFramework unused) throws Exception {
            elected.release();
            resigned.acquire();
        }

        public void acquire() throws Exception {
            LeaderSelector selector = new LeaderSelector(client, path, this);
            selector.setId(owner);
            selector.start();
            elected.acquire();
        }

        public void release() {
            resigned.release();
        }

        public String run(String verb, List<String> args) throws Exception {
            if (!verb.equals("leader")) {
                throw new IllegalArgumentException("unknown verb " + verb);
            }
            return new LeaderSelector(client, path, this).getLeader().getId();
        }
    }
}
