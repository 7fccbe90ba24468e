package check

import "github.com/zklock/zklock/test/chaos/internal/history"

// tokens finds tokens that do not rise: an exclusive hold's must exceed every earlier hold's, a reader's every earlier
// writer's, and a nested hold's must be its parent's. A semaphore's fences nothing.
func tokens(h *history.History, byKey map[string][]*history.Hold) []Violation {
	var found []Violation
	for key, holds := range byKey {
		// Entry i has the greatest token among the first i holds, or among the exclusive ones of them.
		topHold := make([]*history.Hold, len(holds)+1)
		topWriter := make([]*history.Hold, len(holds)+1)
		tokenOf := make(map[history.HoldID]int64, len(holds))
		for i, hold := range holds {
			tokenOf[hold.ID] = hold.Token
			topHold[i+1], topWriter[i+1] = greater(topHold[i], hold), topWriter[i]
			earlier := grantedBefore(holds, notGrantedBefore(hold))
			rival := topWriter[earlier]
			if hold.Mode == history.Exclusive {
				topWriter[i+1] = greater(topWriter[i], hold)
				rival = topHold[earlier]
			}
			switch {
			case hold.Mode == history.Permit:
			case hold.Token <= 0:
				found = append(found, violation(hold.Granted, "%s: the token of %s is not positive", key, describe(h, hold)))
			case hold.Parent != 0:
				if want := tokenOf[hold.Parent]; hold.Token != want {
					found = append(found, violation(hold.Granted, "%s: %s lacks its parent's token %d", key, describe(h, hold), want))
				}
			case rival != nil && hold.Token <= rival.Token:
				found = append(found, violation(hold.Granted, "%s: the token of %s does not exceed that of %s", key, describe(h, hold), describe(h, rival)))
			}
		}
	}
	return found
}

// notGrantedBefore returns an instant such that every conflicting hold returned before it is certainly the earlier one.
// A process may be held up between a grant and reading the clock, while its successors come and go, so the return of Lock
// counts only if Err was nil afterwards.
func notGrantedBefore(hold *history.Hold) history.Instant {
	if hold.Held >= hold.Granted {
		return hold.Granted
	}
	return hold.Called
}

func greater(top, hold *history.Hold) *history.Hold {
	if top == nil || hold.Token > top.Token {
		return hold
	}
	return top
}
