package peer

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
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
	for deadline := time.Now().Add(patience); c.value.Load() == c.updates.Load(); {
		require.True(t, time.Now().Before(deadline), "no update was lost")
		contend(t, c.worker(t, mutex, path+"/one"), c.worker(t, curatorMutex, path+"/another"))
	}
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

func TestPairsInWhichOnlyOursWaits(t *testing.T) {
	eachPair(t, []pair{
		{mutex, curatorWriter},
		{mutex, curatorReader},
		{writer, curatorMutex},
		{reader, curatorMutex},
		{mutex, kazooLock},
		{writer, kazooWriter},
		{writer, kazooReader},
		{reader, kazooWriter},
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
	require.ErrorContains(t, await(t, start(zkLock.open(t, path))), "invalid syntax")
	require.NoError(t, holder.release())
}

func TestSemaphoreSharesItsLimitWithCurator(t *testing.T) {
	const limit = 3
	path := newPath(t)
	ours, theirs := semaphore(limit), curatorSemaphore(limit)

	first, second := held(t, ours, path), held(t, theirs, path)
	requireWaitsFor(t, path, theirs, ours)
	requireWaitsFor(t, path, ours, theirs)
	require.NoError(t, first.release())
	require.NoError(t, second.release())

	var inside atomic.Int64
	work := func() {
		assert.LessOrEqual(t, inside.Add(1), int64(limit))
		time.Sleep(10 * pause)
		inside.Add(-1)
	}
	var workers []worker
	for range limit {
		workers = append(workers, worker{ours.open(t, path), work}, worker{theirs.open(t, path), work})
	}
	contend(t, workers...)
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
