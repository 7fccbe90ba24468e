package leader

import (
	"context"
	"math"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
)

func limitPath(path string) string { return path + "-limit" }

func sharedSemaphore(initial int) testbed.NewLocker {
	return func(c *zklock.Client, path string, opts ...zklock.LockOption) zklock.Locker {
		return c.SharedSemaphore(path, limitPath(path), initial, opts...)
	}
}

func setLimit(e *env, c *zklock.Client, limit int) {
	e.T.Helper()
	e.NoError(c.SetLimit(e.Ctx, limitPath(e.Path), limit))
}

func requireLimit(e *env, c *zklock.Client, want int) {
	e.T.Helper()
	limit, err := c.Limit(e.Ctx, limitPath(e.Path))
	e.NoError(err)
	e.Equal(want, limit)
}

func TestInitialLimitCountsOnlyUntilOneIsStored(t *testing.T) {
	onBoth(t, func(e *env) {
		c := e.Client()
		_, err := c.Limit(e.Ctx, limitPath(e.Path))
		e.ErrorIs(err, zklock.ErrNotFound)

		e.Lock(sharedSemaphore(2)(c, e.Path))
		requireLimit(e, c, 2)
		e.Lock(sharedSemaphore(1)(e.Client(), e.Path))
		e.Busy(sharedSemaphore(100)(e.Client(), e.Path))
		requireLimit(e, c, 2)
	})
}

func TestLimitIsStoredAsCuratorsSharedCountIs(t *testing.T) {
	onBoth(t, func(e *env) {
		c := e.Client()
		for limit, want := range map[int]string{0: "\x00\x00\x00\x00", 258: "\x00\x00\x01\x02", math.MaxInt32: "\x7f\xff\xff\xff"} {
			setLimit(e, c, limit)
			data, stat, err := e.Tree.Get(limitPath(e.Path))
			e.NoError(err)
			e.Equal(want, string(data))
			e.Zero(stat.EphemeralOwner)
			requireLimit(e, c, limit)
		}
	})
}

func TestRaisingTheLimitWakesWaitersAtOnce(t *testing.T) {
	onBoth(t, func(e *env) {
		semaphore, operator := sharedSemaphore(1), e.Client()
		e.Lock(semaphore(e.Client(), e.Path, zklock.WithOwner("a")))
		b, c, d := e.Enqueue(e.Client(), semaphore, "b"), e.Enqueue(e.Client(), semaphore, "c"), e.Enqueue(e.Client(), semaphore, "d")
		w := watch(e, operator)
		w.sees("a holds", "b waits", "c waits", "d waits")

		setLimit(e, operator, 3)
		e.Within(0, func() { b.Granted(); c.Granted() })
		e.StillWaiting(d)
		w.sees("a holds", "b holds", "c holds", "d waits")
	})
}

func TestCuttingTheLimitTakesNoPermitAway(t *testing.T) {
	onBoth(t, func(e *env) {
		semaphore, c := sharedSemaphore(3), e.Client()
		var holds []*zklock.Hold
		for _, owner := range []string{"a", "b", "c"} {
			holds = append(holds, e.Lock(semaphore(c, e.Path, zklock.WithOwner(owner))))
		}
		next := e.Enqueue(e.Client(), semaphore, "d")

		setLimit(e, e.Client(), 1)
		e.AwaitLine(c, "a holds", "b holds", "c holds", "d waits")
		for _, held := range holds {
			e.StillWaiting(next)
			e.False(testbed.Closed(held.Revoked()))
			e.NoError(held.Unlock())
		}
		next.Granted()
		e.Busy(semaphore(c, e.Path))
	})
}

func TestLimitOfZeroPauses(t *testing.T) {
	onBoth(t, func(e *env) {
		semaphore, c := sharedSemaphore(0), e.Client()
		e.Busy(semaphore(c, e.Path))
		waiter := e.Enqueue(c, semaphore, "a")
		e.StillWaiting(waiter)
		e.AwaitLine(c, "a waits")

		setLimit(e, e.Client(), 1)
		held := waiter.Granted()
		setLimit(e, e.Client(), 0)
		e.NoError(held.Unlock())
		e.Busy(semaphore(c, e.Path))
	})
}

func TestCallerHeavierThanASharedLimitWaitsForARaise(t *testing.T) {
	onBoth(t, func(e *env) {
		c := e.Client()
		heavy := e.Enqueue(c, sharedSemaphore(2).With(zklock.WithPermits(3)), "heavy")
		e.StillWaiting(heavy)
		setLimit(e, c, 3)
		heavy.Granted()
	})
}

func TestWaiterObeysALimitSetDuringItsOutage(t *testing.T) {
	for name, fault := range map[string]func(*env, *zklock.Client){"a cut": func(*env, *zklock.Client) {}, "expiry": (*env).Expire} {
		t.Run(name, func(t *testing.T) {
			onBoth(t, func(e *env) {
				semaphore, c, operator := sharedSemaphore(1), e.Client(), e.Client()
				held := e.Lock(semaphore(operator, e.Path))
				waiter := e.Enqueue(c, semaphore, "waiter")
				unheard := func(change func()) {
					e.Link(c).Cut()
					fault(e, c)
					change()
					e.Link(c).Heal()
					e.AwaitOwner(c, "waiter")
				}
				unheard(func() {
					setLimit(e, operator, 0)
					e.NoError(held.Unlock())
				})
				e.StillWaiting(waiter)
				unheard(func() { setLimit(e, operator, 1) })
				waiter.Granted()
			})
		})
	}
}

// A call that begins after SetLimit has returned obeys that limit or a later one, so each grant is
// checked against the greatest limit since its call began.
func TestLimitMovesUnderLoad(t *testing.T) {
	onBoth(t, func(e *env) {
		const callers, grantsAtEachLimit = 8, 20
		limits := []int{5, 1, 3, 2, 6, 1}
		clients, operator := []*zklock.Client{e.Client(), e.Client()}, e.Client()
		var begun, stored, inside, grants atomic.Int64 // the first two are places in limits
		setLimit(e, operator, limits[0])
		for i := range callers {
			background(e, func(ctx context.Context) error {
				for ctx.Err() == nil {
					since := stored.Load()
					err := zklock.Do(ctx, sharedSemaphore(0)(clients[i%2], e.Path), func(context.Context, int64) error {
						holders := int(inside.Add(1))
						assert.LessOrEqual(e.T, holders, slices.Max(limits[since:begun.Load()+1]))
						time.Sleep(20 * time.Millisecond)
						inside.Add(-1)
						grants.Add(1)
						return nil
					})
					assert.True(e.T, err == nil || ctx.Err() != nil, "a call failed: %v", err)
				}
				return nil
			})
		}
		for i, limit := range limits {
			begun.Store(int64(i))
			setLimit(e, operator, limit)
			stored.Store(int64(i))
			enough := grants.Load() + grantsAtEachLimit
			testbed.Await(e.T, "grants at the limit "+strconv.Itoa(limit), func() bool { return grants.Load() >= enough })
		}
	})
}

func TestDataThatIsNoLimitIsAClearError(t *testing.T) {
	t.Parallel()
	for name, data := range map[string]string{
		"empty": "", "a digit": "5", "four digits": "1000", "JSON": `{"limit": 5}`, "negative": "\xff\xff\xff\xff",
	} {
		t.Run(name, func(t *testing.T) {
			onBoth(t, func(e *env) {
				c := e.Client()
				e.Tree.Make(limitPath(e.Path), data, zk.FlagPersistent)
				_, err := c.Limit(e.Ctx, limitPath(e.Path))
				e.ErrorIs(err, zklock.ErrInvalidLimit)
				semaphore := sharedSemaphore(1)(c, e.Path)
				e.ErrorContains(e.Refused(e.Ctx, semaphore.Lock, zklock.ErrInvalidLimit), limitPath(e.Path))
				_ = e.Refused(e.Ctx, semaphore.TryLock, zklock.ErrInvalidLimit)
			})
		})
	}
}

func TestSpoiledLimitFailsWaitersAndSparesHolders(t *testing.T) {
	onBoth(t, func(e *env) {
		semaphore := sharedSemaphore(1)
		held := e.Lock(semaphore(e.Client(), e.Path))
		first, second := e.Enqueue(e.Client(), semaphore, "first"), e.Enqueue(e.Client(), semaphore, "second")
		_, err := e.Tree.Set(limitPath(e.Path), []byte("5"), -1)
		e.NoError(err)
		first.FailsWith(zklock.ErrInvalidLimit)
		second.FailsWith(zklock.ErrInvalidLimit)
		e.NoError(held.Unlock())
	})
}

func TestSetLimitOverwritesNothingButALimit(t *testing.T) {
	onBoth(t, func(e *env) {
		node := e.Tree.Make(limitPath(e.Path), "settings", zk.FlagPersistent)
		e.ErrorIs(e.Client().SetLimit(e.Ctx, node, 1), zklock.ErrInvalidLimit)
		data, _, err := e.Tree.Get(node)
		e.NoError(err)
		e.Equal("settings", string(data))
	})
}

func TestDeletedLimitGoesBackToTheInitialOne(t *testing.T) {
	onBoth(t, func(e *env) {
		c := e.Client()
		setLimit(e, c, 0)
		waiter := e.Enqueue(c, sharedSemaphore(2), "waiter")
		e.Tree.Remove(limitPath(e.Path))
		waiter.Granted()
		requireLimit(e, c, 2)
	})
}

func TestLimitKeptBelowItsSemaphoreOutlivesIt(t *testing.T) {
	onFakeClock(t, func(e *env) {
		c, below := e.Client(), e.Path+"/limit"
		held := e.Lock(c.SharedSemaphore(e.Path, below, 1))
		e.Busy(c.SharedSemaphore(e.Path, below, 1))
		e.NoError(held.Unlock())
		time.Sleep(3 * time.Minute) // Empty directories are removed meanwhile.
		limit, err := c.Limit(e.Ctx, below)
		e.NoError(err)
		e.Equal(1, limit)
	})
}

func TestSemaphoresOwnDirectoryIsNoLimit(t *testing.T) {
	onBoth(t, func(e *env) {
		c := e.Client()
		for _, dir := range []string{e.Path, e.Root, e.Path + "/leases"} {
			_ = e.Refused(e.Ctx, c.SharedSemaphore(e.Path, dir, 1).Lock, zklock.ErrInvalidLimit)
		}
	})
}

func TestBadLimitsAreRefused(t *testing.T) {
	onBoth(t, func(e *env) {
		c := e.Client()
		for _, limit := range []int{-1, math.MaxInt} {
			e.ErrorIs(c.SetLimit(e.Ctx, limitPath(e.Path), limit), zklock.ErrInvalidLimit)
			_ = e.RefusedUnsent(c, sharedSemaphore(limit)(c, e.Path), zklock.ErrInvalidLimit)
		}
		e.ErrorIs(c.SetLimit(e.Ctx, "relative", 1), zklock.ErrInvalidPath)
		_, err := c.Limit(e.Ctx, "relative")
		e.ErrorIs(err, zklock.ErrInvalidPath)
		_ = e.RefusedUnsent(c, c.SharedSemaphore(e.Path, "relative", 1), zklock.ErrInvalidPath)
		e.False(e.Tree.Has(e.Root))
	})
}

func TestLimitBelowAChroot(t *testing.T) {
	onBoth(t, func(e *env) {
		jailed := e.Server
		jailed.Address += e.Root
		c := jailed.Connect(e.T)
		e.NoError(c.SetLimit(e.Ctx, limitPath("/lock"), 1))
		requireLimit(e, e.Client(), 1)
		e.Lock(sharedSemaphore(5)(e.Client(), e.Path))
		e.Busy(sharedSemaphore(5)(c, "/lock"))
	})
}
