package zklock_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/zklock/zklock"
)

func TestConformanceTryLock(t *testing.T) {
	conform(t, func(e *env, k kind) {
		a, b := e.client(), e.client()
		for _, order := range [][2]lockerFunc{{k.locker, k.rival}, {k.rival, k.locker}} {
			first, second := order[0], order[1]
			var h *zklock.Hold
			e.within(0, func() {
				h = e.held(first(a, e.path).TryLock(e.ctx))
				e.busy(second(a, e.path))
				e.busy(second(b, e.path))
			})
			e.NoError(h.Unlock())
			e.awaitNoTickets()
		}
	})
}

func TestConformanceTryLockDoesNotWaitOutAnOutage(t *testing.T) {
	conform(t, func(e *env, k kind) {
		c := e.client()
		c.link.setUp(false)
		e.within(time.Second, func() {
			e.NotErrorIs(e.refused(e.ctx, k.locker(c, e.path).TryLock, zklock.ErrUnavailable), zklock.ErrLocked)
		})
		w := e.start(e.ctx, k.locker(c, e.path))
		e.stillWaiting(w)
		c.link.setUp(true)
		w.granted()
	})
}

func TestConformanceEndedContextGetsNoLock(t *testing.T) {
	conform(t, func(e *env, k kind) {
		l := k.locker(e.client(), e.path)
		e.NoError(e.lock(l).Unlock())
		ctx, cancel := context.WithCancel(e.ctx)
		cancel()
		e.NotErrorIs(e.refused(ctx, l.Lock, context.Canceled), zklock.ErrUnavailable)
		e.NotErrorIs(e.refused(ctx, l.TryLock, context.Canceled), zklock.ErrUnavailable)
	})
}

func TestConformanceDeadlineEndsTheWait(t *testing.T) {
	conform(t, func(e *env, k kind) {
		h := e.lock(k.rival(e.client(), e.path))
		l := k.locker(e.client(), e.path)
		ctx, cancel := context.WithTimeout(e.ctx, aWhile)
		defer cancel()
		e.within(aWhile+promptly, func() {
			e.NotErrorIs(e.refused(ctx, l.Lock, context.DeadlineExceeded), zklock.ErrLocked)
		})
		e.NoError(h.Err())
	})
}

func TestConformanceMaxWait(t *testing.T) {
	conform(t, func(e *env, k kind) {
		c := e.client()
		h := e.lock(k.rival(e.client(), e.path))
		for _, limit := range []time.Duration{-time.Second, 0, aWhile} {
			start := time.Now()
			e.within(max(0, limit)+promptly, func() {
				hold, err := k.locker(c, e.path, zklock.WithMaxWait(limit)).Lock(e.ctx)
				e.Nil(hold)
				// A loaded server may not have answered at all in so short a time.
				e.True(errors.Is(err, zklock.ErrLocked) || !e.virtual && errors.Is(err, zklock.ErrUnavailable), "got %v", err)
				e.NotErrorIs(err, context.DeadlineExceeded)
			})
			e.GreaterOrEqual(time.Since(start), limit)
		}

		w := e.enqueue(c, k.locker.with(zklock.WithMaxWait(patience)), "patient")
		e.NoError(h.Unlock())
		if h := w.granted(); e.virtual {
			time.Sleep(patience + time.Second)
			e.NoError(h.Err(), "the limit is on the wait, not on the hold")
		}
	})
}

func TestConformanceCancellationAtEachStep(t *testing.T) {
	conform(t, func(e *env, k kind) {
		other := e.client()
		for _, contended := range []bool{false, true} {
			step := 0
			for e.cancelAtStep(k, other, contended, step) {
				step++
			}
			e.GreaterOrEqual(step, 4, "a Lock takes at least a create, a listing and their replies")
		}
	})
}

// cancelAtStep cancels a Lock while one of its messages is held back, and requires that the lock
// can be had afterwards. It reports false if Lock succeeded in fewer messages.
func (e *env) cancelAtStep(k kind, other client, contended bool, step int) bool {
	path := fmt.Sprintf("%s/%t-%d", e.root, contended, step)
	release := func() error { return nil }
	if contended {
		release = e.lock(k.rival(other, path)).Unlock
	}
	c := e.client()
	defer func() { e.NoError(c.Close()) }()
	reached, resume := c.link.stallAt(step)
	defer resume()
	w := e.start(e.ctx, k.locker(c, path))

	// Releasing part-way adds the steps that follow a wake-up.
	select {
	case <-reached:
	case <-w.done:
	case <-time.After(aWhile / 2):
		e.NoError(release())
		release = func() error { return nil }
		select {
		case <-reached:
		case <-w.done:
		}
	}
	stalled := isClosed(reached)
	w.cancel()
	e.within(promptly, func() { e.await(w.done, "Lock to return while its message is held back") })
	resume()
	if w.err == nil {
		e.NoError(w.hold.Unlock())
	} else {
		w.failsWith(context.Canceled)
	}
	e.NoError(c.Ping(e.ctx), "whatever was held back has arrived by now")
	e.NoError(release())
	e.NoError(e.lock(k.rival(other, path)).Unlock())
	e.awaitNone(e.tickets, path)
	return stalled
}

func TestConformanceMiddleWaiterGivesUp(t *testing.T) {
	conform(t, func(e *env, k kind) {
		h := e.lock(k.rival(e.client(), e.path))
		first := e.enqueue(e.client(), k.rival, "first")
		middle := e.enqueue(e.client(), k.rival, "middle")
		last := e.enqueue(e.client(), k.locker, "last")
		middle.giveUp()
		e.stillWaiting(first, last)
		first.giveUp()
		e.stillWaiting(last)
		e.NoError(h.Unlock())
		last.granted()
	})
}

func TestConformanceDeadlineRacesRelease(t *testing.T) {
	conform(t, func(e *env, k kind) {
		const paths = 20
		races := 1000
		if k.variant || e.virtual {
			races = 100
		}
		a, b, c := e.client(), e.client(), e.client()
		e.together(paths, func(i int) error {
			path, r := fmt.Sprint(e.path, i), &room{t: e.t}
			// The deadline moves towards the moment of the grant, whatever the machine's speed.
			lead := time.Duration(0)
			for range races / paths {
				granted, err := e.raceRelease(k, r, k.rival(a, path), k.locker(b, path), k.rival(c, path), lead)
				if err != nil {
					return err
				}
				if step := 100*time.Microsecond + lead.Abs()/2; granted {
					lead -= step
				} else {
					lead += step
				}
			}
			return nil
		})
	})
}

// raceRelease has b's deadline fall lead after a's release, with c waiting too.
func (e *env) raceRelease(k kind, r *room, a, b, c zklock.Locker, lead time.Duration) (granted bool, err error) {
	const queueing = 3 * time.Millisecond
	h, err := a.Lock(e.ctx)
	if err != nil {
		return false, err
	}
	ctx, cancel := context.WithTimeout(e.ctx, queueing+lead)
	defer cancel()
	raced, followed := make(chan error), make(chan error)
	go func() {
		h, err := b.Lock(ctx)
		if err == nil {
			err = errors.Join(r.visit(k.mode, func() {})(ctx, h.Token()), h.Unlock())
		}
		raced <- err
	}()
	time.Sleep(queueing)
	go func() { followed <- zklock.Do(e.ctx, c, r.visit(k.rivalMode(), func() {})) }()
	err = errors.Join(h.Unlock(), <-followed)
	outcome := <-raced
	if errors.Is(outcome, context.DeadlineExceeded) {
		return false, err
	}
	return true, errors.Join(err, outcome)
}

func TestConformanceWaiterRidesOutExpiry(t *testing.T) {
	conform(t, func(e *env, k kind) {
		h := e.lock(k.rival(e.client(), e.path))
		c := e.client()
		w := e.enqueue(c, k.locker, "waiter")
		e.expire(c)
		e.awaitOwner(c, "waiter")
		e.stillWaiting(w)
		e.NoError(h.Unlock())
		e.NoError(w.granted().Unlock())
	})
}
