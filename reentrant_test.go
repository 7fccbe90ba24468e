package zklock_test

import (
	"context"
	"testing"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
)

// onReentrant runs a test against each exclusive lock that can be re-entered.
func onReentrant(t *testing.T, test func(*testbed.Env, testbed.NewLocker)) {
	t.Parallel()
	for name, newLocker := range map[string]testbed.NewLocker{"ReentrantMutex": reentrant, "Writer": writer} {
		t.Run(name, func(t *testing.T) { onBoth(t, func(e *testbed.Env) { test(e, newLocker) }) })
	}
}

func TestReentryReleasesWithTheLastHoldInAnyOrder(t *testing.T) {
	onReentrant(t, func(e *testbed.Env, newLocker testbed.NewLocker) {
		c, rival := e.Client(), e.Client().Mutex(e.Path)
		for _, order := range [][3]int{{0, 1, 2}, {0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}} {
			outer := e.Lock(newLocker(c, e.Path))
			middle := e.Held(newLocker(c, e.Path).Lock(outer.Context()))
			inner := e.Held(newLocker(c, e.Path).TryLock(middle.Context()))
			e.Equal(outer.Token(), middle.Token())
			e.Equal(outer.Token(), inner.Token())
			holds := []*zklock.Hold{outer, middle, inner}
			for _, i := range order {
				e.Busy(rival)
				e.NoError(holds[i].Context().Err(), "order %v", order)
				e.NoError(holds[i].Unlock())
				e.ErrorIs(holds[i].Unlock(), zklock.ErrUnlocked)
			}
			e.Free(rival)
		}
	})
}

func TestReentryNeedsTheHoldsContext(t *testing.T) {
	onReentrant(t, func(e *testbed.Env, newLocker testbed.NewLocker) {
		l := newLocker(e.Client(), e.Path)
		h := e.Lock(l)
		e.Busy(l)
		_ = e.Refused(h.Context(), newLocker(e.Client(), e.Path+"/").Lock, zklock.ErrInvalidPath)

		e.NoError(h.Unlock())
		again := e.Held(l.Lock(context.WithoutCancel(h.Context())))
		e.Greater(again.Token(), h.Token(), "an ended hold cannot be re-entered")
		e.Busy(e.Client().Mutex(e.Path))
	})
}

func TestReentryGoesAheadOfWaitersAndThroughOtherHolds(t *testing.T) {
	onReentrant(t, func(e *testbed.Env, newLocker testbed.NewLocker) {
		c := e.Client()
		outer := e.Lock(newLocker(c, e.Path))
		w := e.Enqueue(c, newLocker, "waiter")
		between := e.Held(c.Mutex(e.Root + "/other").Lock(outer.Context()))
		nested := e.Held(newLocker(c, e.Path).Lock(context.WithValue(between.Context(), testKey{}, "kept")))
		e.Equal(outer.Token(), nested.Token())
		e.Equal("kept", nested.Context().Value(testKey{}))
		e.NoError(outer.Unlock())
		e.StillWaiting(w)
		e.NoError(nested.Unlock())
		w.Granted()
	})
}
