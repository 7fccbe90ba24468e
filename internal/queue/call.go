package queue

import (
	"container/list"
	"context"
	"time"

	"github.com/zklock/zklock/internal/bell"
	"github.com/zklock/zklock/internal/session"
)

const (
	// cleanUpWait lets a call that gives up see its node go, so that it does not
	// fail the next TryLock, and still return within 100 ms.
	cleanUpWait = 30 * time.Millisecond
	// releaseWait keeps Unlock under a second in an outage.
	releaseWait = 750 * time.Millisecond
)

// A Stance is how a call behaves towards other contenders.
type Stance uint8

// The stances.
const (
	Patient Stance = iota
	// Impatient fails with ErrLocked as soon as it would have to wait for someone.
	Impatient
	// Yielding waits for nobody, and gives its turn back as soon as anyone waits for it,
	// until Insist. It does not join a line in which its client has other calls.
	Yielding
	// Deferred is Patient, but draws no ticket until Insist while its client has no other
	// call in the line.
	Deferred
)

// A Call is one caller's place in a line and, once Wait has succeeded, its hold. Its
// maker ends it with Release or GiveBack.
type Call struct {
	line  *line
	spec  *Spec
	began time.Time // by which it is ordered among other clients' calls

	// line.mu guards these. Only the call's maker replaces done.
	done   chan struct{} // closed when the call is granted or has failed
	stance Stance
	ticket *ticket       // nil while gathering
	place  *list.Element // in the ticket's list or the line's; nil once done is closed
	holds  bool
	absent bool      // see yield.go
	near   bell.Bell // set by AwaitFront
	token  int64
	err    error
}

// Join puts a call at the end of dir's line, and returns at once.
func (q *Queue) Join(dir string, spec *Spec, stance Stance) (*Call, error) {
	l, err := q.lockLine(dir)
	if err != nil {
		return nil, err
	}
	defer l.mu.Unlock()
	c := &Call{line: l, spec: spec, stance: stance, began: time.Now(), done: make(chan struct{})}
	l.enqueueLocked(c, c.began)
	return c, nil
}

// Token returns the hold's fencing token.
func (c *Call) Token() int64 { return c.token }

// Outrank gives the later holds of c's ticket tokens above token, which is another
// line's. Those of later tickets are above it anyway: they follow this one's delete.
func (c *Call) Outrank(token int64) {
	c.line.mu.Lock()
	defer c.line.mu.Unlock()
	c.ticket.nextToken = max(c.ticket.nextToken, token+1)
}

// Held ends, with a cause that matches session.ErrLost, when the hold is lost.
// After Release it means nothing.
func (c *Call) Held() context.Context { return c.ticket.held }

// Revoked ends when someone asks the holder to let go.
func (c *Call) Revoked() context.Context { return c.ticket.revoked }

// Err reads the clocks and returns why the hold is lost, or nil.
func (c *Call) Err() error { return c.ticket.err() }

// leave ends the call, whether it waits or holds. It returns its ticket if that is
// leaving too, and reports whether that has gone on to another call. followed says so of a
// line that c's maker has just left, and whose next caller may want this one too.
func (c *Call) leave(followed bool) (gone *ticket, handedOn bool) {
	l := c.line
	l.mu.Lock()
	defer l.mu.Unlock()
	if c.setAbsentLocked(false) {
		return nil, false
	}
	if t := l.newestLocked(); followed && l.absent > 0 && t != nil && (t == c.ticket || l.jammed) {
		t.keepLocked()
	} else if c.ticket != nil {
		c.ticket.stopKeepingLocked()
	}
	if c.place != nil {
		l.giveUpLocked(c, context.Canceled)
	} else if c.holds {
		c.releaseLocked()
	}
	l.advanceLocked()
	if c.ticket != nil && c.ticket.phase == leaving {
		return c.ticket, false
	}
	return nil, c.ticket != nil && c.ticket.holders > 0
}

func (c *Call) releaseLocked() {
	c.endTentativeLocked()
	c.holds = false
	c.ticket.holders--
	c.ticket.serveLocked()
}

// Release ends holds, and waits a while for their nodes to go. It reports a node
// that turns out to be gone already, or that the server refuses to remove.
func Release(calls ...*Call) error { return awaitRemoval(leaveAll(calls), releaseWait) }

// GiveBack ends calls on the way out of a failed Lock, which must be prompt.
func GiveBack(calls ...*Call) {
	if tickets := leaveAll(calls); len(tickets) > 0 && tickets[0].session.Outage(session.ShortSilence) == nil {
		_ = awaitRemoval(tickets, cleanUpWait) // the caller has its own error
	}
}

func leaveAll(calls []*Call) (leaving []*ticket) {
	followed := false
	for _, c := range calls {
		t, handedOn := c.leave(followed)
		if followed = followed || handedOn; t != nil {
			leaving = append(leaving, t)
		}
	}
	return leaving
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
