package peer

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock/internal/testbed"
)

func TestBothSidesAgreeOnTheLeader(t *testing.T) {
	eachPair(t, []pair{
		{election, curatorLatch},
		{mutex, curatorSelector},
	}, func(t *testing.T, path string, p pair) {
		follower := as[handle](t, p.peer.open(t, path))
		requireLeader := func(want string) {
			assert.Equal(t, want, follower.must(t, "leader"))
			leader, err := client.Election(path).Leader(t.Context())
			require.NoError(t, err)
			assert.Equal(t, want, leader.Owner)
		}
		first := as[*ourLock](t, held(t, p.ours, path))
		second := queued(t, p.peer, path)
		third := queued(t, p.ours, path)
		requireLeader(ourOwner)

		require.NoError(t, client.Revoke(t.Context(), path))
		testbed.Await(t, "Curator to see a revoked leader's id again", func() bool { return follower.must(t, "leader") == ourOwner })
		require.NoError(t, first.release())
		require.NoError(t, second.Result())
		third.staysOut(t)
		requireLeader(curatorOwner)

		require.NoError(t, second.release())
		require.NoError(t, third.Result())
		requireLeader(ourOwner)
		assert.Greater(t, as[*ourLock](t, third.lock).hold.Token(), first.hold.Token())
		require.NoError(t, third.release())
	})
}
