package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/zklock/zklock/zklocktest"
)

const (
	// patience bounds every wait. It is generous, for a loaded machine.
	patience = 2 * time.Minute
	// runMain is the variable that makes the test binary run as the example.
	runMain = "ZKLOCK_EXAMPLE_RUN_MAIN"
)

func TestMain(m *testing.M) {
	if os.Getenv(runMain) != "" {
		main()
		return
	}
	goleak.VerifyTestMain(m)
}

// A process is the example, running until it ends or the test does.
type process struct {
	*exec.Cmd
	t   *testing.T
	log string
}

func start(t *testing.T, args ...string) process {
	t.Helper()
	self, err := os.Executable()
	require.NoError(t, err)
	p := process{exec.CommandContext(patientContext(t), self, args...), t, filepath.Join(t.TempDir(), "log")}
	log, err := os.Create(p.log)
	require.NoError(t, err)
	defer log.Close()
	// By default the race detector sleeps for a second at exit, and lets a process that is later killed hide its report.
	p.Env = append(os.Environ(), runMain+"=1", "GORACE=atexit_sleep_ms=0 halt_on_error=1")
	p.Stdout, p.Stderr = log, log
	require.NoError(t, p.Start())
	t.Cleanup(func() {
		_ = p.Wait() // It has been killed or waited for.
		if t.Failed() {
			t.Logf("output of process %d %q:\n%s", p.Process.Pid, args, p.output())
		}
	})
	return p
}

func (p process) output() string {
	text, err := os.ReadFile(p.log)
	if err != nil {
		p.t.Error(err) // This may be another goroutine than the test's.
	}
	return string(text)
}

// await waits for output that matches pattern, and returns the text of the pattern's last group.
func (p process) await(pattern string) string {
	p.t.Helper()
	re := regexp.MustCompile(pattern)
	require.Eventually(p.t, func() bool { return re.MatchString(p.output()) }, patience, 10*time.Millisecond, "no output matches %s", pattern)
	return re.FindStringSubmatch(p.output())[re.NumSubexp()]
}

func TestCluster(t *testing.T) {
	servers := zklocktest.Start(t).Servers()
	startNode := func(t *testing.T, db, sessionTimeout, work string) process {
		return start(t, "-servers", servers, "-db", db, "-tasks", "6", "-session-timeout", sessionTimeout, "-work", work)
	}

	t.Run("undisturbed", func(t *testing.T) {
		p := start(t, "-servers", servers, "-tasks", "6", "-work", "10ms")
		require.NoError(t, p.Wait())
		assert.Contains(t, p.output(), "ok: every task took effect exactly once (6 in all)")
		assert.NotContains(t, p.output(), "error")
	})

	t.Run("a worker and the scheduler are killed", func(t *testing.T) {
		tasks, db := newStore(t, 6)
		// The victims' tasks take an hour, so each dies in the middle of one, holding its lock.
		scheduler := startNode(t, db, "3s", "1h")
		leader := scheduler.await(`(pid \d+) is the scheduler`)
		schedulersTask := scheduler.await(`started (task \d+)\n`)
		worker := startNode(t, db, "3s", "1h")
		workersTask := worker.await(`started (task \d+)\n`)
		survivor := startNode(t, db, "3s", "10ms")
		survivor.await(`follows ` + leader)
		survivor.await(`finished task`)

		require.NoError(t, worker.Process.Kill())
		scheduler.await(`sees that ` + worker.await(`works at (\S+)\n`) + ` is gone`)
		survivor.await("finished " + workersTask)

		require.NoError(t, scheduler.Process.Kill())
		survivor.await(`is the scheduler`)
		survivor.await("finished " + schedulersTask)

		require.NoError(t, survivor.Wait())
		require.NoError(t, tasks.audit(t.Context()))
	})

	t.Run("a scheduler that is asked to stop resigns", func(t *testing.T) {
		tasks, db := newStore(t, 6)
		// Its session would outlast the test's patience, so only a resignation lets the successor in.
		scheduler := startNode(t, db, patience.String(), "1h")
		scheduler.await(`started task`)
		successor := startNode(t, db, "3s", "10ms")
		successor.await(`follows`)

		require.NoError(t, scheduler.Process.Signal(syscall.SIGTERM))
		require.NoError(t, scheduler.Wait())
		require.NoError(t, successor.Wait())
		require.NoError(t, tasks.audit(t.Context()))
	})
}

func TestBadFlags(t *testing.T) {
	for line, message := range map[string]string{
		"-processes 0":        "-processes must be",
		"-tasks 0":            "-tasks must be",
		"-work -1s":           "-work must not",
		"-session-timeout 0s": "-session-timeout must be",
		"-db tasks.db":        "-db needs -servers",
		"24":                  "unexpected argument",
	} {
		t.Run(line, func(t *testing.T) {
			p := start(t, strings.Fields(line)...)
			require.EqualError(t, p.Wait(), "exit status 2")
			assert.Contains(t, p.output(), message)
		})
	}
}
