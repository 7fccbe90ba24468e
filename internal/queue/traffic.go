package queue

import "time"

const (
	// A turn in a jam is long enough that hand-overs take a small part of the time.
	minTurn, maxTurn, writesPerTurn = 50 * time.Millisecond, time.Second, 10
	// A hand-over is a write, its news and a listing. shortHold is how many writes a hold
	// may last and be short beside that.
	shortHold, handOver = 3, 2
	// jamOnset is how long calls must go on outrunning their turns. A burst is over sooner.
	jamOnset = 100 * time.Millisecond
	// jamExcess is how many calls must have been left over, or have given up.
	jamExcess = 3
	// floodTickets is how many a client must have waiting to find a jam without a turn of its own.
	floodTickets = 32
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
	tickets     int // of this client, at the last look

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

// A glimpse is what one look at the line has shown.
type glimpse struct {
	holder  int64 // the sequence number of the newest
	ahead   int   // nodes
	width   int   // how many can hold at a time
	tickets int   // of this client
}

// wantsLook reports whether the client's tickets have grown by half since the last look. Far
// from the front it would hear nothing, and make nodes until the listings swamp everyone.
func (tr *traffic) wantsLook(tickets int) bool { return tickets == max(tr.tickets*3/2, floodTickets) }

func (tr *traffic) look(now time.Time, seen glimpse, writeTime time.Duration) {
	step, took := longHold(writeTime), now.Sub(tr.holderSince)
	passed, backlog := max(seen.holder-tr.holder, 0), tr.tickets
	if tr.tickets = seen.tickets; seen.holder != tr.holder || tr.holderSince.IsZero() {
		tr.holder, tr.holderSince = seen.holder, now
	}
	switch {
	case took/time.Duration(passed+1) > step: // the present holder has had a part of that time
		// Behind a long hold nothing is gained by turns, and order is what users see.
		tr.stall()
		return
	case passed == 0 || now.Sub(tr.arrivedAt) >= jamOnset:
	case backlog >= floodTickets && int64(seen.tickets-backlog) > passed && tr.arrivedAt.Sub(tr.firstArrival) >= jamOnset &&
		took/time.Duration(passed) <= (shortHold+handOver)*writeTime/time.Duration(seen.width):
		// Holds are short, and our calls alone outrun the whole line.
		tr.confirm(now)
	case tr.gaveUp >= jamExcess && tr.gaveUp > tr.served:
		// The line moves, yet our calls run out of time. Each ticket that reaches the front
		// is about to be given up, so hand-overs are wasted however long the holds are.
		tr.confirm(now)
	}
	tr.lookedAt, tr.turnBy = now, now.Add(time.Duration(seen.ahead)*step)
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
