package peer

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
)

// The tables in this file are the tables of docs/migrating.md.

type pair struct{ ours, peer recipe }

func eachPair(t *testing.T, pairs []pair, test func(t *testing.T, path string, p pair)) {
	t.Helper()
	t.Parallel()
	for _, p := range pairs {
		t.Run(p.ours.name+" and "+p.peer.name, func(t *testing.T) { test(t, newPath(t), p) })
	}
}

func TestPairsThatExcludeEachOther(t *testing.T) {
	eachPair(t, []pair{
		{mutex, curatorMutex},
		{reentrantMutex, curatorMutex},
		{all, onLastItem(curatorMutex)},
		{all, curatorMultiLock},
		{onLastItem(mutex), curatorMultiLock},
		{writer, curatorWriter},
		{writer, curatorReader},
		{reader, curatorWriter},
		{writerWithKazoo, curatorReader},
		{readerWithKazoo, curatorWriter},
		{semaphore(1), curatorSemaphore(1)},
		{semaphore(1), curatorSemaphoreMutex},
		{sharedSemaphore(1), curatorSharedSemaphore(1)},
		{election, curatorLatch},
		{mutex, curatorSelector},

		{mutexWithKazoo, kazooLock},
		{mutexWithKazoo, kazooWriter},
		{mutexWithKazoo, kazooReader},
		{reentrantMutexWithKazoo, kazooLock},
		{allWithKazoo, onLastItem(kazooLock)},
		{writerWithKazoo, kazooLock},
		{writerWithKazoo, kazooWriter},
		{writerWithKazoo, kazooReader},
		{readerWithKazoo, kazooWriter},

		{mutex, zkLock},
		{reentrantMutex, zkLock},
		{all, onLastItem(zkLock)},
		{writer, zkLock},
		{reader, zkLock},
	}, func(t *testing.T, path string, p pair) {
		requireWaitsFor(t, path, p.peer, p.ours)
		requireWaitsFor(t, path, p.ours, p.peer)

		var c counter
		contend(t, c.worker(t, p.ours, path), c.worker(t, p.ours, path), c.worker(t, p.peer, path), c.worker(t, p.peer, path))
		c.requireIntact(t)
	})
}

// Without this, the loop above would prove nothing.
func TestLoopLosesUpdatesWithoutExclusion(t *testing.T) {
	path := newPath(t)
	var c counter
	testbed.Await(t, "a lost update", func() bool {
		contend(t, c.worker(t, mutex, path+"/one"), c.worker(t, curatorMutex, path+"/another"))
		return c.value.Load() != c.updates.Load()
	})
}

func TestReadersShare(t *testing.T) {
	eachPair(t, []pair{
		{reader, curatorReader},
		{readerWithKazoo, kazooReader},
	}, func(t *testing.T, path string, p pair) {
		requireEntersBeside(t, path, p.peer, p.ours)
		requireEntersBeside(t, path, p.ours, p.peer)
	})
}

func TestPairsInWhichOursIsRefused(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct {
		pair
		remedy string
	}{
		{pair{mutex, kazooLock}, "WithKazoo"},
		{pair{reentrantMutex, kazooLock}, "WithKazoo"},
		{pair{all, onLastItem(kazooLock)}, "WithKazoo"},
		{pair{writer, kazooWriter}, "WithKazoo"},
		{pair{writer, kazooReader}, "WithKazoo"},
		{pair{reader, kazooWriter}, "WithKazoo"},
		{pair{reader, kazooReader}, "WithKazoo"},
		{pair{election, kazooLock}, "WithKazoo"},
		{pair{mutex, curatorLatch}, "Election"},
		{pair{mutexWithKazoo, curatorLatch}, "Election"},
		{pair{writer, curatorLatch}, "Election"},
		{pair{reader, curatorLatch}, "Election"},
		{pair{all, onLastItem(curatorLatch)}, "Election"},
		{pair{election, curatorSelector}, "Mutex"},
		{pair{election, curatorMutex}, "Mutex"},
	} {
		t.Run(tt.ours.name+" and "+tt.peer.name, func(t *testing.T) {
			path := newPath(t)
			peer, tree := held(t, tt.peer, path), server.Tree(t)
			ours := as[*ourLock](t, tt.ours.open(t, path))
			_, err := ours.locker.TryLock(t.Context())
			require.ErrorIs(t, err, zklock.ErrIncompatible)
			err = start(t, ours).Result()
			require.ErrorIs(t, err, zklock.ErrIncompatible)
			require.ErrorContains(t, err, tt.remedy)
			testbed.Await(t, "only the peer's node", func() bool { return len(tree.Ephemerals(items(path)...)) == 1 })

			require.NoError(t, peer.release())
			testbed.Await(t, "no node", func() bool { return len(tree.Ephemerals(items(path)...)) == 0 })
			requireEntersBeside(t, path, tt.peer, tt.ours) // A peer that comes later is in no listing of ours.
		})
	}
}

func TestPairsInWhichOnlyOursWaits(t *testing.T) {
	eachPair(t, []pair{
		{mutex, curatorWriter},
		{mutex, curatorReader},
		{writer, curatorMutex},
		{reader, curatorMutex},
		{readerWithKazoo, kazooLock},
	}, func(t *testing.T, path string, p pair) {
		requireWaitsFor(t, path, p.ours, p.peer)
		requireEntersBeside(t, path, p.peer, p.ours)
	})
}

func TestPairsInWhichNeitherWaits(t *testing.T) {
	eachPair(t, []pair{
		{mutex, curatorSemaphoreMutex},
		{mutex, curatorSemaphore(1)},
		{semaphore(1), curatorMutex},
		{semaphore(1), kazooLock},
	}, func(t *testing.T, path string, p pair) {
		requireEntersBeside(t, path, p.peer, p.ours)
		requireEntersBeside(t, path, p.ours, p.peer)
	})
}

func TestSemaphoreIgnoresKazooSemaphore(t *testing.T) {
	requireEntersBeside(t, newPath(t), semaphore(1), kazooSemaphore)
}

func TestSemaphoreAndZkLockCannotShareAPath(t *testing.T) {
	path := newPath(t)
	requireEntersBeside(t, path, semaphore(1), zkLock)

	holder := held(t, semaphore(1), path)
	require.ErrorContains(t, start(t, zkLock.open(t, path)).Result(), "invalid syntax")
	require.NoError(t, holder.release())
}

func TestWithKazooExcludesEveryPeerOnOnePath(t *testing.T) {
	path := newPath(t)
	peers := []recipe{curatorMutex, kazooLock, zkLock}

	holder := held(t, mutexWithKazoo, path)
	var waiters []waiter
	for _, peer := range peers {
		waiters = append(waiters, queued(t, peer, path))
	}
	for _, w := range waiters {
		w.staysOut(t)
	}
	require.NoError(t, holder.release())
	for _, w := range waiters {
		w.entersAndLeaves(t)
	}
	for _, peer := range peers {
		requireWaitsFor(t, path, mutexWithKazoo, peer)
	}

	// The peers do not all exclude each other, so each shares a counter with us alone.
	counters := make([]counter, len(peers))
	workers := []worker{{mutexWithKazoo.open(t, path), func() {
		for i := range counters {
			counters[i].increment()
		}
	}}}
	for i, peer := range peers {
		workers = append(workers, counters[i].worker(t, peer, path))
	}
	contend(t, workers...)
	for i := range counters {
		counters[i].requireIntact(t)
	}
}

func TestKazooIgnoresTheOtherPeers(t *testing.T) {
	path := newPath(t)
	requireEntersBeside(t, path, kazooLock, curatorMutex)
	requireEntersBeside(t, path, kazooLock, zkLock)
}
