package queue

import (
	"container/list"
	"slices"
	"sync"
	"time"

	"github.com/zklock/zklock/internal/session"
	"github.com/zklock/zklock/internal/znode"
)

// A line is this client's calls for one directory, in order of arrival: first
// those of each ticket, then those that gather for the next one.
//
// mu guards the line and the state of its tickets and calls. Methods expect it
// held, except those that say that they take it.
type line struct {
	queue *Queue
	dir   string

	mu        sync.Mutex
	tickets   []*ticket          // in the server's order
	leaving   map[string]*ticket // retired, with a node that may still be there
	drawing   bool               // a create is in flight; a second could overtake it
	gathering list.List          // of *Call
	gatherEnd *time.Timer        // nil unless calls are gathering
	hurry     bool               // gathering longer would gain nothing

	dirSeen bool // the directory existed a moment ago
	dirOurs bool // and looked like one that the sweeper may remove
	used    bool // since the sweeper last came by
	evicted bool
}

func (l *line) enqueue(c *Call) {
	l.used = true
	if c.impatient && l.waitsForOthers(c) {
		c.err = ErrLocked
		return
	}
	last := l.gathering.Back()
	if last != nil && callAt(last).spec != c.spec || c.impatient || c.spec.Solo || l.gathering.Len() >= maxHolds {
		l.hurry = true
	}
	c.place = l.gathering.PushBack(c)
	l.advance()
}

func callAt(e *list.Element) *Call {
	return e.Value.(*Call) //nolint:forcetypeassert // the lists hold nothing else
}

// advance gives gathering calls their tickets, as far as it can for now.
func (l *line) advance() {
	for l.gathering.Len() > 0 {
		c, t := callAt(l.gathering.Front()), l.newest()
		if t == nil || !t.admits(c) {
			if t != nil && t.idle() {
				t.retire() // it was lingering
				continue
			}
			if l.drawing || l.worthGathering(c, t) {
				l.gather()
				return
			}
			t = l.draw(c.spec)
		}
		c.unlink()
		t.add(c, t.waiting.PushBack)
		t.serve()
	}
	l.hurry = false
	if l.gatherEnd != nil {
		l.gatherEnd.Stop()
		l.gatherEnd = nil
	}
}

func (l *line) newest() *ticket {
	if len(l.tickets) == 0 {
		return nil
	}
	return l.tickets[len(l.tickets)-1]
}

// worthGathering reports whether c has to wait behind newest anyway.
func (l *line) worthGathering(c *Call, newest *ticket) bool {
	return newest != nil && !l.hurry && l.queue.halfWindow > 0 && (newest.blocked || newest.conflicts(c.spec))
}

// gather sees that the calls which gather now do so for half a window at most.
func (l *line) gather() {
	if l.gatherEnd != nil || l.hurry {
		return
	}
	l.gatherEnd = time.AfterFunc(l.queue.halfWindow, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.hurry = true
		l.advance()
	})
}

// waitsForOthers reports whether c, which may be about to join the line, is
// known to be behind a contender that blocks it.
func (l *line) waitsForOthers(c *Call) bool {
	mode := c.spec.Marker.Mode()
	if own := c.ticket; own != nil && (own.blocked || mode == znode.Exclusive && (own.holders > 0 || own.waiting.Front() != c.place)) {
		return true
	}
	if mode == znode.Permit {
		return false
	}
	for _, t := range l.tickets {
		if t == c.ticket {
			return false
		}
		if !t.idle() && t.conflicts(c.spec) {
			return true
		}
	}
	for e := l.gathering.Front(); e != nil && e != c.place; e = e.Next() {
		if znode.Conflict(mode, callAt(e).spec.Marker.Mode()) {
			return true
		}
	}
	return false
}

// isWaitingForOthers takes mu.
func (l *line) isWaitingForOthers(c *Call) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return c.place == nil || l.waitsForOthers(c)
}

// losePatience takes mu, makes c impatient, and reports whether it is settled.
func (l *line) losePatience(c *Call) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if c.place != nil {
		if c.impatient = true; l.waitsForOthers(c) {
			l.fail(c, ErrLocked)
		} else if c.ticket == nil {
			l.hurry = true
		}
		l.advance()
	}
	return c.place == nil
}

// unlink takes a waiting call out of its list.
func (c *Call) unlink() {
	if c.ticket != nil {
		c.ticket.waiting.Remove(c.place)
	} else {
		c.line.gathering.Remove(c.place)
	}
	c.place = nil
}

// fail settles a waiting call with err.
func (l *line) fail(c *Call, err error) {
	c.unlink()
	c.err = err
	close(c.done)
	if c.ticket != nil {
		c.ticket.retireIfIdle()
	}
}

// failEach fails the calls in a list that match, or all if match is nil.
func (l *line) failEach(calls *list.List, err error, match func(*Call) bool) {
	for e := calls.Front(); e != nil; {
		c := callAt(e)
		if e = e.Next(); match == nil || match(c) {
			l.fail(c, err)
		}
	}
}

func (l *line) failWaiters() {
	l.failEach(&l.gathering, session.ErrClosed, nil)
	for _, t := range slices.Clone(l.tickets) {
		t.spent = true
		l.failEach(&t.waiting, session.ErrClosed, nil)
		t.retireIfIdle()
	}
	l.advance()
}

// requeue makes t serve nobody further, and keeps its calls ahead of this
// client's later ones. The next ticket takes them if it can, which costs nobody
// a place. Otherwise the later calls queue again as well.
func (l *line) requeue(t *ticket) {
	t.spent = true
	if t.waiting.Len() == 0 {
		t.retireIfIdle()
		return
	}
	affected := slices.Clone(l.tickets[slices.Index(l.tickets, t):])
	if len(affected) > 1 && affected[1].hasRoom(t.spec, t.waiting.Len()) {
		next := affected[1]
		for t.waiting.Len() > 0 {
			c := callAt(t.waiting.Back())
			c.unlink()
			next.add(c, next.waiting.PushFront)
		}
		t.retireIfIdle()
		next.serve()
		return
	}
	for _, later := range slices.Backward(affected) {
		for later.waiting.Len() > 0 {
			c := callAt(later.waiting.Back())
			c.unlink()
			c.ticket, c.place = nil, l.gathering.PushFront(c)
		}
		later.spent = true
		later.retireIfIdle()
	}
	l.hurry = true
}
