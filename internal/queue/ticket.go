package queue

import (
	"container/list"
	"context"
	"slices"
	"time"

	"github.com/zklock/zklock/internal/session"
	"github.com/zklock/zklock/internal/znode"
)

// A token is the directory's pzxid, followed by the hold's position on its ticket.
const (
	positionBits = 10
	maxHolds     = 1 << positionBits
	maxPzxid     = 1<<(63-positionBits) - 1
)

// A ticket is one place in the server's queue, and the calls that it serves.
// This file is its life in memory; recipe.go is its goroutine.
type ticket struct {
	line *line
	spec Spec
	id   string

	wanted   context.Context // ends when the ticket is retired
	unwanted context.CancelFunc

	gone       chan struct{} // closed when its nodes are
	removalErr error         // final by then

	// The ticket's goroutine owns these.
	session *session.Session
	nodes   []string // paths: its node and, for kazoo, the twin
	stuck   bool     // it may have a node that it cannot remove

	// line.mu guards the rest.
	waiting list.List // of *Call
	holders int
	served  int
	sent    time.Time // of the create
	blocked bool      // the last listing showed someone to wait for
	spent   bool      // it takes and serves no further call
	alone   bool      // it may linger, and a watch shows nobody waiting for it
	crowded bool      // someone waits for it
	linger  *time.Timer
	idleAt  time.Time

	// Set when its turn comes, and fixed from then on.
	lease      *session.Lease
	firstToken int64
	held       context.Context
	lose       context.CancelCauseFunc
	revoked    context.Context
	revoke     context.CancelFunc
}

func (l *line) draw(spec Spec) *ticket {
	t := &ticket{line: l, spec: spec, id: znode.NewID(), gone: make(chan struct{})}
	t.wanted, t.unwanted = context.WithCancel(context.Background())
	l.tickets, l.drawing = append(l.tickets, t), true
	l.queue.live.Add(1)
	l.queue.running.Go(t.run)
	return t
}

func (t *ticket) conflicts(spec Spec) bool {
	return znode.Conflict(t.spec.Marker.Mode(), spec.Marker.Mode())
}

func (t *ticket) idle() bool    { return t.holders == 0 && t.waiting.Len() == 0 }
func (t *ticket) retired() bool { return t.wanted.Err() != nil }

func (t *ticket) hasRoom(spec Spec, calls int) bool {
	return !t.spent && t.spec == spec && !spec.Solo && t.served+t.waiting.Len()+calls <= maxHolds &&
		(t.line.queue.halfWindow > 0 || t.alone && t.idle() && calls == 1)
}

// admits reports whether c can join without overtaking another client's call by
// more than the fairness window.
func (t *ticket) admits(c *Call) bool {
	if c.impatient && t.blocked {
		return false // the blocker may have just left, which only a new listing shows
	}
	return t.hasRoom(c.spec, 1) && (t.alone || t.sent.IsZero() || time.Since(t.sent) < t.line.queue.halfWindow)
}

// add puts c, which is in no list, among the ticket's calls.
func (t *ticket) add(c *Call, push func(any) *list.Element) {
	c.ticket, c.place = t, push(c)
	if c.impatient && t.blocked {
		t.line.fail(c, ErrLocked)
	}
}

// err reads the clocks and returns why the ticket no longer holds, or nil.
func (t *ticket) err() error {
	if !t.lease.Valid() {
		t.lose(context.Cause(t.lease.Context()))
	}
	return context.Cause(t.held)
}

// tell ends the contexts of the ticket's holders, if it has any.
func (t *ticket) tell(loss error) {
	if t.lease != nil {
		t.lose(loss)
	}
}

// serve grants the lock to the next call, or to all of them if they are readers.
func (t *ticket) serve() {
	for t.lease != nil && t.waiting.Len() > 0 && (t.holders == 0 || !t.conflicts(t.spec)) {
		if t.err() != nil {
			t.line.requeue(t)
			return
		}
		c := callAt(t.waiting.Front())
		c.unlink()
		c.token = t.firstToken + int64(t.served)
		t.served++
		t.holders++
		close(c.done)
	}
	t.retireIfIdle()
}

func (t *ticket) retireIfIdle() {
	if !t.idle() || t.retired() {
		return
	}
	if t.spec.Linger <= 0 || t.served == 0 || t.served == maxHolds || t.spent || t.crowded ||
		t != t.line.newest() || t.held.Err() != nil {
		t.retire()
		return
	}
	t.idleAt = time.Now()
	if t.linger == nil {
		t.linger = time.AfterFunc(t.spec.Linger, t.endLinger)
	}
}

// endLinger takes line.mu. Its timer is not reset at each Unlock, for speed.
func (t *ticket) endLinger() {
	t.line.mu.Lock()
	defer t.line.mu.Unlock()
	left := t.spec.Linger - time.Since(t.idleAt)
	switch {
	case !t.idle() || t.retired():
		t.linger = nil
	case left > 0:
		t.linger.Reset(left)
	default:
		t.retire()
	}
}

// retire gives the ticket up, so that its goroutine removes its nodes. It has no
// waiting calls, and holders only if they have been told of their loss.
func (t *ticket) retire() {
	if t.retired() {
		return
	}
	l := t.line
	at := slices.Index(l.tickets, t)
	l.tickets = slices.Delete(l.tickets, at, at+1)
	if l.leaving == nil {
		l.leaving = map[string]*ticket{}
	}
	l.leaving[t.id], l.used, t.spent = t, true, true
	if t.linger != nil {
		t.linger.Stop()
	}
	t.unwanted()
	l.queue.live.Done()
}

// vanished handles the news that the ticket's node is gone.
func (t *ticket) vanished(loss error) {
	if !t.retired() {
		t.tell(loss)
		t.line.requeue(t)
		t.retire()
	}
}

// grant starts the ticket's turn.
func (t *ticket) grant(lease *session.Lease, pzxid int64) {
	if t.retired() {
		return
	}
	t.blocked = false
	// Nothing is ahead on the server, so an earlier ticket that would block this
	// one has had its node removed, even if it has yet to hear of it.
	if t.spec.Limit == 0 {
		for _, earlier := range slices.Backward(slices.Clone(t.line.tickets[:slices.Index(t.line.tickets, t)])) {
			if earlier.conflicts(t.spec) {
				earlier.vanished(errRemoved)
			}
		}
	}
	if t.retired() {
		return
	}
	t.lease, t.firstToken = lease, pzxid<<positionBits
	t.held, t.lose = context.WithCancelCause(lease.Context())
	t.revoked, t.revoke = context.WithCancel(context.Background())
	t.serve()
}

// update runs change with line.mu held, and then moves the line on.
func (t *ticket) update(change func()) {
	t.line.mu.Lock()
	defer t.line.mu.Unlock()
	change()
	t.line.advance()
}
