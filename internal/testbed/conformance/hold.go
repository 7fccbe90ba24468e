package conformance

import (
	"context"
	"time"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
)

type testKey struct{}

// CloseGrace is how long Close waits for holders to unlock.
const CloseGrace = 2 * time.Second

func holdContext(e *testbed.Env, k kind) {
	ctx, cancel := context.WithTimeout(context.WithValue(e.Ctx, testKey{}, "kept"), testbed.Patience)
	h := e.Held(k.New(e.Client(), e.Path).Lock(ctx))
	cancel()
	e.Busy(k.Rival(e.Client(), e.Path))

	e.Positive(h.Token())
	e.NoError(h.Err())
	e.NoError(h.Context().Err())
	e.False(testbed.Closed(h.Revoked()))
	e.Equal("kept", h.Context().Value(testKey{}))
	_, hasDeadline := h.Context().Deadline()
	e.False(hasDeadline)

	derived, stop := context.WithCancel(h.Context())
	defer stop()
	e.NoError(h.Unlock())
	e.True(testbed.Closed(h.Context().Done()))
	e.ErrorIs(h.Context().Err(), context.Canceled)
	e.ErrorIs(context.Cause(h.Context()), zklock.ErrUnlocked)
	e.ErrorIs(h.Err(), zklock.ErrUnlocked)
	testbed.Receive(e.T, derived.Done(), "a derived context to end")
	e.ErrorIs(context.Cause(derived), zklock.ErrUnlocked)
}

func unlockFreesTheLock(e *testbed.Env, k kind) {
	own, rival := k.New(e.Client(), e.Path), k.Rival(e.Client(), e.Path)
	for range 3 {
		e.NoError(e.Lock(own).Unlock())
		if k.lingers {
			e.AwaitNoTickets()
		}
		e.Empty(e.Tree.Ephemerals(e.Root))
		e.Free(rival)
	}
}

func secondUnlockDoesNothing(e *testbed.Env, k kind) {
	l := k.New(e.Client(), e.Path)
	old := e.Lock(l)
	e.NoError(old.Unlock())
	current := e.Lock(l)
	e.ErrorIs(old.Unlock(), zklock.ErrUnlocked)
	e.NoError(current.Err())
	e.Busy(k.Rival(e.Client(), e.Path))

	results := make([]error, 8)
	testbed.Together(e.T, len(results), func(i int) error {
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
}

func loss(e *testbed.Env, k kind) {
	a := e.Client()
	l := k.New(a, e.Path)
	h := e.Lock(l)
	w := e.Enqueue(e.Client(), k.Rival, "successor")
	e.Expire(a)
	testbed.RequireLost(e.T, h)
	successor := w.Granted()
	if k.Mode != zklock.ModePermit {
		e.Greater(successor.Token(), h.Token())
	}

	e.ErrorIs(h.Unlock(), zklock.ErrLost)
	e.ErrorIs(h.Unlock(), zklock.ErrUnlocked)
	again := e.Start(e.Ctx, l)
	e.StillWaiting(again)
	e.NoError(successor.Unlock())
	e.NoError(again.Granted().Unlock())
}

func closing(e *testbed.Env, k kind) {
	c := e.Client()
	h := e.Lock(k.New(c, e.Path))
	own := e.Enqueue(c, k.Rival, "own")
	other := e.Enqueue(e.Client(), k.Rival, "other")

	closed := make(chan error, 1)
	e.Within(testbed.Promptly, func() {
		go func() { closed <- c.Close() }()
		own.FailsWith(zklock.ErrClosed)
		testbed.RequireLost(e.T, h)
	})
	e.ErrorIs(context.Cause(h.Context()), zklock.ErrClosed)
	if e.Virtual {
		e.StillWaiting(other) // The holder has its grace period to wind down.
	}
	e.Within(testbed.Promptly, func() {
		e.ErrorIs(h.Unlock(), zklock.ErrLost)
		e.NoError(<-closed)
		other.Granted()
	})

	e.NoError(c.Close())
	_ = e.Refused(e.Ctx, k.New(c, e.Path).Lock, zklock.ErrClosed)
	_ = e.Refused(e.Ctx, k.New(c, e.Path).TryLock, zklock.ErrClosed)
}

func shutdown(e *testbed.Env, k kind) {
	c := e.Client()
	h := e.Lock(k.New(c, e.Path))
	own := e.Enqueue(c, k.Rival, "own")
	other := e.Enqueue(e.Client(), k.Rival, "other")

	done := make(chan error, 1)
	go func() { done <- c.Shutdown(e.Ctx) }()
	own.FailsWith(zklock.ErrClosed)
	_ = e.Refused(e.Ctx, k.New(c, e.Path+"-new").Lock, zklock.ErrClosed)
	if e.Virtual {
		time.Sleep(testbed.Patience) // The lease must go on being renewed.
	}
	e.StillWaiting(other)
	e.Empty(done)

	e.Within(testbed.Promptly, func() {
		e.NoError(h.Unlock())
		e.NoError(<-done)
		other.Granted()
	})
	e.ErrorIs(c.Ping(e.Ctx), zklock.ErrClosed)
}
