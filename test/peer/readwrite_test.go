package peer

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
)

func TestDowngradeKeepsPeersWritersOut(t *testing.T) {
	eachPair(t, []pair{
		{writer, curatorWriter},
		{writerWithKazoo, kazooWriter},
	}, func(t *testing.T, path string, p pair) {
		write := as[*ourLock](t, held(t, p.ours, path))
		rival := queued(t, p.peer, path)

		read, err := as[*zklock.RWMutex](t, write.locker).RLock(write.hold.Context())
		require.NoError(t, err)
		require.NoError(t, write.release())
		rival.staysOut(t)

		require.NoError(t, read.Unlock())
		rival.entersAndLeaves(t)
	})
}

// Before 5.5 Curator's read node goes behind a queued writer's, a fault that the docs warn of.
func TestCuratorDowngradeAndAQueuedWriter(t *testing.T) {
	path := newPath(t)
	holder := as[handle](t, held(t, curatorWriter, path))
	rival := queued(t, writer, path)

	holder.must(t, "read-too")
	if curator.before("5.5") {
		holder.must(t, "stop-writing")
		rival.entersAndLeaves(t)
		require.NoError(t, holder.release())
		return
	}
	requireOneHolder := func(mode zklock.Mode) {
		line := contenders(t, path)
		require.Equal(t, []string{curatorOwner + " holds", ourOwner + " waits"}, testbed.Describe(line))
		assert.Equal(t, mode, line[0].Mode)
		rival.staysOut(t)
	}
	requireOneHolder(zklock.ModeExclusive)
	holder.must(t, "stop-writing")
	requireOneHolder(zklock.ModeShared)
	require.NoError(t, holder.release())
	rival.entersAndLeaves(t)
}

func TestBreakRemovesBothNodesOfCuratorsDowngrade(t *testing.T) {
	path := newPath(t)
	if curator.before("5.5") {
		t.Skip("nothing ties this Curator's read node to its write node")
	}
	as[handle](t, held(t, curatorWriter, path)).must(t, "read-too")
	rival := queued(t, writer, path)
	require.NoError(t, client.BreakContenders(t.Context(), contenders(t, path)[0]))
	rival.entersAndLeaves(t)
}

// Before 2.9 kazoo's reader and a later writer wait for each other until one of them gives up, a
// fault that the docs warn of.
func TestKazooReadLockAndALaterWriter(t *testing.T) {
	path := newPath(t)
	holder := held(t, writerWithKazoo, path)
	read := queued(t, kazooReader, path)
	later := queued(t, writerWithKazoo, path)

	require.NoError(t, holder.release())
	later.staysOut(t)
	if !kazoo.before("2.9") {
		read.entersAndLeaves(t)
		later.entersAndLeaves(t)
		return
	}
	read.staysOut(t)
	later.Cancel()
	later.FailsWith(context.Canceled)
	read.entersAndLeaves(t)
}
