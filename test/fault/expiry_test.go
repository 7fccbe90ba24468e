package fault

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
	"github.com/zklock/zklock/zklocktest"
)

func TestExpiredHolderLosesTheLockAndCanLockAgain(t *testing.T) {
	eachArena(t, func(t *testing.T, a *arena) {
		holder, link := linked(t, longTimeout)
		d := a.duel(holder, direct(t))

		a.excuse()
		require.NoError(t, link.Expire())
		successor := d.rival.Granted()
		testbed.RequireLost(t, d.hold)
		require.ErrorIs(t, d.hold.Unlock(), zklock.ErrLost)

		again := a.queued(holder, a.lock(holder))
		require.NoError(t, successor.Unlock())
		again.Pass()
		require.EqualValues(t, 1, holder.expiries.Load())
		a.awaitEmpty()
	})
}

func TestWaiterWhoseNodeIsDeletedQueuesAgain(t *testing.T) {
	eachArena(t, func(t *testing.T, a *arena) {
		displaceWaiter(t, a, func(waiter *party, _ *zklocktest.Link) {
			for _, node := range a.nodesOf(waiter) {
				require.NoError(t, a.tree.RemoveIfThere(node))
			}
		})
	})
}

func TestWaiterWhoseSessionExpiresQueuesAgain(t *testing.T) {
	eachArena(t, func(t *testing.T, a *arena) {
		displaceWaiter(t, a, func(_ *party, link *zklocktest.Link) { require.NoError(t, link.Expire()) })
	})
}

// displaceWaiter takes the place of the first of two waiters from it.
func displaceWaiter(t *testing.T, a *arena, displace func(*party, *zklocktest.Link)) {
	t.Helper()
	waiter, link := linked(t, longTimeout)
	last := direct(t)
	hold := a.challenge(direct(t)).Granted()
	displaced := a.parked(waiter, link)
	behind := a.queued(last, a.challenge(last))

	// The waiter hears nothing until the other has moved up. A semaphore's would
	// otherwise race it for the permit.
	link.Stall(zklocktest.ToClient)
	displace(waiter, link)
	require.NoError(t, hold.Unlock())
	hold = behind.Granted()
	link.Heal()

	a.queued(waiter, displaced)
	require.NoError(t, hold.Unlock())
	displaced.Pass()
	a.awaitEmpty()
}

func TestStaleUnlockSparesTheNodeWithTheSameNumber(t *testing.T) {
	eachArena(t, func(t *testing.T, a *arena) {
		const first = `\D0000000000$`
		stale, link := linked(t, shortTimeout)
		old := a.lock(stale).Granted()
		require.Regexp(t, first, slices.Min(a.awaitOneHolder(stale)))

		link.Stall(zklocktest.BothWays)
		a.awaitEmpty()
		for _, dir := range slices.Backward(a.tree.Nodes(a.kind.Paths(a.path)...)) {
			require.NoError(t, a.tree.RemoveIfThere(dir))
		}
		successor := direct(t)
		hold := a.lock(successor).Granted()
		nodes := a.awaitOneHolder(successor)
		require.Regexp(t, first, slices.Min(nodes))

		link.Heal()
		require.ErrorIs(t, old.Unlock(), zklock.ErrLost)
		testbed.Await(t, "news of the expiry", func() bool { return stale.expiries.Load() > 0 })
		stale.ping(t)
		require.ElementsMatch(t, nodes, a.nodesOf(successor))
		require.NoError(t, hold.Unlock())
	})
}
