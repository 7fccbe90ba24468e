package peer

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
)

// standstill is how long a queued contender is watched to see that it stays out.
const standstill = 100 * time.Millisecond

// newPath marks t as parallel and returns a lock path that no other test uses.
func newPath(t *testing.T) string {
	t.Helper()
	if testing.Short() {
		t.Skip("needs a ZooKeeper server")
	}
	t.Parallel()
	return testbed.NewPath()
}

// held returns a contender that holds path.
func held(t *testing.T, r recipe, path string) lock {
	t.Helper()
	l := r.open(t, path)
	require.NoError(t, start(t, l).Result(), r.name)
	return l
}

// as returns v as the type that the test knows it to have.
func as[T any](t *testing.T, v any) T {
	t.Helper()
	typed, ok := v.(T)
	require.True(t, ok, "unexpected type %T", v)
	return typed
}

// A waiter is a contender that is acquiring in the background.
type waiter struct {
	lock
	*testbed.Waiter
}

func start(t *testing.T, l lock) waiter {
	return waiter{l, testbed.Start(t.Context(), t, func(ctx context.Context) (*zklock.Hold, error) { return nil, l.acquire(ctx) })}
}

// queued starts a contender for path and requires that it queues and stays out.
func queued(t *testing.T, r recipe, path string) waiter {
	t.Helper()
	tree := server.Tree(t)
	defer tree.Close()
	before := tree.Ephemerals(items(path)...)
	w := start(t, r.open(t, path))
	testbed.Await(t, "a node of "+r.name, func() bool {
		isNew := func(node string) bool { return !slices.Contains(before, node) }
		return testbed.Closed(w.Done) || slices.ContainsFunc(tree.Ephemerals(items(path)...), isNew)
	})
	w.staysOut(t)
	return w
}

func (w waiter) staysOut(t *testing.T) {
	t.Helper()
	testbed.StaysOut(t, standstill, w.Waiter)
}

func (w waiter) entersAndLeaves(t *testing.T) {
	t.Helper()
	require.NoError(t, w.Result())
	require.NoError(t, w.release())
}

func contenders(t *testing.T, path string) []zklock.Contender {
	t.Helper()
	line, err := client.Contenders(t.Context(), path)
	require.NoError(t, err)
	return line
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
	// kazoo 2.8.0's reader enters only while no writer queues, so beside it those ahead slow down.
	makeRoom := slices.ContainsFunc(workers, func(w worker) bool { _, ok := w.lock.(requeueing); return ok })
	group, ctx := errgroup.WithContext(testbed.Context(t, testbed.Patience))
	for _, w := range workers {
		group.Go(func() error {
			for turn := 1; behind.Load() > 0; turn++ {
				if err := errors.Join(ctx.Err(), w.turn(ctx)); err != nil {
					return err
				}
				if turn == turns {
					behind.Add(-1)
				}
				if makeRoom {
					time.Sleep(time.Duration(turn-turns) * pause)
				}
			}
			return nil
		})
	}
	require.NoError(t, group.Wait())
}

func (w worker) turn(ctx context.Context) error {
	if err := w.acquire(ctx); err != nil {
		return err
	}
	w.work()
	return w.release()
}

// A pool is what a semaphore guards. It fails the test if more than limit permits are in use.
type pool struct {
	limit int
	inUse atomic.Int64
}

func (p *pool) worker(t *testing.T, r recipe, path string, permits int64) worker {
	t.Helper()
	return worker{r.open(t, path), func() {
		assert.LessOrEqual(t, p.inUse.Add(permits), int64(p.limit))
		time.Sleep(3 * pause)
		p.inUse.Add(-permits)
	}}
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
	if r.name == kazooReader.name && kazoo.before("2.9") {
		l = requeueing{as[handle](t, l)} // See TestKazooReadLockAndALaterWriter.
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
