// Package check decides whether a history keeps the library's promises. Every check is a pure function of the history.
package check

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/zklock/zklock/test/chaos/internal/history"
)

// Violation is one broken promise.
type Violation struct {
	At   history.Instant
	Text string
}

// Result is the verdict of one check. It passed if there are no violations.
type Result struct {
	Name       string
	Violations []Violation // earliest first
}

// porcupineLimit bounds the search for a linearization of the whole history.
const porcupineLimit = 2 * time.Minute

// All runs every check.
func All(h *history.History) []Result {
	byKey := holdsByKey(h)
	results := []Result{
		{"exclusion", exclusion(h, byKey)},
		{"tokens", tokens(h, byKey)},
		{"linearizable", linearizable(h, time.Now().Add(porcupineLimit))},
		{"updates", updates(h)},
		{"progress", progress(h, byKey)},
		{"leftovers", leftovers(h)},
		{"clients", complaints(h)},
	}
	for _, result := range results {
		slices.SortStableFunc(result.Violations, func(a, b Violation) int { return cmp.Compare(a.At, b.At) })
	}
	return results
}

// holdsByKey lists the holds of each key in the order in which Lock returned them.
func holdsByKey(h *history.History) map[string][]*history.Hold {
	byKey := map[string][]*history.Hold{}
	for _, hold := range h.Holds {
		for _, key := range hold.Keys {
			byKey[key] = append(byKey[key], hold)
		}
	}
	for holds := range maps.Values(byKey) {
		sortByGrant(holds)
	}
	return byKey
}

func sortByGrant(holds []*history.Hold) {
	slices.SortFunc(holds, func(a, b *history.Hold) int { return cmp.Compare(a.Granted, b.Granted) })
}

// grantedBefore counts the sorted holds that Lock returned before t.
func grantedBefore(holds []*history.Hold, t history.Instant) int {
	n, _ := slices.BinarySearchFunc(holds, t, func(hold *history.Hold, t history.Instant) int { return cmp.Compare(hold.Granted, t) })
	return n
}

func violation(at history.Instant, format string, args ...any) Violation {
	return Violation{At: at, Text: fmt.Sprintf(format, args...)}
}

func describe(h *history.History, hold *history.Hold) string {
	return fmt.Sprintf("hold %d (client %d, %s, token %d, granted at %s)", hold.ID, hold.Client, hold.Kind, hold.Token, h.Elapsed(hold.Granted))
}

func leftovers(h *history.History) []Violation {
	var found []Violation
	for _, text := range h.Leftovers {
		found = append(found, Violation{h.Stop, text})
	}
	return found
}

func complaints(h *history.History) []Violation {
	var found []Violation
	for _, c := range h.Complaints {
		found = append(found, violation(c.At, "client %d: %s", c.Client, c.Text))
	}
	return found
}
