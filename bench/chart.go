package main

import (
	"fmt"
	"html"
	"math"
	"strings"
)

// The chart's measures, in pixels.
const (
	panelWidth  = 500
	labelWidth  = 90
	barsWidth   = 340
	barPitch    = 13
	titleHeight = 24
	topMargin   = 52
)

func barColour(c contender) string {
	switch {
	case c.isOurs():
		return "#0969da"
	case c == redSync:
		return "#e08a3c"
	case c == bare || c == syncMutex:
		return "#d0d7de"
	}
	return "#6e7781"
}

// chart draws every median rate as a bar on one logarithmic scale, with a panel for each number of servers.
func (r *results) chart() string {
	low, high := 1.0, 2.0 // powers of ten
	for _, row := range r.Rows {
		for _, s := range row.measured() {
			power := math.Log10(s.rate())
			low, high = min(low, math.Floor(power)), max(high, math.Ceil(power))
		}
	}
	scale := func(power float64) float64 { return barsWidth * (power - low) / (high - low) }

	var panels strings.Builder
	width, height := 0, topMargin
	for _, servers := range r.Config.Servers {
		rows := r.rowsOn(servers)
		if len(rows) == 0 {
			continue
		}
		bars, bottom := drawBars(rows, scale)
		fmt.Fprintf(&panels, `<g transform="translate(%d)">`+"\n", width+10)
		fmt.Fprintf(&panels, `<text y="22" font-size="14" font-weight="bold">Acquisitions a second, %s (log scale)</text>`+"\n", serversText(servers))
		for power := low; power <= high; power++ {
			x := labelWidth + scale(power)
			fmt.Fprintf(&panels, `<path d="M%.1f %dV%d" stroke="#eaeef2"/><text x="%.1f" y="%d" text-anchor="middle">%s</text>`+"\n",
				x, topMargin-4, bottom, x, topMargin-8, powerOfTen(int(power)))
		}
		panels.WriteString(bars + "</g>\n")
		width, height = width+panelWidth, max(height, bottom+10)
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" font-family="sans-serif" font-size="11" fill="#1f2328">
<rect width="%[1]d" height="%[2]d" fill="#fff"/>
%s</svg>
`, max(width, panelWidth), height, panels.String())
}

func drawBars(rows []rowResult, scale func(power float64) float64) (svg string, bottom int) {
	var b strings.Builder
	y := topMargin
	for _, row := range rows {
		y += titleHeight
		fmt.Fprintf(&b, `<text y="%d" font-weight="bold">%s</text>`+"\n", y-5, html.EscapeString(row.row.title))
		for _, s := range row.measured() {
			length := scale(math.Log10(s.rate()))
			fmt.Fprintf(&b, `<text x="%d" y="%d" text-anchor="end">%s</text>`, labelWidth-6, y+10, s.Contender)
			fmt.Fprintf(&b, `<rect x="%d" y="%d" width="%.1f" height="%d" fill="%s"/>`, labelWidth, y+1, length, barPitch-2, barColour(s.Contender))
			fmt.Fprintf(&b, `<text x="%.1f" y="%d">%s</text>`+"\n", labelWidth+length+4, y+10, number(s.rate()))
			y += barPitch
		}
	}
	return b.String(), y
}

func powerOfTen(power int) string {
	switch {
	case power >= 6:
		return powerOfTen(power-6) + "M"
	case power >= 3:
		return powerOfTen(power-3) + "k"
	}
	return fmt.Sprint(math.Pow10(power))
}
