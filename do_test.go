package zklock_test

import (
	"context"
	"errors"
	"testing"

	"github.com/zklock/zklock"
)

var errWork = errors.New("the work failed")

func TestDoHoldsTheLockAroundFn(t *testing.T) {
	onBoth(t, func(e *env) {
		own, rival := e.client().Mutex(e.path), e.client().Mutex(e.path)
		for _, result := range []error{nil, errWork} {
			var inside context.Context
			err := zklock.Do(context.WithValue(e.ctx, testKey{}, "kept"), own, func(ctx context.Context, token int64) error {
				inside = ctx
				e.Positive(token)
				e.Equal("kept", ctx.Value(testKey{}))
				e.busy(rival)
				return result
			})
			e.ErrorIs(err, result)
			e.NotErrorIs(err, zklock.ErrLost)
			e.Error(inside.Err())
			e.free(rival)
		}
	})
}

func TestDoUnlocksWhenFnPanics(t *testing.T) {
	onBoth(t, func(e *env) {
		m := e.client().Mutex(e.path)
		e.PanicsWithValue("boom", func() {
			_ = zklock.Do(e.ctx, m, func(context.Context, int64) error { panic("boom") })
		})
		e.free(e.client().Mutex(e.path))
	})
}

func TestDoSkipsFnWithoutTheLock(t *testing.T) {
	onBoth(t, func(e *env) {
		c := e.client()
		e.lock(c.Mutex(e.path))
		err := zklock.Do(e.ctx, c.Mutex(e.path, zklock.WithMaxWait(0)), func(context.Context, int64) error { return errWork })
		e.ErrorIs(err, zklock.ErrLocked)
		e.NotErrorIs(err, errWork)
	})
}

func TestDoEndsFnsContextWithTheCallers(t *testing.T) {
	onBoth(t, func(e *env) {
		ctx, cancel := context.WithCancel(e.ctx)
		defer cancel()
		err := zklock.Do(ctx, e.client().Mutex(e.path), func(ctx context.Context, _ int64) error {
			cancel()
			e.await(ctx.Done(), "fn's context to end")
			e.busy(e.client().Mutex(e.path))
			return ctx.Err()
		})
		e.ErrorIs(err, context.Canceled)
		e.NotErrorIs(err, zklock.ErrLost)
	})
}

func TestDoTellsLostWorkFromFinishedWork(t *testing.T) {
	onBoth(t, func(e *env) {
		c := e.client()
		loseThenReturn := func(result error) error {
			return zklock.Do(e.ctx, c.Mutex(e.path), func(ctx context.Context, _ int64) error {
				e.NoError(c.Break(e.ctx, e.path))
				e.await(ctx.Done(), "fn's context to end")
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
	onBoth(t, func(e *env) {
		c := e.client()
		rm := c.ReentrantMutex(e.path)
		e.NoError(zklock.Do(e.ctx, rm, func(ctx context.Context, outer int64) error {
			_ = e.refused(ctx, c.Mutex(e.path).Lock, zklock.ErrDeadlock)
			return zklock.Do(ctx, rm, func(_ context.Context, inner int64) error {
				e.Equal(outer, inner)
				return nil
			})
		}))
	})
}
