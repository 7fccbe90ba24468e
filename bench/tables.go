package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

// A comparison is a row with its result.
type comparison struct {
	row row
	*rowResult
}

// A layout is one of the summary's tables. It has a line for each of zklock's series in the rows of one method.
type layout struct {
	method  method
	heading string
	header  []string
	cells   func(c comparison, own series) []string // those after the row's title
}

var zoneLayouts = []layout{
	{
		methodSale, "A sale",
		[]string{"Load", "Offered a second", "zklock serves", "Share of calls", "p99 wait", "Best peer, at any load", "Ratio", "Others serve"},
		func(c comparison, own series) []string {
			peer, ratio := c.versus(own, perSecond)
			return []string{offered(own), perSecond(own), percent(own.medianOf(servedShare)), c.row.wait(own.medianTime(p99Of)), peer, ratio, c.others(own.Load)}
		},
	},
	{
		methodCeiling, "Many items", []string{"Highest load a second with a p99 wait under " + ceilingWait.String(), "zklock", "Best peer", "Ratio"},
		figures(func(s series) string { return number(s.ceiling()) }),
	},
	{
		methodOverload, "Overload", []string{"Lock", "zklock's best a second", "Offered", "Served", "Share of its best"},
		func(c comparison, own series) []string {
			best, _ := c.best(c.row, func(other contender) bool { return other == own.Contender })
			return []string{perSecond(best), offered(own), perSecond(own), percent(own.rate() / best.rate())}
		},
	},
	loopLayout("Callers without a deadline"),
	{
		methodLatency, "A free lock", []string{"Mean time to", "zklock", "Best peer", "Times as fast"},
		figures(func(s series) string { return duration(s.medianTime(meanOf)) }),
	},
	{
		methodHandOver, "Elections", []string{"Mean time without a leader", "zklock", "Best peer", "Times as fast"},
		figures(func(s series) string { return duration(s.medianTime(handOverOf)) }),
	},
}

func loopLayout(heading string) layout {
	header := []string{"Load", "zklock", "Best peer", "Ratio", "redsync", "p99 wait: zklock / peer"}
	return layout{methodLoop, heading, header, func(c comparison, own series) []string {
		rate, redis := perSecond(own), blank
		if w := c.Workload; w.Limit > 1 && w.Hold > 0 && w.Heaviest == 1 {
			rate += fmt.Sprintf(" (%s of the permits in use)", percent(own.rate()*w.Hold.Seconds()/float64(w.Limit)))
		}
		if s, found := c.find(redSync, 0); found {
			redis = perSecond(s)
		}
		peer, ratio := c.versus(own, perSecond)
		return []string{rate, peer, ratio, redis, c.pair(own, timed(p99Of))}
	}}
}

var costLayout = layout{
	methodLoop, "Cost of an acquisition",
	[]string{"Load", "zklock's slowest to fastest round", "p50 wait", "Server requests", "Allocations", "Turns of zklock's best / worst client"},
	func(c comparison, own series) []string {
		return []string{spread(own), c.pair(own, timed(p50Of)), c.pair(own, requestsEach), c.pair(own, allocsEach), turns(own)}
	},
}

// figures returns the cells of a table that compares one figure.
func figures(figure func(series) string) func(comparison, series) []string {
	return func(c comparison, own series) []string {
		peer, ratio := c.versus(own, figure)
		return []string{figure(own), peer, ratio}
	}
}

// versus returns the best peer's figure, at whatever load it did best, and how many times better own is.
func (c comparison) versus(own series, figure func(series) string) (peer, ratio string) {
	best, found := c.best(c.row, contender.isPeer)
	if !found || c.row.score(best) == 0 {
		return blank, blank
	}
	return fmt.Sprintf("%s (%s)", figure(best), best.Contender), number(c.row.score(own)/c.row.score(best)) + "×"
}

// others lists what the other contenders served at load, or at the lower one at which they collapsed.
func (c comparison) others(load float64) string {
	var texts []string
	for _, who := range filter(allContenders, func(who contender) bool { return !who.isOurs() }) {
		tried := filter(c.sorted(), func(s series) bool { return s.Contender == who && s.Load > 0 && s.Load <= load })
		if len(tried) == 0 {
			continue
		}
		last := tried[len(tried)-1]
		text := string(who) + " " + perSecond(last)
		if last.Load < load {
			text += fmt.Sprintf(" (at %g×)", last.Load)
		}
		texts = append(texts, text)
	}
	return cmp.Or(strings.Join(texts, ", "), blank)
}

// pair returns own's figure and the best peer's.
func (c comparison) pair(own series, figure func(series) string) string {
	if best, found := c.best(c.row, contender.isPeer); found {
		return figure(own) + " / " + figure(best)
	}
	return figure(own)
}

// sorted returns the series that have a sample, by load and then in the order of allContenders.
func (c comparison) sorted() []series {
	return slices.SortedFunc(slices.Values(c.measured()), func(a, b series) int {
		return cmp.Or(cmp.Compare(a.Load, b.Load), slices.Index(allContenders, a.Contender)-slices.Index(allContenders, b.Contender))
	})
}

func perSecond(s series) string { return number(s.rate()) }

func offered(s series) string {
	switch rate := s.medianOf(offeredOf); {
	case rate == 0:
		return "closed loop"
	case s.Load == 0:
		return number(rate)
	default:
		return fmt.Sprintf("%s (%g×)", number(rate), s.Load)
	}
}

// percent rounds down, so that 100% means all.
func percent(share float64) string { return fmt.Sprintf("%g%%", math.Floor(share*1000)/10) }

func spread(s series) string {
	rates := sortedValues(s.Samples, rateOf)
	return number(rates[0]) + " to " + number(rates[len(rates)-1])
}

func turns(s series) string {
	return fmt.Sprintf("%.0f / %.0f", s.medianOf(func(x sample) float64 { return float64(x.Best) }), s.medianOf(func(x sample) float64 { return float64(x.Worst) }))
}

func timed(f func(sample) time.Duration) func(series) string {
	return func(s series) string { return duration(s.medianTime(f)) }
}

func ifKnown(f func(sample) float64) func(series) string {
	return func(s series) string {
		if v := s.medianOf(f); v != 0 {
			return number(v)
		}
		return blank
	}
}

var (
	requestsEach = ifKnown(func(x sample) float64 { return x.Requests })
	allocsEach   = ifKnown(func(x sample) float64 { return x.Allocs })
)

// wait gives a quantile of an open loop's waits, which may fall on a call that was not served.
func (r row) wait(d time.Duration) string {
	if d > r.workload.Deadline {
		return "gave up"
	}
	return duration(d)
}

// describe gives a sample's main figures in one line.
func (r row) describe(s sample) string {
	switch {
	case r.method == methodLatency:
		return "mean " + duration(s.Mean)
	case r.method == methodHandOver:
		return "hand-over " + duration(handOverOf(s))
	case s.Calls == 0:
		return fmt.Sprintf("%7s/s, p99 %s", number(s.Rate), duration(s.P99))
	}
	return fmt.Sprintf("%7s/s of %s/s offered, %s of calls, p50 %s, p99 %s", number(s.Rate), number(s.Offered), percent(servedShare(s)), r.wait(s.P50), r.wait(s.P99))
}
