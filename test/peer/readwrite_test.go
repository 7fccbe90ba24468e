package peer

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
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

// This is a fault of Curator 5.4.0 that the docs warn of: the read node goes behind the writer's.
func TestCuratorDowngradeLetsAQueuedWriterIn(t *testing.T) {
	path := newPath(t)
	holder := as[handle](t, held(t, curatorWriter, path))
	rival := queued(t, writer, path)

	require.NoError(t, holder.call("downgrade"))
	rival.entersAndLeaves(t)
	require.NoError(t, holder.release())
}

// This is a fault of kazoo 2.8.0 that the docs warn of: the reader and the later writer wait for
// each other until one of them gives up.
func TestKazooReadLockWaitsForLaterWriters(t *testing.T) {
	path := newPath(t)
	holder := held(t, writerWithKazoo, path)
	read := queued(t, kazooReader, path)

	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	later := queued(t, recipe{name: "the later writer", open: func(*testing.T, string) lock {
		return &ourLock{ctx: ctx, locker: client.RWMutex(path, zklock.WithKazoo())}
	}}, path)

	require.NoError(t, holder.release())
	read.staysOut(t)
	later.staysOut(t)

	giveUp()
	require.ErrorIs(t, await(t, later.entered), context.Canceled)
	read.entersAndLeaves(t)
}
