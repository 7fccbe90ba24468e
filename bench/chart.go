package main

import (
	"fmt"
	"math"
	"strings"
)

// charted is the row that the chart shows.
var charted = zoneRows[0]

// The chart's measures, in pixels.
const (
	chartWidth, chartHeight = 780, 420
	plotLeft, plotRight     = 60, 570
	plotTop, plotBottom     = 50, 370
	legendLeft, legendPitch = 590, 20
)

var colours = map[contender]string{
	ours: "#0969da", zkLock: "#1a7f37", curator: "#cf222e", kazoo: "#8250df", etcd: "#1b7c83", redSync: "#e08a3c", syncMutex: "#6e7781",
}

// A plot has a logarithmic axis of offered load, and a linear one of what was served.
type plot struct {
	strings.Builder
	least, most, highest float64
	entries              int // in the legend
}

func (p *plot) x(offered float64) float64 {
	return plotLeft + (plotRight-plotLeft)*math.Log(offered/p.least)/math.Log(p.most/p.least)
}

func (p *plot) y(served float64) float64 { return plotBottom - (plotBottom-plotTop)*served/p.highest }

func (p *plot) text(x, y float64, attributes, text string) {
	fmt.Fprintf(p, `<text x="%.1f" y="%.1f" %s>%s</text>`+"\n", x, y, attributes, text)
}

func (p *plot) axes() {
	step := math.Pow10(int(math.Log10(p.highest / 1.5)))
	for served := 0.0; served <= p.highest; served += step {
		fmt.Fprintf(p, `<path d="M%d %.1fH%d" stroke="#eaeef2"/>`, plotLeft, p.y(served), plotRight)
		p.text(plotLeft-8, p.y(served)+4, `text-anchor="end"`, fmt.Sprint(served))
	}
	for power := 1.0; power <= p.most; power *= 10 {
		for _, offered := range []float64{power, 2 * power, 5 * power} {
			if offered >= p.least && offered <= p.most {
				fmt.Fprintf(p, `<path d="M%.1f %dV%d" stroke="#eaeef2"/>`, p.x(offered), plotTop, plotBottom)
				p.text(p.x(offered), plotBottom+18, `text-anchor="middle"`, fmt.Sprint(offered))
			}
		}
	}
	p.text(plotLeft, 26, `font-size="15" font-weight="bold"`, "Calls served a second: one lock, three zones, holding 1.5 ms, a 1 s deadline")
	p.text((plotLeft+plotRight)/2, plotBottom+38, `text-anchor="middle"`, "calls offered a second (log scale)")
}

// line draws through points, and adds an entry to the legend.
func (p *plot) line(label, colour, dashes, points string) {
	style := fmt.Sprintf(`fill="none" stroke="%s" stroke-width="2" stroke-dasharray="%s"`, colour, dashes)
	y := plotTop + 10 + p.entries*legendPitch
	p.entries++
	fmt.Fprintf(p, `<polyline points="%s" %s/><path d="M%d %dh24" %[2]s/>`, points, style, legendLeft, y)
	p.text(legendLeft+30, float64(y+4), "", label)
}

// chart draws what each contender served against what it was offered.
func (r *results) chart() string {
	all := comparison{charted, r.find(threeZones, charted)}.sorted()
	p := &plot{least: 50, most: 500, highest: 100}
	for _, s := range all {
		if p.highest = max(p.highest, s.rate()*1.05); s.Load > 0 {
			p.least, p.most = min(p.least, s.medianOf(offeredOf)/1.1), max(p.most, s.medianOf(offeredOf)*1.1)
		}
	}
	p.axes()
	for _, c := range allContenders {
		var points string
		for _, s := range filter(all, func(s series) bool { return s.Contender == c }) {
			if s.Load > 0 {
				x, y := p.x(s.medianOf(offeredOf)), p.y(s.rate())
				points += fmt.Sprintf("%.1f,%.1f ", x, y)
				fmt.Fprintf(p, `<circle cx="%.1f" cy="%.1f" r="3" fill="%s"/>`, x, y, colours[c])
			} else if c == zkLock {
				p.line("zk.Lock, with no deadline", colours[c], "6 4", fmt.Sprintf("%d,%.1f %d,%.1[2]f", plotLeft, p.y(s.rate()), plotRight))
			}
		}
		if points != "" {
			p.line(string(c), colours[c], "none", points)
		}
	}
	var everything string
	for offered := p.least; offered <= min(p.highest, p.most); offered *= 1.05 {
		everything += fmt.Sprintf("%.1f,%.1f ", p.x(offered), p.y(offered))
	}
	p.line("every call served", "#afb8c1", "2 3", everything)
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" font-family="sans-serif" font-size="12" fill="#1f2328">
<rect width="%[1]d" height="%[2]d" fill="#fff"/>
%s</svg>
`, chartWidth, chartHeight, p.String())
}
