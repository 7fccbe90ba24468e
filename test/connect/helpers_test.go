package connect

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
)

// patience bounds every wait for something that must happen.
const patience = time.Minute

// A lockType makes one kind of lock below a path of the test's.
type lockType struct {
	name string
	kind zklock.Kind
	mode zklock.Mode
	on   func(c *zklock.Client, path string) zklock.Locker
}

var lockTypes = []lockType{
	{"Mutex", zklock.KindMutex, zklock.ModeExclusive,
		func(c *zklock.Client, path string) zklock.Locker { return c.Mutex(path) }},
	{"ReentrantMutex", zklock.KindReentrantMutex, zklock.ModeExclusive,
		func(c *zklock.Client, path string) zklock.Locker { return c.ReentrantMutex(path) }},
	{"Writer", zklock.KindRWMutex, zklock.ModeExclusive,
		func(c *zklock.Client, path string) zklock.Locker { return c.RWMutex(path) }},
	{"Reader", zklock.KindRWMutex, zklock.ModeShared,
		func(c *zklock.Client, path string) zklock.Locker { return c.RWMutex(path).RLocker() }},
	{"Semaphore", zklock.KindSemaphore, zklock.ModePermit,
		func(c *zklock.Client, path string) zklock.Locker { return c.Semaphore(path, 1) }},
	{"All", zklock.KindAll, zklock.ModeExclusive,
		func(c *zklock.Client, path string) zklock.Locker { return c.All([]string{path, path + "-too"}) }},
}

// paths returns what on(c, path) locks.
func (l lockType) paths(path string) []string {
	if l.kind == zklock.KindAll {
		return []string{path, path + "-too"}
	}
	return []string{path}
}

// rival returns a lock that conflicts with on(c, path).
func (l lockType) rival(c *zklock.Client, path string) zklock.Locker {
	if l.mode == zklock.ModeShared {
		return c.RWMutex(path)
	}
	return l.on(c, path)
}

// eachLockType runs test for all lock types at once, whatever the -parallel flag allows.
func eachLockType(t *testing.T, test func(*testing.T, lockType)) {
	t.Helper()
	var running sync.WaitGroup
	for _, l := range lockTypes {
		running.Go(func() { t.Run(l.name, func(t *testing.T) { test(t, l) }) })
	}
	running.Wait()
}

func needServer(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("needs a ZooKeeper server")
	}
	t.Parallel()
}

var paths atomic.Int64

// newPath returns a path directly below the root that no other test uses.
func newPath() string { return fmt.Sprintf("/production-%d-lock", paths.Add(1)) }

func within(t *testing.T, limit time.Duration) context.Context {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	t.Cleanup(cancel)
	return ctx
}

func connect(t *testing.T, servers string, opts ...zklock.Option) *zklock.Client {
	t.Helper()
	client, err := zklock.Connect(within(t, patience), servers, opts...)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, client.Close()) })
	return client
}

// connectError returns why Connect fails within limit.
func connectError(t *testing.T, limit time.Duration, servers string, opts ...zklock.Option) error {
	t.Helper()
	client, err := zklock.Connect(within(t, limit), servers, opts...)
	if err == nil {
		require.NoError(t, client.Close())
	}
	require.Error(t, err)
	return err
}

func lock(t *testing.T, l zklock.Locker) *zklock.Hold {
	t.Helper()
	held, err := l.Lock(within(t, patience))
	require.NoError(t, err)
	return held
}

func await[T any](t *testing.T, c <-chan T) T {
	t.Helper()
	select {
	case v := <-c:
		return v
	case <-time.After(patience):
		require.FailNow(t, "still waiting")
		panic("unreachable")
	}
}

func eventually(t *testing.T, condition func(*assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, condition, patience, 10*time.Millisecond)
}

// awaitGone waits until the server has no node at path.
func awaitGone(t *testing.T, path string) {
	t.Helper()
	eventually(t, func(c *assert.CollectT) {
		exists, err := server.Exists(path)
		require.NoError(c, err)
		assert.False(c, exists, path)
	})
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
	event := await(t, events)
	require.Equal(t, state, event.State, "%+v", event)
	return event
}

// until drops events up to the first that is state, and returns that.
func (events connectionEvents) until(t *testing.T, state zklock.ConnectionState) zklock.ConnectionEvent {
	t.Helper()
	for {
		if event := await(t, events); event.State == state {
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
	eventually(t, func(c *assert.CollectT) { assert.Regexp(c, pattern, b.String()) })
}
