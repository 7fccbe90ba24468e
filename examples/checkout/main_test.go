package main

import (
	"io"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/examples/internal/demotest"
	"github.com/zklock/zklock/examples/stock/shop"
)

func TestMain(m *testing.M) { demotest.Main(m, main) }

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
	servers := demotest.Servers(t)
	service := demotest.Start(t, "-servers", servers, "-listen", "127.0.0.1:0", "-wait", "1m")
	url := service.Await(`url=(\S+)\n`)
	eventually := func(path, pattern string) {
		t.Helper()
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			assert.Regexp(c, pattern, fetch(t, http.MethodGet, url+path, ""))
		}, demotest.Patience, 10*time.Millisecond)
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

	require.NoError(t, service.Signal(syscall.SIGTERM))
	eventually("/readyz", "refused")
	require.Empty(t, answer, "the order is still waiting")
	require.NoError(t, held.Unlock())
	assert.Regexp(t, "^200 OK", <-answer)
	assert.Zero(t, service.Wait())
}

func TestBadFlags(t *testing.T) {
	demotest.RefusesFlags(t, map[string]string{
		"-listen=":    "-listen needs an address",
		"-stock -1":   "-stock must not",
		"-wait -1s":   "-wait must not",
		"-db shop.db": "-db needs -servers",
	})
}
