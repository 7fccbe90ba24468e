package conformance

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
	"github.com/zklock/zklock/internal/testbed/proxy"
)

func tryLock(e *testbed.Env, k kind) {
	a, b := e.Client(), e.Client()
	for _, order := range [][2]testbed.NewLocker{{k.New, k.Rival}, {k.Rival, k.New}} {
		first, second := order[0], order[1]
		var h *zklock.Hold
		e.Within(0, func() {
			h = e.Held(first(a, e.Path).TryLock(e.Ctx))
			e.Busy(second(a, e.Path))
			e.Busy(second(b, e.Path))
		})
		e.NoError(h.Unlock())
		e.AwaitNoTickets()
	}
}

func tryLockDoesNotWaitOutAnOutage(e *testbed.Env, k kind) {
	c := e.Client()
	e.Link(c).Cut()
	e.Within(time.Second, func() {
		e.NotErrorIs(e.Refused(e.Ctx, k.New(c, e.Path).TryLock, zklock.ErrUnavailable), zklock.ErrLocked)
	})
	w := e.Start(e.Ctx, k.New(c, e.Path))
	e.StillWaiting(w)
	e.Link(c).Heal()
	w.Granted()
}

func endedContextGetsNoLock(e *testbed.Env, k kind) {
	l := k.New(e.Client(), e.Path)
	e.NoError(e.Lock(l).Unlock())
	ctx, cancel := context.WithCancel(e.Ctx)
	cancel()
	e.NotErrorIs(e.Refused(ctx, l.Lock, context.Canceled), zklock.ErrUnavailable)
	e.NotErrorIs(e.Refused(ctx, l.TryLock, context.Canceled), zklock.ErrUnavailable)
}

func deadlineEndsTheWait(e *testbed.Env, k kind) {
	h := e.Lock(k.Rival(e.Client(), e.Path))
	l := k.New(e.Client(), e.Path)
	ctx, cancel := context.WithTimeout(e.Ctx, testbed.AWhile)
	defer cancel()
	e.Within(testbed.AWhile+testbed.Promptly, func() {
		e.NotErrorIs(e.Refused(ctx, l.Lock, context.DeadlineExceeded), zklock.ErrLocked)
	})
	e.NoError(h.Err())
}

func maxWait(e *testbed.Env, k kind) {
	c := e.Client()
	h := e.Lock(k.Rival(e.Client(), e.Path))
	for _, limit := range []time.Duration{-time.Second, 0, testbed.AWhile} {
		start := time.Now()
		e.Within(max(0, limit)+testbed.Promptly, func() {
			hold, err := k.New(c, e.Path, zklock.WithMaxWait(limit)).Lock(e.Ctx)
			e.Nil(hold)
			// A loaded server may not have answered at all in so short a time.
			e.True(errors.Is(err, zklock.ErrLocked) || !e.Virtual && errors.Is(err, zklock.ErrUnavailable), "got %v", err)
			e.NotErrorIs(err, context.DeadlineExceeded)
		})
		e.GreaterOrEqual(time.Since(start), limit)
	}

	w := e.Enqueue(c, k.New.With(zklock.WithMaxWait(testbed.Patience)), "patient")
	e.NoError(h.Unlock())
	if h := w.Granted(); e.Virtual {
		time.Sleep(testbed.Patience + time.Second)
		e.NoError(h.Err(), "the limit is on the wait, not on the hold")
	}
}

func cancellationAtEachStep(e *testbed.Env, k kind) {
	other := e.Client()
	for _, contended := range []bool{false, true} {
		step := 0
		for cancelAtStep(e, k, other, contended, step) {
			step++
		}
		e.GreaterOrEqual(step, 4, "a Lock takes at least a create, a listing and their replies")
	}
}

// cancelAtStep cancels a Lock while one of its messages is held back, and requires that the lock
// can be had afterwards. It reports false if Lock succeeded in fewer messages.
func cancelAtStep(e *testbed.Env, k kind, other *zklock.Client, contended bool, step int) bool {
	path := fmt.Sprintf("%s/%t-%d", e.Root, contended, step)
	release := func() error { return nil }
	if contended {
		release = e.Lock(k.Rival(other, path)).Unlock
	}
	c := e.Client()
	defer func() { e.NoError(c.Close()) }()
	ahead := step
	reached, resume := e.Link(c).HoldBack(func(*proxy.Message) bool {
		ahead--
		return ahead < 0
	})
	defer resume()
	w := e.Start(e.Ctx, k.New(c, path))

	// Releasing part-way adds the steps that follow a wake-up.
	select {
	case <-reached:
	case <-w.Done:
	case <-time.After(testbed.AWhile / 2):
		e.NoError(release())
		release = func() error { return nil }
		select {
		case <-reached:
		case <-w.Done:
		}
	}
	stalled := testbed.Closed(reached)
	w.Cancel()
	e.Within(testbed.Promptly, func() { testbed.Receive(e.T, w.Done, "Lock to return while its message is held back") })
	resume()
	if w.Err == nil {
		e.NoError(w.Hold.Unlock())
	} else {
		w.FailsWith(context.Canceled)
	}
	e.NoError(c.Ping(e.Ctx), "whatever was held back has arrived by now")
	e.NoError(release())
	e.NoError(e.Lock(k.Rival(other, path)).Unlock())
	e.AwaitNone(e.Tree.Ephemerals, path)
	return stalled
}

func middleWaiterGivesUp(e *testbed.Env, k kind) {
	h := e.Lock(k.Rival(e.Client(), e.Path))
	first := e.Enqueue(e.Client(), k.Rival, "first")
	middle := e.Enqueue(e.Client(), k.Rival, "middle")
	last := e.Enqueue(e.Client(), k.New, "last")
	e.GiveUp(middle)
	e.StillWaiting(first, last)
	e.GiveUp(first)
	e.StillWaiting(last)
	e.NoError(h.Unlock())
	last.Granted()
}

func deadlineRacesRelease(e *testbed.Env, k kind) {
	const paths = 20
	races := 1000
	if k.variant || e.Virtual {
		races = 100
	}
	a, b, c := e.Client(), e.Client(), e.Client()
	testbed.Together(e.T, paths, func(i int) error {
		path, r := fmt.Sprint(e.Path, i), &testbed.Room{T: e.T}
		// The deadline moves towards the moment of the grant, whatever the machine's speed.
		lead := time.Duration(0)
		for range races / paths {
			granted, err := raceRelease(e, k, r, k.Rival(a, path), k.New(b, path), k.Rival(c, path), lead)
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
}

// raceRelease has b's deadline fall lead after a's release, with c waiting too.
func raceRelease(e *testbed.Env, k kind, r *testbed.Room, a, b, c zklock.Locker, lead time.Duration) (granted bool, err error) {
	const queueing = 3 * time.Millisecond
	h, err := a.Lock(e.Ctx)
	if err != nil {
		return false, err
	}
	ctx, cancel := context.WithTimeout(e.Ctx, queueing+lead)
	defer cancel()
	raced, followed := make(chan error), make(chan error)
	go func() {
		h, err := b.Lock(ctx)
		if err == nil {
			err = errors.Join(r.Visit(k.Mode, func() {})(ctx, h.Token()), h.Unlock())
		}
		raced <- err
	}()
	time.Sleep(queueing)
	go func() { followed <- zklock.Do(e.Ctx, c, r.Visit(k.RivalMode(), func() {})) }()
	err = errors.Join(h.Unlock(), <-followed)
	outcome := <-raced
	if errors.Is(outcome, context.DeadlineExceeded) {
		return false, err
	}
	return true, errors.Join(err, outcome)
}

func waiterRidesOutExpiry(e *testbed.Env, k kind) {
	h := e.Lock(k.Rival(e.Client(), e.Path))
	c := e.Client()
	w := e.Enqueue(c, k.New, "waiter")
	e.Expire(c)
	e.AwaitOwner(c, "waiter")
	e.StillWaiting(w)
	e.NoError(h.Unlock())
	e.NoError(w.Granted().Unlock())
}
