package zklock_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
)

func TestSemaphoreGrantsExactlyItsLimit(t *testing.T) {
	onBoth(t, func(e *testbed.Env) {
		a, b, three := e.Client(), e.Client(), testbed.SemaphoreOf(3)
		var permits []*zklock.Hold
		for _, c := range []*zklock.Client{a, a, b} {
			permits = append(permits, e.Held(three(c, e.Path, zklock.WithOwner("early")).TryLock(e.Ctx)))
		}
		e.Busy(three(a, e.Path))
		e.Busy(three(b, e.Path))
		first, second := e.Enqueue(a, three, "first"), e.Enqueue(b, three, "second")
		e.AwaitLine(a, "early holds", "early holds", "early holds", "first waits", "second waits")

		e.NoError(permits[1].Unlock()) // Any permit will do, not only the oldest or the newest.
		first.Granted()
		e.StillWaiting(second)
		e.NoError(permits[0].Unlock())
		second.Granted()
	})
}

func TestSemaphoreNeverExceedsItsLimit(t *testing.T) {
	onBoth(t, func(e *testbed.Env) {
		const limit = 3
		clients := []*zklock.Client{e.Client(), e.Client(), e.Client()}
		var inside atomic.Int32
		testbed.Together(e.T, 60, func(i int) error {
			return zklock.Do(e.Ctx, clients[i%len(clients)].Semaphore(e.Path, limit), func(context.Context, int64) error {
				defer inside.Add(-1)
				if n := inside.Add(1); n > limit {
					return fmt.Errorf("%d holders at once", n)
				}
				for range 20 {
					testbed.AMoment()
				}
				return nil
			})
		})
	})
}

func TestSimultaneousTryLocksGetOnePermit(t *testing.T) {
	onBoth(t, func(e *testbed.Env) {
		clients := []*zklock.Client{e.Client(), e.Client(), e.Client(), e.Client()}
		for range 25 {
			holds := make(chan *zklock.Hold, 20)
			testbed.Together(e.T, cap(holds), func(i int) error {
				h, err := clients[i%len(clients)].Semaphore(e.Path, 1).TryLock(e.Ctx)
				if err == nil {
					holds <- h
				} else if !errors.Is(err, zklock.ErrLocked) {
					return err
				}
				return nil
			})
			e.Len(holds, 1)
			e.NoError((<-holds).Unlock())
			e.AwaitNoTickets()
		}
	})
}

func TestSemaphoreRefusesAnotherLimit(t *testing.T) {
	onBoth(t, func(e *testbed.Env) {
		a, b := e.Client(), e.Client()
		h := e.Lock(a.Semaphore(e.Path, 2))
		for _, l := range []zklock.Locker{b.Semaphore(e.Path, 5), b.Semaphore(e.Path, 1), a.Semaphore(e.Path, 5)} {
			e.Regexp(`\b2\b`, e.Refused(e.Ctx, l.Lock, zklock.ErrLimitMismatch).Error())
			_ = e.Refused(e.Ctx, l.TryLock, zklock.ErrLimitMismatch)
		}
		e.NoError(e.Lock(b.Semaphore(e.Path, 2)).Unlock())
		e.NoError(h.Unlock())
		e.NoError(e.Lock(b.Semaphore(e.Path, 5)).Unlock(), "an idle semaphore has no limit")
	})
}

func TestSemaphoreRefusesBadArguments(t *testing.T) {
	onFake(t, func(e *testbed.Env) {
		c := e.Client()
		for l, cause := range map[zklock.Locker]string{
			c.Semaphore(e.Path, 0):                     "limit",
			c.Semaphore(e.Path, -1):                    "limit",
			c.Semaphore(e.Path, 1, zklock.WithKazoo()): "(?i)kazoo",
		} {
			_, err := l.Lock(e.Ctx)
			e.Error(err)
			e.Regexp(cause, err.Error())
		}
		e.Empty(e.Tree.Nodes(e.Root))
	})
}

func TestSemaphoreCountsCuratorsLeasesAndWaitsAtItsGate(t *testing.T) {
	onBoth(t, func(e *testbed.Env) {
		const id = "_c_0b7e5d1c-52f1-4c0e-9d53-6a1f0c9be7aa"
		c, two := e.Client(), testbed.SemaphoreOf(2)
		lease := e.Tree.Make(e.Path+"/leases/"+id+"-lease-", "", zk.FlagEphemeralSequential)
		e.Lock(two(c, e.Path))
		e.Busy(two(c, e.Path))

		gate := e.Tree.Make(e.Path+"/locks/"+id+"-lock-", "", zk.FlagEphemeralSequential)
		w := e.Enqueue(c, two, "waiter")
		e.Tree.Remove(lease)
		e.StillWaiting(w)
		e.Tree.Remove(gate)
		w.Granted()
	})
}

func TestBreakRemovesEveryPermit(t *testing.T) {
	onBoth(t, func(e *testbed.Env) {
		c, two := e.Client(), testbed.SemaphoreOf(2)
		permits := []*zklock.Hold{e.Lock(two(c, e.Path)), e.Lock(two(e.Client(), e.Path))}
		w := e.Enqueue(c, two, "waiter")
		e.NoError(c.Break(e.Ctx, e.Path))
		for _, h := range permits {
			testbed.RequireLost(e.T, h)
		}
		e.NoError(w.Granted().Err())
	})
}

func TestPermitsComeAllOrNoneInOrderOfArrival(t *testing.T) {
	onBoth(t, func(e *testbed.Env) {
		weighing := func(n int) testbed.NewLocker { return testbed.SemaphoreOf(4).With(zklock.WithPermits(n)) }
		a, b := e.Client(), e.Client()
		three := e.Lock(weighing(3)(a, e.Path))
		e.Busy(weighing(2)(b, e.Path))
		e.NoError(e.Lock(weighing(1)(b, e.Path)).Unlock())

		heavy := e.Enqueue(b, weighing(4), "heavy")
		light := e.Enqueue(a, weighing(1), "light")
		e.StillWaiting(heavy, light) // The free permit must not starve the heavy call.
		e.NoError(three.Unlock())
		e.EnterInOrder(heavy, light)
	})
}

func TestWeightedCallsNeitherDeadlockNorExceedTheLimit(t *testing.T) {
	onBoth(t, func(e *testbed.Env) {
		const limit = 4
		clients := []*zklock.Client{e.Client(), e.Client(), e.Client()}
		var inside atomic.Int64
		testbed.Together(e.T, 48, func(i int) error {
			weight := 1 + i%limit
			return zklock.Do(e.Ctx, clients[i%len(clients)].Semaphore(e.Path, limit, zklock.WithPermits(weight)), func(context.Context, int64) error {
				defer inside.Add(int64(-weight))
				if n := inside.Add(int64(weight)); n > limit {
					return fmt.Errorf("%d permits at once", n)
				}
				time.Sleep(time.Millisecond)
				return nil
			})
		})
	})
}

func TestImpossiblePermitsAreRefusedUnsent(t *testing.T) {
	onFake(t, func(e *testbed.Env) {
		c := e.Client()
		for _, permits := range []int{-1, 0, 5} {
			_ = e.RefusedUnsent(c, c.Semaphore(e.Path, 4, zklock.WithPermits(permits)), zklock.ErrInvalidLimit)
		}
	})
}

func TestSharedLimitIsRaisedCutAndPaused(t *testing.T) {
	onBoth(t, func(e *testbed.Env) {
		c, operator := e.Client(), e.Client()
		shared, limitPath := testbed.SharedSemaphore.New, testbed.LimitPath(e.Path)
		_, err := operator.Limit(e.Ctx, limitPath)
		e.ErrorIs(err, zklock.ErrNotFound)
		first := e.Lock(shared(c, e.Path))
		limit, err := operator.Limit(e.Ctx, limitPath)
		e.NoError(err)
		e.Equal(1, limit)

		second := e.Enqueue(c, shared, "second")
		e.StillWaiting(second)
		e.NoError(operator.SetLimit(e.Ctx, limitPath, 2))
		e.Within(testbed.Promptly, func() { second.Granted() })

		e.NoError(operator.SetLimit(e.Ctx, limitPath, 0))
		third := e.Enqueue(c, shared, "third")
		e.NoError(first.Unlock(), "a cut takes no permit away")
		second.Pass()
		e.StillWaiting(third)
		e.NoError(operator.SetLimit(e.Ctx, limitPath, 1))
		third.Granted()
	})
}

func TestSharedLimitThatIsNoLimit(t *testing.T) {
	onBoth(t, func(e *testbed.Env) {
		c := e.Client()
		for i, data := range []string{"a note", "\xff\xff\xff\xff"} {
			limitPath := e.Tree.Make(fmt.Sprint(e.Root, "/limit", i), data, zk.FlagPersistent)
			_ = e.Refused(e.Ctx, c.SharedSemaphore(e.Path, limitPath, 1).Lock, zklock.ErrInvalidLimit)
			_, err := c.Limit(e.Ctx, limitPath)
			e.ErrorIs(err, zklock.ErrInvalidLimit)
		}
		e.ErrorIs(c.SetLimit(e.Ctx, e.Root+"/negative", -1), zklock.ErrInvalidLimit)
	})
}

// While a service moves from one kind of semaphore to the other, a client may use both on one path.
func TestFixedAndSharedSemaphorePassTheGateInOrder(t *testing.T) {
	onFake(t, func(e *testbed.Env) {
		c := e.Client()
		e.Tree.Make(e.Path+"/locks", "", zk.FlagPersistent)
		e.Link(c).SetLatency(5 * time.Millisecond)
		fixed := e.Start(e.Ctx, c.Semaphore(e.Path, 2))
		synctest.Wait() // It has yet to learn that there is a gate.
		shared := e.Start(e.Ctx, c.SharedSemaphore(e.Path, e.Root+"/limit", 2))
		fixed.Granted()
		shared.Granted()
	})
}
