package peer

import (
	"iter"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
)

func TestRevokeReachesCurator(t *testing.T) {
	eachPair(t, []pair{
		{mutex, curatorMutex},
		{writer, curatorWriter},
		{writer, curatorReader},
	}, func(t *testing.T, path string, p pair) {
		holder := as[handle](t, p.peer.open(t, path))
		holder.must(t, "make-revocable")
		holder.must(t, "acquire")
		next := queued(t, p.ours, path)

		require.NoError(t, client.Revoke(t.Context(), path))
		holder.must(t, "await-revocation")
		line := contenders(t, path)
		require.Len(t, line, 2)
		assert.True(t, line[0].Revoked)
		assert.False(t, line[1].Revoked)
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
		{election, curatorLatch},
	}, func(t *testing.T, path string, p pair) {
		holder := as[*ourLock](t, held(t, p.ours, path))
		require.False(t, testbed.Closed(holder.hold.Revoked()), "revoked before anyone asked")

		revoker := as[handle](t, p.peer.open(t, path))
		revoker.must(t, "revoke-first")
		testbed.Receive(t, holder.hold.Revoked(), "the revocation")
		testbed.Await(t, "the owner to be back", func() bool { return contenders(t, path)[0].Owner == ourOwner })
		assert.Equal(t, []string{ourOwner + " holds, revoked"}, testbed.Describe(contenders(t, path)))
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
		{pair{election, curatorLatch}, curatorOwner, zklock.ModeExclusive},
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

			line := contenders(t, path)
			require.Len(t, line, 2)
			tree := server.Tree(t)
			_, stat, err := tree.Get(line[0].Node)
			require.NoError(t, err)
			assert.Equal(t, tt.owner, line[0].Owner)
			assert.Equal(t, tt.mode, line[0].Mode)
			assert.Equal(t, stat.Ctime, line[0].Since.UnixMilli())
			assert.Equal(t, stat.EphemeralOwner, line[0].SessionID)
			assert.True(t, line[0].Holding)
			assert.False(t, line[1].Holding)

			require.NoError(t, client.Break(t.Context(), path))
			next.entersAndLeaves(t)
			assert.False(t, tree.Has(line[0].Node))
		})
	}
}

func TestBreakSparesWaitingPeers(t *testing.T) {
	eachPair(t, []pair{
		{mutex, curatorMutex},
		{election, curatorLatch},
		{semaphore(1), curatorSemaphore(1)},
		{mutexWithKazoo, kazooLock},
		{mutex, zkLock},
	}, func(t *testing.T, path string, p pair) {
		holder := as[*ourLock](t, held(t, p.ours, path))
		next := queued(t, p.peer, path)

		require.NoError(t, client.Break(t.Context(), path))
		require.NoError(t, next.Result())
		testbed.RequireLost(t, holder.hold)
		require.ErrorIs(t, holder.release(), zklock.ErrLost)

		line := contenders(t, path)
		require.Len(t, line, 1)
		assert.True(t, line[0].Holding)
		require.NoError(t, next.release())
	})
}

func TestWatchFollowsPeers(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct {
		peer  recipe
		owner string
	}{
		{curatorMutex, curatorOwner}, {curatorWriter, curatorOwner}, {curatorSemaphore(1), curatorOwner},
		{curatorLatch, curatorOwner}, {kazooLock, kazooOwner}, {zkLock, zkLockOwner},
	} {
		t.Run(tt.peer.name, func(t *testing.T) {
			path := newPath(t)
			next, stop := iter.Pull2(client.Watch(testbed.Context(t, testbed.Patience), path))
			defer stop()
			sees := func(want ...string) {
				for seen := []string{"nothing yet"}; !slices.Equal(seen, want); {
					line, err, _ := next()
					require.NoError(t, err, "want %q, last saw %q", want, seen)
					seen = testbed.Describe(line)
				}
			}
			sees()
			first := held(t, tt.peer, path)
			second := queued(t, tt.peer, path)
			sees(tt.owner+" holds", tt.owner+" waits")
			require.NoError(t, first.release())
			sees(tt.owner + " holds")
			second.entersAndLeaves(t)
			sees()
		})
	}
}
