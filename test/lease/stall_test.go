package lease

import (
	"context"
	"fmt"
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
	stockTick = 2 * time.Second
	timeout   = 10 * time.Second
	patience  = 90 * time.Second
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A follower reports its clients only when its leader pings it. So the reads that it answers
// while it hears nothing prove nothing, even if a write then gets through.
func TestIdleClientOnAFollowerIsToldFirstWhenAStallTurns(t *testing.T) {
	t.Parallel()
	e := zklocktest.Start(t, zklocktest.WithServers(3), zklocktest.WithTickTime(stockTick))
	leader, err := e.Leader()
	require.NoError(t, err)
	follower := (leader + 1) % 3
	lockAsAStallTurns(t, e, e.Addr(follower), leader, follower)
}

// lockAsAStallTurns has a client idle at addr while nothing gets from the upper server to the
// lower. Just before its session can expire, it has time for one write, whose answer gets
// back while the lower server's reports do not.
func lockAsAStallTurns(t *testing.T, e *zklocktest.Ensemble, addr string, upper, lower int) {
	t.Helper()
	path := lockPath(t, e)
	idle, rival := connect(t, addr), connectToLeader(t, e)
	defer e.Heal()

	// The sleeps are the lengths of the faults.
	e.StallBetween(upper, lower)
	time.Sleep(timeout * 3 / 4)
	var held atomic.Pointer[zklock.Hold]
	var locking sync.WaitGroup
	defer locking.Wait()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	locking.Go(func() {
		if hold, err := idle.Mutex(path).Lock(ctx); err == nil {
			held.Store(hold)
		}
	})
	time.Sleep(timeout / 20)
	require.NoError(t, e.Pause(lower)) // or a report could slip through as the stall turns
	e.Heal()
	e.StallBetween(lower, upper)
	require.NoError(t, e.Resume(lower))
	time.Sleep(timeout / 20)
	e.StallBetween(upper, lower)

	lock(t, rival, path)
	if hold := held.Load(); hold != nil {
		assertTold(t, hold)
	} else {
		t.Log("the idle client was never granted the lock")
	}
}

// assertTold is for the moment at which a rival has been granted the lock.
func assertTold(t *testing.T, hold *zklock.Hold) {
	t.Helper()
	if hold.Context().Err() == nil {
		granted := time.Now()
		select {
		case <-hold.Context().Done():
		case <-time.After(timeout):
		}
		t.Errorf("two clients held the lock for %s", time.Since(granted))
	}
	assert.ErrorIs(t, context.Cause(hold.Context()), zklock.ErrLost)
}

var paths atomic.Int32

// lockPath returns a new directory that exists, so that joining its line takes one write.
func lockPath(t *testing.T, e *zklocktest.Ensemble) string {
	t.Helper()
	path := fmt.Sprint("/lock", paths.Add(1))
	require.NoError(t, e.Create(path, nil))
	return path
}

func connect(t *testing.T, addr string) *zklock.Client {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	client, err := zklock.Connect(ctx, addr, zklock.WithSessionTimeout(timeout))
	require.NoError(t, err)
	t.Cleanup(func() { _ = client.Close() }) // its server may be out of reach
	require.Equal(t, timeout, client.SessionTimeout())
	return client
}

func connectToLeader(t *testing.T, e *zklocktest.Ensemble) *zklock.Client {
	t.Helper()
	leader, err := e.Leader()
	require.NoError(t, err)
	return connect(t, e.Addr(leader))
}

// lock holds until the client closes.
func lock(t *testing.T, client *zklock.Client, path string) *zklock.Hold {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	hold, err := client.Mutex(path).Lock(ctx)
	require.NoError(t, err)
	return hold
}
