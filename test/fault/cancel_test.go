package fault

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/zklocktest"
)

func TestCancelDuringACreateReturnsPromptlyAndLeavesNoNode(t *testing.T) {
	t.Parallel()
	tree := standaloneTree(t)
	eachType(t, func(t *testing.T, kind lockType) {
		eachStep(t, "Create", func(t *testing.T, step int) bool {
			a := newArena(t, tree, kind)
			p, link := linked(t, longTimeout)
			trap := link.Trap(zklocktest.HoldBack, nth(step, creates))
			at := a.lock(p)
			await(t, "the create or the lock", func() bool { return closed(trap.Sprung()) || closed(at.done) })
			if !closed(trap.Sprung()) {
				at.pass()
				return false
			}

			at.cancel()
			require.ErrorIs(t, within(t, promptly, at.result), context.Canceled)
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
			a := newArena(t, tree, semaphoreType)
			takeAll := func() (holds []*zklock.Hold) {
				ctx, cancel := context.WithTimeout(t.Context(), patience)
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
			await(t, "the fault or the waiter's lease", func() bool {
				return closed(trap.Sprung()) || len(a.nodesOf(p)) == 2
			})
			require.NoError(t, holds[0].Unlock())
			await(t, "the fault or the permit", func() bool { return closed(trap.Sprung()) || closed(at.done) })
			at.cancel()
			receive(t, at.done, "Lock to return")
			reached := !trap.Release()
			if reached {
				receive(t, trap.Sprung(), "the fault")
			}
			link.Heal()
			if at.err == nil {
				at.pass()
			} else {
				require.ErrorIs(t, at.err, context.Canceled)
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
