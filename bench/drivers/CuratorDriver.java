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
import java.util.concurrent.CompletionService;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorCompletionService;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.locks.LockSupport;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.leader.LeaderLatch;
import org.apache.curator.framework.recipes.locks.InterProcessLock;
import org.apache.curator.framework.recipes.locks.InterProcessMultiLock;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.framework.recipes.locks.InterProcessReadWriteLock;
import org.apache.curator.framework.recipes.locks.InterProcessSemaphoreV2;
import org.apache.curator.framework.recipes.shared.SharedCount;
import org.apache.curator.retry.ExponentialBackoffRetry;

/**
 * Runs the benchmark's workloads on Curator. process.go has the protocol. A sample is counted as in
 * workers.go, window.go, offer.go and exclusion.go. Times are in nanoseconds.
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
                String[] targets = args.get("targets").split(";");
                for (int i = 0; i < Integer.parseInt(args.get("clients")); i++) {
                    var client = CuratorFrameworkFactory.newClient(targets[i % targets.length], new ExponentialBackoffRetry(1000, 3));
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
                return new ClosedLoop(args).run();
            }
            case "offer" -> {
                return new OpenLoop(args).run();
            }
            case "close" -> closeClients();
            default -> throw new IllegalArgumentException("unknown verb " + verb);
        }
        return "{}";
    }

    /**
     * A closing ZooKeeper client sleeps for 100 ms under a monitor that all the clients of a JVM share, so 500
     * would take 50 s. An interrupt ends that sleep.
     */
    private static void closeClients() throws Exception {
        Thread[] threads = new Thread[2 * Thread.activeCount()];
        List<Thread> senders = Arrays.stream(threads, 0, Thread.enumerate(threads)).filter(t -> t.getName().contains("SendThread")).toList();
        for (Future<?> closed : CLIENTS.stream().map(client -> SETUP.submit(client::close)).toList()) {
            while (!closed.isDone() || senders.stream().anyMatch(CuratorDriver::sleeps)) {
                senders.stream().filter(CuratorDriver::sleeps).forEach(Thread::interrupt);
                Thread.sleep(1);
            }
            closed.get();
        }
        CLIENTS.clear();
    }

    private static boolean sleeps(Thread thread) {
        return thread.getState() == Thread.State.TIMED_WAITING;
    }

    /** Takes a lock and returns what releases it, or null if its time ran out. A negative time is no limit. */
    private interface Locker {
        AutoCloseable lock(long nanos) throws Exception;
    }

    /** What both kinds of sample have: the locks, the holds and the check of exclusion. */
    private abstract static class Sample {
        final String kind, dir;
        final int keyCount, limit;
        final long hold, slowGrants, slowHold, holdSpin;
        long start; // written before any lock is asked for

        // Written under this object's monitor.
        private final int[] readers, writers;
        long grants, violations;

        Sample(Map<String, String> plan) {
            kind = plan.get("kind");
            dir = plan.get("dir");
            keyCount = Integer.parseInt(plan.get("keys"));
            limit = Integer.parseInt(plan.get("limit"));
            hold = Long.parseLong(plan.get("hold"));
            slowGrants = Long.parseLong(plan.get("slow_grants"));
            slowHold = Long.parseLong(plan.get("slow_hold"));
            holdSpin = Long.parseLong(plan.get("hold_spin"));
            readers = new int[keyCount];
            writers = new int[keyCount];
        }

        long now() {
            return System.nanoTime() - start;
        }

        Locker newLocker(CuratorFramework client, int[] keys, String suffix, boolean read, int permits) throws Exception {
            List<String> paths = Arrays.stream(keys).mapToObj(key -> dir + "/k" + (100_000 + key) + suffix).toList();
            String path = paths.get(0);
            return switch (kind) {
                case "semaphore" -> leasing(new InterProcessSemaphoreV2(client, path, limit), permits);
                case "shared-semaphore" -> {
                    var count = new SharedCount(client, dir + "/limit", limit); // ends with its client
                    count.start();
                    yield leasing(new InterProcessSemaphoreV2(client, path, count), permits);
                }
                case "election" -> unused -> {
                    var latch = new LeaderLatch(client, path);
                    latch.start();
                    latch.await();
                    return latch;
                };
                case "all" -> locking(new InterProcessMultiLock(client, paths));
                case "read-write" -> {
                    var both = new InterProcessReadWriteLock(client, path);
                    yield locking(read ? both.readLock() : both.writeLock());
                }
                default -> locking(new InterProcessMutex(client, path));
            };
        }

        private static Locker locking(InterProcessLock lock) {
            return nanos -> {
                if (nanos < 0) {
                    lock.acquire();
                } else if (!lock.acquire(nanos, TimeUnit.NANOSECONDS)) {
                    return null;
                }
                return lock::release;
            };
        }

        private static Locker leasing(InterProcessSemaphoreV2 semaphore, int permits) {
            return nanos -> {
                var leases = nanos < 0 ? semaphore.acquire(permits) : semaphore.acquire(permits, nanos, TimeUnit.NANOSECONDS);
                return leases == null ? null : () -> semaphore.returnAll(leases);
            };
        }

        /** Returns the grant's number in the sample. */
        synchronized long enter(int[] keys, boolean read, int permits) {
            for (int key : keys) {
                (read ? readers : writers)[key] += permits;
                if (writers[key] > limit || writers[key] > 0 && readers[key] > 0) {
                    violations++;
                }
            }
            return ++grants;
        }

        synchronized void leave(int[] keys, boolean read, int permits) {
            for (int key : keys) {
                (read ? readers : writers)[key] -= permits;
            }
        }

        /** Stays as long as the grant with that number should, and returns the time that it took. */
        long hold(long number) {
            long nanos = number <= slowGrants ? Math.max(hold, slowHold) : hold;
            long from = System.nanoTime();
            long elapsed = 0;
            while (elapsed < nanos) {
                LockSupport.parkNanos(nanos - elapsed - holdSpin); // returns at once unless positive
                elapsed = System.nanoTime() - from;
            }
            return elapsed;
        }
    }

    /** One run of a plan, with a thread for each worker. */
    private static final class ClosedLoop extends Sample {
        private final String keying, serial;
        private final int workers, pick, readPercent, heaviest;
        private final long ramp, rampCount, stride, length;
        private final CountDownLatch gate = new CountDownLatch(1);

        // Written under this object's monitor.
        private final long[] byClient = new long[CLIENTS.size()];
        private final List<Long> waits = new ArrayList<>();
        private long held;
        private volatile long opened, closed;

        ClosedLoop(Map<String, String> plan) {
            super(plan);
            keying = plan.get("keying");
            serial = plan.get("serial");
            workers = Integer.parseInt(plan.get("workers"));
            pick = Integer.parseInt(plan.get("pick"));
            readPercent = Integer.parseInt(plan.get("read_percent"));
            heaviest = Integer.parseInt(plan.get("heaviest"));
            ramp = Long.parseLong(plan.get("ramp"));
            rampCount = Long.parseLong(plan.get("ramp_count"));
            stride = Long.parseLong(plan.get("stride"));
            length = Long.parseLong(plan.get("length"));
        }

        String run() throws Exception {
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
            boolean shared = keying.equals("shared"), fresh = keying.equals("fresh");
            boolean sameKeys = shared ? keyCount == 1 : !fresh;
            int client = worker % CLIENTS.size(), permits = 1 + worker / CLIENTS.size() % heaviest;
            Locker[] lockers = new Locker[2];
            int[] keys = keying.equals("cart") ? new int[] {worker, keyCount - 1} : new int[] {worker};
            gate.await();
            for (int turn = 0; closed == 0; turn++) {
                boolean read = random.nextInt(100) < readPercent;
                int side = read ? 1 : 0;
                if (lockers[side] == null || !sameKeys) {
                    if (shared) {
                        keys = random.ints(0, keyCount).distinct().limit(pick).sorted().toArray();
                    }
                    lockers[side] = newLocker(CLIENTS.get(client), keys, fresh ? "-" + serial + "-" + turn : "", read, permits);
                }

                long began = now();
                AutoCloseable release = lockers[side].lock(-1);
                long granted = now();
                long number = enter(keys, read, permits);
                boolean counted = moveWindow(number, granted);
                long took = hold(number);
                leave(keys, read, permits);
                release.close();
                record(client, counted, took, began, granted);
            }
            return null;
        }

        /** Returns whether the grant falls in the window. */
        private synchronized boolean moveWindow(long number, long granted) {
            boolean counted = opened != 0 && closed == 0;
            if (number % stride == 0) {
                if (opened == 0 && number >= rampCount && granted >= ramp) {
                    opened = granted;
                } else if (counted && granted - opened >= length) {
                    closed = granted;
                }
            }
            return counted;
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
    }

    /** One run of a schedule, with a thread for each call. Calls that outlast it end when their clients close. */
    private static final class OpenLoop extends Sample {
        private final long deadline, end;
        private final long[][] calls; // each is a time, a client and keys
        private final long[] began, granted; // written under this object's monitor

        OpenLoop(Map<String, String> plan) {
            super(plan);
            deadline = Long.parseLong(plan.get("deadline"));
            end = Long.parseLong(plan.get("end"));
            calls = Arrays.stream(plan.get("calls").split(";"))
                    .map(call -> Arrays.stream(call.split(":")).mapToLong(Long::parseLong).toArray())
                    .toArray(long[][]::new);
            began = new long[calls.length];
            granted = new long[calls.length];
        }

        String run() throws Exception {
            var finished = new CountDownLatch(calls.length);
            var failure = new AtomicReference<Exception>();
            start = System.nanoTime();
            for (int i = 0; i < calls.length; i++) {
                while (now() < calls[i][0]) {
                    LockSupport.parkNanos(calls[i][0] - now());
                }
                int call = i;
                WORKERS.execute(() -> {
                    try {
                        make(call);
                    } catch (Exception e) {
                        failure.compareAndSet(null, e);
                    }
                    finished.countDown();
                });
            }
            finished.await(end - now(), TimeUnit.NANOSECONDS);
            if (failure.get() != null) {
                throw failure.get();
            }
            synchronized (this) {
                return String.format("{\"began_ns\":%s,\"granted_ns\":%s,\"violations\":%s}",
                        Arrays.toString(began), Arrays.toString(granted), violations);
            }
        }

        private void make(int i) throws Exception {
            long due = calls[i][0] + deadline;
            int[] keys = Arrays.stream(calls[i]).skip(2).mapToInt(Math::toIntExact).toArray();
            Locker locker = newLocker(CLIENTS.get((int) calls[i][1]), keys, "", false, 1);
            long asked = now();
            try (AutoCloseable release = locker.lock(Math.max(due - asked, 0))) {
                long got = now();
                if (release == null) {
                    return;
                }
                long number = enter(keys, false, 1);
                if (got <= due) {
                    synchronized (this) {
                        began[i] = asked;
                        granted[i] = got;
                    }
                    hold(number);
                }
                leave(keys, false, 1);
            }
        }
    }
}
