package queue

import "time"

const (
	// A turn in a jam is long enough that hand-overs take a small part of the time.
	minTurn, maxTurn, writesPerTurn = 50 * time.Millisecond, time.Second, 10
	// shortHold is how many writes a hold may last and be short beside a hand-over, which
	// is a write, its news and a listing.
	shortHold = 3
	// jamOnset is how long calls must go on outrunning their turns. A burst is over sooner.
	jamOnset = 100 * time.Millisecond
	// jamExcess is how many calls must have been left over, or have given up.
	jamExcess = 3
	// jamLapse is how long a jam outlasts the last turn that showed it.
	jamLapse = 500 * time.Millisecond
)

func turnLength(writeTime time.Duration) time.Duration {
	return min(max(writesPerTurn*writeTime, minTurn), maxTurn)
}

// longHold is longer than a node stays in front for one turn.
func longHold(writeTime time.Duration) time.Duration { return turnLength(writeTime)*3/2 + 2*writeTime }

// traffic tells from one client's view of a line whether that is jammed: holds are
// short beside a hand-over, and calls arrive faster than hand-overs serve them.
// It reads no clock.
type traffic struct {
	// These count since the client's last turn began.
	arrived, served, gaveUp int

	excess                  int // calls that arrived beyond those served, while the line moved
	behind                  int // turns in a row that have added to excess
	firstArrival, arrivedAt time.Time

	hold      time.Duration // the mean of the last turn
	holdKnown bool

	holder      int64 // the sequence number of the last holder seen
	holderSince time.Time

	crowdedAt, until time.Time
	lookedAt, turnBy time.Time // the last look at a line that moved, and when that should end the wait
}

func (tr *traffic) jammed(now time.Time) bool { return now.Before(tr.until) }

func (tr *traffic) arrive(now time.Time) {
	if tr.excess == 0 && tr.arrived == 0 {
		tr.firstArrival = now
	}
	tr.arrived, tr.arrivedAt = tr.arrived+1, now
}

// look takes what a listing shows: who holds, and how many nodes are ahead.
func (tr *traffic) look(now time.Time, holder int64, ahead int, writeTime time.Duration) {
	step := longHold(writeTime)
	passed := max(holder-tr.holder, 0)
	// Behind a long hold nothing is gained by turns, and order is what users see.
	stalled := now.Sub(tr.holderSince)/time.Duration(passed+1) > step // the present holder has had a part of that time
	if holder != tr.holder || tr.holderSince.IsZero() {
		tr.holder, tr.holderSince = holder, now
	}
	switch {
	case stalled:
		tr.stall()
		return
	case passed > 0 && tr.gaveUp >= jamExcess && tr.gaveUp > tr.served && now.Sub(tr.arrivedAt) < jamOnset:
		// The line moves, yet our calls run out of time. Each ticket that reaches the front
		// is about to be given up, so hand-overs are wasted however long the holds are.
		tr.confirm(now)
	}
	tr.lookedAt, tr.turnBy = now, now.Add(time.Duration(ahead)*step)
	tr.outlast(tr)
}

// outlast keeps a jam from lapsing during the wait that a line has shown: its own, or its gate's.
func (tr *traffic) outlast(line *traffic) {
	if tr.jammed(line.lookedAt) && line.lookedAt.Sub(tr.crowdedAt) < jamLapse && line.turnBy.After(tr.until) {
		tr.until = line.turnBy
	}
}

// beginTurn takes the start of a turn, for which so many calls wait.
func (tr *traffic) beginTurn(now time.Time, waiting int, writeTime time.Duration) {
	short := tr.holdKnown && tr.hold <= shortHold*writeTime
	if tr.excess = max(tr.excess+tr.arrived-tr.served, 0); tr.arrived > tr.served {
		tr.behind++
	} else {
		tr.behind = 0
	}
	begins := short && tr.behind >= 2 && tr.excess >= jamExcess && tr.arrivedAt.Sub(tr.firstArrival) >= jamOnset
	if begins || tr.jammed(now) && (short && waiting > 1 || tr.gaveUp > 0) {
		tr.confirm(now)
	}
	if tr.arrived, tr.served, tr.gaveUp = 0, 0, 0; waiting <= 1 || tr.jammed(now) {
		tr.excess, tr.behind = 0, 0
	}
}

// stall takes a long hold.
func (tr *traffic) stall() {
	tr.arrived, tr.served, tr.gaveUp, tr.excess, tr.behind, tr.until = 0, 0, 0, 0, 0, time.Time{}
}

func (tr *traffic) endTurn(meanHold time.Duration) { tr.hold, tr.holdKnown = meanHold, true }

func (tr *traffic) confirm(now time.Time) { tr.crowdedAt, tr.until = now, now.Add(jamLapse) }
