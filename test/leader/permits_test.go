package leader

import (
	"context"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
)

// A pool makes callers of a semaphore whose limit is settled.
type pool func(permits int) testbed.NewLocker

// onBothSemaphores runs test with a fixed limit and with a shared one, on both servers.
func onBothSemaphores(t *testing.T, limit int, test func(*env, pool)) {
	t.Helper()
	t.Parallel()
	for name, semaphore := range map[string]testbed.NewLocker{"fixed": testbed.SemaphoreOf(limit), "shared": sharedSemaphore(limit)} {
		t.Run(name, func(t *testing.T) {
			onBoth(t, func(e *env) {
				test(e, func(permits int) testbed.NewLocker { return semaphore.With(zklock.WithPermits(permits)) })
			})
		})
	}
}

func leases(e *env) []string { return e.Tree.Ephemerals(e.Path + "/leases") }

func TestPermitsAreTakenAllOrNone(t *testing.T) {
	onBothSemaphores(t, 4, func(e *env, take pool) {
		a, b := e.Client(), e.Client()
		held := e.Lock(take(3)(a, e.Path))
		e.Len(leases(e), 3, "peers count nodes")

		e.Busy(take(2)(b, e.Path))
		_ = e.Refused(e.Ctx, take(2)(b, e.Path, zklock.WithMaxWait(testbed.AWhile)).Lock, zklock.ErrLocked)
		testbed.Await(e.T, "the refused callers to keep nothing", func() bool { return len(e.Tree.Ephemerals(e.Path)) == 3 })
		e.Free(take(1)(b, e.Path))

		e.NoError(held.Unlock())
		e.Free(take(4)(b, e.Path))
	})
}

func TestLightCallerDoesNotOvertakeAHeavyOne(t *testing.T) {
	onBothSemaphores(t, 4, func(e *env, take pool) {
		a := e.Client()
		first, second := e.Lock(take(1)(a, e.Path)), e.Lock(take(1)(a, e.Path))
		heavy := e.Enqueue(e.Client(), take(4), "heavy")
		light := e.Enqueue(a, take(1), "light")
		e.Busy(take(1)(e.Client(), e.Path))

		e.NoError(first.Unlock())
		e.StillWaiting(heavy, light)
		e.NoError(second.Unlock())
		e.EnterInOrder(heavy, light)
	})
}

func TestHeavyCallerWhoGivesUpLetsTheNextIn(t *testing.T) {
	onBothSemaphores(t, 4, func(e *env, take pool) {
		e.Lock(take(2)(e.Client(), e.Path))
		heavy := e.Enqueue(e.Client(), take(3), "heavy")
		light := e.Enqueue(e.Client(), take(2), "light")
		e.StillWaiting(heavy, light)
		e.GiveUp(heavy)
		e.Within(testbed.Promptly, func() { light.Granted() })
	})
}

func TestOneHeavyReleaseAdmitsAllWhoFit(t *testing.T) {
	onBothSemaphores(t, 6, func(e *env, take pool) {
		held := e.Lock(take(6)(e.Client(), e.Path))
		var line []*testbed.Waiter
		for i, permits := range []int{1, 3, 2, 1} {
			line = append(line, e.Enqueue(e.Client(), take(permits), strconv.Itoa(i)))
		}
		e.NoError(held.Unlock())
		for _, fits := range line[:3] {
			e.Within(testbed.Promptly, func() { fits.Granted() })
		}
		e.StillWaiting(line[3])
		line[1].Pass()
		e.Within(testbed.Promptly, func() { line[3].Granted() })
	})
}

func TestMixedWeightsNeitherDeadlockNorStarveNorPassTheLimit(t *testing.T) {
	const limit, turns = 4, 10
	onBothSemaphores(t, limit, func(e *env, take pool) {
		clients := []*zklock.Client{e.Client(), e.Client(), e.Client()}
		weights := []int{1, 1, 1, 1, 1, 2, 3, 3, 4}
		var inside, behind atomic.Int64
		behind.Store(int64(len(weights)))
		testbed.Together(e.T, len(weights), func(i int) error {
			lock := take(weights[i])(clients[i%len(clients)], e.Path)
			// All go on until the slowest has had its turns.
			for turn := 1; behind.Load() > 0; turn++ {
				err := zklock.Do(e.Ctx, lock, func(context.Context, int64) error {
					assert.LessOrEqual(e.T, inside.Add(int64(weights[i])), int64(limit))
					time.Sleep(2 * time.Millisecond)
					inside.Add(-int64(weights[i]))
					return nil
				})
				if err != nil {
					return err
				}
				if turn == turns {
					behind.Add(-1)
				}
			}
			return nil
		})
	})
}

func TestWeightedCallerIsOneContender(t *testing.T) {
	onBothSemaphores(t, 4, func(e *env, take pool) {
		c := e.Client()
		held := e.Lock(take(3)(c, e.Path, zklock.WithOwner("a")))
		next := e.Enqueue(e.Client(), take(2), "b")
		testbed.Await(e.T, "the waiter's weight", func() bool { return contenders(e, c)[1].Permits == 2 })
		line := contenders(e, c)
		e.Equal([]string{"a holds", "b waits"}, testbed.Describe(line))
		e.Equal(3, line[0].Permits)
		e.Len(e.Tree.BySession(e.Path)[line[0].SessionID], 3)

		e.NoError(c.BreakContenders(e.Ctx, line[0]))
		next.Granted()
		testbed.RequireLost(e.T, held)
		e.Len(leases(e), 2)
	})
}

func TestLosingOnePermitLosesTheHold(t *testing.T) {
	onBothSemaphores(t, 3, func(e *env, take pool) {
		c := e.Client()
		for i := range 3 {
			held := e.Lock(take(3)(c, e.Path))
			e.Tree.Remove(slices.Sorted(slices.Values(leases(e)))[i])
			testbed.RequireLost(e.T, held)
			e.ErrorIs(held.Unlock(), zklock.ErrLost)
			e.AwaitNoTickets()
		}
	})
}

func TestContendersShowAFixedLimit(t *testing.T) {
	onBoth(t, func(e *env) {
		c := e.Client()
		held := e.Lock(c.Semaphore(e.Path, 7))
		holder := contenders(e, c)[0]
		e.Equal([]int{7, 1}, []int{holder.Limit, holder.Permits})
		e.NoError(held.Unlock())

		e.Lock(c.Mutex(e.Path))
		holder = contenders(e, c)[0]
		e.Equal([]int{0, 0}, []int{holder.Limit, holder.Permits})
	})
}

func TestPermitsThatCanNeverBeGrantedAreRefused(t *testing.T) {
	onBoth(t, func(e *env) {
		c := e.Client()
		for _, permits := range []int{-1, 0, 5} {
			err := e.RefusedUnsent(c, c.Semaphore(e.Path, 4, zklock.WithPermits(permits)), zklock.ErrInvalidLimit)
			e.ErrorContains(err, strconv.Itoa(permits))
		}
		_, err := c.Mutex(e.Path, zklock.WithPermits(2)).Lock(e.Ctx)
		e.ErrorContains(err, "WithPermits")
	})
}
