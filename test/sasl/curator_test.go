package sasl

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
	"github.com/zklock/zklock/zklocktest"
)

// A ledger is a file to which each holder adds its name and the number of lines
// that it found there. Two holders at once would write the same number.
type ledger string

func (l ledger) add(name string) error {
	before, err := os.ReadFile(string(l))
	if err != nil {
		return err
	}
	time.Sleep(2 * time.Millisecond) // time for a second holder to show
	file, err := os.OpenFile(string(l), os.O_APPEND|os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(file, name, bytes.Count(before, []byte("\n")))
	return errors.Join(err, file.Close())
}

func (l ledger) text(t *testing.T) string {
	content, err := os.ReadFile(string(l))
	require.NoError(t, err)
	return string(content)
}

// awaitTurns waits until each of the named has had more turns.
func (l ledger) awaitTurns(t *testing.T, names ...string) {
	const turns = 15
	from := len(l.text(t))
	for _, name := range names {
		testbed.Await(t, name+" has had its turns", func() bool { return strings.Count(l.text(t)[from:], name) >= turns })
	}
}

// startCurator runs Curator as "shop" on the ledger. stop lets it finish its turn.
func startCurator(t *testing.T, m *mechanism, path string, l ledger) (stop func()) {
	// From 3.9 ZooKeeper's client needs Netty, which an unpacked release keeps with its server.
	classPath, err := filepath.Glob(filepath.Join(os.Getenv("ZOOKEEPER_HOME"), "lib", "netty-*.jar"))
	require.NoError(t, err)
	for _, jar := range []string{"curator-client", "curator-framework", "curator-recipes", "guava", "slf4j-api", "slf4j-nop", "zookeeper", "zookeeper-jute"} {
		classPath = append(classPath, filepath.Join(cmp.Or(os.Getenv("CURATOR_JARS"), "/usr/share/java"), jar+".jar"))
	}
	cmd := exec.CommandContext(testbed.Context(t, 3*testbed.Patience), "java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx256m",
		"-Djdk.net.hosts.file="+writeFile(t, "127.0.0.1 localhost\n"), // keeps its look-ups off the network
		"-Djava.security.krb5.conf="+kdc.Krb5Conf(), "-Dzookeeper.server.principal="+zklocktest.ServicePrincipal, "-Dzookeeper.fips-mode=false",
		"-Djava.security.auth.login.config="+writeFile(t, "Client { "+m.jaas(t)+"; };"),
		"-cp", strings.Join(classPath, string(os.PathListSeparator)), "testdata/CuratorCounter.java", m.ensemble.Servers(), path, string(l))
	cmd.Stderr = os.Stderr
	input, err := cmd.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start(), "install default-jdk-headless and libcurator-recipes-java")
	stop = sync.OnceFunc(func() { assert.NoError(t, errors.Join(input.Close(), cmd.Wait())) })
	t.Cleanup(func() { _ = cmd.Process.Kill(); stop() }) // if the test has failed
	return stop
}

func TestContendingWithCuratorWhileTheLeaderIsKilled(t *testing.T) {
	eachMechanism(t, func(t *testing.T, m *mechanism) {
		path, l := testbed.NewPath(), ledger(writeFile(t, ""))
		long := zklock.WithSessionTimeout(time.Minute)
		clients := map[string]*zklock.Client{
			"plain": m.connect(t, m.as(t, "shop"), long),
			"tls":   testbed.Real(m.ensemble.TLS().Servers).Connect(t, m.as(t, "shop"), long, zklock.WithTLS(m.ensemble.TLS().Config)),
		}
		// This client has no other server, and holds its lock while that one restarts.
		leader, err := m.ensemble.Leader()
		require.NoError(t, err)
		pinned := testbed.Real(m.ensemble.Addr(leader)).Connect(t, m.as(t, "shop"), zklock.WithSessionTimeout(2*time.Minute))
		hold := testbed.Lock(t, pinned.Mutex(testbed.NewPath()))

		ctx, cancel := context.WithCancel(t.Context())
		var workers sync.WaitGroup
		defer workers.Wait()
		defer cancel()
		for name, c := range clients {
			for range 3 {
				workers.Go(func() {
					for ctx.Err() == nil {
						err := zklock.Do(ctx, c.Mutex(path), func(context.Context, int64) error { return l.add(name) })
						assert.True(t, err == nil || ctx.Err() != nil, "%s: %v", name, err)
					}
				})
			}
		}
		// Ours come first, so Curator has to get into a directory that is closed to others.
		l.awaitTurns(t, "plain", "tls")
		stopCurator := startCurator(t, m, path, l)
		l.awaitTurns(t, "curator", "plain", "tls")

		require.NoError(t, m.ensemble.Kill(leader))
		l.awaitTurns(t, "curator", "plain", "tls")
		require.NoError(t, m.ensemble.Restart(leader))
		require.NoError(t, m.ensemble.AwaitServing(leader))
		passes(t, pinned)
		require.NoError(t, hold.Unlock())

		stopCurator()
		cancel()
		workers.Wait()
		for i, line := range strings.Split(strings.TrimSpace(l.text(t)), "\n") {
			require.Equal(t, fmt.Sprint(i), strings.Fields(line)[1], "two holders")
		}
	})
}
