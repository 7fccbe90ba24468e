package check

import (
	"fmt"
	"time"

	"github.com/zklock/zklock/test/chaos/internal/history"
)

// ResumeLimit is how soon after a fault work must have resumed. It tells stuck from slow, on a machine under any likely load.
const ResumeLimit = 90 * time.Second

// progress finds clients and steady keys that had no grant at all, or none within ResumeLimit of a fault's end although the
// workload ran that long.
func progress(h *history.History, byKey map[string][]*history.Hold) []Violation {
	var found []Violation
	expect := func(subject string, holds []*history.Hold) {
		if len(holds) == 0 {
			found = append(found, violation(h.Start, "%s had no grant at all", subject))
			return
		}
		for _, fault := range h.Faults {
			limit := fault.End.Add(ResumeLimit)
			if limit <= h.Stop && grantedBefore(holds, limit) == grantedBefore(holds, fault.End) {
				found = append(found, violation(fault.End, "%s had no grant within %s of %s (%s)", subject, ResumeLimit, fault.Kind, fault.Target))
			}
		}
	}
	byClient := make([][]*history.Hold, h.Clients)
	for _, hold := range h.Holds {
		byClient[hold.Client] = append(byClient[hold.Client], hold)
	}
	for client, holds := range byClient {
		sortByGrant(holds)
		expect(fmt.Sprintf("client %d", client), holds)
	}
	for _, key := range h.SteadyKeys {
		expect(key, byKey[key])
	}
	return found
}
