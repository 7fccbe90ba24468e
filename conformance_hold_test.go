package zklock_test

import (
	"context"
	"testing"
	"time"

	"github.com/zklock/zklock"
)

type testKey struct{}

// closeGrace is how long Close waits for holders to unlock.
const closeGrace = 2 * time.Second

func TestConformanceHoldContext(t *testing.T) {
	conform(t, func(e *env, k kind) {
		ctx, cancel := context.WithTimeout(context.WithValue(e.ctx, testKey{}, "kept"), patience)
		h := e.held(k.locker(e.client(), e.path).Lock(ctx))
		cancel()
		e.busy(k.rival(e.client(), e.path))

		e.Positive(h.Token())
		e.NoError(h.Err())
		e.NoError(h.Context().Err())
		e.False(isClosed(h.Revoked()))
		e.Equal("kept", h.Context().Value(testKey{}))
		_, hasDeadline := h.Context().Deadline()
		e.False(hasDeadline)

		derived, stop := context.WithCancel(h.Context())
		defer stop()
		e.NoError(h.Unlock())
		e.True(isClosed(h.Context().Done()))
		e.ErrorIs(h.Context().Err(), context.Canceled)
		e.ErrorIs(context.Cause(h.Context()), zklock.ErrUnlocked)
		e.ErrorIs(h.Err(), zklock.ErrUnlocked)
		e.await(derived.Done(), "a derived context to end")
		e.ErrorIs(context.Cause(derived), zklock.ErrUnlocked)
	})
}

func TestConformanceUnlockFreesTheLock(t *testing.T) {
	conform(t, func(e *env, k kind) {
		own, rival := k.locker(e.client(), e.path), k.rival(e.client(), e.path)
		for range 3 {
			e.NoError(e.lock(own).Unlock())
			if k.lingers {
				e.awaitNoTickets()
			}
			e.Empty(e.tickets(e.root))
			e.free(rival)
		}
	})
}

func TestConformanceSecondUnlockDoesNothing(t *testing.T) {
	conform(t, func(e *env, k kind) {
		l := k.locker(e.client(), e.path)
		old := e.lock(l)
		e.NoError(old.Unlock())
		current := e.lock(l)
		e.ErrorIs(old.Unlock(), zklock.ErrUnlocked)
		e.NoError(current.Err())
		e.busy(k.rival(e.client(), e.path))

		results := make([]error, 8)
		e.together(len(results), func(i int) error {
			results[i] = current.Unlock()
			return nil
		})
		succeeded := 0
		for _, err := range results {
			if err == nil {
				succeeded++
			} else {
				e.ErrorIs(err, zklock.ErrUnlocked)
			}
		}
		e.Equal(1, succeeded)
	})
}

func TestConformanceLoss(t *testing.T) {
	conform(t, func(e *env, k kind) {
		a := e.client()
		l := k.locker(a, e.path)
		h := e.lock(l)
		w := e.enqueue(e.client(), k.rival, "successor")
		e.expire(a)
		e.lost(h)
		successor := w.granted()
		if k.mode != zklock.ModePermit {
			e.Greater(successor.Token(), h.Token())
		}

		e.ErrorIs(h.Unlock(), zklock.ErrLost)
		e.ErrorIs(h.Unlock(), zklock.ErrUnlocked)
		again := e.start(e.ctx, l)
		e.stillWaiting(again)
		e.NoError(successor.Unlock())
		e.NoError(again.granted().Unlock())
	})
}

func TestConformanceClose(t *testing.T) {
	conform(t, func(e *env, k kind) {
		c := e.client()
		h := e.lock(k.locker(c, e.path))
		own := e.enqueue(c, k.rival, "own")
		other := e.enqueue(e.client(), k.rival, "other")

		closed := make(chan error, 1)
		e.within(promptly, func() {
			go func() { closed <- c.Close() }()
			own.failsWith(zklock.ErrClosed)
			e.lost(h)
		})
		e.ErrorIs(context.Cause(h.Context()), zklock.ErrClosed)
		if e.virtual {
			e.stillWaiting(other) // The holder has its grace period to wind down.
		}
		e.within(promptly, func() {
			e.ErrorIs(h.Unlock(), zklock.ErrLost)
			e.NoError(<-closed)
			other.granted()
		})

		e.NoError(c.Close())
		_ = e.refused(e.ctx, k.locker(c, e.path).Lock, zklock.ErrClosed)
		_ = e.refused(e.ctx, k.locker(c, e.path).TryLock, zklock.ErrClosed)
	})
}

func TestConformanceShutdown(t *testing.T) {
	conform(t, func(e *env, k kind) {
		c := e.client()
		h := e.lock(k.locker(c, e.path))
		own := e.enqueue(c, k.rival, "own")
		other := e.enqueue(e.client(), k.rival, "other")

		done := make(chan error, 1)
		go func() { done <- c.Shutdown(e.ctx) }()
		own.failsWith(zklock.ErrClosed)
		_ = e.refused(e.ctx, k.locker(c, e.path+"-new").Lock, zklock.ErrClosed)
		if e.virtual {
			time.Sleep(patience) // The lease must go on being renewed.
		}
		e.stillWaiting(other)
		e.Empty(done)

		e.within(promptly, func() {
			e.NoError(h.Unlock())
			e.NoError(<-done)
			other.granted()
		})
		e.ErrorIs(c.Ping(e.ctx), zklock.ErrClosed)
	})
}
