package peer

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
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

func TestLeaderSelectorFollowsARevokedLeader(t *testing.T) {
	path := newPath(t)
	leader := as[*ourLock](t, held(t, mutex, path))
	next := queued(t, curatorSelector, path)
	follower := as[handle](t, curatorSelector.open(t, path))

	require.NoError(t, client.Revoke(t.Context(), path))
	testbed.Receive(t, leader.hold.Revoked(), "the revocation")
	testbed.Await(t, "Curator to see the leader's id again", func() bool { return follower.must(t, "leader") == ourOwner })
	require.NoError(t, leader.release())
	next.entersAndLeaves(t)
}

// A LeaderLatch watches the node ahead just once, so after a change of its data it would never lead.
func TestRevokeIsRefusedWhereItWouldStrandALeaderLatch(t *testing.T) {
	t.Parallel()
	for _, first := range []recipe{election, curatorLatch} {
		t.Run("behind "+first.name, func(t *testing.T) {
			path := newPath(t)
			leader := held(t, first, path)
			next := queued(t, curatorLatch, path)

			require.ErrorIs(t, client.Revoke(t.Context(), path), zklock.ErrIncompatible)
			require.ErrorIs(t, client.RevokeContenders(t.Context(), contenders(t, path)[0]), zklock.ErrIncompatible)
			require.NoError(t, leader.release())
			next.entersAndLeaves(t)
		})
	}
}

func TestLeaderLatchSucceedsALeaderThatShutsDown(t *testing.T) {
	path := newPath(t)
	ours := server.Connect(t)
	leader := testbed.Lock(t, ours.Election(path))
	next := queued(t, curatorLatch, path)

	go func() {
		<-leader.Revoked()
		_ = leader.Unlock()
	}()
	require.NoError(t, ours.Shutdown(testbed.Context(t, testbed.Patience)))
	next.entersAndLeaves(t)
}
