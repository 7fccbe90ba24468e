package peer

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
)

// All joins every line at once, while Curator holds one path as it waits for the next.
func TestAllDoesNotDeadlockWithCuratorsSortedMultiLock(t *testing.T) {
	dir := newPath(t)
	counters := map[string]*counter{dir + "/a": {}, dir + "/b": {}, dir + "/c": {}}
	clients := []*zklock.Client{server.Connect(t), server.Connect(t)}
	var workers []worker
	for i, keys := range []string{"ab", "ac", "bc", "abc"} {
		var paths []string
		for _, key := range keys {
			paths = append(paths, dir+"/"+string(key))
		}
		work := func() {
			for _, path := range paths {
				counters[path].increment()
			}
		}
		workers = append(workers,
			worker{&ourLock{locker: clients[i%2].All(paths)}, work}, worker{openHandle(t, curator, "multi", paths...), work})
	}
	contend(t, workers...)
	for _, c := range counters {
		c.requireIntact(t)
	}
}

func TestAllGivesWayToCuratorHoldingItsFirstPath(t *testing.T) {
	path := newPath(t)
	blocker := held(t, curatorMutex, path)
	theirs := queued(t, curatorMultiLock, path)
	ours := queued(t, all, path) // Behind Curator on the first path, and ahead of it on the last.

	require.NoError(t, blocker.release())
	theirs.entersAndLeaves(t)
	ours.entersAndLeaves(t)
}
