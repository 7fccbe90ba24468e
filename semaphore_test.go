package zklock_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/zklock/zklock"
)

func TestSemaphoreGrantsExactlyItsLimit(t *testing.T) {
	onBoth(t, func(e *env) {
		a, b, three := e.client(), e.client(), semaphoreOf(3)
		var permits []*zklock.Hold
		for _, c := range []client{a, a, b} {
			permits = append(permits, e.held(three(c, e.path, zklock.WithOwner("early")).TryLock(e.ctx)))
		}
		e.busy(three(a, e.path))
		e.busy(three(b, e.path))
		first, second := e.enqueue(a, three, "first"), e.enqueue(b, three, "second")
		e.awaitLine(a, "early holds", "early holds", "early holds", "first waits", "second waits")

		e.NoError(permits[1].Unlock()) // Any permit will do, not only the oldest or the newest.
		first.granted()
		e.stillWaiting(second)
		e.NoError(permits[0].Unlock())
		second.granted()
	})
}

func TestSemaphoreNeverExceedsItsLimit(t *testing.T) {
	onBoth(t, func(e *env) {
		const limit = 3
		clients := []client{e.client(), e.client(), e.client()}
		var inside atomic.Int32
		e.together(60, func(i int) error {
			return zklock.Do(e.ctx, clients[i%len(clients)].Semaphore(e.path, limit), func(context.Context, int64) error {
				defer inside.Add(-1)
				if n := inside.Add(1); n > limit {
					return fmt.Errorf("%d holders at once", n)
				}
				for range 20 {
					aMoment()
				}
				return nil
			})
		})
	})
}

func TestSimultaneousTryLocksGetOnePermit(t *testing.T) {
	onBoth(t, func(e *env) {
		clients := []client{e.client(), e.client(), e.client(), e.client()}
		for range 25 {
			holds := make(chan *zklock.Hold, 20)
			e.together(cap(holds), func(i int) error {
				h, err := clients[i%len(clients)].Semaphore(e.path, 1).TryLock(e.ctx)
				if err == nil {
					holds <- h
				} else if !errors.Is(err, zklock.ErrLocked) {
					return err
				}
				return nil
			})
			e.Len(holds, 1)
			e.NoError((<-holds).Unlock())
			e.awaitNoTickets()
		}
	})
}

func TestSemaphoreRefusesAnotherLimit(t *testing.T) {
	onBoth(t, func(e *env) {
		a, b := e.client(), e.client()
		h := e.lock(a.Semaphore(e.path, 2))
		for _, l := range []zklock.Locker{b.Semaphore(e.path, 5), b.Semaphore(e.path, 1), a.Semaphore(e.path, 5)} {
			e.Regexp(`\b2\b`, e.refused(e.ctx, l.Lock, zklock.ErrLimitMismatch).Error())
			_ = e.refused(e.ctx, l.TryLock, zklock.ErrLimitMismatch)
		}
		e.NoError(e.lock(b.Semaphore(e.path, 2)).Unlock())
		e.NoError(h.Unlock())
		e.NoError(e.lock(b.Semaphore(e.path, 5)).Unlock(), "an idle semaphore has no limit")
	})
}

func TestSemaphoreRefusesBadArguments(t *testing.T) {
	onFake(t, func(e *env) {
		c := e.client()
		for l, cause := range map[zklock.Locker]string{
			c.Semaphore(e.path, 0):                     "limit",
			c.Semaphore(e.path, -1):                    "limit",
			c.Semaphore(e.path, 1, zklock.WithKazoo()): "(?i)kazoo",
		} {
			_, err := l.Lock(e.ctx)
			e.Error(err)
			e.Regexp(cause, err.Error())
		}
		e.Empty(e.nodes(e.root))
	})
}

func TestSemaphoreCountsCuratorsLeasesAndWaitsAtItsGate(t *testing.T) {
	onBoth(t, func(e *env) {
		const id = "_c_0b7e5d1c-52f1-4c0e-9d53-6a1f0c9be7aa"
		c, two := e.client(), semaphoreOf(2)
		lease := e.create(e.path+"/leases/"+id+"-lease-", "", zk.FlagEphemeralSequential)
		e.lock(two(c, e.path))
		e.busy(two(c, e.path))

		gate := e.create(e.path+"/locks/"+id+"-lock-", "", zk.FlagEphemeralSequential)
		w := e.enqueue(c, two, "waiter")
		e.remove(lease)
		e.stillWaiting(w)
		e.remove(gate)
		w.granted()
	})
}

func TestBreakRemovesEveryPermit(t *testing.T) {
	onBoth(t, func(e *env) {
		c, two := e.client(), semaphoreOf(2)
		permits := []*zklock.Hold{e.lock(two(c, e.path)), e.lock(two(e.client(), e.path))}
		w := e.enqueue(c, two, "waiter")
		e.NoError(c.Break(e.ctx, e.path))
		for _, h := range permits {
			e.lost(h)
		}
		e.NoError(w.granted().Err())
	})
}
