package main

import (
	"fmt"
	"strconv"
	"time"
)

// A column is one figure of the detail tables.
type column struct {
	name  string
	shown bool
	cell  func(s series) string
}

func (c comparison) columns() []column {
	w, open := c.Workload, c.Workload.Deadline > 0
	ifOpen := func(cell, otherwise func(series) string) func(series) string {
		return func(s series) string {
			if s.Samples[0].Calls > 0 {
				return cell(s)
			}
			return otherwise(s)
		}
	}
	wait := func(f func(sample) time.Duration) func(series) string {
		return ifOpen(func(s series) string { return c.row.wait(s.medianTime(f)) }, timed(f))
	}
	return []column{
		{"contender", true, func(s series) string { return string(s.Contender) }},
		{"samples", true, func(s series) string { return strconv.Itoa(len(s.Samples)) }},
		{"offered/s", open, offered},
		{"acquisitions/s", true, perSecond},
		{"slowest to fastest round", true, spread},
		{"share of calls", open, ifOpen(func(s series) string { return percent(s.medianOf(servedShare)) }, func(series) string { return blank })},
		{"mean wait", c.row.method == methodLatency, timed(meanOf)},
		{"hand-over", c.row.method == methodHandOver, timed(handOverOf)},
		{"p50 wait", true, wait(p50Of)},
		{"p99 wait", true, wait(p99Of)},
		{"requests each", !open, requestsEach},
		{"allocations each", !open, allocsEach},
		{"bytes each", !open, ifKnown(func(x sample) float64 { return x.AllocBytes })},
		{"best / worst client", !open && w.Clients > 1, turns},
		{"measured hold", !open && w.Hold > 0, timed(func(x sample) time.Duration { return x.Hold })},
		{"directories left", w.Keying == keysFresh, ifKnown(func(x sample) float64 { return float64(x.DirsLeft) })},
	}
}

// details is a table of every contender at every load.
func (c comparison) details() string {
	shown := c.sorted()
	if c.row.method == methodCeiling { // Each sample had a load of its own.
		shown = nil
		for _, s := range c.sorted() {
			for _, x := range s.Samples {
				shown = append(shown, series{Contender: s.Contender, Samples: []sample{x}})
			}
		}
	}
	header, lines := []string{}, make([][]string, len(shown))
	for _, column := range filter(c.columns(), func(c column) bool { return c.shown }) {
		header = append(header, column.name)
		for i, s := range shown {
			lines[i] = append(lines[i], column.cell(s))
		}
	}
	return table(fmt.Sprintf("### %s: %s (`%s`)", c.Profile.title(), c.row.title, c.Row), header, lines)
}
