package fault

import (
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock/internal/testbed"
	"github.com/zklock/zklock/zklocktest"
)

// eachStep runs a subtest per request, from the first on, until one reports that
// there was no such request.
func eachStep(t *testing.T, name string, test func(t *testing.T, step int) (reached bool)) {
	t.Helper()
	for step, reached := 1, true; reached; step++ {
		reached = false
		t.Run(fmt.Sprintf("%s/%d", name, step), func(t *testing.T) {
			reached = test(t, step)
			require.True(t, reached || step > 1, "the fault never struck")
		})
	}
}

// cutAt cuts the link at a request and heals it, and does so again for each
// further step, counting from the last cut. stop returns the number of cuts.
func cutAt(link *zklocktest.Link, action zklocktest.Action, steps ...int) (stop func() int) {
	quit, cuts := make(chan struct{}), make(chan int, 1)
	trap := link.Trap(action, nth(steps[0], notPing))
	go func() {
		made := 0
		defer func() { cuts <- made }()
		for made < len(steps) {
			select {
			case <-trap.Sprung():
			case <-quit:
				if trap.Release() {
					return
				}
				<-trap.Sprung()
			}
			if made++; made < len(steps) {
				trap = link.Trap(action, nth(steps[made], notPing))
			}
			link.Heal()
		}
	}()
	return func() int {
		close(quit)
		return <-cuts
	}
}

// survivesCuts locks and unlocks through the cuts, behind holder unless that is
// nil, and reports whether the first cut was made.
func survivesCuts(t *testing.T, a *arena, holder *party, action zklocktest.Action, steps ...int) (reached bool) {
	t.Helper()
	p, link := linked(t, longTimeout)
	stop := sync.OnceValue(cutAt(link, action, steps...))
	defer stop()

	var at *testbed.Waiter
	if holder == nil {
		at = a.lock(p)
	} else {
		ahead := a.challenge(holder).Granted()
		at = a.queued(p, a.lock(p))
		require.NoError(t, ahead.Unlock())
	}
	hold := at.Granted()
	a.awaitOneHolder(p)
	require.NoError(t, hold.Unlock())
	p.ping(t)
	a.awaitEmpty()
	require.Zero(t, p.expiries.Load())
	return stop() > 0
}

// It loads the machine, so it runs alone.
func TestCutAtAnyRequestLeavesOneNodeOrNone(t *testing.T) {
	// A recovery reads the configuration, probes for multiRead, beats, writes its barrier and lists.
	const recoverySteps = 5
	tree, holder := standaloneTree(t), direct(t)
	testbed.Each(t, testbed.LockTypes, func(t *testing.T, kind testbed.LockType) {
		for _, action := range []zklocktest.Action{zklocktest.CutBefore, zklocktest.CutAfter} {
			name := actionNames[action]
			eachStep(t, name+"/Free", func(t *testing.T, step int) bool {
				return survivesCuts(t, newArena(t, tree, kind), nil, action, step)
			})
			eachStep(t, name+"/Held", func(t *testing.T, step int) bool {
				return survivesCuts(t, newArena(t, tree, kind), holder, action, step)
			})
			for again := 1; again <= recoverySteps; again++ {
				eachStep(t, fmt.Sprintf("%s/AgainAt%d", name, again), func(t *testing.T, step int) bool {
					return survivesCuts(t, newArena(t, tree, kind), nil, action, step, again)
				})
			}
		}
	})
}

func TestWaiterThatMissedTheReleaseEnters(t *testing.T) {
	eachArena(t, func(t *testing.T, a *arena) {
		p, link := linked(t, longTimeout)
		hold := a.challenge(direct(t)).Granted()
		waiter := a.parked(p, link)

		link.Cut()
		p.awaitDisconnect(t)
		require.NoError(t, hold.Unlock())
		link.Heal()
		waiter.Pass()
		require.Zero(t, p.expiries.Load())
	})
}

// It counts all the server's watches, so it runs alone.
func TestPredecessorGoneBeforeTheWatchLeavesNoWatch(t *testing.T) {
	tree := standaloneTree(t)
	for _, kind := range testbed.LockTypes {
		t.Run(kind.Name, func(t *testing.T) {
			a := newArena(t, tree, kind)
			p, link := linked(t, longTimeout)
			holder := direct(t)
			hold := a.challenge(holder).Granted()
			trap := link.Trap(zklocktest.HoldBack, a.watchesTheLine)
			waiter := a.lock(p)
			testbed.Receive(t, trap.Sprung(), "the watch")

			require.NoError(t, hold.Unlock())
			testbed.Await(t, "the holder's nodes to go", func() bool { return len(a.nodesOf(holder)) == 0 })
			trap.Release()
			waiter.Pass()
			if limitPath := testbed.LimitPath(a.path); a.tree.Has(limitPath) {
				a.tree.Remove(limitPath) // It stays, and so may a watch on it.
			}
			testbed.Await(t, "the watches to go", func() bool {
				count, err := oneServer.get(t).Metric(0, "zk_watch_count")
				require.NoError(t, err)
				return count == 0
			})
			require.Zero(t, p.disconnects.Load(), "a reconnect would clear a leaked watch")
		})
	}
}
