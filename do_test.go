package zklock_test

import (
	"context"
	"errors"
	"testing"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
)

var errWork = errors.New("the work failed")

func TestDoHoldsTheLockAroundFn(t *testing.T) {
	onBoth(t, func(e *testbed.Env) {
		own, rival := e.Client().Mutex(e.Path), e.Client().Mutex(e.Path)
		for _, result := range []error{nil, errWork} {
			var inside context.Context
			err := zklock.Do(context.WithValue(e.Ctx, testKey{}, "kept"), own, func(ctx context.Context, token int64) error {
				inside = ctx
				e.Positive(token)
				e.Equal("kept", ctx.Value(testKey{}))
				e.Busy(rival)
				return result
			})
			e.ErrorIs(err, result)
			e.NotErrorIs(err, zklock.ErrLost)
			e.Error(inside.Err())
			e.Free(rival)
		}
	})
}

func TestDoUnlocksWhenFnPanics(t *testing.T) {
	onBoth(t, func(e *testbed.Env) {
		m := e.Client().Mutex(e.Path)
		e.PanicsWithValue("boom", func() {
			_ = zklock.Do(e.Ctx, m, func(context.Context, int64) error { panic("boom") })
		})
		e.Free(e.Client().Mutex(e.Path))
	})
}

func TestDoSkipsFnWithoutTheLock(t *testing.T) {
	onBoth(t, func(e *testbed.Env) {
		c := e.Client()
		e.Lock(c.Mutex(e.Path))
		err := zklock.Do(e.Ctx, c.Mutex(e.Path, zklock.WithMaxWait(0)), func(context.Context, int64) error { return errWork })
		e.ErrorIs(err, zklock.ErrLocked)
		e.NotErrorIs(err, errWork)
	})
}

func TestDoEndsFnsContextWithTheCallers(t *testing.T) {
	onBoth(t, func(e *testbed.Env) {
		ctx, cancel := context.WithCancel(e.Ctx)
		defer cancel()
		err := zklock.Do(ctx, e.Client().Mutex(e.Path), func(ctx context.Context, _ int64) error {
			cancel()
			testbed.Receive(e.T, ctx.Done(), "fn's context to end")
			e.Busy(e.Client().Mutex(e.Path))
			return ctx.Err()
		})
		e.ErrorIs(err, context.Canceled)
		e.NotErrorIs(err, zklock.ErrLost)
	})
}

func TestDoTellsLostWorkFromFinishedWork(t *testing.T) {
	onBoth(t, func(e *testbed.Env) {
		c := e.Client()
		loseThenReturn := func(result error) error {
			return zklock.Do(e.Ctx, c.Mutex(e.Path), func(ctx context.Context, _ int64) error {
				e.NoError(c.Break(e.Ctx, e.Path))
				testbed.Receive(e.T, ctx.Done(), "fn's context to end")
				e.ErrorIs(context.Cause(ctx), zklock.ErrLost)
				return result
			})
		}
		err := loseThenReturn(errWork)
		e.ErrorIs(err, errWork)
		e.ErrorIs(err, zklock.ErrLost)
		e.NotErrorIs(err, zklock.ErrLostAfter)

		err = loseThenReturn(nil)
		e.ErrorIs(err, zklock.ErrLostAfter)
		e.NotErrorIs(err, zklock.ErrLost)
	})
}

func TestDoReentersThroughFnsContext(t *testing.T) {
	onBoth(t, func(e *testbed.Env) {
		c := e.Client()
		rm := c.ReentrantMutex(e.Path)
		e.NoError(zklock.Do(e.Ctx, rm, func(ctx context.Context, outer int64) error {
			_ = e.Refused(ctx, c.Mutex(e.Path).Lock, zklock.ErrDeadlock)
			return zklock.Do(ctx, rm, func(_ context.Context, inner int64) error {
				e.Equal(outer, inner)
				return nil
			})
		}))
	})
}

func TestDoSaysThatWorkWasRevoked(t *testing.T) {
	onBoth(t, func(e *testbed.Env) {
		c := e.Client()
		e.Nil(zklock.HoldFrom(e.Ctx))
		err := zklock.Do(e.Ctx, c.Mutex(e.Path), func(ctx context.Context, token int64) error {
			h := zklock.HoldFrom(ctx)
			e.Equal(token, h.Token())
			e.NoError(c.Revoke(e.Ctx, e.Path))
			testbed.Receive(e.T, ctx.Done(), "fn's context to end")
			e.NoError(h.Err(), "the hold outlives the request")
			e.NoError(c.Break(e.Ctx, e.Path))
			testbed.RequireLost(e.T, h)
			return errWork
		})
		for _, want := range []error{errWork, zklock.ErrRevoked, zklock.ErrLost} {
			e.ErrorIs(err, want)
		}
	})
}
