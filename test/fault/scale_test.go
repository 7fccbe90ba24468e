package fault

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
	"github.com/zklock/zklock/zklocktest"
)

// The tests in this file load the machine, so they run alone.

// inBulk runs work for 0 to n-1, many at a time.
func inBulk(t *testing.T, n int, work func(ctx context.Context, i int) error) {
	t.Helper()
	const width = 512
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	workers, ctx := errgroup.WithContext(ctx)
	var next atomic.Int64
	for range min(width, n) {
		workers.Go(func() error {
			for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
				if err := work(ctx, i); err != nil {
					return err
				}
			}
			return nil
		})
	}
	require.NoError(t, workers.Wait())
}

// keyed returns the lock for the ith key below root. The types take turns.
func keyed(p *party, root string, i int) zklock.Locker {
	return typeOfKey(i).New(p.Client, keyPath(root, i))
}

func typeOfKey(i int) testbed.LockType { return testbed.LockTypes[i%len(testbed.LockTypes)] }

func keyPath(root string, i int) string { return fmt.Sprintf("%s/sku-%d", root, i) }

func liveHeap() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc) //nolint:gosec // far below the limit
}

func TestManyKeysLeaveNoNodesAndNoMemory(t *testing.T) {
	const keys, warmUp = 100_000, 2_000
	const slack = 16 * keys // bytes; less than anything that could be kept per key
	tree, p := standaloneTree(t), direct(t)
	sweep := func(n int) {
		root := testbed.NewPath()
		inBulk(t, n, func(ctx context.Context, i int) error {
			if err := testbed.Pass(ctx, keyed(p, root, i)); err != nil || typeOfKey(i).Name != testbed.SharedSemaphore.Name {
				return err
			}
			// A limit is its user's to remove, and the client keeps its watch on it until then.
			return tree.Delete(testbed.LimitPath(keyPath(root, i)), -1)
		})
		testbed.Await(t, "every node and directory to go", func() bool { return !tree.Has(root) })
	}
	sweep(warmUp) // buffers reach their size
	before := liveHeap()
	sweep(keys)
	t.Logf("the heap grew by %d bytes", liveHeap()-before)
	testbed.Await(t, "the memory to return", func() bool { return liveHeap()-before < slack })
}

func TestOneClientHoldsTenThousandLocks(t *testing.T) {
	const locks = 10_000
	tree, p, other, root := standaloneTree(t), direct(t), direct(t), testbed.NewPath()
	holds := make([]*zklock.Hold, locks)
	inBulk(t, locks, func(ctx context.Context, i int) (err error) {
		holds[i], err = keyed(p, root, i).Lock(ctx)
		return err
	})
	for i := 0; i < locks; i += 97 { // coprime with the number of types
		_, err := typeOfKey(i).Rival(other.Client, keyPath(root, i), zklock.WithMaxWait(0)).Lock(t.Context())
		require.ErrorIs(t, err, zklock.ErrLocked)
	}
	inBulk(t, locks, func(_ context.Context, i int) error { return holds[i].Unlock() })
	testbed.Await(t, "every node and directory to go", func() bool { return !tree.Has(root) })
}

func TestClientPastItsNodeLimitHarmsNobody(t *testing.T) {
	const locks = 30_000
	e := takeEnsemble(t)
	tree, root := testbed.Real(e.Addr(e.leader)).Tree(t), testbed.NewPath()
	greedy, bystander := connect(t, e.Servers(), longTimeout), connect(t, e.Servers(), longTimeout)
	own, others := duels(t, tree, greedy, bystander), duels(t, tree, bystander, greedy)

	padding := strings.Repeat("x", zklock.MaxNodeBytes/locks)
	path := func(i int) string { return fmt.Sprintf("%s/%s%05d", root, padding, i) }
	holds := make([]*zklock.Hold, locks)
	var granted atomic.Int64
	inBulk(t, locks, func(ctx context.Context, i int) (err error) {
		if holds[i], err = greedy.Mutex(path(i)).Lock(ctx); err == nil {
			granted.Add(1)
		} else if !errors.Is(err, zklock.ErrTooLarge) {
			return err
		}
		return nil
	})
	const nameBytes = 61
	require.InEpsilon(t, zklock.MaxNodeBytes/(len(path(0))+nameBytes), granted.Load(), 0.02, "the limit is not the stated one")
	for _, kind := range testbed.LockTypes {
		at := newArena(t, tree, kind).start(kind.New(greedy.Client, path(0)+padding))
		require.ErrorIs(t, testbed.Within(t, promptly, at.Result), zklock.ErrTooLarge, kind.Name)
	}
	for _, d := range own {
		holds = append(holds, d.hold)
	}
	for _, hold := range holds {
		if hold != nil {
			require.NoError(t, hold.Err())
		}
	}

	require.NoError(t, greedy.Close())
	for _, d := range own {
		d.rival.Pass()
	}
	for _, d := range others {
		require.NoError(t, d.hold.Unlock(), d.kind.Name)
	}
	e.requireServing(t)
	require.Zero(t, bystander.disconnects.Load(), "a server went down")
	// A directory can be removed only once its node is gone.
	inBulk(t, locks, func(_ context.Context, i int) error {
		if holds[i] == nil {
			return nil
		}
		return tree.RemoveIfThere(path(i))
	})
}

func TestRequestsPerHandOverDoNotGrowWithTheQueue(t *testing.T) {
	const few, many = 25, 500
	tree, holder, link := standaloneTree(t), direct(t), newLink(t, oneServer.get(t))
	waiters := make([]*party, many)
	for i := range waiters {
		waiters[i] = connect(t, link.Servers(), longTimeout)
	}
	t.Cleanup(func() { // together, since each Close takes a few round trips
		var closing errgroup.Group
		for _, p := range waiters {
			closing.Go(p.Close)
		}
		require.NoError(t, closing.Wait())
	})
	for _, kind := range testbed.LockTypes {
		t.Run(kind.Name, func(t *testing.T) {
			short := requestsPerHandOver(t, newArena(t, tree, kind), holder, link, waiters[:few])
			long := requestsPerHandOver(t, newArena(t, tree, kind), holder, link, waiters)
			t.Logf("%.1f requests per hand-over with %d waiters, %.1f with %d", short, few, long, many)
			require.Less(t, long, 2*short) // a herd would make it 20 times
		})
	}
}

// requestsPerHandOver queues the waiters, lets them all through, and counts their
// requests about the arena meanwhile.
func requestsPerHandOver(t *testing.T, a *arena, holder *party, link *zklocktest.Link, waiters []*party) float64 {
	t.Helper()
	var requests, watching atomic.Int64
	link.Observe(func(r zklocktest.Request) {
		if strings.HasPrefix(r.Ops[0].Path+"/", a.path+"/") {
			requests.Add(1)
			if watches(r) {
				watching.Add(1)
			}
		}
	})
	hold := a.challenge(holder).Granted()
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	var passing errgroup.Group
	for i, p := range waiters {
		newLock := []testbed.NewLocker{a.kind.New, a.kind.Rival}[i%2] // readers alone would enter together
		passing.Go(func() error { return testbed.Pass(ctx, newLock(p.Client, a.path)) })
		testbed.Await(t, "the waiter's watch", func() bool { return watching.Load() > int64(i) })
	}
	requests.Store(0)
	require.NoError(t, hold.Unlock())
	require.NoError(t, passing.Wait())
	return float64(requests.Load()) / float64(len(waiters))
}
