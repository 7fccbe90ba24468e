package testbed

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
)

// Patience bounds every wait for something that must happen. Only a failing test uses it up.
const Patience = 90 * time.Second

// Context returns a context that ends after limit, or with the test.
func Context(t testing.TB, limit time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	t.Cleanup(cancel)
	return ctx
}

// Receive returns the next value from c, or fails the test.
func Receive[T any](t testing.TB, c <-chan T, what string) T {
	t.Helper()
	select {
	case value := <-c:
		return value
	case <-time.After(Patience):
		require.FailNow(t, "gave up waiting for "+what)
		panic("unreachable")
	}
}

// Closed reports whether c is closed already.
func Closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// Eventually polls until check returns nil, and fails the test with its last error if it never does.
// Unlike require.Eventually it polls on the test's goroutine, so check may fail the test.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		require.False(t, time.Now().After(deadline), "gave up waiting: %v", err)
		time.Sleep(pause)
	}
}

// Await is Eventually for a condition.
func Await(t testing.TB, what string, ready func() bool) {
	t.Helper()
	Eventually(t, func() error {
		if ready() {
			return nil
		}
		return errors.New("expected " + what)
	})
}

// Within returns call's error, and fails the test if call outlasts limit. Time is counted in short
// steps, so what a loaded machine withholds from the whole process is not held against the call.
func Within(t testing.TB, limit time.Duration, call func() error) error {
	t.Helper()
	const step = 10 * time.Millisecond
	result := make(chan error, 1)
	go func() { result <- call() }()
	for left := limit; left > 0; left -= step {
		select {
		case err := <-result:
			return err
		case <-time.After(step):
		}
	}
	require.FailNow(t, "the call did not return within "+limit.String())
	return nil
}

// Together runs fn on n goroutines and requires that none returns an error.
func Together(t testing.TB, n int, fn func(i int) error) {
	t.Helper()
	var running sync.WaitGroup
	errs := make([]error, n)
	for i := range n {
		running.Go(func() { errs[i] = fn(i) })
	}
	running.Wait()
	require.NoError(t, errors.Join(errs...))
}

// Lock waits for l, and requires that it is granted.
func Lock(t testing.TB, l zklock.Locker) *zklock.Hold {
	t.Helper()
	hold, err := l.Lock(Context(t, Patience))
	require.NoError(t, err)
	return hold
}

// Pass takes l and releases it.
func Pass(ctx context.Context, l zklock.Locker) error {
	return zklock.Do(ctx, l, func(context.Context, int64) error { return nil })
}

// RequireLost waits for hold to end, and requires that it ended by loss.
func RequireLost(t testing.TB, hold *zklock.Hold) {
	t.Helper()
	Receive(t, hold.Context().Done(), "the holder to be told")
	require.ErrorIs(t, context.Cause(hold.Context()), zklock.ErrLost)
	require.ErrorIs(t, hold.Err(), zklock.ErrLost)
}

// A Waiter is a call to Lock on a goroutine of its own.
type Waiter struct {
	Cancel context.CancelFunc
	Done   <-chan struct{}

	// Final once Done is closed.
	Hold *zklock.Hold
	Err  error

	t testing.TB
}

// Start calls lock in the background. Releasing the hold is left to the caller.
func Start(ctx context.Context, t testing.TB, lock func(context.Context) (*zklock.Hold, error)) *Waiter {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	w := &Waiter{Cancel: cancel, Done: done, t: t}
	go func() {
		defer close(done)
		defer cancel()
		w.Hold, w.Err = lock(ctx)
	}()
	return w
}

// Result waits for the call, and returns its error.
func (w *Waiter) Result() error {
	w.t.Helper()
	Receive(w.t, w.Done, "Lock to return")
	return w.Err
}

// Granted waits for the call, and requires that it got the lock.
func (w *Waiter) Granted() *zklock.Hold {
	w.t.Helper()
	require.NoError(w.t, w.Result())
	return w.Hold
}

// Pass waits for the lock and releases it.
func (w *Waiter) Pass() {
	w.t.Helper()
	require.NoError(w.t, w.Granted().Unlock())
}

// FailsWith waits for the call, and requires that it failed with want.
func (w *Waiter) FailsWith(want error) {
	w.t.Helper()
	require.ErrorIs(w.t, w.Result(), want)
	require.Nil(w.t, w.Hold)
}

// StaysOut watches the waiters for a while, and requires that no call returns.
func StaysOut(t testing.TB, while time.Duration, waiters ...*Waiter) {
	t.Helper()
	time.Sleep(while)
	for i, w := range waiters {
		if Closed(w.Done) {
			require.FailNow(t, "Lock returned too early", "waiter %d, error %v", i, w.Err)
		}
	}
}
