package queue

import (
	"context"
	"errors"
	"time"

	"github.com/zklock/zklock/internal/session"
)

const (
	// overduePoll is how often a call that is past its deadline looks for an outage.
	overduePoll = 10 * time.Millisecond
	// outagePolls is how many of those must find one. A process that was starved or
	// paused has by then read what arrived meanwhile.
	outagePolls = 3
)

// A Deadline is when a call stops waiting for other contenders and for an outage. It
// still takes a free lock afterwards. The zero value is never.
type Deadline struct{ time.Time }

// Stance returns how a call that starts now has to join.
func (d Deadline) Stance() Stance {
	if !d.IsZero() && time.Until(d.Time) <= 0 {
		return Impatient
	}
	return Patient
}

// Passed returns a channel that delivers at the deadline.
func (d Deadline) Passed() <-chan time.Time {
	if d.IsZero() {
		return nil
	}
	return time.After(time.Until(d.Time))
}

// Acquire joins dir's line and waits there.
func (q *Queue) Acquire(ctx context.Context, dir string, spec *Spec, deadline Deadline) (*Call, error) {
	c, err := q.Join(dir, spec, deadline.Stance())
	if err != nil {
		return nil, err
	}
	if err := c.Wait(ctx, deadline, nil); err != nil {
		GiveBack(c)
		return nil, err
	}
	return c, nil
}

// Wait returns nil once the call holds. After an error its maker gives it back.
//
// Whoever is at a gate may only be passing through. So past its deadline, a call that
// stands there waits on for as long as stay, which is asked now and then, returns nil.
func (c *Call) Wait(ctx context.Context, deadline Deadline, stay func() error) error {
	var overdue <-chan time.Time
	if deadline.Stance() == Impatient {
		overdue = time.After(overduePoll)
	} else {
		overdue = deadline.Passed()
	}
	for outages := 0; ; overdue = time.After(overduePoll) {
		select {
		case <-c.done:
			return c.outcome(ctx)
		case <-ctx.Done():
			return session.ContextError(ctx, c.outage(session.ShortSilence))
		case <-overdue:
		}
		if c.losePatience() {
			return c.outcome(ctx)
		}
		if err := c.outage(session.LongSilence); err == nil {
			outages = 0
		} else if outages++; outages == outagePolls {
			return err
		}
		if stay != nil && outages == 0 && c.AtGate() {
			if err := c.askToStay(stay); err != nil {
				return err
			}
		}
	}
}

// outcome is for a call that is done, whose fields only its maker changes now.
func (c *Call) outcome(ctx context.Context) error {
	if errors.Is(c.err, ErrLocked) {
		if err := c.outage(session.LongSilence); err != nil {
			return err
		}
	}
	if c.err == nil && c.spec.KeepGate {
		c.awaitGateOpen(ctx)
	}
	return c.err
}

// outage asks the session that the call depends on. One that waits for others anyway
// blames only a long silence.
func (c *Call) outage(silence time.Duration) error {
	l := c.line
	l.mu.Lock()
	t := c.ticket
	if t == nil {
		t = l.newestLocked()
	}
	if c.place == nil || l.waitsForOthersLocked(c) {
		silence = session.LongSilence
	}
	l.mu.Unlock()
	if t == nil || t.session.Err() != nil {
		return l.queue.pool.Outage(silence)
	}
	return t.session.Outage(silence)
}

// losePatience makes c impatient, and reports whether it is done.
func (c *Call) losePatience() bool {
	l := c.line
	l.mu.Lock()
	defer l.mu.Unlock()
	if c.place != nil && c.stance != Impatient {
		if l.waitsForOthersLocked(c) || l.isBlockedLocked() {
			l.giveUpLocked(c, ErrLocked)
		} else {
			l.markImpatientLocked(c)
		}
		l.advanceLocked()
	}
	return c.place == nil
}
