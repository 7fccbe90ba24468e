// Package demotest lets an example's tests run it as a real process.
package demotest

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/zklock/zklock/zklocktest"
)

// Patience bounds every wait. It is generous, for a loaded machine.
const Patience = 2 * time.Minute

const runMainVariable = "ZKLOCK_EXAMPLE_RUN_MAIN"

// Main is an example's TestMain. It runs the tests and looks for leaked goroutines,
// or runs main in a process made by Start.
func Main(m *testing.M, main func()) {
	if os.Getenv(runMainVariable) != "" {
		main()
		return
	}
	goleak.VerifyTestMain(m)
}

// Servers returns the address of a real ZooKeeper that lasts for the test, which it skips under -short.
func Servers(t *testing.T) string {
	t.Helper()
	if testing.Short() {
		t.Skip("needs a ZooKeeper server")
	}
	return zklocktest.Start(t).Servers()
}

// A Process is a running example.
type Process struct {
	*os.Process
	t      *testing.T
	output syncBuffer
	wait   func() int
}

// Start runs the example with args. It is killed when the test ends, or after Patience.
func Start(t *testing.T, args ...string) *Process {
	t.Helper()
	self, err := os.Executable()
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	t.Cleanup(cancel)

	p := &Process{t: t}
	cmd := exec.CommandContext(ctx, self, args...)
	// By default the race detector sleeps for a second at exit, and lets a process that is later killed hide its report.
	cmd.Env = append(os.Environ(), runMainVariable+"=1", "GORACE=atexit_sleep_ms=0 halt_on_error=1")
	cmd.Stdout, cmd.Stderr = &p.output, &p.output
	cmd.WaitDelay = time.Second
	require.NoError(t, cmd.Start())
	p.Process = cmd.Process
	p.wait = sync.OnceValue(func() int {
		_ = cmd.Wait() // The exit code says what happened.
		return cmd.ProcessState.ExitCode()
	})
	t.Cleanup(func() {
		p.Wait()
		if t.Failed() {
			t.Logf("output of process %d %q:\n%s", p.Pid, args, p.Output())
		}
	})
	return p
}

// Wait waits for the process to end and returns its exit code, or -1 if a signal ended it.
func (p *Process) Wait() int { return p.wait() }

// Output returns what the process has written so far to stdout and stderr.
func (p *Process) Output() string { return p.output.String() }

// Await waits for output that matches pattern, and returns the text of the pattern's last group.
func (p *Process) Await(pattern string) string {
	p.t.Helper()
	re := regexp.MustCompile(pattern)
	require.Eventually(p.t, func() bool { return re.MatchString(p.Output()) },
		Patience, 10*time.Millisecond, "no output matches %s", pattern)
	return re.FindStringSubmatch(p.Output())[re.NumSubexp()]
}

// RefusesFlags checks that each command line, split at spaces, is a usage error with the given message.
func RefusesFlags(t *testing.T, messages map[string]string) {
	t.Helper()
	for line, message := range messages {
		t.Run(line, func(t *testing.T) {
			p := Start(t, strings.Fields(line)...)
			require.Equal(t, 2, p.Wait())
			require.Contains(t, p.Output(), message)
		})
	}
}

type syncBuffer struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.Write(p)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.String()
}
