package queue

import (
	"context"
	"slices"
	"time"

	"github.com/zklock/zklock/internal/bell"
	"github.com/zklock/zklock/internal/session"
)

// A Yielding call belongs to a caller who needs another line's turn first. Once it has
// yielded it is absent: in no list, but expected back.

// keepFor is how long an idle ticket is kept for an absent call that may be on its way.
const keepFor = 5 * time.Millisecond

// contestMemory is how long a Yielding call stays out of a line that another client has
// wanted. There it would mostly be in the way of one that needs the line now.
const contestMemory = 100 * time.Millisecond

// nearFront is how many calls get ready at a time during a turn in a jam.
const nearFront = 32

// Insist makes a Yielding or Deferred call patient. If it has yielded, it joins again, and says so.
func (c *Call) Insist() (rejoined bool) {
	c.line.update(func() {
		c.endTentativeLocked()
		c.stance, rejoined = Patient, c.absent
		c.returnLocked()
	})
	return rejoined
}

// TryAgain lets a Yielding call that has yielded join again.
func (c *Call) TryAgain() { c.line.update(c.returnLocked) }

func (c *Call) returnLocked() {
	if !c.setAbsentLocked(false) {
		return
	}
	c.ticket, c.done = nil, make(chan struct{})
	if c.line.queue.closed.Load() {
		c.err = session.ErrClosed
		close(c.done)
		return
	}
	c.line.enqueueLocked(c, time.Now())
}

// setAbsentLocked reports whether that was a change.
func (c *Call) setAbsentLocked(absent bool) bool {
	if c.absent == absent {
		return false
	}
	if c.absent = absent; absent {
		c.line.absent++
	} else {
		c.line.absent--
	}
	return true
}

// isInUseLocked reports whether the client has other calls for the line.
func (l *line) isInUseLocked() bool {
	return l.absent > 0 || l.gathering.Len() > 0 || slices.ContainsFunc(l.tickets, (*ticket).busyLocked)
}

func (c *Call) endTentativeLocked() {
	if c.line.yielder == c {
		c.line.yielder = nil
		c.ticket.wake.Ring() // its guard has other things to watch now
	}
}

// isTentative reports whether the ticket holds for a Yielding call.
func (t *ticket) isTentative() bool {
	t.line.mu.Lock()
	defer t.line.mu.Unlock()
	return t.isTentativeLocked()
}

func (t *ticket) isTentativeLocked() bool { return t.line.yielder != nil && t.line.yielder.ticket == t }

// yieldLocked ends the hold of a Yielding call that anyone waits for, and reports whether
// there was one.
func (l *line) yieldLocked() bool {
	c := l.yielder
	if c == nil || !c.ticket.awaited && c.ticket.calls.Len()+l.gathering.Len() == 0 && c.ticket == l.newestLocked() {
		return false
	}
	if c.ticket.awaited {
		l.contestedAt = time.Now()
	}
	c.releaseLocked()
	return c.setAbsentLocked(true)
}

// withdrawLocked makes the first call of a blocked ticket absent if that is Yielding; no
// later one can be. Left in line, such calls would all wake and yield, one after another.
func (t *ticket) withdrawLocked() {
	if first := t.calls.Front(); first != nil && callAt(first).stance == Yielding {
		c := callAt(first)
		c.unlinkLocked()
		c.setAbsentLocked(true)
		t.leaveIfIdleLocked()
	}
}

// keepLocked lets the ticket outlast its calls for a moment. Otherwise each caller who
// needs two busy lines would pay a hand-over for the second, and in a jam run out of time.
func (t *ticket) keepLocked() {
	if t.kept != nil {
		t.kept.Reset(keepFor)
		return
	}
	t.kept = time.AfterFunc(keepFor, func() {
		t.line.update(func() {
			t.kept = nil
			t.leaveIfIdleLocked()
		})
	})
}

func (t *ticket) stopKeepingLocked() {
	if t.kept != nil {
		t.kept.Stop()
		t.kept = nil
	}
}

// AwaitFront is for a caller who is about to make Yielding calls. Far back in a line those
// would mostly be for nothing, so there it waits until c is soon to be served, or is over.
func (c *Call) AwaitFront(ctx context.Context, deadline Deadline) {
	l := c.line
	l.mu.Lock()
	if l.eachNearLocked(2*nearFront, func(*Call) {}) {
		c.near, l.callsUp = bell.New(), true
	}
	l.mu.Unlock()
	if c.near != nil {
		select {
		case <-c.near:
		case <-c.done:
		case <-ctx.Done():
		case <-deadline.Passed():
		}
	}
}

// callUpLocked ends AwaitFront for the calls that are next.
func (l *line) callUpLocked() {
	if l.callsUp {
		l.eachNearLocked(nearFront, func(next *Call) { next.near.Ring() })
	}
}

// eachNearLocked visits the first n calls that wait, and reports whether there are more.
func (l *line) eachNearLocked(n int, visit func(*Call)) (more bool) {
	for i := 0; i <= len(l.tickets); i++ {
		calls := &l.gathering
		if i < len(l.tickets) {
			calls = &l.tickets[i].calls
		}
		for e := calls.Front(); e != nil; e = e.Next() {
			if n--; n < 0 {
				return true
			}
			visit(callAt(e))
		}
	}
	return false
}
