package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// A lane is a series of faults that happen one at a time. The two lanes run side by side, so their faults overlap.
type lane int

const (
	serverLane lane = iota
	clientLane
)

const (
	// laneInterval is the mean time from the start of one fault in a lane to the start of the next.
	laneInterval = 13 * time.Second
	// brief faults can be ridden out. Lasting ones outlast a session, with the 2 s by which the server rounds its expiry up.
	brief   = sessionTimeout / 4
	lasting = sessionTimeout + 3*time.Second
	// deposing faults outlast the 10 s after which silent servers give up on each other.
	deposing = 12 * time.Second
	// settling is the time without new faults at the end of a run.
	settling    = 3 * time.Second
	minDuration = 20 * time.Second
)

// step is one planned fault. Its target depends on who leads when its time comes, so the plan holds only a roll of the dice.
type step struct {
	kind   faultKind
	at     time.Duration
	length time.Duration
	roll   int
}

// plan returns a lane's faults. It deals them from a shuffled deck, so that a run of a few minutes has every kind.
func plan(seed uint64, l lane, kinds []faultKind, duration time.Duration) []step {
	deck := slices.DeleteFunc(slices.Clone(kinds), func(kind faultKind) bool { return kind.lane != l })
	if len(deck) == 0 {
		return nil
	}
	random := rand.New(rand.NewPCG(seed, uint64(l)))
	upTo := func(d time.Duration) time.Duration { return time.Duration(random.Int64N(int64(d) + 1)) }
	var steps []step
	for at := 2*time.Second + upTo(3*time.Second); ; at += laneInterval*3/4 + upTo(laneInterval/2) {
		next := len(steps) % len(deck)
		if next == 0 {
			random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		}
		kind := deck[next]
		s := step{kind: kind, at: at, length: kind.shortest + upTo(kind.longest-kind.shortest), roll: int(random.Int32())}
		if !s.fits(at, duration) {
			return steps
		}
		steps = append(steps, s)
	}
}

// fits reports whether the fault, begun at the given time, would be over in time for the run's end.
func (s step) fits(at, duration time.Duration) bool { return at+s.length+settling <= duration }

func kindNames() []string {
	names := make([]string, len(faultKinds))
	for i, kind := range faultKinds {
		names[i] = kind.name
	}
	return names
}

func parseKinds(list string) ([]faultKind, error) {
	var kinds []faultKind
	for name := range strings.SplitSeq(list, ",") {
		i := slices.Index(kindNames(), strings.TrimSpace(name))
		if i < 0 {
			return nil, fmt.Errorf("no fault is called %q", name)
		}
		kinds = append(kinds, faultKinds[i])
	}
	return kinds, nil
}
