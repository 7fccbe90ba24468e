package queue

import (
	"container/list"
	"slices"
	"sort"
	"sync"
	"time"

	"github.com/zklock/zklock/internal/session"
	"github.com/zklock/zklock/internal/znode"
)

// A line is this client's calls for one directory, in order of arrival: first
// those of each ticket, then those that gather for the next one.
type line struct {
	queue *Queue
	dir   string

	mu          sync.Mutex // guards the line, and the state of its tickets and calls
	tickets     []*ticket  // in the server's order, and so in the order of their phases
	leaving     map[*ticket]struct{}
	gathering   list.List   // of *Call
	gatherEnd   *time.Timer // nil unless calls are gathering
	gathered    bool        // gathering longer would gain nothing
	impatient   map[*Call]struct{}
	yielder     *Call     // a Yielding call that holds
	contestedAt time.Time // when another client was last seen to want the line
	callsUp     bool      // a call has been in AwaitFront
	absent      int       // Yielding calls that have yielded

	creating bool  // a goroutine is in createNodes
	gated    bool  // a write has found the gate's directory
	gate     *line // where its tickets last waited, if anywhere
	asker    *Call // the impatient call that asks, for all, whether to stay there
	seen     sight
	looking  bool      // a ticket, which may have left since, waits for a listing
	length   int       // of the last listing
	turnAt   time.Time // when a ticket last got its turn
	traffic  traffic
	jammed   bool
	jamCheck *time.Timer // nil unless jammed
	lobby    list.List   // of *Visit
	underWay int         // visits

	dirState dirState
	used     bool // since the sweeper last came by
	evicted  bool
}

func (l *line) enqueueLocked(c *Call, now time.Time) {
	if l.used = true; c.stance == Deferred && (len(l.tickets)+l.gathering.Len() > 0 || l.jammed) {
		c.stance = Patient
	}
	switch {
	case c.stance == Impatient && l.waitsForOthersLocked(c):
		c.err = ErrLocked
		close(c.done)
		return
	case c.stance == Yielding && (l.isInUseLocked() || now.Sub(l.contestedAt) < contestMemory):
		c.setAbsentLocked(true)
		return
	case c.stance == Impatient:
		l.markImpatientLocked(c)
	case c.spec.Sharing != ShareNever:
		l.traffic.arrive(now)
	}
	if t, last := l.newestLocked(), l.gathering.Back(); last == nil && t != nil && !l.jammed && t.admitsLocked(c) {
		c.ticket, c.place = t, t.calls.PushBack(c)
		t.serveLocked()
	} else {
		if last != nil && callAt(last).stance == Deferred {
			callAt(last).stance = Patient
		}
		if last != nil && !callAt(last).spec.equal(c.spec) || c.spec.Sharing != ShareAlways || l.gathering.Len() >= maxHolds {
			l.gathered = true
		}
		c.place = l.gathering.PushBack(c)
	}
	l.advanceLocked()
}

func (l *line) markImpatientLocked(c *Call) {
	if l.impatient == nil {
		l.impatient = map[*Call]struct{}{}
	}
	c.stance, l.impatient[c], l.gathered = Impatient, struct{}{}, true
}

func callAt(e *list.Element) *Call {
	return e.Value.(*Call) //nolint:forcetypeassert // the lists hold nothing else
}

// advanceLocked follows every change. It gives gathering calls their tickets, as far
// as it can for now, and calls up the next ticket.
func (l *line) advanceLocked() {
	for again := true; again; again = l.yieldLocked() {
		if l.settleJamLocked(); l.jammed {
			l.takeTurnsLocked()
		} else {
			l.assignLocked()
		}
	}
	if t := l.headLocked(); t != nil && t.phase == queued && l.isClearLocked(t) {
		t.becomeContendingLocked()
	}
}

func (l *line) assignLocked() {
	for l.gathering.Len() > 0 {
		c, t := callAt(l.gathering.Front()), l.newestLocked()
		if c.stance == Deferred {
			break // it is alone
		}
		if t == nil || !t.admitsLocked(c) {
			if t != nil && t.phase == lingering {
				t.becomeLeavingLocked()
				continue
			}
			if t != nil && !l.gathered && l.queue.halfWindow() > 0 && (t.spec.excludes(c.spec) || l.isBlockedLocked()) {
				l.gatherLocked() // c has to wait for t anyway
				return
			}
			if t = l.drawLocked(c); t == nil {
				continue
			}
		}
		c.moveLocked(t, t.calls.PushBack)
		t.serveLocked()
	}
	if l.gathered = false; l.gatherEnd != nil {
		l.gatherEnd.Stop()
		l.gatherEnd = nil
	}
}

// gatherLocked sees that the calls which gather now do so for half a window at most.
func (l *line) gatherLocked() {
	if l.gatherEnd == nil {
		l.gatherEnd = time.AfterFunc(l.queue.halfWindow(), func() { l.update(func() { l.gathered = true }) })
	}
}

// update runs change with mu held, and then moves the line on.
func (l *line) update(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
	l.advanceLocked()
}

func (l *line) newestLocked() *ticket {
	if len(l.tickets) == 0 {
		return nil
	}
	return l.tickets[len(l.tickets)-1]
}

// upToLocked returns the tickets that have come no further than p.
func (l *line) upToLocked(p phase) []*ticket {
	return l.tickets[sort.Search(len(l.tickets), func(i int) bool { return l.tickets[i].phase <= p }):]
}

// headLocked returns the first ticket that has yet to get its turn, or nil.
func (l *line) headLocked() *ticket {
	if waiting := l.upToLocked(contending); len(waiting) > 0 {
		return waiting[0]
	}
	return nil
}

// isBlockedLocked reports whether the last listing showed another client in the way.
func (l *line) isBlockedLocked() bool {
	head := l.headLocked()
	return head != nil && head.blocked
}

// isClearLocked reports whether t has only other clients to wait for. Until then it
// asks the server nothing, so a line lists once for all its tickets.
func (l *line) isClearLocked(t *ticket) bool {
	return t == l.headLocked() && !l.looking && (t == l.tickets[0] || !l.tickets[0].spec.excludes(t.spec))
}

// waitsForOthersLocked reports whether c, which may be about to join the line, is
// known to be behind a contender that blocks it.
func (l *line) waitsForOthersLocked(c *Call) bool {
	if own := c.ticket; own != nil && (own.blocked || !c.spec.Together && (own.holders > 0 || own.calls.Front() != c.place)) {
		return true
	}
	if c.spec.mode() == znode.Permit && !l.jammed {
		return false
	}
	for _, t := range l.tickets {
		if t == c.ticket {
			return false
		}
		if t.busyLocked() && t.spec.excludes(c.spec) || l.jammed && t.blocked {
			return true
		}
	}
	for e := l.gathering.Front(); e != nil && e != c.place && c.spec.mode() != znode.Permit; e = e.Next() {
		if callAt(e).spec.excludes(c.spec) {
			return true
		}
	}
	return false
}

func (c *Call) unlinkLocked() {
	if c.ticket != nil {
		c.ticket.calls.Remove(c.place)
	} else {
		c.line.gathering.Remove(c.place)
	}
	c.place = nil
}

// moveLocked puts a waiting call in the list of t, or with nil in the line's.
func (c *Call) moveLocked(t *ticket, push func(any) *list.Element) {
	c.unlinkLocked()
	c.ticket, c.place = t, push(c)
}

// settleLocked ends a call's wait, with its turn on t or with err.
func (c *Call) settleLocked(t *ticket, err error) {
	c.unlinkLocked()
	delete(c.line.impatient, c)
	c.ticket, c.holds, c.err = t, err == nil, err
	close(c.done)
}

func (l *line) failLocked(c *Call, err error) {
	if c.settleLocked(c.ticket, err); c.ticket != nil {
		c.ticket.leaveIfIdleLocked()
	}
}

// giveUpLocked fails a call whose caller has stopped waiting.
func (l *line) giveUpLocked(c *Call, err error) {
	if c.stance == Patient && c.spec.Sharing != ShareNever {
		l.traffic.gaveUp++
	}
	l.failLocked(c, err)
}

// failEachLocked fails the calls in a list that match, or all if match is nil.
func (l *line) failEachLocked(calls *list.List, err error, match func(*Spec) bool) {
	for e := calls.Front(); e != nil; {
		c := callAt(e)
		if e = e.Next(); match == nil || match(c.spec) {
			l.failLocked(c, err)
		}
	}
}

func (l *line) failWaitersLocked() {
	l.failEachLocked(&l.gathering, session.ErrClosed, nil)
	for _, t := range slices.Backward(slices.Clone(l.tickets)) {
		t.closed = true
		l.failEachLocked(&t.calls, session.ErrClosed, nil)
		t.leaveIfIdleLocked()
	}
	l.advanceLocked()
}

// requeueLocked makes t serve nobody further, and keeps its calls ahead of this
// client's later ones. The next ticket takes them if it can, which costs nobody
// a place. Otherwise the later calls queue again as well.
func (l *line) requeueLocked(t *ticket) {
	if t.closed = true; t.calls.Len() == 0 {
		t.leaveIfIdleLocked()
		return
	}
	affected := slices.Clone(l.tickets[slices.Index(l.tickets, t):])
	if len(affected) > 1 && affected[1].hasRoomLocked(t.spec, t.calls.Len()) {
		next := affected[1]
		for t.calls.Len() > 0 {
			callAt(t.calls.Back()).moveLocked(next, next.calls.PushFront)
		}
		t.leaveIfIdleLocked()
		next.serveLocked()
		return
	}
	l.regatherLocked(affected)
	for _, later := range slices.Backward(affected) {
		later.closed = true
		later.leaveIfIdleLocked()
	}
}

// regatherLocked takes their waiting calls from the line's last tickets.
func (l *line) regatherLocked(last []*ticket) {
	for _, t := range slices.Backward(last) {
		for t.calls.Len() > 0 {
			callAt(t.calls.Back()).moveLocked(nil, l.gathering.PushFront)
		}
	}
	l.gathered = true
}
