package main

import (
	"bufio"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/examples/stock/shop"
	"github.com/zklock/zklock/zklocktest"
)

// patience bounds every wait. It is generous, for a loaded machine.
const patience = 2 * time.Minute

const runMainVariable = "EXAMPLE_RUN_MAIN"

// TestMain runs main in the processes that the tests start.
func TestMain(m *testing.M) {
	if os.Getenv(runMainVariable) != "" {
		main()
		return
	}
	goleak.VerifyTestMain(m)
}

// command prepares the example as a process of its own, which is killed when the test ends.
func command(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	self, err := os.Executable()
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), self, args...)
	cmd.Env = append(os.Environ(), runMainVariable+"=1", "GORACE=atexit_sleep_ms=0 halt_on_error=1")
	return cmd
}

// start runs the service, and returns its URL once it listens.
func start(t *testing.T, service *exec.Cmd) string {
	t.Helper()
	log, err := service.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, service.Start())
	listening, lines := regexp.MustCompile(`url=(\S+)`), bufio.NewScanner(log)
	for lines.Scan() {
		t.Log(lines.Text())
		if match := listening.FindStringSubmatch(lines.Text()); match != nil {
			return match[1]
		}
	}
	require.FailNow(t, "the service ended without listening", "%v %v", lines.Err(), service.Wait())
	return ""
}

// fetch returns the response's status line and body, or the text of the error.
func fetch(t *testing.T, method, url, body string) string {
	t.Helper()
	r, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	if err != nil {
		return err.Error()
	}
	r.Header.Set("Idempotency-Key", "key")
	r.Close = true
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return err.Error()
	}
	return response.Status + "\n" + string(text)
}

func TestShutdownFinishesAWaitingOrder(t *testing.T) {
	servers := zklocktest.Start(t).Servers()
	service := command(t, "-servers", servers, "-listen", "127.0.0.1:0", "-wait", "1m")
	url := start(t, service)
	eventually := func(path, pattern string) {
		t.Helper()
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			assert.Regexp(c, pattern, fetch(t, http.MethodGet, url+path, ""))
		}, patience, 10*time.Millisecond)
	}
	eventually("/readyz", "^200 OK")

	rival, err := zklock.Connect(t.Context(), servers)
	require.NoError(t, err)
	defer rival.Close()
	held, err := rival.Mutex(shop.LockPath("sku-2")).Lock(t.Context())
	require.NoError(t, err)

	answer := make(chan string, 1)
	go func() { answer <- fetch(t, http.MethodPost, url+"/orders", `{"items":{"sku-1":1,"sku-2":2}}`) }()
	eventually("/metrics", `zklock_waiters\{.*zklock_kind="all".*\} 1\n`)

	require.NoError(t, service.Process.Signal(syscall.SIGTERM))
	eventually("/readyz", "refused")
	require.Empty(t, answer, "the order is still waiting")
	require.NoError(t, held.Unlock())
	assert.Regexp(t, "^200 OK", <-answer)
	assert.NoError(t, service.Wait())
}

func TestBadFlags(t *testing.T) {
	for line, message := range map[string]string{
		"-listen=":    "-listen needs an address",
		"-stock -1":   "-stock must not",
		"-wait -1s":   "-wait must not",
		"-db shop.db": "-db needs -servers",
	} {
		output, err := command(t, strings.Fields(line)...).CombinedOutput()
		require.EqualError(t, err, "exit status 2")
		assert.Contains(t, string(output), message)
	}
}
