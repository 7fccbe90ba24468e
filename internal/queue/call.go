package queue

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/zklock/zklock/internal/session"
)

const (
	// A server counts as out of reach when it has owed a reply for shortSilence
	// and the call has nothing else to blame, or for longSilence in any case.
	shortSilence = 100 * time.Millisecond
	longSilence  = time.Second
	// overduePoll is how often a call that is out of patience looks for an outage.
	overduePoll = 10 * time.Millisecond
	// cleanUpWait lets a call that gives up see its node go, so that it does not
	// fail the next TryLock, and still return within 100 ms.
	cleanUpWait = 30 * time.Millisecond
	// releaseWait keeps Unlock under a second in an outage.
	releaseWait = 750 * time.Millisecond
)

// A Call is one caller's place in a line and, once Acquire has returned it, its hold.
type Call struct {
	line    *line
	spec    Spec
	done    chan struct{} // closed when the call is granted or has failed
	dropped *ticket       // see DropFor; the caller owns it

	// line.mu guards these, and they are final once done is closed.
	ticket    *ticket       // nil while gathering
	place     *list.Element // in the ticket's list or the line's; nil once settled
	impatient bool          // fails as soon as it would have to wait for someone
	token     int64
	err       error
}

// Acquire waits for a turn in dir. From giveUp on, unless that is zero, it
// waits for no other contender and for no outage, but does take a free lock.
func (q *Queue) Acquire(ctx context.Context, dir string, spec Spec, giveUp time.Time) (*Call, error) {
	return q.AcquireWhile(ctx, dir, spec, giveUp, nil)
}

// AcquireWhile is Acquire, except that past giveUp the call keeps its place behind
// others for as long as stay, which is asked now and then, returns nil.
func (q *Queue) AcquireWhile(ctx context.Context, dir string, spec Spec, giveUp time.Time, stay func() error) (*Call, error) {
	if ctx.Err() != nil {
		return nil, ContextError(ctx)
	}
	try := !giveUp.IsZero() && time.Until(giveUp) <= 0
	l, err := q.lockLine(dir)
	if err != nil {
		return nil, err
	}
	c := &Call{line: l, spec: spec, done: make(chan struct{}), impatient: try && stay == nil}
	l.enqueue(c)
	settled := c.place == nil
	l.mu.Unlock()

	if !settled {
		err = c.wait(ctx, giveUp, try, stay)
	}
	if err == nil && c.err == nil {
		return c, nil
	}
	c.abandon()
	if err != nil {
		return nil, err
	}
	if errors.Is(c.err, ErrLocked) && q.pool.Unreachable(longSilence) {
		return nil, session.ErrUnavailable
	}
	return nil, c.err
}

// wait returns nil once the call is settled, or why the caller stopped waiting.
func (c *Call) wait(ctx context.Context, giveUp time.Time, try bool, stay func() error) error {
	l, pool := c.line, c.line.queue.pool
	var overdue <-chan time.Time
	if try {
		overdue = time.After(overduePoll)
	} else if !giveUp.IsZero() {
		overdue = time.After(time.Until(giveUp))
	}
	for {
		select {
		case <-c.done:
			return nil
		case <-ctx.Done():
			if l.isWaitingForOthers(c) && !pool.Unreachable(longSilence) || !pool.Unreachable(shortSilence) {
				return ContextError(ctx)
			}
			return fmt.Errorf("%w: %w", ContextError(ctx), session.ErrUnavailable)
		case <-overdue:
			if stay == nil && l.losePatience(c) {
				return nil
			}
			if pool.Unreachable(longSilence) || !try && pool.Unreachable(shortSilence) {
				return session.ErrUnavailable
			}
			if stay != nil && l.isWaitingForOthers(c) {
				if err := stay(); err != nil {
					return err
				}
			}
			overdue = time.After(overduePoll)
		}
	}
}

// ContextError returns ctx's error together with its cause.
func ContextError(ctx context.Context) error {
	err, cause := ctx.Err(), context.Cause(ctx)
	if errors.Is(cause, err) {
		return cause
	}
	return fmt.Errorf("%w: %w", err, cause)
}

// abandon takes the call out of its line. If it was granted at the same moment
// as it was cancelled, the grant is given back.
func (c *Call) abandon() {
	l := c.line
	l.mu.Lock()
	if c.place != nil {
		l.fail(c, context.Canceled)
	} else if c.err == nil {
		c.ticket.holders--
		c.ticket.serve()
	}
	l.advance()
	t := c.ticket
	retired := t != nil && t.retired()
	l.mu.Unlock()
	if retired && !l.queue.pool.Unreachable(shortSilence) {
		_ = awaitRemoval([]*ticket{t}, cleanUpWait) // the caller has its own error
	}
}

// Token returns the hold's fencing token.
func (c *Call) Token() int64 { return c.token }

// Held ends, with a cause that matches session.ErrLost, when the hold is lost.
// After Release it means nothing.
func (c *Call) Held() context.Context { return c.ticket.held }

// Revoked ends when someone asks the holder to let go.
func (c *Call) Revoked() context.Context { return c.ticket.revoked }

// Err reads the clocks and returns why the hold is lost, or nil.
func (c *Call) Err() error { return c.ticket.err() }

// DropFor ends the hold at once. Releasing next waits for this node to go as well.
func (c *Call) DropFor(next *Call) {
	if c.release() {
		next.dropped = c.ticket
	}
}

// release ends the hold, and reports whether that retired its ticket.
func (c *Call) release() bool {
	l, t := c.line, c.ticket
	l.mu.Lock()
	defer l.mu.Unlock()
	t.holders--
	t.serve()
	l.advance()
	return t.retired()
}

// Release ends holds, and waits a while for their nodes to go. It reports a node
// that turns out to be gone already, or that the server refuses to remove.
func Release(calls []*Call) error { return releaseAll(calls, releaseWait) }

// GiveBack is Release on the way out of a failed Lock, which must be prompt.
func GiveBack(calls []*Call) { _ = releaseAll(calls, cleanUpWait) }

func releaseAll(calls []*Call, limit time.Duration) error {
	var retired, dropped []*ticket
	for _, c := range calls {
		if c.release() {
			retired = append(retired, c.ticket)
		}
		if c.dropped != nil {
			dropped = append(dropped, c.dropped)
		}
	}
	if len(retired)+len(dropped) == 0 {
		return nil
	}
	deadline := time.Now().Add(limit)
	err := awaitRemoval(retired, limit)
	_ = awaitRemoval(dropped, time.Until(deadline)) // no hold depended on these
	return err
}

func awaitRemoval(tickets []*ticket, limit time.Duration) (err error) {
	if len(tickets) == 0 {
		return nil
	}
	timer := time.NewTimer(limit)
	defer timer.Stop()
	for _, t := range tickets {
		select {
		case <-t.gone:
			if err == nil {
				err = t.removalErr
			}
		case <-timer.C:
			return err
		}
	}
	return err
}
