//go:build unix

package cli

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/zklocktest"
)

const (
	patience = 60 * time.Second
	pause    = 10 * time.Millisecond
)

var (
	binary string               // the built command
	server *zklocktest.Ensemble // nil under -short
	paths  atomic.Int64
)

func TestMain(m *testing.M) {
	// The tests mostly wait, so by default more of them run at once than there are cores.
	if err := flag.Set("test.parallel", "6"); err != nil {
		log.Fatal(err)
	}
	flag.Parse()
	if err := runTests(m); err != nil {
		log.Fatal(err)
	}
}

func runTests(m *testing.M) error {
	dir, err := os.MkdirTemp("", "zklock-command")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, "zklock")
	info, ok := debug.ReadBuildInfo()
	race := ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	build := exec.CommandContext(context.Background(), "go", "build", fmt.Sprint("-race=", race), "-o", binary, "github.com/zklock/zklock/cmd/zklock")
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", build, err, out)
	}
	if !testing.Short() {
		if server, err = zklocktest.Launch(context.Background(), zklocktest.WithMutualTLS()); err != nil {
			return err
		}
	}
	m.Run()
	if server != nil {
		if err := server.Close(); err != nil {
			return err
		}
	}
	return goleak.Find()
}

// A fixture is a lock of one test's own on the server, and a client to contend for it with.
type fixture struct {
	t      *testing.T
	path   string
	client *zklock.Client
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	if testing.Short() {
		t.Skip("needs a server")
	}
	t.Parallel()
	return &fixture{t, fmt.Sprintf("/command/%d", paths.Add(1)), connect(t)}
}

func connect(t *testing.T) *zklock.Client {
	t.Helper()
	client, err := zklock.Connect(t.Context(), server.Servers(), zklock.WithFairnessWindow(0))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, client.Close()) })
	return client
}

func (f *fixture) newLink() *zklocktest.Link {
	f.t.Helper()
	link, err := server.NewLink()
	require.NoError(f.t, err)
	return link
}

// hold takes lock until the test ends, or unlocks it.
func (f *fixture) hold(lock zklock.Locker) *zklock.Hold {
	f.t.Helper()
	ctx, cancel := context.WithTimeout(f.t.Context(), patience)
	defer cancel()
	held, err := lock.Lock(ctx)
	require.NoError(f.t, err)
	f.t.Cleanup(func() { _ = held.Unlock() })
	return held
}

// holdAs takes the fixture's lock exclusively.
func (f *fixture) holdAs(owner string) *zklock.Hold {
	f.t.Helper()
	return f.hold(f.client.Mutex(f.path, zklock.WithOwner(owner)))
}

func (f *fixture) contenders() []zklock.Contender {
	f.t.Helper()
	contenders, err := f.client.Contenders(f.t.Context(), f.path)
	require.NoError(f.t, err)
	return contenders
}

// awaitWaiter waits until someone has queued behind the holder.
func (f *fixture) awaitWaiter() {
	f.t.Helper()
	require.Eventually(f.t, func() bool { return len(f.contenders()) == 2 }, patience, pause, "nobody queued")
}

// start starts zklock with the words of line, in which PATH stands for the fixture's, and then more.
func (f *fixture) start(line string, more ...string) *process {
	f.t.Helper()
	return start(f.t, f.command(line, more...))
}

func (f *fixture) command(line string, more ...string) *exec.Cmd {
	return command(f.t, binary, append(strings.Fields(strings.ReplaceAll(line, "PATH", f.path)), more...)...)
}

// command prepares a program whose environment names the server and has no other ZKLOCK_ variable.
func command(t *testing.T, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Env = []string{
		"PATH=" + filepath.Dir(binary) + ":" + os.Getenv("PATH"),
		"GORACE=atexit_sleep_ms=0 halt_on_error=1",
	}
	if server != nil {
		cmd.Env = append(cmd.Env, "ZKLOCK_SERVERS="+server.Servers())
	}
	return cmd
}

// A transcript collects a process's output.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (s *transcript) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

func (s *transcript) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}
