package queue

import (
	"slices"
	"time"

	"github.com/zklock/zklock/internal/znode"
)

// In a jam, tickets belong to no call. All calls gather, the client keeps its place in
// the server's line for as long as any does, and a turn serves them in order.

// lookAhead is how many calls are searched for one whose ticket would serve more of them.
const lookAhead = 64

// noteLookLocked counts also if the ticket has left meanwhile: in a line that has
// collapsed, none lasts as long as its listing.
func (t *ticket) noteLookLocked(holder znode.Node, ahead int) {
	if l := t.line; l.queue.TakeTurns {
		l.traffic.look(time.Now(), glimpse{holder.Sequence, ahead, max(t.spec.Width, 1), len(l.tickets)}, t.session.WriteTime())
	}
}

func (l *line) noteTurnLocked(t *ticket) {
	if l.queue.TakeTurns {
		// A later ticket has at least one call, and only whether several wait counts.
		waiting := t.calls.Len() + l.gathering.Len()
		if !l.jammed {
			waiting += len(l.upToLocked(contending))
		}
		l.traffic.beginTurn(t.began, waiting, t.session.WriteTime())
		l.settleJamLocked()
	}
}

// settleJamLocked moves the calls when a jam has begun or ended.
func (l *line) settleJamLocked() {
	if l.traffic.until.IsZero() && !l.jammed {
		return
	}
	if gate := l.gate; gate != nil {
		gate.mu.Lock()
		l.traffic.outlast(&gate.traffic)
		gate.mu.Unlock()
	}
	was := l.jammed
	if l.jammed = l.traffic.jammed(time.Now()); !l.jammed {
		l.traffic.until = time.Time{}
	}
	switch {
	case l.jammed && !was:
		l.regatherLocked(l.tickets)
		l.jamCheck = time.AfterFunc(minTurn, func() { l.update(l.checkJamLocked) })
	case was && !l.jammed:
		l.jamCheck.Stop()
		l.jamCheck = nil
		for _, t := range slices.Clone(l.tickets) {
			for t.timed = true; !t.closed && !t.turnIsOverLocked() && l.gathering.Len() > 0; {
				c := callAt(l.gathering.Front())
				if !t.spec.covers(c.spec) || c.spec.Sharing != ShareAlways && (t.phase >= holding || t.busyLocked()) {
					break
				}
				c.moveLocked(t, t.calls.PushBack)
			}
			t.serveLocked()
		}
		l.gathered = true
	}
}

// checkJamLocked looks out for a long hold, during which no news would come.
func (l *line) checkJamLocked() {
	if !l.jammed {
		return
	}
	next := minTurn
	if len(l.tickets) > 0 {
		first := l.tickets[0]
		limit := longHold(first.session.WriteTime())
		switch seenFor := time.Since(l.traffic.holderSince); {
		case seenFor <= limit:
			next = limit - seenFor + time.Millisecond
		case l.isBlockedLocked():
			l.headLocked().wake.Ring() // a listing shows whether that holder is still there
		case first.phase == holding && first.spec.Width == 0 && time.Since(first.began) > limit:
			l.traffic.stall()
		}
	}
	l.jamCheck.Reset(next)
}

// takeTurnsLocked keeps as many tickets waiting as the calls that gather can use.
func (l *line) takeTurnsLocked() {
	serving := false
	if last := len(l.tickets) - len(l.upToLocked(contending)) - 1; last >= 0 {
		t := l.tickets[last]
		t.serveLocked()
		serving = !t.closed && t.spec.Width == 0 && (t.holders > 0 && !t.together || t.nextLocked() != nil)
	}
	for {
		waiting, want := l.upToLocked(contending), 0
		if l.gathering.Len() > 0 {
			want = min(max(callAt(l.gathering.Front()).spec.Width, 1), l.gathering.Len())
		}
		switch {
		case len(waiting) > want && l.newestLocked().kept == nil:
			l.newestLocked().becomeLeavingLocked()
		case len(waiting) < want && !serving:
			l.drawLocked(l.widestLocked())
		default:
			return
		}
	}
}

// widestLocked returns the first call that gathers, or one close behind whose ticket
// would serve that too.
func (l *line) widestLocked() *Call {
	first := callAt(l.gathering.Front())
	for e, n := l.gathering.Front(), 0; e != nil && n < lookAhead && first.spec.Cover != ""; e, n = e.Next(), n+1 {
		if c := callAt(e); c.spec.Marker == first.spec.Cover && c.spec.covers(first.spec) {
			return c
		}
	}
	return first
}
