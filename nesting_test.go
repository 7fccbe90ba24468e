package zklock_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
)

func TestNestedHoldsExcludeEachOther(t *testing.T) {
	onReentrant(t, func(e *testbed.Env, newLocker testbed.NewLocker) {
		l := newLocker(e.Client(), e.Path)
		parent := e.Lock(l)
		var inside atomic.Int32
		testbed.Together(e.T, 50, func(int) error {
			return zklock.Do(parent.Context(), l, func(context.Context, int64) error {
				defer inside.Add(-1)
				if n := inside.Add(1); n > 1 {
					return fmt.Errorf("%d nested holders at once", n)
				}
				testbed.AMoment()
				return nil
			})
		})

		sibling := e.Held(l.Lock(parent.Context()))
		_ = e.Refused(parent.Context(), l.TryLock, zklock.ErrLocked)
		impatient, patient := e.Start(parent.Context(), l), e.Start(parent.Context(), l)
		e.StillWaiting(impatient, patient)
		e.GiveUp(impatient)
		e.NoError(sibling.Unlock())
		e.NoError(errors.Join(patient.Granted().Unlock(), parent.Unlock()))
	})
}

func TestNestedHoldsShareRevocationAndLoss(t *testing.T) {
	onReentrant(t, func(e *testbed.Env, newLocker testbed.NewLocker) {
		c := e.Client()
		l := newLocker(c, e.Path)
		outer := e.Lock(l)
		nested := e.Held(l.Lock(outer.Context()))
		sibling := e.Start(context.WithoutCancel(outer.Context()), l)
		e.StillWaiting(sibling)

		e.NoError(c.Revoke(e.Ctx, e.Path))
		testbed.Receive(e.T, outer.Revoked(), "the outer hold's revocation")
		testbed.Receive(e.T, nested.Revoked(), "the nested hold's revocation")

		e.NoError(c.Break(e.Ctx, e.Path))
		for _, h := range []*zklock.Hold{nested, outer} {
			testbed.RequireLost(e.T, h)
			e.ErrorIs(h.Unlock(), zklock.ErrLost)
		}
		testbed.Receive(e.T, sibling.Done, "the sibling's wait to end")
		if sibling.Err == nil {
			e.Greater(sibling.Hold.Token(), outer.Token(), "a lost hold must not be handed on")
		} else {
			sibling.FailsWith(zklock.ErrLost)
		}
	})
}

func TestLockThatWouldWaitForItsOwnContextIsADeadlock(t *testing.T) {
	onBoth(t, func(e *testbed.Env) {
		c := e.Client()
		for _, outer := range []testbed.NewLocker{mutex, reentrant, writer, reader, allOfTwo} {
			h := e.Lock(outer(c, e.Path))
			for _, inner := range []zklock.Locker{c.Mutex(e.Path), c.All([]string{e.Root + "/free", e.Path})} {
				_ = e.Refused(h.Context(), inner.Lock, zklock.ErrDeadlock)
				_ = e.Refused(h.Context(), inner.TryLock, zklock.ErrDeadlock)
			}
			e.NoError(e.Held(c.Mutex(e.Root + "/free").TryLock(h.Context())).Unlock())
			e.NoError(h.Unlock())
		}
	})
}

func TestAHoldNestedInAllKeepsItsOtherPathsReentrant(t *testing.T) {
	onFake(t, func(e *testbed.Env) {
		c, paths := e.Client(), manyPaths(e, 2)
		all := e.Lock(c.All(paths))
		a := e.Held(c.ReentrantMutex(paths[0]).Lock(all.Context()))
		e.NoError(all.Unlock())

		_ = e.Refused(a.Context(), c.Mutex(paths[1]).TryLock, zklock.ErrDeadlock)
		b := e.Held(c.ReentrantMutex(paths[1]).TryLock(a.Context()))
		e.NoError(a.Unlock())
		e.NoError(b.Unlock())
	})
}

func TestAnUnlockedReadHoldNestedInAllBlocksNoWrite(t *testing.T) {
	onFake(t, func(e *testbed.Env) {
		c, paths := e.Client(), manyPaths(e, 2)
		all := e.Lock(c.All(paths))
		read := e.Held(c.RWMutex(paths[0]).RLock(all.Context()))
		b := e.Held(c.ReentrantMutex(paths[1]).Lock(read.Context()))
		e.NoError(read.Unlock())
		e.NoError(e.Held(c.RWMutex(paths[0]).TryLock(b.Context())).Unlock())
	})
}
