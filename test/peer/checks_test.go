package peer

import (
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
)

const (
	// patience bounds every wait for something that must happen.
	patience = time.Minute
	// standstill is how long a queued contender is watched to see that it stays out.
	standstill = 100 * time.Millisecond
)

var paths atomic.Int64

// newPath marks t as parallel and returns a lock path that no other test uses.
func newPath(t *testing.T) string {
	t.Helper()
	if testing.Short() {
		t.Skip("needs a ZooKeeper server")
	}
	t.Parallel()
	return fmt.Sprintf("/peers-%d", paths.Add(1))
}

// held returns a contender that holds path.
func held(t *testing.T, r recipe, path string) lock {
	t.Helper()
	l := r.open(t, path)
	require.NoError(t, await(t, start(l)), r.name)
	return l
}

// as returns v as the type that the test knows it to have.
func as[T any](t *testing.T, v any) T {
	t.Helper()
	typed, ok := v.(T)
	require.True(t, ok, "unexpected type %T", v)
	return typed
}

// start acquires l in the background.
func start(l lock) <-chan error {
	entered := make(chan error, 1)
	go func() { entered <- l.acquire() }()
	return entered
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

// A waiter is a contender that has a node in the queue and does not hold the lock.
type waiter struct {
	lock
	name    string
	entered <-chan error
}

// queued starts a contender for path and requires that it queues and stays out.
func queued(t *testing.T, r recipe, path string) waiter {
	t.Helper()
	before, err := ephemerals(path)
	require.NoError(t, err)
	l := r.open(t, path)
	w := waiter{l, r.name, start(l)}
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		now, err := ephemerals(path)
		require.NoError(c, err)
		assert.Greater(c, now, before)
	}, patience, 5*time.Millisecond, "%s made no node", r.name)
	w.staysOut(t)
	return w
}

func (w waiter) staysOut(t *testing.T) {
	t.Helper()
	select {
	case err := <-w.entered:
		require.FailNow(t, w.name+" did not wait", "its error: %v", err)
	case <-time.After(standstill):
	}
}

func (w waiter) entersAndLeaves(t *testing.T) {
	t.Helper()
	require.NoError(t, await(t, w.entered), w.name)
	require.NoError(t, w.release(), w.name)
}

// ephemerals counts the ephemeral nodes at and below path.
func ephemerals(path string) (int, error) {
	children, stat, err := conn.Children(path)
	switch {
	case errors.Is(err, zk.ErrNoNode):
		return 0, nil
	case err != nil:
		return 0, err
	case stat.EphemeralOwner != 0:
		return 1, nil
	}
	total := 0
	for _, child := range children {
		n, err := ephemerals(path + "/" + child)
		if err != nil {
			return 0, err
		}
		total += n
	}
	return total, nil
}

// requireWaitsFor shows that second stays out while first holds path, and enters afterwards.
func requireWaitsFor(t *testing.T, path string, second, first recipe) {
	t.Helper()
	holder := held(t, first, path)
	w := queued(t, second, path)
	require.NoError(t, holder.release())
	w.entersAndLeaves(t)
}

// requireEntersBeside shows that second gets path while first holds it.
func requireEntersBeside(t *testing.T, path string, second, first recipe) {
	t.Helper()
	holder := held(t, first, path)
	require.NoError(t, held(t, second, path).release())
	require.NoError(t, holder.release())
}

// A worker is a contender and what it does while it holds the lock.
type worker struct {
	lock
	work func()
}

// contend runs every worker in a loop until the slowest has had its share of turns, so that each
// of those turns is contended.
func contend(t *testing.T, workers ...worker) {
	t.Helper()
	const turns = 10
	var behind atomic.Int64
	behind.Store(int64(len(workers)))
	group, failed := errgroup.WithContext(t.Context())
	for _, w := range workers {
		group.Go(func() error {
			for turn := 1; behind.Load() > 0 && failed.Err() == nil; turn++ {
				if err := w.acquire(); err != nil {
					return err
				}
				w.work()
				if err := w.release(); err != nil {
					return err
				}
				if turn == turns {
					behind.Add(-1)
				}
				// Those ahead slow down, since kazoo 2.8.0's reader enters only while no writer queues.
				time.Sleep(time.Duration(turn-turns) * pause)
			}
			return nil
		})
	}
	done := make(chan error, 1)
	go func() { done <- group.Wait() }()
	require.NoError(t, await(t, done))
}

// A counter is right only if a lock guards it: it pauses between each read and what follows.
type counter struct {
	value, updates, unstableReads atomic.Int64
}

const pause = 2 * time.Millisecond

func (c *counter) increment() {
	read := c.value.Load()
	time.Sleep(pause)
	c.value.Store(read + 1)
	c.updates.Add(1)
}

func (c *counter) readTwice() {
	read := c.value.Load()
	time.Sleep(2 * pause)
	if c.value.Load() != read {
		c.unstableReads.Add(1)
	}
}

// worker returns a contender that reads the counter if r is shared and increments it otherwise.
func (c *counter) worker(t *testing.T, r recipe, path string) worker {
	t.Helper()
	l := r.open(t, path)
	if r.name == kazooReader.name {
		l = requeueing{as[handle](t, l)} // See TestKazooReadLockWaitsForLaterWriters.
	}
	if r.shared {
		return worker{l, c.readTwice}
	}
	return worker{l, c.increment}
}

func (c *counter) requireIntact(t *testing.T) {
	t.Helper()
	require.Equal(t, c.updates.Load(), c.value.Load(), "updates were lost")
	require.Zero(t, c.unstableReads.Load(), "the counter changed under a reader")
}
