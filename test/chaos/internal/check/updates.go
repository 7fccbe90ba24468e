package check

import "github.com/zklock/zklock/test/chaos/internal/history"

// write names an increment: a hold increments each of its keys at most once.
type write struct {
	hold history.HoldID
	key  string
}

func commitsByWrite(h *history.History) map[write]history.Commit {
	commits := make(map[write]history.Commit, len(h.Commits))
	for _, commit := range h.Commits {
		commits[write{commit.Hold, commit.Key}] = commit
	}
	return commits
}

// updates finds lost updates: every accepted write must add one to its counter, and the store must have accepted exactly
// the writes that it acknowledged.
func updates(h *history.History) []Violation {
	var found []Violation
	granted := make(map[history.HoldID]history.Instant, len(h.Holds))
	for _, hold := range h.Holds {
		granted[hold.ID] = hold.Granted
	}
	values := map[string]int64{}
	for _, commit := range h.Commits {
		if commit.Value != values[commit.Key]+1 {
			found = append(found, violation(granted[commit.Hold], "%s: hold %d wrote %d over %d", commit.Key, commit.Hold, commit.Value, values[commit.Key]))
		}
		values[commit.Key] = commit.Value
	}
	commits := commitsByWrite(h)
	for _, hold := range h.Holds {
		for _, access := range hold.Accesses {
			if _, committed := commits[write{hold.ID, access.Key}]; committed != (access.Outcome == history.Incremented) {
				found = append(found, violation(access.Returned, "%s: %s was told %q, against the store's record", access.Key, describe(h, hold), access.Outcome))
			}
		}
	}
	return found
}
