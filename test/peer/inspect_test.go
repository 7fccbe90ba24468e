package peer

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
)

func TestRevokeReachesCurator(t *testing.T) {
	eachPair(t, []pair{
		{mutex, curatorMutex},
		{writer, curatorWriter},
		{writer, curatorReader},
	}, func(t *testing.T, path string, p pair) {
		holder := as[handle](t, p.peer.open(t, path))
		require.NoError(t, holder.call("make-revocable"))
		require.NoError(t, holder.acquire())
		next := queued(t, p.ours, path)

		require.NoError(t, client.Revoke(t.Context(), path))
		require.NoError(t, holder.call("await-revocation"))
		contenders, err := client.Contenders(t.Context(), path)
		require.NoError(t, err)
		require.Len(t, contenders, 2)
		assert.True(t, contenders[0].Revoked)
		assert.False(t, contenders[1].Revoked)
		next.staysOut(t)

		require.NoError(t, holder.release())
		next.entersAndLeaves(t)
	})
}

func TestCuratorRevokesOurHold(t *testing.T) {
	eachPair(t, []pair{
		{mutex, curatorMutex},
		{mutexWithKazoo, curatorMutex},
		{writer, curatorWriter},
		{reader, curatorReader},
	}, func(t *testing.T, path string, p pair) {
		holder := as[*ourLock](t, held(t, p.ours, path))
		select {
		case <-holder.hold.Revoked():
			require.FailNow(t, "revoked before anyone asked")
		case <-time.After(standstill):
		}

		require.NoError(t, as[handle](t, p.peer.open(t, path)).call("revoke-first"))
		await(t, holder.hold.Revoked())
		require.NoError(t, holder.release(), "a revocation is a request, not a loss")
	})
}

func TestContendersAndBreakOnPeersNodes(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct {
		pair
		owner string
		mode  zklock.Mode
	}{
		{pair{mutex, curatorMutex}, curatorOwner, zklock.ModeExclusive},
		{pair{writer, curatorWriter}, curatorOwner, zklock.ModeExclusive},
		{pair{writer, curatorReader}, curatorOwner, zklock.ModeShared},
		{pair{semaphore(1), curatorSemaphore(1)}, curatorOwner, zklock.ModePermit},
		{pair{mutexWithKazoo, kazooLock}, kazooOwner, zklock.ModeExclusive},
		{pair{writerWithKazoo, kazooReader}, kazooOwner, zklock.ModeShared},
		{pair{mutex, zkLock}, zkLockOwner, zklock.ModeExclusive},
	} {
		t.Run(tt.peer.name, func(t *testing.T) {
			path := newPath(t)
			held(t, tt.peer, path)
			next := queued(t, tt.ours, path)

			contenders, err := client.Contenders(t.Context(), path)
			require.NoError(t, err)
			require.Len(t, contenders, 2)
			_, stat, err := conn.Get(contenders[0].Node)
			require.NoError(t, err)
			assert.Equal(t, tt.owner, contenders[0].Owner)
			assert.Equal(t, tt.mode, contenders[0].Mode)
			assert.Equal(t, stat.Ctime, contenders[0].Since.UnixMilli())
			assert.True(t, contenders[0].Holding)
			assert.False(t, contenders[1].Holding)

			require.NoError(t, client.Break(t.Context(), path))
			next.entersAndLeaves(t)
			exists, _, err := conn.Exists(contenders[0].Node)
			require.NoError(t, err)
			assert.False(t, exists)
		})
	}
}

func TestBreakSparesWaitingPeers(t *testing.T) {
	eachPair(t, []pair{
		{mutex, curatorMutex},
		{semaphore(1), curatorSemaphore(1)},
		{mutexWithKazoo, kazooLock},
		{mutex, zkLock},
	}, func(t *testing.T, path string, p pair) {
		holder := as[*ourLock](t, held(t, p.ours, path))
		next := queued(t, p.peer, path)

		require.NoError(t, client.Break(t.Context(), path))
		require.NoError(t, await(t, next.entered))
		await(t, holder.hold.Context().Done())
		require.ErrorIs(t, holder.release(), zklock.ErrLost)

		contenders, err := client.Contenders(t.Context(), path)
		require.NoError(t, err)
		require.Len(t, contenders, 1)
		assert.True(t, contenders[0].Holding)
		require.NoError(t, next.release())
	})
}
