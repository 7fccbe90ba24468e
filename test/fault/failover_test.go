package fault

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock/internal/testbed"
)

// requireNoFalseAlarm lines up a holder and two waiters per lock type, runs the
// fault, and checks that each has the very nodes that it had before.
func requireNoFalseAlarm(t *testing.T, e ensemble, join func() *party, fault func()) {
	t.Helper()
	holder, first, second := join(), join(), join()
	tree := testbed.Real(e.Addr(e.leader)).Tree(t)
	held := duels(t, tree, holder, first)
	var last []*testbed.Waiter
	var before []map[int64][]string
	for _, d := range held {
		last = append(last, d.queued(second, d.lock(second)))
		before = append(before, d.nodes())
	}

	tree.Close()
	fault()

	for _, p := range []*party{holder, first, second} {
		p.ping(t)
		require.NotZero(t, p.disconnects.Load(), "the fault missed a client")
		require.Zero(t, p.expiries.Load())
	}
	tree = testbed.Real(e.Addr(e.leader)).Tree(t)
	for i, d := range held {
		require.NoError(t, d.hold.Err(), d.kind.Name)
		d.tree = tree
		after := d.nodes()
		for _, waiter := range []*party{first, second} {
			require.Subset(t, after[waiter.session.Load()], before[i][waiter.session.Load()], d.kind.Name)
		}
		require.NoError(t, d.hold.Unlock(), d.kind.Name)
		hold := d.rival.Granted()
		require.False(t, testbed.Closed(last[i].Done), "%s: the second waiter overtook the first", d.kind.Name)
		require.NoError(t, hold.Unlock())
		last[i].Pass()
	}
}

func TestLeaderCrashAndRollingRestartCostNoLock(t *testing.T) {
	t.Parallel()
	const timeout = 30 * time.Second // the default
	e := takeEnsemble(t)
	requireNoFalseAlarm(t, e, func() *party { return connect(t, e.Servers(), timeout) }, func() {
		stranded := connect(t, e.Addr(e.leader), longTimeout)
		require.NoError(t, e.Kill(e.leader))
		// Meanwhile, a client that knows only the stopped server keeps its deadlines.
		stranded.awaitDisconnect(t)
		t.Run("LockOnTheStoppedServer", func(t *testing.T) {
			testbed.Each(t, testbed.LockTypes, func(t *testing.T, kind testbed.LockType) {
				requireLockMeetsItsDeadline(t, kind.New(stranded.Client, testbed.NewPath()))
			})
		})
		connect(t, e.Servers(), longTimeout).ping(t) // the other two have a leader

		for _, server := range []int{e.leader, e.followers[0], e.followers[1]} {
			require.NoError(t, e.Restart(server))
			e.requireServing(t)
		}
	})
}

func TestSilentFollowerCostsNoLock(t *testing.T) {
	t.Parallel()
	const timeout = 2 * shortTimeout
	e := takeEnsemble(t)
	follower := e.followers[0]
	join := func() *party { // through the follower, with all servers known
		link := newLink(t, e.Ensemble)
		link.Cut(e.leader, e.followers[1])
		defer link.Heal()
		return connect(t, link.Servers(), timeout)
	}
	requireNoFalseAlarm(t, e, join, func() {
		require.NoError(t, e.Pause(follower))
		time.Sleep(timeout * 6 / 10) // outlasts any lease that the follower gave
		require.NoError(t, e.Resume(follower))
	})
}
