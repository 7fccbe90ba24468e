package order

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
)

var items = []string{"/stock/apple", "/stock/bread", "/stock/cocoa", "/stock/dates", "/stock/eggs", "/stock/flour"}

// carts takes one to three of the items at random, and a single one with a Mutex.
func (w *world) carts(c *zklock.Client, _ int) want {
	var paths []string
	for _, i := range w.random.Perm(len(items))[:1+w.random.IntN(3)] {
		paths = append(paths, items[i])
	}
	if len(paths) == 1 {
		return want{lock: c.Mutex(paths[0]), paths: paths}
	}
	return all(c, paths...)
}

func TestOverlappingCartsAllEnterWithRisingTokens(t *testing.T) {
	for _, times := range []float64{1, 4, 12} {
		t.Run(fmt.Sprint(times, " times the plain rate"), func(t *testing.T) {
			inWorld(t, func(_ *testing.T, w *world) {
				w.start(load{w.carts, times * plainRate(shortHold), time.Second, shortHold, time.Minute}).finish().requireAllServed()
			})
		})
	}
}

func TestAllSharesTicketsWithMutexesAndTokensStillRise(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		r := w.start(sale(func(c *zklock.Client, n int) want {
			return []chooser{mutex, hotAndOwnKey("/users"), hotAndOwnKey("/buyers")}[n%3](c, n)
		}, 4)).finish()
		t.Logf("%.0f served a second", r.servedRate())
		assert.GreaterOrEqual(t, r.servedRate(), 2*plainRate(shortHold))
	})
}

func TestAllNeverDeadlocksWithLocksTakenOneByOneInSortedOrder(t *testing.T) {
	for name, newLock := range map[string]func(w *world) func(path string) (unlock func() error, err error){
		"zk.Lock": func(w *world) func(string) (func() error, error) {
			conn := w.far().Tree(w.t).Conn
			return func(path string) (func() error, error) {
				lock := zk.NewLock(conn, path, zk.WorldACL(zk.PermAll))
				return lock.Unlock, lock.Lock()
			}
		},
		"Mutex of another client":  func(w *world) func(string) (func() error, error) { return mutexesOf(w, w.connect()) },
		"Mutex of the same client": func(w *world) func(string) (func() error, error) { return mutexesOf(w, w.clients[0]) },
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				for _, item := range items {
					w.server.Tree(t).Make(item, "", zk.FlagPersistent)
				}
				lock := newLock(w)
				r := w.start(load{w.carts, plainRate(shortHold), 3 * time.Second, shortHold, time.Minute})
				testbed.Together(t, len(items)-1, func(first int) error {
					for time.Since(r.began) < r.lasts {
						if err := nest(lock, items[first:]); err != nil {
							return err
						}
					}
					return nil
				})
				r.finish().requireAllServed()
			})
		})
	}
}

func mutexesOf(w *world, c *zklock.Client) func(string) (func() error, error) {
	return func(path string) (func() error, error) {
		hold, err := c.Mutex(path).Lock(testbed.Context(w.t, time.Minute))
		return hold.Unlock, err
	}
}

func nest(lock func(string) (func() error, error), paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	unlock, err := lock(paths[0])
	if err != nil {
		return err
	}
	inner := nest(lock, paths[1:])
	if err := unlock(); err != nil {
		return err
	}
	return inner
}

func TestWaitingAllLetsTheHolderOfAnEarlierPathTakeALaterOne(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		for _, holder := range w.clients[:2] {
			first := testbed.Lock(t, holder.Mutex(items[0]))
			cart := testbed.Start(t.Context(), t, w.clients[0].All(items).Lock)
			testbed.StaysOut(t, time.Second, cart)
			for _, later := range items[1:] {
				require.NoError(t, testbed.Pass(testbed.Context(t, time.Second), holder.Mutex(later)))
			}
			require.NoError(t, first.Unlock())
			cart.Pass()
		}
	})
}

func TestErrorOfAllNamesThePathThatBlockedIt(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.clients[0]
		for _, holder := range w.clients[:2] {
			for _, blocked := range items {
				hold := testbed.Lock(t, holder.Mutex(blocked))
				_, tried := c.All(items).TryLock(t.Context())
				_, waited := c.All(items, zklock.WithMaxWait(time.Second)).Lock(t.Context())
				_, timedOut := c.All(items).Lock(testbed.Context(t, time.Second))
				require.NoError(t, hold.Unlock())

				require.ErrorIs(t, tried, zklock.ErrLocked)
				require.ErrorIs(t, waited, zklock.ErrLocked)
				require.ErrorIs(t, timedOut, context.DeadlineExceeded)
				for _, err := range []error{tried, waited, timedOut} {
					require.ErrorContains(t, err, blocked)
					for _, free := range items {
						if free != blocked {
							require.NotContains(t, err.Error(), free)
						}
					}
				}
			}
		}
	})
}

func TestSixFreePathsCostNoMoreThanOne(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.clients[0]
		cost := func(l zklock.Locker) time.Duration {
			began := time.Now()
			hold := testbed.Lock(t, l)
			took := time.Since(began)
			require.NoError(t, hold.Unlock())
			return took
		}
		cold := cost(c.Mutex("/other/item"))
		assert.LessOrEqual(t, cold, 2*roundTrip, "one path without a directory")
		assert.LessOrEqual(t, cost(c.All(items)), cold, "six paths without directories")
		assert.Equal(t, roundTrip, cost(c.All(items)), "six paths that were just used")
	})
}
