package fault

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
	"github.com/zklock/zklock/zklocktest"
)

func TestCancelDuringACreateReturnsPromptlyAndLeavesNoNode(t *testing.T) {
	t.Parallel()
	tree := standaloneTree(t)
	testbed.Each(t, testbed.LockTypes, func(t *testing.T, kind testbed.LockType) {
		eachStep(t, "Create", func(t *testing.T, step int) bool {
			a := newArena(t, tree, kind)
			p, link := linked(t, longTimeout)
			trap := link.Trap(zklocktest.HoldBack, nth(step, creates))
			at := a.lock(p)
			testbed.Await(t, "the create or the lock", func() bool { return testbed.Closed(trap.Sprung()) || testbed.Closed(at.Done) })
			if !testbed.Closed(trap.Sprung()) {
				at.Pass()
				return false
			}

			at.Cancel()
			require.ErrorIs(t, testbed.Within(t, promptly, at.Result), context.Canceled)
			trap.Release()
			p.ping(t)
			require.Zero(t, p.disconnects.Load(), "the create did not get through")
			a.awaitEmpty()
			return true
		})
	})
}

func TestInterruptedSemaphoreWaiterLeaksNoPermit(t *testing.T) {
	t.Parallel()
	tree, other := standaloneTree(t), direct(t)
	for action, name := range actionNames {
		eachStep(t, name, func(t *testing.T, step int) bool {
			const limit = 3
			a := newArena(t, tree, testbed.Semaphore)
			takeAll := func() (holds []*zklock.Hold) {
				ctx, cancel := context.WithTimeout(t.Context(), testbed.Patience)
				defer cancel()
				for range limit {
					hold, err := other.Semaphore(a.path, limit).Lock(ctx)
					require.NoError(t, err)
					holds = append(holds, hold)
				}
				return holds
			}
			holds := takeAll()

			// The waiter queues, and gets a permit, unless the fault comes first.
			p, link := linked(t, longTimeout)
			trap := link.Trap(action, nth(step, notPing))
			at := a.start(p.Semaphore(a.path, limit))
			testbed.Await(t, "the fault or the waiter's lease", func() bool {
				return testbed.Closed(trap.Sprung()) || len(a.nodesOf(p)) > 0
			})
			require.NoError(t, holds[0].Unlock())
			testbed.Await(t, "the fault or the permit", func() bool { return testbed.Closed(trap.Sprung()) || testbed.Closed(at.Done) })
			at.Cancel()
			testbed.Receive(t, at.Done, "Lock to return")
			reached := !trap.Release()
			if reached {
				testbed.Receive(t, trap.Sprung(), "the fault")
			}
			link.Heal()
			if at.Err == nil {
				at.Pass()
			} else {
				require.ErrorIs(t, at.Err, context.Canceled)
			}
			p.ping(t)

			unlockAll(t, holds[1:])
			unlockAll(t, takeAll())
			a.awaitEmpty()
			require.Zero(t, p.expiries.Load())
			return reached
		})
	}
}

func unlockAll(t *testing.T, holds []*zklock.Hold) {
	t.Helper()
	for _, hold := range holds {
		require.NoError(t, hold.Unlock())
	}
}
