package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

func (r *results) report() string {
	var details strings.Builder
	for _, p := range allProfiles {
		for _, row := range p.rows() {
			details.WriteString(comparison{row, r.find(p, row)}.details())
		}
	}
	return "# Benchmark results\n\ndocs/performance.md gives the method.\n\n" + r.setting() + r.summary() + r.failureList() +
		section("Every contender", details.String())
}

func section(title, body string) string {
	if body == "" {
		return ""
	}
	return "## " + title + "\n\n" + body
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
	if trips := r.RoundTrips; trips.Across > 0 {
		text += fmt.Sprintf("- Network: a ZooKeeper read takes %s within a zone and %s across zones.\n", duration(trips.Within), duration(trips.Across))
	}
	for _, run := range r.Runs {
		text += fmt.Sprintf("- Run: %s, taking %v, with -rounds %d", run.Started.UTC().Format(time.DateTime), run.Elapsed.Round(time.Second), run.Config.Rounds)
		if len(run.Config.Rows) > 0 {
			text += fmt.Sprintf("; only the rows %v", run.Config.Rows)
		}
		if len(run.Config.Contenders) < len(allContenders) {
			text += fmt.Sprintf("; only %v, so a faster peer may be missing", run.Config.Contenders)
		}
		if run.Stopped != "" {
			text += "; **stopped early:** " + oneLine(run.Stopped)
		}
		text += ".\n"
	}
	return text + "\n"
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// summary is the tables of docs/performance.md, under its headings.
func (r *results) summary() string {
	var zones string
	for _, l := range zoneLayouts {
		zones += r.tabulate(threeZones, l)
		if l.method == methodSale && len(r.find(threeZones, charted).Series) > 0 {
			zones += "![Calls served against calls offered](performance.svg)\n\n"
		}
	}
	loopback := r.tabulate(oneServer, loopLayout("One server")) + r.tabulate(threeServers, loopLayout("Three servers")) +
		r.tabulate(oneServer, costLayout) + r.probeTable(oneServer, "Growth and single calls") +
		r.probeTable(threeServers, "Growth and single calls, three servers")
	return section(threeZones.title(), zones) + section("Loopback", loopback)
}

func (r *results) tabulate(p profile, l layout) string {
	var lines [][]string
	for _, row := range p.rows() {
		c := comparison{row, r.find(p, row)}
		for _, s := range c.sorted() {
			onlyCharted := slices.Contains(row.curve, s.Load)
			if row.method != l.method || !s.Contender.isOurs() || onlyCharted || s.Load == 0 && row.loads != nil {
				continue
			}
			title := row.title + variants[s.Contender]
			if len(s.Failures) > 0 {
				title += " (**a sample failed**)"
			}
			lines = append(lines, append([]string{title}, l.cells(c, s)...))
		}
	}
	return table("### "+l.heading, l.header, lines)
}

func (r *results) probeTable(p profile, heading string) string {
	var lines [][]string
	for _, probe := range allProbes {
		for _, result := range r.Probes {
			if result.Probe == probe.name && result.Profile == p && len(result.Rounds) > 0 {
				lines = append(lines, result.lines(probe.title)...)
			}
		}
	}
	return table("### "+heading, []string{"What", "Figure", "Value"}, lines)
}

func (p probeResult) lines(title string) (lines [][]string) {
	for i, f := range p.Rounds[0] {
		value := median(p.Rounds, func(round []figure) float64 { return round[i].Value })
		lines, title = append(lines, []string{title, f.Name, f.Unit.format(value)}), ""
	}
	return lines
}

func (r *results) failureList() string {
	var b strings.Builder
	for _, f := range r.failures() {
		fmt.Fprintf(&b, "- %s in `%s`, %s: %s\n", f.contender, f.row, f.profile, oneLine(f.text))
	}
	if b.Len() == 0 {
		return ""
	}
	return section("Failed samples", "These are left out of the medians.\n\n"+b.String()+"\n")
}
