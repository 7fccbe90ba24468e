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
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
	"github.com/zklock/zklock/zklocktest"
)

// checkout is the root module, which alone requires what the command needs.
const checkout = "../.."

var (
	binary string               // the built command
	server *zklocktest.Ensemble // nil under -short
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
	build := exec.CommandContext(context.Background(), "go", "build", fmt.Sprint("-race=", race), "-o", binary, "./cmd/zklock")
	build.Dir = checkout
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
	parallel(t)
	return &fixture{t, testbed.NewPath(), connect(t)}
}

// parallel starts a test that needs a server.
func parallel(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("needs a server")
	}
	t.Parallel()
}

func connect(t *testing.T, opts ...zklock.Option) *zklock.Client {
	t.Helper()
	return testbed.Real(server.Servers()).Connect(t, append(opts, zklock.WithFairnessWindow(0))...)
}

func (f *fixture) tree() testbed.Tree { return testbed.Real(server.Servers()).Tree(f.t) }

func (f *fixture) newLink() *zklocktest.Link {
	f.t.Helper()
	link, err := server.NewLink()
	require.NoError(f.t, err)
	return link
}

// hold takes lock until the test ends, or unlocks it.
func (f *fixture) hold(lock zklock.Locker) *zklock.Hold {
	f.t.Helper()
	held := testbed.Lock(f.t, lock)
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
	f.awaitContenders(2)
}

func (f *fixture) awaitContenders(n int) {
	f.t.Helper()
	testbed.Await(f.t, fmt.Sprint(n, " contenders"), func() bool { return len(f.contenders()) == n })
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
		"KRB5_CONFIG=" + os.DevNull, // not the system's, which names real KDCs
	}
	if server != nil {
		cmd.Env = append(cmd.Env, "ZKLOCK_SERVERS="+server.Servers())
	}
	return cmd
}

// startWith is start with more variables.
func (f *fixture) startWith(env []string, line string, more ...string) *process {
	f.t.Helper()
	cmd := f.command(line, more...)
	cmd.Env = append(cmd.Env, env...)
	return start(f.t, cmd)
}

// script starts sh in an empty directory, with the lock's path in $P.
func (f *fixture) script(text string, env ...string) *process {
	f.t.Helper()
	cmd := command(f.t, "sh", "-c", text)
	cmd.Dir, cmd.Env = f.t.TempDir(), slices.Concat(cmd.Env, []string{"P=" + f.path}, env)
	return start(f.t, cmd)
}

func writeFile(t *testing.T, text string) (name string) {
	t.Helper()
	name = filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(name, []byte(text), 0o600))
	return name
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
