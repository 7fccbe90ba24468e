package session

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/zklock/zklock/internal/zkconn"
)

// A server counts as out of reach when a reply is overdue by ShortSilence and the
// caller has nothing else to blame, or by LongSilence in any case.
const (
	ShortSilence = 100 * time.Millisecond
	LongSilence  = time.Second
)

// Ask runs a conversation with the server that is safe to repeat, on a new
// session if need be, and returns as soon as ctx ends.
func (p *Pool) Ask[T any](ctx context.Context, talk func(context.Context, *Session) (T, error)) (T, error) {
	type answer struct {
		value T
		err   error
	}
	answered := make(chan answer, 1)
	go func() {
		a := answer{err: zkconn.ErrEnded}
		for errors.Is(a.err, zkconn.ErrEnded) {
			var s *Session
			if s, a.err = p.Any(); a.err == nil {
				a.value, a.err = talk(ctx, s)
			}
		}
		answered <- a
	}()
	select {
	case a := <-answered:
		if a.err == nil || ctx.Err() == nil {
			return a.value, a.err
		}
	case <-ctx.Done():
	}
	var none T
	return none, ContextError(ctx, p.Outage(ShortSilence))
}

// ContextError returns ctx's error together with its cause, and with outage if any.
func ContextError(ctx context.Context, outage error) error {
	err, cause := ctx.Err(), context.Cause(ctx)
	if !errors.Is(cause, err) {
		cause = fmt.Errorf("%w: %w", err, cause)
	}
	if outage != nil {
		return fmt.Errorf("%w: %w", cause, outage)
	}
	return cause
}
