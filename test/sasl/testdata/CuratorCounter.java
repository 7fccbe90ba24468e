import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.retry.RetryForever;

/**
 * CuratorCounter SERVERS LOCK FILE adds the line "curator N" to FILE under LOCK, where N is the
 * number of lines that it found there, again and again until its input ends.
 */
public final class CuratorCounter {
    public static void main(String[] args) throws Exception {
        Thread input = new Thread(() -> new java.util.Scanner(System.in).hasNext());
        input.setDaemon(true);
        input.start();
        try (CuratorFramework client = CuratorFrameworkFactory.builder()
                .connectString(args[0])
                .ensembleTracker(false)
                .retryPolicy(new RetryForever(100))
                .build()) {
            client.start();
            InterProcessMutex lock = new InterProcessMutex(client, args[1]);
            Path file = Path.of(args[2]);
            while (input.isAlive()) {
                lock.acquire();
                int lines = Files.readAllLines(file).size();
                Thread.sleep(2);
                Files.writeString(file, "curator " + lines + "\n", java.nio.file.StandardOpenOption.APPEND);
                lock.release();
            }
        }
    }
}
