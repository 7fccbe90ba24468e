import com.sun.management.ThreadMXBean;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletionService;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorCompletionService;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.locks.LockSupport;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.locks.InterProcessLock;
import org.apache.curator.framework.recipes.locks.InterProcessMultiLock;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.framework.recipes.locks.InterProcessReadWriteLock;
import org.apache.curator.framework.recipes.locks.InterProcessSemaphoreV2;
import org.apache.curator.retry.ExponentialBackoffRetry;

/**
 * Runs the benchmark's workloads on Curator. process.go has the protocol. A sample is counted as in
 * workers.go, window.go and exclusion.go. Times are in nanoseconds.
 */
public final class CuratorDriver {
    private static final ExecutorService WORKERS = Executors.newCachedThreadPool();
    private static final ExecutorService SETUP = Executors.newFixedThreadPool(128);
    private static final List<CuratorFramework> CLIENTS = new ArrayList<>();

    public static void main(String[] unused) {
        try (var in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8))) {
            for (String line; (line = in.readLine()) != null; ) {
                String[] words = line.split(" ");
                Map<String, String> args = new HashMap<>();
                for (int i = 1; i < words.length; i++) {
                    String[] pair = words[i].split("=", 2);
                    args.put(pair[0], pair[1]);
                }
                System.out.println(serve(words[0], args));
            }
        } catch (Exception e) {
            System.out.println("{\"error\":\"" + e.toString().replaceAll("[\"\\\\\\p{Cntrl}]", " ") + "\"}");
        }
        System.exit(0);
    }

    private static String serve(String verb, Map<String, String> args) throws Exception {
        switch (verb) {
            case "version" -> {
                var pom = new Properties();
                pom.load(InterProcessMutex.class.getResourceAsStream("/META-INF/maven/org.apache.curator/curator-recipes/pom.properties"));
                return "{\"version\":\"" + pom.getProperty("version") + " on Java " + Runtime.version() + "\"}";
            }
            case "open" -> {
                String[] servers = args.get("servers").split(",");
                for (int i = 0; i < Integer.parseInt(args.get("clients")); i++) {
                    var client = CuratorFrameworkFactory.newClient(servers[i % servers.length], new ExponentialBackoffRetry(1000, 3));
                    CLIENTS.add(client);
                    client.start();
                    if (i >= 32) {
                        CLIENTS.get(i - 32).blockUntilConnected(); // stays within the listen backlog
                    }
                }
                for (var client : CLIENTS) {
                    client.blockUntilConnected();
                }
            }
            case "run" -> {
                return new Sample(args).run();
            }
            case "close" -> {
                List<Callable<Object>> closers = CLIENTS.stream().map(client -> Executors.callable(client::close)).toList();
                for (Future<Object> closed : SETUP.invokeAll(closers)) {
                    closed.get();
                }
                CLIENTS.clear();
            }
            default -> throw new IllegalArgumentException("unknown verb " + verb);
        }
        return "{}";
    }

    /** Takes a lock and returns what releases it. */
    private interface Locker {
        AutoCloseable lock() throws Exception;
    }

    /** One run of a plan, with a thread for each worker. */
    private static final class Sample {
        private final String kind, keying, dir, serial;
        private final int perClient, keyCount, pick, limit, readPercent;
        private final long hold, ramp, rampCount, stride, length, slowGrants, slowHold, holdSpin;
        private final CountDownLatch gate = new CountDownLatch(1);
        private long start; // written before the gate opens

        // Written under this object's monitor.
        private final int[] readers, writers;
        private final long[] byClient = new long[CLIENTS.size()];
        private final List<Long> waits = new ArrayList<>();
        private long grants, held, violations;
        private volatile long opened, closed;

        Sample(Map<String, String> plan) {
            kind = plan.get("kind");
            keying = plan.get("keying");
            dir = plan.get("dir");
            serial = plan.get("serial");
            perClient = Integer.parseInt(plan.get("per_client"));
            keyCount = Integer.parseInt(plan.get("keys"));
            pick = Integer.parseInt(plan.get("pick"));
            limit = Integer.parseInt(plan.get("limit"));
            readPercent = Integer.parseInt(plan.get("read_percent"));
            hold = Long.parseLong(plan.get("hold"));
            ramp = Long.parseLong(plan.get("ramp"));
            rampCount = Long.parseLong(plan.get("ramp_count"));
            stride = Long.parseLong(plan.get("stride"));
            length = Long.parseLong(plan.get("length"));
            slowGrants = Long.parseLong(plan.get("slow_grants"));
            slowHold = Long.parseLong(plan.get("slow_hold"));
            holdSpin = Long.parseLong(plan.get("hold_spin"));
            readers = new int[keyCount];
            writers = new int[keyCount];
        }

        String run() throws Exception {
            int workers = CLIENTS.size() * perClient;
            CompletionService<Void> outcomes = new ExecutorCompletionService<>(WORKERS);
            for (int i = 0; i < workers; i++) {
                int worker = i;
                outcomes.submit(() -> work(worker));
            }
            var threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
            long[] ids = threads.getAllThreadIds();
            long[] before = threads.getThreadAllocatedBytes(ids);
            start = System.nanoTime();
            gate.countDown();
            for (int i = 0; i < workers; i++) {
                outcomes.take().get();
            }
            long[] after = threads.getThreadAllocatedBytes(ids);
            long allocated = 0;
            for (int i = 0; i < ids.length; i++) {
                allocated += Math.max(after[i] - before[i], 0); // a thread that has ended reports -1
            }
            return String.format(
                    "{\"window_ns\":%s,\"by_client\":%s,\"held_ns\":%s,\"grants\":%s,\"violations\":%s,\"alloc_bytes\":%s,\"waits_ns\":%s}",
                    closed - opened, Arrays.toString(byClient), held, grants, violations, allocated, waits);
        }

        private Void work(int worker) throws Exception {
            var random = ThreadLocalRandom.current();
            boolean shared = keying.equals("shared");
            boolean sameKeys = keying.equals("own") || shared && keyCount == 1;
            int client = worker / perClient;
            Locker[] lockers = new Locker[2];
            int[] keys = {worker};
            gate.await();
            for (int turn = 0; closed == 0; turn++) {
                boolean read = random.nextInt(100) < readPercent;
                int side = read ? 1 : 0;
                if (lockers[side] == null || !sameKeys) {
                    if (shared) {
                        keys = random.ints(0, keyCount).distinct().limit(pick).sorted().toArray();
                    }
                    lockers[side] = newLocker(CLIENTS.get(client), keys, turn, read);
                }

                long began = System.nanoTime() - start;
                AutoCloseable release = lockers[side].lock();
                long granted = System.nanoTime() - start;
                Grant grant = enter(keys, read, granted);
                long took = hold(grant.number <= slowGrants ? slowHold : hold);
                leave(keys, read);
                release.close();
                record(client, grant.counted, took, began, granted);
            }
            return null;
        }

        private Locker newLocker(CuratorFramework client, int[] keys, int turn, boolean read) {
            String suffix = keying.equals("fresh") ? "-" + serial + "-" + turn : "";
            List<String> paths = Arrays.stream(keys).mapToObj(key -> dir + "/k" + key + suffix).toList();
            if (kind.equals("semaphore")) {
                return new InterProcessSemaphoreV2(client, paths.get(0), limit)::acquire;
            }
            InterProcessLock lock = switch (kind) {
                case "all" -> new InterProcessMultiLock(client, paths);
                case "read-write" -> {
                    var both = new InterProcessReadWriteLock(client, paths.get(0));
                    yield read ? both.readLock() : both.writeLock();
                }
                default -> new InterProcessMutex(client, paths.get(0));
            };
            return () -> {
                lock.acquire();
                return lock::release;
            };
        }

        private record Grant(long number, boolean counted) {}

        private synchronized Grant enter(int[] keys, boolean read, long granted) {
            for (int key : keys) {
                (read ? readers : writers)[key]++;
                if (writers[key] > limit || writers[key] > 0 && readers[key] > 0) {
                    violations++;
                }
            }
            boolean counted = opened != 0 && closed == 0;
            if (++grants % stride == 0) {
                if (opened == 0 && grants >= rampCount && granted >= ramp) {
                    opened = granted;
                } else if (counted && granted - opened >= length) {
                    closed = granted;
                }
            }
            return new Grant(grants, counted);
        }

        private synchronized void leave(int[] keys, boolean read) {
            for (int key : keys) {
                (read ? readers : writers)[key]--;
            }
        }

        private synchronized void record(int client, boolean counted, long took, long began, long granted) {
            if (counted) {
                byClient[client]++;
                held += took;
            }
            boolean starved = closed != 0 && granted >= closed;
            if (opened != 0 && (began >= opened || starved)) {
                waits.add(granted - Math.max(began, opened));
            }
        }

        private long hold(long nanos) {
            long from = System.nanoTime();
            long elapsed = 0;
            while (elapsed < nanos) {
                LockSupport.parkNanos(nanos - elapsed - holdSpin); // returns at once unless positive
                elapsed = System.nanoTime() - from;
            }
            return elapsed;
        }
    }
}
