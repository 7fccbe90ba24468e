package main

import (
	"fmt"
	"slices"
	"time"
)

// showProgress prints a line each second, and one for the whole sale.
func showProgress(results <-chan result) (all []result) {
	start, shown := time.Now(), 0
	ticks := time.NewTicker(time.Second)
	defer ticks.Stop()
	const line = "%5v  %15v  %9v  %7v  %8v  %7v\n"
	fmt.Printf(line, "time", "orders a second", "p99 wait", bought, soldOut, "gave up")
	show := func(label string, part []result, length time.Duration) {
		answered, sofar := count(part), count(all)
		rate := float64(answered[bought]+answered[soldOut]) / length.Seconds()
		fmt.Printf(line, label, fmt.Sprintf("%.0f", rate), p99(part), sofar[bought], sofar[soldOut], sofar[gaveUp])
	}
	for {
		select {
		case r, more := <-results:
			if !more {
				show("all", all, time.Since(start))
				return all
			}
			all = append(all, r)
		case <-ticks.C:
			show(time.Since(start).Round(time.Second).String(), all[shown:], time.Second)
			shown = len(all)
		}
	}
}

func p99(results []result) string {
	if len(results) == 0 {
		return "-"
	}
	var waits []time.Duration
	for _, r := range results {
		waits = append(waits, r.Took)
	}
	slices.Sort(waits)
	return waits[len(waits)*99/100].Round(time.Millisecond).String()
}
