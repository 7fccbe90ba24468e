package lease

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock/zklocktest"
)

// Behind an observer master, news of a client reaches the leader in two hops.
func TestClientBehindAnObserverMasterIsToldFirst(t *testing.T) {
	t.Parallel()
	const observer = 3
	e := zklocktest.Start(t, zklocktest.WithServers(3), zklocktest.WithObservers(1), zklocktest.WithObserverMasters(),
		zklocktest.WithTickTime(stockTick))

	// roles starts the observer afresh, since a server may still be about to give up on a stalled link.
	roles := func(t *testing.T) (leader, master int) {
		t.Helper()
		require.NoError(t, e.Restart(observer))
		for i := range e.Size() {
			require.NoError(t, e.AwaitServing(i))
		}
		leader, err := e.Leader()
		require.NoError(t, err)
		master, err = e.ObserverMaster(observer)
		require.NoError(t, err)
		require.NotEqual(t, leader, master)
		return leader, master
	}

	t.Run("a holder whose master loses the leader", func(t *testing.T) {
		leader, master := roles(t)
		link, err := e.NewLink()
		require.NoError(t, err)
		path, rival := lockPath(t, e), connectToLeader(t, e)
		hold := lock(t, connect(t, link.Addr(observer)), path)

		var beats atomic.Int32
		link.Observe(func(zklocktest.Request) { beats.Add(1) })
		select {
		case <-hold.Context().Done():
			t.Fatalf("a false alarm: %v", hold.Err())
		case <-time.After(timeout): // by when the lease rests on reports alone
		}
		assert.Greater(t, beats.Load(), int32(24), "the client beats as for one hop, so it has not noticed the observer")

		// The observer finds another master at about the time of the expiry. A session that came
		// back that way would keep its lost node.
		context.AfterFunc(hold.Context(), func() { link.Cut() })
		defer e.Heal()
		e.StallBetween(leader, master)
		e.StallBetween(master, leader)
		lock(t, rival, path)
		assertTold(t, hold)
	})
	t.Run("a stall turns between the leader and the master", func(t *testing.T) {
		leader, master := roles(t)
		lockAsAStallTurns(t, e, e.Addr(observer), leader, master)
	})
	t.Run("a stall turns between the master and the observer", func(t *testing.T) {
		_, master := roles(t)
		lockAsAStallTurns(t, e, e.Addr(observer), master, observer)
	})
}
