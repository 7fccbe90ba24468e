package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

func (r *results) report() string {
	var b strings.Builder
	b.WriteString("# Benchmark results\n\n" + r.setting() + r.summary())
	if len(r.Rows) > 0 {
		b.WriteString("![Acquisitions a second, by workload and contender](chart.svg)\n\n")
	}
	b.WriteString(r.probeTable() + r.failureList())
	for _, servers := range r.Config.Servers {
		for i, row := range r.rowsOn(servers) {
			if i == 0 {
				b.WriteString("## Details, " + serversText(servers) + "\n\n")
			}
			b.WriteString(row.details())
		}
	}
	return b.String() + "docs/performance.md gives the method.\n"
}

func (r *results) rowsOn(servers int) []rowResult {
	return filter(r.Rows, func(row rowResult) bool { return row.Servers == servers })
}

func (r *results) setting() string {
	var versions []string
	for _, name := range slices.Sorted(maps.Keys(r.Versions)) {
		versions = append(versions, name+" "+r.Versions[name])
	}
	m := r.Machine
	text := fmt.Sprintf("- Hardware: %s, %d cores shared by clients and servers, %.0f GiB, fsync in %s; %s.\n",
		m.CPU, m.Cores, float64(m.Memory)/(1<<30), duration(m.Fsync), m.System)
	text += "- Software: " + strings.Join(versions, "; ") + ".\n"
	text += fmt.Sprintf("- Run: %s, taking %v; medians of %d interleaved samples of %v.\n",
		r.Started.UTC().Format(time.DateOnly), r.Elapsed.Round(time.Second), r.Config.Rounds, r.Config.Sample)
	if len(r.Config.Contenders) < len(allContenders) {
		text += fmt.Sprintf("- Only these contenders were chosen, so a faster peer may be missing: %v.\n", r.Config.Contenders)
	}
	if r.Stopped != "" {
		text += "- **The run stopped early:** " + oneLine(r.Stopped) + "\n"
	}
	return text + "\n"
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

func (r *results) summary() (text string) {
	header := []string{"clients × goroutines", "zklock", "fastest ZooKeeper or etcd peer", "ratio", "redsync", "target", "p99 wait: zklock / that peer"}
	for _, servers := range r.Config.Servers {
		var lines [][]string
		for _, row := range r.rowsOn(servers) {
			for _, g := range row.row.goals {
				if subject, found := row.find(g.subject); found {
					lines = append(lines, row.summaryLine(subject, g.targets[servers]))
				}
			}
		}
		text += table("## Acquisitions a second, "+serversText(servers), header, lines)
	}
	return text
}

func (r rowResult) summaryLine(subject series, targets []target) []string {
	title, peerRate, ratio, redisRate, judged, p99 := r.row.title, blank, blank, blank, blank, duration(subject.p99())
	if subject.Contender == lingering {
		title += " with WithLinger"
	}
	if peer, found := r.find(fastestPeer); found {
		peerRate = fmt.Sprintf("%s (%s)", number(peer.rate()), peer.Contender)
		ratio = number(subject.rate()/peer.rate()) + "×"
		p99 += " / " + duration(peer.p99())
		if r.Workload.contended() && !r.row.extra {
			p99 += ": " + verdict(subject.p99() <= peer.p99())
		}
	}
	if redis, found := r.find(redSync); found {
		redisRate = number(redis.rate())
	}
	var verdicts []string
	for _, t := range targets {
		verdicts = append(verdicts, r.judge(subject, t))
	}
	if len(subject.Failures) > 0 {
		verdicts = append(verdicts, "**a sample failed**")
	} else if r.Workload.Keying == keysFresh {
		verdicts = append(verdicts, "no directories left: met") // Otherwise the sample would have failed.
	}
	if len(verdicts) > 0 {
		judged = strings.Join(verdicts, "; ")
	}
	return []string{title, number(subject.rate()), peerRate, ratio, redisRate, judged, p99}
}

// A column is one figure of the detail tables.
type column struct {
	name  string
	shown bool
	cell  func(s series) string
}

func (r rowResult) columns() []column {
	count := func(f func(sample) int64) func(series) string {
		return func(s series) string {
			return fmt.Sprintf("%.0f", s.medianOf(func(x sample) float64 { return float64(f(x)) }))
		}
	}
	ifKnown := func(f func(sample) float64) func(series) string {
		return func(s series) string {
			if v := s.medianOf(f); v != 0 {
				return number(v)
			}
			return blank
		}
	}
	timed := func(f func(sample) time.Duration) func(series) string {
		return func(s series) string { return duration(s.medianTime(f)) }
	}
	best, worst := count(func(x sample) int64 { return x.Best }), count(func(x sample) int64 { return x.Worst })
	w := r.Workload
	return []column{
		{"contender", true, func(s series) string { return string(s.Contender) }},
		{"acquisitions/s", true, ifKnown(rateOf)},
		{"slowest to fastest round", true, func(s series) string {
			rates := sortedValues(s.Samples, rateOf)
			return number(rates[0]) + " to " + number(rates[len(rates)-1])
		}},
		{"p50 wait", true, timed(func(x sample) time.Duration { return x.P50 })},
		{"p99 wait", true, timed(func(x sample) time.Duration { return x.P99 })},
		{"requests each", true, ifKnown(func(x sample) float64 { return x.Requests })},
		{"allocations each", true, ifKnown(func(x sample) float64 { return x.Allocs })},
		{"bytes each", true, ifKnown(func(x sample) float64 { return x.AllocBytes })},
		{"best / worst client", w.Clients > 1, func(s series) string { return best(s) + " / " + worst(s) }},
		{"measured hold", w.Hold > 0, timed(func(x sample) time.Duration { return x.Hold })},
		{"directories left", w.Keying == keysFresh, func(s series) string {
			if !s.Contender.onZooKeeper() {
				return blank
			}
			return count(func(x sample) int64 { return int64(x.DirsLeft) })(s)
		}},
	}
}

func (r rowResult) details() string {
	measured := r.measured()
	header, lines := []string{}, make([][]string, len(measured))
	for _, c := range filter(r.columns(), func(c column) bool { return c.shown }) {
		header = append(header, c.name)
		for i, s := range measured {
			lines[i] = append(lines[i], c.cell(s))
		}
	}
	return table(fmt.Sprintf("### %s (`%s`)", r.row.title, r.Row), header, lines)
}

func (r *results) probeTable() (text string) {
	for _, servers := range r.Config.Servers {
		var lines [][]string
		for _, p := range r.Probes {
			if p.Servers == servers && len(p.Rounds) > 0 {
				lines = append(lines, p.lines()...)
			}
		}
		text += table("## Scaling and single calls, "+serversText(servers), []string{"what", "figure", "value"}, lines)
	}
	return text
}

func (p probeResult) lines() (lines [][]string) {
	title := p.title
	for i, f := range p.Rounds[0] {
		value := median(p.Rounds, func(round []figure) float64 { return round[i].Value })
		cell := f.Unit.format(value)
		if f.Under != 0 {
			cell += fmt.Sprintf(" (under %s: %s)", f.Unit.format(f.Under), verdict(value < f.Under))
		}
		lines, title = append(lines, []string{title, f.Name, cell}), ""
	}
	return lines
}

func (r *results) failureList() string {
	var b strings.Builder
	for _, f := range r.failures() {
		fmt.Fprintf(&b, "- %s in `%s`, %s, %s\n", f.contender, f.row, serversText(f.servers), oneLine(f.text))
	}
	if b.Len() == 0 {
		return ""
	}
	return "## Failed samples\n\nThese are left out of the medians.\n\n" + b.String() + "\n"
}
