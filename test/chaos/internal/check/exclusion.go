package check

import (
	"slices"
	"time"

	"github.com/zklock/zklock/test/chaos/internal/history"
)

// wakingTime is how long a resumed process may take to run the timers that fell due while it was stopped.
const wakingTime = 2 * time.Second

// exclusion finds holds that were granted while a conflicting hold, or a semaphore's full number, was still live.
func exclusion(h *history.History, byKey map[string][]*history.Hold) []Violation {
	type span struct {
		hold *history.Hold
		end  history.Instant
	}
	var found []Violation
	for key, holds := range byKey {
		var live []span
		for _, hold := range holds {
			end := liveUntil(hold, h.Pauses)
			if end < hold.Granted {
				continue // Lost before its caller could look: it may have been granted at any earlier time.
			}
			live = slices.DeleteFunc(live, func(s span) bool { return s.end <= hold.Granted })
			if hold.Mode == history.Permit && len(live) >= hold.Limit {
				found = append(found, violation(hold.Granted, "%s: %s makes %d live permits of %d", key, describe(h, hold), len(live)+1, hold.Limit))
			}
			for _, other := range live {
				if conflict(hold, other.hold) {
					found = append(found, violation(hold.Granted, "%s: %s entered while %s stayed live for another %s",
						key, describe(h, hold), describe(h, other.hold), other.end.Sub(hold.Granted)))
				}
			}
			live = append(live, span{hold, end})
		}
	}
	return found
}

func conflict(a, b *history.Hold) bool {
	nested := a.Parent == b.ID || b.Parent == a.ID
	return !nested && (a.Mode == history.Exclusive || b.Mode == history.Exclusive)
}

// liveUntil returns the last instant at which the hold is known to have counted as held.
// A stopped process cannot be told, so a context last seen live during a pause, or on waking from it, counts only up to the
// pause. Err has no such excuse: it reads the clocks itself.
func liveUntil(hold *history.Hold, pauses []history.Pause) history.Instant {
	live := hold.Live
	for _, p := range slices.Backward(pauses) {
		if p.Client == hold.Client && hold.Called <= p.End && p.Start <= live && live <= p.End.Add(wakingTime) {
			live = p.Start
		}
	}
	return max(live, hold.Held)
}
