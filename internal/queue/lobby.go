package queue

import (
	"cmp"
	"container/list"
	"context"
	"time"

	"github.com/zklock/zklock/internal/session"
)

// A caller who needs a line after others takes those first. If that line is overloaded this is
// mostly for nothing, and their nodes would swamp the server. So only a few of a client's
// callers are then under way to it at a time, and the rest wait in its lobby. In a jam, those
// who stand in the line count too.
const (
	maxUnderWay = 16
	// stuckPoll is how often a caller on the way is checked. One who waits for others there
	// stops counting, since they may be in the lobby.
	stuckPoll = 10 * time.Millisecond
)

// A Visit is one caller's way through a lobby. Its maker must End it.
type Visit struct {
	line     *line
	admitted chan struct{} // closed when it may set out

	// line.mu guards these.
	place *list.Element // in the lobby
	poll  *time.Timer   // nil unless it counts as under way
	call  *Call         // that the caller waits for
	early bool          // it has set out ahead of older ones
}

// Visit returns nil unless dir's line is jammed, or is busy while the servers are behind.
// They may then be too slow for any jam to show.
func (q *Queue) Visit(dir string) *Visit {
	q.mu.Lock()
	l := q.lines[dir]
	q.mu.Unlock()
	if l == nil {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.jammed && (!q.TakeTurns || !l.isInUseLocked() || !q.pool.Behind()) {
		return nil
	}
	v := &Visit{line: l, admitted: make(chan struct{})}
	v.place = l.lobby.PushBack(v)
	l.admitLocked(l.lobby.Front())
	return v
}

// admitLocked lets the visit at e set out, if there is one and there is room.
func (l *line) admitLocked(e *list.Element) {
	if e != nil && l.underWay < maxUnderWay {
		v := e.Value.(*Visit) //nolint:forcetypeassert // the list holds nothing else
		v.early = e != l.lobby.Front()
		l.lobby.Remove(e)
		v.place, v.poll = nil, time.AfterFunc(stuckPoll, v.check)
		l.underWay++
		close(v.admitted)
	}
}

// Admitted reports whether the caller may set out.
func (v *Visit) Admitted() bool { return isClosed(v.admitted) }

// Wait keeps a Deferred call, which is for the caller's first line, waiting in the lobby.
// It returns an error only if the lobby's line is to blame.
func (v *Visit) Wait(ctx context.Context, deadline Deadline, first *Call) error {
	if !first.isDeferred() { // that line has its directory, and shares its nodes
		v.End(false)
		return nil
	}
	select {
	case <-v.admitted:
		return nil
	case <-first.done:
		return nil
	case <-ctx.Done():
	case <-deadline.Passed():
	}
	switch outage := v.line.queue.pool.Outage(session.LongSilence); {
	case !first.isDeferred():
	case ctx.Err() != nil:
		return session.ContextError(ctx, outage)
	case v.line.isCrowded():
		return cmp.Or(outage, ErrLocked)
	}
	return nil
}

func (c *Call) isDeferred() bool {
	c.line.mu.Lock()
	defer c.line.mu.Unlock()
	return c.stance == Deferred
}

func (l *line) isCrowded() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.jammed && l.gathering.Len() > 0
}

// Reach says which call the caller waits for now.
func (v *Visit) Reach(c *Call) {
	l := v.line
	l.mu.Lock()
	defer l.mu.Unlock()
	if v.call = c; c.line == l && !l.jammed {
		v.endLocked(false)
	}
}

func (v *Visit) check() {
	l := v.line
	l.mu.Lock()
	c := v.call
	l.mu.Unlock()
	stuck := c != nil && c.line != l && c.waitsForOthers()
	l.mu.Lock()
	defer l.mu.Unlock()
	if stuck || c != nil && c.line == l && !l.jammed {
		v.endLocked(false)
	} else if v.poll != nil {
		v.poll.Reset(stuckPoll)
	}
}

func (c *Call) waitsForOthers() bool {
	c.line.mu.Lock()
	defer c.line.mu.Unlock()
	return c.place != nil && (c.line.waitsForOthersLocked(c) || c.line.isBlockedLocked())
}

// End lets the next caller set out. At least every other time that is the oldest, so nobody
// starves. But when the oldest has failed, the next is about to as well, so then it is the newest.
func (v *Visit) End(failed bool) {
	v.line.mu.Lock()
	defer v.line.mu.Unlock()
	v.endLocked(failed)
}

func (v *Visit) endLocked(failed bool) {
	l := v.line
	if v.place != nil {
		l.lobby.Remove(v.place)
		v.place = nil
	}
	if v.poll == nil {
		return
	}
	v.poll.Stop()
	v.poll = nil
	if l.underWay--; failed && !v.early {
		l.admitLocked(l.lobby.Back())
	} else {
		l.admitLocked(l.lobby.Front())
	}
}
