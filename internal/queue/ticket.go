package queue

import (
	"container/list"
	"context"
	"slices"
	"time"

	"github.com/zklock/zklock/internal/bell"
	"github.com/zklock/zklock/internal/session"
)

// A token is the zxid of the listing that showed the turn, followed by the hold's
// position on its ticket.
const (
	positionBits = 10
	maxHolds     = 1 << positionBits
	maxZxid      = 1<<(63-positionBits) - 1
)

// A phase is how far a ticket has come. Only the become methods change it.
type phase uint8

const (
	drawn      phase = iota // it has no node yet
	creating                // its write is on the way
	queued                  // it waits, in memory, for an earlier ticket of this client
	contending              // it lists and watches, until no other client is in its way
	holding                 // it serves its calls
	lingering               // it holds for calls that may come
	leaving                 // it is out of the line, and its nodes are being removed
)

// A ticket is one place in the server's queue, and the calls that it serves.
// This file is its life in memory; recipe.go is its goroutine.
type ticket struct {
	line    *line
	spec    *Spec
	session *session.Session
	bytes   int       // reserved in the session
	asked   time.Time // when the call began for which it was drawn

	wake     bell.Bell       // tells its goroutine to look at the ticket again
	wanted   context.Context // ends when it is leaving
	unwanted context.CancelFunc

	gone       chan struct{} // closed when its nodes are
	removalErr error         // final by then

	// line.mu guards the rest.
	phase   phase
	calls   list.List // of *Call
	holders int
	served  int
	closed  bool // it takes and serves no further call
	pass    pass

	// These are final from the phase queued on.
	sent    time.Time // of its write
	created int64     // the zxid by which its nodes were there
	names   []string  // of its nodes
	removal []*session.Request

	// What the last listing showed.
	blocked bool // someone to wait for
	awaited bool // someone who waits for it
	alone   bool // nobody who does, and a watch would tell

	// These are set with the phase holding.
	lease     *session.Lease
	held      context.Context
	lose      context.CancelCauseFunc
	revoked   context.Context
	revoke    context.CancelFunc
	began     time.Time
	nextToken int64
	together  bool // its holders let further such calls in
	timed     bool // it has calls from a jam, so its turn is limited in time
	linger    *time.Timer
	idleAt    time.Time

	kept *time.Timer // see keepLocked
}

// drawLocked adds a ticket for c's spec to the line, or fails c and returns nil.
func (l *line) drawLocked(c *Call) *ticket {
	t := &ticket{line: l, spec: c.spec, bytes: nodeBytes(l.dir, c.spec), asked: c.began}
	var err error
	if t.session, err = l.queue.pool.Reserve(t.bytes); err != nil {
		l.failLocked(c, err)
		return nil
	}
	t.wake, t.gone = bell.New(), make(chan struct{})
	t.wanted, t.unwanted = context.WithCancel(context.Background())
	l.tickets = append(l.tickets, t)
	l.queue.live.Add(1)
	if l.queue.TakeTurns && l.traffic.wantsLook(len(l.tickets)) && l.isBlockedLocked() {
		l.headLocked().wake.Ring()
	}
	if t.joinGateLocked(); !l.creating {
		l.creating = true
		l.queue.running.Go(l.createNodes)
	}
	return t
}

func (t *ticket) becomeCreatingLocked() { t.phase, t.sent = creating, time.Now() }

// becomeDrawnLocked follows a write that has not happened.
func (t *ticket) becomeDrawnLocked() {
	if t.phase == leaving {
		t.forgetLocked()
		return
	}
	t.phase, t.sent = drawn, time.Time{}
	t.joinGateLocked()
}

func (t *ticket) becomeQueuedLocked(names []string, zxid int64) {
	if t.names, t.created = names, zxid; t.phase == leaving {
		t.removeLocked()
		return
	}
	if t.phase = queued; !t.spec.KeepGate {
		t.leaveGateLocked()
	}
}

func (t *ticket) becomeContendingLocked() {
	t.phase = contending
	t.wake.Ring()
}

// becomeHoldingLocked starts the ticket's turn.
func (t *ticket) becomeHoldingLocked(lease *session.Lease, zxid int64) {
	t.phase, t.blocked, t.began = holding, false, time.Now()
	t.line.turnAt = t.began
	t.lease, t.nextToken = lease, zxid<<positionBits
	t.held, t.lose = context.WithCancelCause(lease.Context())
	t.revoked, t.revoke = context.WithCancel(context.Background())
	t.leaveGateLocked()
	t.line.noteTurnLocked(t)
	t.serveLocked()
}

// becomeLeavingLocked gives the ticket up. It has no waiting calls, and holders only
// if they have been told of their loss.
func (t *ticket) becomeLeavingLocked() {
	l, was := t.line, t.phase
	if was == leaving {
		return
	}
	if at := slices.Index(l.tickets, t); at == 0 {
		l.tickets[0], l.tickets = nil, l.tickets[1:]
	} else {
		l.tickets = slices.Delete(l.tickets, at, at+1)
	}
	if l.leaving == nil {
		l.leaving = map[*ticket]struct{}{}
	}
	t.phase, t.closed, l.leaving[t], l.used = leaving, true, struct{}{}, true
	if t.linger != nil {
		t.linger.Stop()
	}
	t.stopKeepingLocked()
	if was == holding && t.served > 0 {
		l.traffic.endTurn(time.Since(t.began) / time.Duration(t.served))
	}
	if l.headLocked() == nil {
		l.seen = sight{}
	}
	t.unwanted()
	l.queue.live.Done()
	if was == drawn {
		t.forgetLocked()
	} else if was != creating {
		t.removeLocked()
	}
}

// removeLocked asks for the deletes at once, so that the next ticket's listing
// travels right behind them.
func (t *ticket) removeLocked() {
	for _, name := range t.names {
		t.removal = append(t.removal, t.session.Write(session.Delete(t.line.dir+"/"+name)))
	}
	t.leaveGateLocked()
}

// forgetLocked follows the last of a ticket's nodes.
func (t *ticket) forgetLocked() {
	t.leaveGateLocked()
	t.session.Release(t.bytes)
	delete(t.line.leaving, t)
	t.loseLocked(errRemoved) // frees its place in the lease's context
	close(t.gone)
}

func (t *ticket) busyLocked() bool { return t.holders > 0 || t.calls.Len() > 0 }

func (t *ticket) hasRoomLocked(spec *Spec, calls int) bool {
	return !t.closed && t.spec.equal(spec) && spec.Sharing == ShareAlways && t.served+t.calls.Len()+calls <= maxHolds &&
		(t.line.queue.halfWindow() > 0 || t.alone && !t.busyLocked() && calls == 1)
}

// admitsLocked reports whether c can join without overtaking another client's call by
// more than the fairness window.
func (t *ticket) admitsLocked(c *Call) bool {
	if c.stance == Impatient && t.phase != drawn && t.line.isBlockedLocked() {
		return false // the blocker may have just left, which only a new listing shows
	}
	return t.hasRoomLocked(c.spec, 1) && (t.alone || t.phase == drawn || c.began.Sub(t.sent) < t.line.queue.halfWindow())
}

// err reads the clocks and returns why the ticket no longer holds, or nil.
func (t *ticket) err() error {
	if !t.lease.Valid() {
		t.lose(context.Cause(t.lease.Context()))
	}
	return context.Cause(t.held)
}

// loseLocked ends the contexts of the ticket's holders, if it has any.
func (t *ticket) loseLocked(cause error) {
	if t.lease != nil {
		t.lose(cause)
	}
}

// serveLocked grants the lock to the next call, and to those that can hold with it.
func (t *ticket) serveLocked() {
	for c := t.nextLocked(); c != nil && (t.holders == 0 || t.together && c.spec.Together); c = t.nextLocked() {
		if t.err() != nil || t.turnIsOverLocked() {
			t.line.requeueLocked(t)
			return
		}
		c.token, t.phase, t.together = t.nextToken, holding, c.spec.Together
		t.nextToken++
		t.served++
		t.holders++
		t.line.traffic.served++
		if c.settleLocked(t, nil); c.stance == Yielding {
			t.line.yielder = c
			t.wake.Ring()
		}
		t.line.callUpLocked()
	}
	t.leaveIfIdleLocked()
}

// nextLocked returns the call that the ticket would serve next, or nil.
func (t *ticket) nextLocked() *Call {
	switch l := t.line; {
	case t.phase != holding && t.phase != lingering:
	case t.calls.Len() > 0:
		return callAt(t.calls.Front())
	case l.jammed && !t.closed && l.gathering.Len() > 0 && t.spec.covers(callAt(l.gathering.Front()).spec):
		return callAt(l.gathering.Front())
	}
	return nil
}

func (t *ticket) turnIsOverLocked() bool {
	switch {
	case t.served == 0:
		return false
	case t.nextToken%maxHolds == 0, t.spec.Sharing == ShareNever:
		return true
	case t.spec.Source != nil:
		return true // the rule may have changed
	default:
		return (t.timed || t.line.jammed) && time.Since(t.began) >= turnLength(t.session.WriteTime())
	}
}

func (t *ticket) leaveIfIdleLocked() {
	switch l := t.line; {
	case t.busyLocked() || t.phase == leaving:
	case t.kept != nil && !t.closed:
	case l.jammed && t.phase < holding && !t.closed: // it stands in line for the calls that gather
	case t.spec.Linger <= 0 || t.served == 0 || t.nextToken%maxHolds == 0 || t.closed || t.awaited ||
		l.jammed || t != l.newestLocked() || t.held.Err() != nil:
		t.becomeLeavingLocked()
	default:
		t.becomeLingeringLocked()
	}
}

func (t *ticket) becomeLingeringLocked() {
	if t.phase, t.idleAt = lingering, time.Now(); t.linger == nil {
		t.linger = time.AfterFunc(t.spec.Linger, func() { t.line.update(t.endLingerLocked) })
	}
}

// endLingerLocked follows a timer that is not reset at each Unlock, for speed.
func (t *ticket) endLingerLocked() {
	switch left := t.spec.Linger - time.Since(t.idleAt); {
	case t.phase != lingering:
		t.linger = nil
	case left > 0:
		t.linger.Reset(left)
	default:
		t.becomeLeavingLocked()
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
