package connect

import (
	"fmt"
	"log/slog"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
)

func needServer(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("needs a ZooKeeper server")
	}
	t.Parallel()
}

func connect(t *testing.T, servers string, opts ...zklock.Option) *zklock.Client {
	t.Helper()
	return testbed.Real(servers).Connect(t, opts...)
}

// connectError returns why Connect fails within limit.
func connectError(t *testing.T, limit time.Duration, servers string, opts ...zklock.Option) error {
	t.Helper()
	client, err := zklock.Connect(testbed.Context(t, limit), servers, opts...)
	if err == nil {
		require.NoError(t, client.Close())
	}
	require.Error(t, err)
	return err
}

// awaitGone waits until the server has no node at path.
func awaitGone(t *testing.T, path string) {
	t.Helper()
	tree := testbed.Real(address).Tree(t)
	testbed.Await(t, path+" to go", func() bool { return !tree.Has(path) })
}

// connectionEvents receives a client's events.
type connectionEvents chan zklock.ConnectionEvent

func observeConnection() (connectionEvents, zklock.Option) {
	events := make(connectionEvents, 1000)
	return events, zklock.WithObserver(zklock.Observer{Connection: func(e zklock.ConnectionEvent) { events <- e }})
}

// next requires that the next event is state, and returns it.
func (events connectionEvents) next(t *testing.T, state zklock.ConnectionState) zklock.ConnectionEvent {
	t.Helper()
	event := testbed.Receive(t, events, "an event")
	require.Equal(t, state, event.State, "%+v", event)
	return event
}

// until drops events up to the first that is state, and returns that.
func (events connectionEvents) until(t *testing.T, state zklock.ConnectionState) zklock.ConnectionEvent {
	t.Helper()
	for {
		if event := testbed.Receive(t, events, "an event"); event.State == state {
			return event
		}
	}
}

// A logBook keeps what a client logs, at every level.
type logBook struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBook) option() zklock.Option {
	return zklock.WithLogger(slog.New(slog.NewTextHandler(b, &slog.HandlerOptions{Level: slog.LevelDebug})))
}

func (b *logBook) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBook) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// await waits for a line that matches pattern.
func (b *logBook) await(t *testing.T, pattern string) {
	t.Helper()
	testbed.Eventually(t, func() error {
		if text := b.String(); !regexp.MustCompile(pattern).MatchString(text) {
			return fmt.Errorf("no %q in %q", pattern, text)
		}
		return nil
	})
}
