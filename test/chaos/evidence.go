package main

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/zklock/zklock/test/chaos/internal/history"
)

// thorough is the length of a run that, with every kind of fault, must show every kind of evidence.
const thorough = 5 * time.Minute

// showEvidence reports how often the run reached the states that it is built to reach, and returns those that it missed.
func showEvidence(report io.Writer, h *history.History) (missed error) {
	count := func(matches func(*history.Hold) bool) (n int) {
		for _, hold := range h.Holds {
			if matches(hold) {
				n++
			}
		}
		return n
	}
	for _, evidence := range []struct {
		what  string
		count int
	}{
		{"orders that followed another owner's in one turn", sharedTurns(h.Holds)},
		{"requests that a server shed", h.Shed},
		{"terms of a leader", count(func(hold *history.Hold) bool { return hold.Kind == "leader" })},
		{"grants of several permits", count(func(hold *history.Hold) bool { return hold.Permits > 1 })},
		{"grants under the moving limit", count(func(hold *history.Hold) bool { return hold.Permits > 0 && hold.Limit == 0 })},
		{"changes of that limit", len(h.Limits)},
	} {
		fmt.Fprintf(report, "%8d  %s\n", evidence.count, evidence.what)
		if evidence.count == 0 {
			missed = errors.Join(missed, fmt.Errorf("the run had no %s", evidence.what))
		}
	}
	return missed
}

// sharedTurns counts exclusive holds that have an owner of their own and yet shared a node with another, which only
// a jammed line allows. The holds of one node have consecutive tokens, and those of the next start far above.
func sharedTurns(holds []*history.Hold) (n int) {
	last := map[string]*history.Hold{}
	for _, hold := range holds {
		if hold.Owner == "" || hold.Mode != history.Exclusive {
			continue
		}
		if before := last[hold.Keys[0]]; before != nil && before.Client == hold.Client && before.Token+1 == hold.Token {
			n++
		}
		last[hold.Keys[0]] = hold
	}
	return n
}
