package check

import (
	"slices"
	"time"

	"github.com/zklock/zklock/test/chaos/internal/history"
)

// wakingTime is how long a resumed process may take to run the timers that fell due while it was stopped.
const wakingTime = 2 * time.Second

// exclusion finds holds that were granted while a conflicting hold, or too many permits, were still live.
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
			permits := hold.Permits
			for _, other := range live {
				permits += other.hold.Permits
				if conflict(hold, other.hold) {
					found = append(found, violation(hold.Granted, "%s: %s entered while %s stayed live for another %s",
						key, describe(h, hold), describe(h, other.hold), other.end.Sub(hold.Granted)))
				}
			}
			if hold.Mode == history.Permit {
				if limit := greatestLimit(hold, h.Limits); permits > limit {
					found = append(found, violation(hold.Granted, "%s: %s makes %d live permits of %d", key, describe(h, hold), permits, limit))
				}
			}
			live = append(live, span{hold, end})
		}
	}
	return found
}

// greatestLimit returns the hold's fixed limit, or else the greatest that may have been in force during its call.
func greatestLimit(hold *history.Hold, changes []history.LimitChange) int {
	limit := hold.Limit
	if limit > 0 {
		return limit
	}
	for _, change := range slices.Backward(changes) {
		if change.Called <= hold.Granted {
			limit = max(limit, change.Limit)
		}
		if change.Returned != 0 && change.Returned < hold.Called {
			break // All earlier ones had been replaced.
		}
	}
	return limit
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
