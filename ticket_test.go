package zklock_test

import (
	"fmt"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zklock/zklock"
)

// arrive starts n waiters, each in the client's queue before the next begins. It needs the fake.
func (e *env) arrive(l zklock.Locker, n int, gap time.Duration) []*waiter {
	waiters := make([]*waiter, n)
	for i := range waiters {
		waiters[i] = e.start(e.ctx, l)
		synctest.Wait()
		time.Sleep(gap)
	}
	return waiters
}

func TestCallsThatShareTicketsKeepTheirOrder(t *testing.T) {
	onFake(t, func(e *env) {
		h := e.lock(e.client().Mutex(e.path))
		const calls = 60
		waiters := e.arrive(e.client().Mutex(e.path), calls, time.Millisecond)
		e.stillWaiting(waiters...)
		e.LessOrEqual(len(e.tickets(e.path)), 1+calls/5)
		e.NoError(h.Unlock())
		e.enterInOrder(waiters...)
	})
}

func TestWindowOfZeroGivesEveryCallAZnode(t *testing.T) {
	onFake(t, func(e *env) {
		c := e.client(zklock.WithFairnessWindow(0))
		e.within(0, func() { e.arrive(c.Mutex(e.path), 10, 0) })
		e.Len(e.tickets(e.path), 10)
	})
}

func TestGatheredCallGetsItsZnodeWithinHalfAWindow(t *testing.T) {
	onFake(t, func(e *env) {
		c := e.client()
		e.lock(c.Mutex(e.path))
		time.Sleep(defaultWindow)
		e.arrive(c.Mutex(e.path), 1, defaultWindow/2)
		synctest.Wait()
		e.Len(e.tickets(e.path), 2)
	})
}

func TestReadersOfOneClientShareATicket(t *testing.T) {
	onFake(t, func(e *env) {
		for _, w := range e.arrive(reader(e.client(), e.path), 20, 0) {
			w.granted()
		}
		e.Len(e.tickets(e.path), 1)
	})
}

func TestTokensRisePastOneTicketsCapacity(t *testing.T) {
	t.Parallel()
	for name, newLocker := range map[string]lockerFunc{
		"gathered":  mutex,
		"lingering": lockerFunc(mutex).with(zklock.WithLinger(time.Second)),
	} {
		t.Run(name, func(t *testing.T) {
			onBoth(t, func(e *env) {
				// So wide a window leaves capacity as the only reason to draw another ticket.
				l, r := newLocker(e.client(zklock.WithFairnessWindow(2*time.Second)), e.path), &room{t: e.t}
				visit := r.visit(zklock.ModeExclusive, runtime.Gosched)
				first := e.lock(l)
				e.together(1+2500, func(i int) error {
					if i == 0 {
						time.Sleep(aWhile)
						return first.Unlock()
					}
					return zklock.Do(e.ctx, l, visit)
				})
				e.NoError(zklock.Do(e.ctx, e.client().Mutex(e.path), visit))
			})
		})
	}
}

func TestWriterFencesMoreReadersThanATicketServes(t *testing.T) {
	onBoth(t, func(e *env) {
		c, r := e.client(zklock.WithFairnessWindow(time.Second)), &room{t: e.t}
		e.NoError(zklock.Do(e.ctx, writer(c, e.path), r.visit(zklock.ModeExclusive, aMoment)))
		e.together(2500, func(int) error {
			return zklock.Do(e.ctx, reader(c, e.path), r.visit(zklock.ModeShared, aMoment))
		})
		e.NoError(zklock.Do(e.ctx, writer(e.client(), e.path), r.visit(zklock.ModeExclusive, aMoment)))
	})
}

func TestBrokenTicketsCallersQueueAgain(t *testing.T) {
	onFake(t, func(e *env) {
		c := e.client()
		waiters := e.arrive(c.Mutex(e.path), 4, 0)
		h := waiters[0].granted()
		e.Len(e.tickets(e.path), 1)
		rival := e.enqueue(e.client(), mutex, "rival")
		e.NoError(c.Break(e.ctx, e.path))
		e.lost(h)
		e.ErrorIs(h.Unlock(), zklock.ErrLost)
		e.stillWaiting(waiters[1:]...)
		e.enterInOrder(append([]*waiter{rival}, waiters[1:]...)...)
	})
}

func TestLingeringLocksAgainWithoutARequest(t *testing.T) {
	onFake(t, func(e *env) {
		const linger = 300 * time.Millisecond
		for i, newLocker := range []lockerFunc{mutex, reentrant, writer, reader} {
			c, path := e.client(), fmt.Sprint(e.path, i)
			l := newLocker(c, path, zklock.WithLinger(linger))
			e.NoError(e.lock(l).Unlock())
			time.Sleep(aWhile)
			before := c.link.requests.Load()
			for range 5 { // Longer in all than the linger, which each Unlock starts anew.
				e.NoError(e.lock(l).Unlock())
				time.Sleep(linger / 2)
			}
			e.Equal(before, c.link.requests.Load())
			e.Len(e.tickets(path), 1)
			time.Sleep(linger / 2)
			synctest.Wait()
			e.Empty(e.tickets(path))
		}
	})
}

func TestLingeringEndsAsSoonAsAnotherCallQueues(t *testing.T) {
	onBoth(t, func(e *env) {
		a := e.client()
		lingering := a.Mutex(e.path, zklock.WithLinger(time.Hour), zklock.WithOwner("lingerer"))
		for _, next := range []zklock.Locker{e.client().Mutex(e.path), a.Mutex(e.path), reader(a, e.path), allOfTwo(a, e.path)} {
			h := e.lock(lingering)
			e.NoError(h.Unlock())
			e.Equal([]string{"lingerer holds"}, e.line(a))
			e.within(promptly, func() {
				successor := e.lock(next)
				e.Greater(successor.Token(), h.Token())
				e.NoError(successor.Unlock())
			})
		}
	})
}

func TestLingeringEndsOnRevokeBreakAndClose(t *testing.T) {
	onBoth(t, func(e *env) {
		c := e.client()
		l := c.Mutex(e.path, zklock.WithLinger(time.Hour))
		e.NoError(e.lock(l).Unlock())
		e.NoError(c.Revoke(e.ctx, e.path))
		e.awaitNoTickets()

		e.NoError(e.lock(l).Unlock())
		e.NoError(c.Break(e.ctx, e.path))
		rival := e.lock(e.client().Mutex(e.path))
		if e.virtual {
			time.Sleep(promptly)
			e.busy(l)
			e.NoError(rival.Unlock())
			e.NoError(e.lock(l).Unlock())
		} else {
			e.NoError(rival.Unlock())
		}
		e.within(promptly, func() { e.NoError(c.Close()) })
		e.Empty(e.tickets(e.root))
	})
}

func TestAllAndSemaphoreNeverLinger(t *testing.T) {
	onBoth(t, func(e *env) {
		for _, newLocker := range []lockerFunc{allOfTwo, semaphoreOf(2)} {
			e.NoError(e.lock(newLocker(e.client(), e.path, zklock.WithLinger(time.Hour))).Unlock())
			e.Empty(e.tickets(e.root))
		}
	})
}
