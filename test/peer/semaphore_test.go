package peer

import (
	"context"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
)

func TestSemaphoreSharesItsLimitWithCurator(t *testing.T) {
	const limit = 3
	eachPair(t, []pair{
		{semaphore(limit), curatorSemaphore(limit)},
		{sharedSemaphore(limit), curatorSharedSemaphore(limit)},
	}, func(t *testing.T, path string, p pair) {
		first, second := held(t, p.ours, path), held(t, p.peer, path)
		requireWaitsFor(t, path, p.peer, p.ours)
		requireWaitsFor(t, path, p.ours, p.peer)
		require.NoError(t, first.release())
		require.NoError(t, second.release())

		permits := pool{limit: limit}
		var workers []worker
		for range limit {
			workers = append(workers, permits.worker(t, p.ours, path, 1), permits.worker(t, p.peer, path, 1))
		}
		contend(t, workers...)
	})
}

// Until someone makes the gate's directory, our callers pass it by and wait with their leases.
// Curator enters only when all leases together are within the limit, so none may come after its own.
func TestCuratorJoinsCallersThatSkippedTheGate(t *testing.T) {
	path := newPath(t)
	ours := elsewhere(testbed.SemaphoreOf(1))
	holder := held(t, ours, path)
	line := []waiter{queued(t, ours, path), queued(t, ours, path)}
	require.False(t, server.Tree(t).Has(path+"/locks"), "our callers used the gate")
	line = append(line, queued(t, curatorSemaphore(1), path), queued(t, ours, path), queued(t, curatorSemaphore(1), path))

	for i, next := range line {
		require.NoError(t, holder.release())
		require.NoError(t, next.Result())
		for _, later := range line[i+1:] {
			later.staysOut(t)
		}
		holder = next
	}
	require.NoError(t, holder.release())
}

func TestCuratorAndCallersThatSkipTheGateContend(t *testing.T) {
	t.Parallel()
	for _, limit := range []int{1, 2, 5} {
		t.Run("limit "+strconv.Itoa(limit), func(t *testing.T) {
			dir := newPath(t)
			// The two ways meet when the gate is made, so each round has a new path.
			for round := range 4 {
				path, permits := dir+"/"+strconv.Itoa(round), pool{limit: limit}
				workers := []worker{permits.worker(t, elsewhere(testbed.SemaphoreOf(limit)), path, 1)}
				for range limit + 1 {
					workers = append(workers, permits.worker(t, semaphore(limit), path, 1))
				}
				for range 2 {
					workers = append(workers, permits.worker(t, curatorSemaphore(limit), path, 1))
				}
				contend(t, workers...)
			}
		})
	}
}

func TestEitherSideMovesASharedLimit(t *testing.T) {
	t.Parallel()
	for name, set := range map[string]func(t *testing.T, path string, limit int){
		"SetLimit": func(t *testing.T, path string, limit int) {
			require.NoError(t, client.SetLimit(t.Context(), limitPath(path), limit))
		},
		"setCount": func(t *testing.T, path string, limit int) {
			as[handle](t, curatorSharedSemaphore(100).open(t, path)).must(t, "set-count", strconv.Itoa(limit))
		},
	} {
		t.Run(name, func(t *testing.T) {
			path := newPath(t)
			ours, theirs := sharedSemaphore(100), curatorSharedSemaphore(100)
			set(t, path, 0)
			first := queued(t, ours, path)
			second := queued(t, theirs, path)
			third := queued(t, ours, path)

			set(t, path, 2)
			require.NoError(t, first.Result())
			require.NoError(t, second.Result())
			third.staysOut(t)

			set(t, path, 1)
			limit, err := client.Limit(t.Context(), limitPath(path))
			require.NoError(t, err)
			assert.Equal(t, 1, limit)
			testbed.Await(t, "Curator to hear of the cut", func() bool { return as[handle](t, second.lock).must(t, "count") == "1" })
			assert.Equal(t, []string{ourOwner + " holds", curatorOwner + " holds", ourOwner + " waits"}, testbed.Describe(contenders(t, path)))

			require.NoError(t, first.release())
			third.staysOut(t)
			require.NoError(t, second.release())
			third.entersAndLeaves(t)
			requireWaitsFor(t, path, theirs, ours)
		})
	}
}

func TestWeightsCountOnBothSides(t *testing.T) {
	const limit = 4
	path := newPath(t)
	take := func(permits int) recipe { return semaphore(limit, zklock.WithPermits(permits)) }

	requireEntersBeside(t, path, curatorPermits(limit, 1), take(3))
	requireEntersBeside(t, path, take(1), curatorPermits(limit, 3))
	requireWaitsFor(t, path, curatorPermits(limit, 2), take(3))
	requireWaitsFor(t, path, take(2), curatorPermits(limit, 3))

	// While Curator waits for its second permit it keeps its first, which leaves room for our heaviest.
	permits := pool{limit: limit}
	contend(t, permits.worker(t, take(3), path, 3), permits.worker(t, take(2), path, 2),
		permits.worker(t, curatorPermits(limit, 2), path, 2), permits.worker(t, curatorPermits(limit, 1), path, 1))
}

// This is a fault of Curator's that the docs warn of: acquire(qty) queues again for each permit.
func TestCuratorsPartialHoldDeadlocksWithAHeavyCaller(t *testing.T) {
	const limit = 4
	path := newPath(t)
	holder := held(t, semaphore(limit, zklock.WithPermits(3)), path)
	theirs := queued(t, curatorPermits(limit, 3), path)
	tree := server.Tree(t)
	testbed.Await(t, "Curator to wait for its second permit", func() bool { return len(tree.Ephemerals(path+"/leases")) == 5 })
	heavy := queued(t, semaphore(limit, zklock.WithPermits(3)), path)

	require.NoError(t, holder.release())
	theirs.staysOut(t)
	heavy.staysOut(t)
	heavy.Cancel()
	heavy.FailsWith(context.Canceled)
	theirs.entersAndLeaves(t)
}
