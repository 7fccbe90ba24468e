package zklock

import (
	"context"
	"errors"
	"fmt"
)

// Do locks l, runs fn and unlocks, also when fn panics. fn's context ends with ctx,
// when the lock is lost, and with the cause [ErrRevoked] when it is revoked.
// [HoldFrom] finds the hold in it.
//
// An error from fn is joined with [ErrRevoked] if the lock was revoked, and with
// [ErrLost] if it was lost. If it was lost but fn succeeded, Do returns [ErrLostAfter].
func Do(ctx context.Context, l Locker, fn func(ctx context.Context, token int64) error) error {
	held, err := l.Lock(ctx)
	if err != nil {
		return err
	}
	return held.run(ctx, fn)
}

// run is Do from the grant on.
func (h *Hold) run(ctx context.Context, fn func(ctx context.Context, token int64) error) (err error) {
	defer func() {
		if err != nil && h.revoked.Err() != nil && !errors.Is(err, ErrRevoked) {
			err = errors.Join(err, ErrRevoked)
		}
		switch unlockErr := h.Unlock(); {
		case unlockErr == nil:
		case err != nil:
			err = errors.Join(err, unlockErr)
		case errors.Is(unlockErr, ErrLost):
			err = fmt.Errorf("%w (%s)", ErrLostAfter, unlockErr.Error())
		}
	}()

	// Derived from the hold, so that a loss reaches fn with no goroutine between.
	work, cancel := context.WithCancelCause(h.Context())
	defer cancel(nil)
	defer context.AfterFunc(h.revoked, func() { cancel(ErrRevoked) })()
	deadline, hasDeadline := ctx.Deadline()
	defer context.AfterFunc(ctx, func() {
		if !hasDeadline || !errors.Is(ctx.Err(), context.DeadlineExceeded) {
			cancel(context.Cause(ctx))
		}
	})()
	if hasDeadline {
		var stop context.CancelFunc
		work, stop = context.WithDeadline(work, deadline)
		defer stop()
	}
	return fn(work, h.Token())
}
