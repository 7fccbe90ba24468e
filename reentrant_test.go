package zklock_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/zklock/zklock"
)

// onReentrant runs a test against each exclusive lock that can be re-entered.
func onReentrant(t *testing.T, test func(*env, lockerFunc)) {
	t.Parallel()
	for name, newLocker := range map[string]lockerFunc{"ReentrantMutex": reentrant, "Writer": writer} {
		t.Run(name, func(t *testing.T) { onBoth(t, func(e *env) { test(e, newLocker) }) })
	}
}

func TestReentryReleasesWithTheLastHoldInAnyOrder(t *testing.T) {
	onReentrant(t, func(e *env, newLocker lockerFunc) {
		c, rival := e.client(), e.client().Mutex(e.path)
		for _, order := range [][3]int{{0, 1, 2}, {0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}} {
			outer := e.lock(newLocker(c, e.path))
			middle := e.held(newLocker(c, e.path).Lock(outer.Context()))
			inner := e.held(newLocker(c, e.path).TryLock(middle.Context()))
			e.Equal(outer.Token(), middle.Token())
			e.Equal(outer.Token(), inner.Token())
			holds := []*zklock.Hold{outer, middle, inner}
			for _, i := range order {
				e.busy(rival)
				e.NoError(holds[i].Context().Err(), "order %v", order)
				e.NoError(holds[i].Unlock())
				e.ErrorIs(holds[i].Unlock(), zklock.ErrUnlocked)
			}
			e.free(rival)
		}
	})
}

func TestReentryNeedsTheHoldsContext(t *testing.T) {
	onReentrant(t, func(e *env, newLocker lockerFunc) {
		l := newLocker(e.client(), e.path)
		h := e.lock(l)
		e.busy(l)
		_ = e.refused(h.Context(), newLocker(e.client(), e.path+"/").Lock, zklock.ErrInvalidPath)

		e.NoError(h.Unlock())
		again := e.held(l.Lock(context.WithoutCancel(h.Context())))
		e.Greater(again.Token(), h.Token(), "an ended hold cannot be re-entered")
		e.busy(e.client().Mutex(e.path))
	})
}

func TestReentryGoesAheadOfWaitersAndThroughOtherHolds(t *testing.T) {
	onReentrant(t, func(e *env, newLocker lockerFunc) {
		c := e.client()
		outer := e.lock(newLocker(c, e.path))
		w := e.enqueue(c, newLocker, "waiter")
		between := e.held(c.Mutex(e.root + "/other").Lock(outer.Context()))
		nested := e.held(newLocker(c, e.path).Lock(context.WithValue(between.Context(), testKey{}, "kept")))
		e.Equal(outer.Token(), nested.Token())
		e.Equal("kept", nested.Context().Value(testKey{}))
		e.NoError(outer.Unlock())
		e.stillWaiting(w)
		e.NoError(nested.Unlock())
		w.granted()
	})
}

func TestNestedHoldsExcludeEachOther(t *testing.T) {
	onReentrant(t, func(e *env, newLocker lockerFunc) {
		l := newLocker(e.client(), e.path)
		parent := e.lock(l)
		var inside atomic.Int32
		e.together(50, func(int) error {
			return zklock.Do(parent.Context(), l, func(context.Context, int64) error {
				defer inside.Add(-1)
				if n := inside.Add(1); n > 1 {
					return fmt.Errorf("%d nested holders at once", n)
				}
				aMoment()
				return nil
			})
		})

		sibling := e.held(l.Lock(parent.Context()))
		_ = e.refused(parent.Context(), l.TryLock, zklock.ErrLocked)
		impatient, patient := e.start(parent.Context(), l), e.start(parent.Context(), l)
		e.stillWaiting(impatient, patient)
		impatient.giveUp()
		e.NoError(sibling.Unlock())
		e.NoError(errors.Join(patient.granted().Unlock(), parent.Unlock()))
	})
}

func TestNestedHoldsShareRevocationAndLoss(t *testing.T) {
	onReentrant(t, func(e *env, newLocker lockerFunc) {
		c := e.client()
		l := newLocker(c, e.path)
		outer := e.lock(l)
		nested := e.held(l.Lock(outer.Context()))
		sibling := e.start(context.WithoutCancel(outer.Context()), l)
		e.stillWaiting(sibling)

		e.NoError(c.Revoke(e.ctx, e.path))
		e.await(outer.Revoked(), "the outer hold's revocation")
		e.await(nested.Revoked(), "the nested hold's revocation")

		e.NoError(c.Break(e.ctx, e.path))
		for _, h := range []*zklock.Hold{nested, outer} {
			e.lost(h)
			e.ErrorIs(h.Unlock(), zklock.ErrLost)
		}
		e.await(sibling.done, "the sibling's wait to end")
		if sibling.err == nil {
			e.Greater(sibling.hold.Token(), outer.Token(), "a lost hold must not be handed on")
		} else {
			sibling.failsWith(zklock.ErrLost)
		}
	})
}

func TestLockThatWouldWaitForItsOwnContextIsADeadlock(t *testing.T) {
	onBoth(t, func(e *env) {
		c := e.client()
		for _, outer := range []lockerFunc{mutex, reentrant, writer, reader, allOfTwo} {
			h := e.lock(outer(c, e.path))
			for _, inner := range []zklock.Locker{c.Mutex(e.path), c.All([]string{e.root + "/free", e.path})} {
				_ = e.refused(h.Context(), inner.Lock, zklock.ErrDeadlock)
				_ = e.refused(h.Context(), inner.TryLock, zklock.ErrDeadlock)
			}
			e.NoError(e.held(c.Mutex(e.root + "/free").TryLock(h.Context())).Unlock())
			e.NoError(h.Unlock())
		}
	})
}
