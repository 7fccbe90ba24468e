// Package timeline draws a history as an SVG picture.
package timeline

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"path"
	"slices"
	"time"

	"github.com/zklock/zklock/test/chaos/internal/check"
	"github.com/zklock/zklock/test/chaos/internal/history"
)

// Time runs left to right and wraps, like text, into bands of one minute. Lengths are in pixels.
const (
	bandTime     = time.Minute
	perSecond    = 20
	margin       = 110
	width        = margin + 60*perSecond + 130
	headerHeight = 70
	faultsTop    = 18
	faultHeight  = 28
	rateTop      = faultsTop + 2*faultHeight + 4
	rateHeight   = 50
	keysTop      = rateTop + rateHeight + 6
	keyHeight    = 12

	marksPerCheck = 50
	lostColour    = "#111111"
	alarmColour   = "#e00000"
)

var clientColours = []string{"#4477aa", "#66ccee", "#228833", "#ccbb44", "#aa3377"}

//go:embed timeline.svg.tmpl
var source string

var picture = template.Must(template.New("timeline").Parse(source))

type box struct {
	X, Y, Width, Height float64
	Fill, Tip           string
}

type label struct {
	X, Y float64
	Text string
}

type drawing struct {
	Width, Height float64
	Title         string
	Boxes         []box
	Labels        []label

	h          *history.History
	bandHeight float64
}

// Write draws the faults, the acquisitions of each second, the holds of the given keys and the violations.
func Write(w io.Writer, title string, h *history.History, keys []string, results []check.Result) error {
	d := &drawing{Width: width, Title: title, h: h, bandHeight: float64(keysTop + len(keys)*keyHeight + 20)}
	d.legend()
	d.axes(keys)
	d.faults()
	d.rate()
	d.holds(keys)
	for _, result := range results {
		for _, v := range result.Violations[:min(len(result.Violations), marksPerCheck)] {
			d.span(v.At, v.At, faultsTop, d.bandHeight-faultsTop-14, alarmColour, result.Name+": "+v.Text)
		}
	}
	return picture.Execute(w, d)
}

// position returns where t lies at the top of its band.
func (d *drawing) position(t history.Instant) (x, y float64) {
	elapsed := max(t.Sub(d.h.Start), 0)
	return margin + (elapsed%bandTime).Seconds()*perSecond, headerHeight + float64(elapsed/bandTime)*d.bandHeight
}

// span draws a box in each band that the interval touches, at least two pixels wide.
func (d *drawing) span(from, to history.Instant, top, height float64, fill, tip string) {
	for from = max(from, d.h.Start); ; {
		end := min(to, from.Add(bandTime-from.Sub(d.h.Start)%bandTime))
		x, y := d.position(from)
		d.Boxes = append(d.Boxes, box{x, y + top, max(end.Sub(from).Seconds()*perSecond, 2), height, fill, tip})
		if from = end; from >= to {
			return
		}
	}
}

func (d *drawing) text(t history.Instant, dx, top float64, text string) {
	x, y := d.position(t)
	d.Labels = append(d.Labels, label{x + dx, y + top, text})
}

func (d *drawing) legend() {
	x := float64(margin)
	entry := func(fill, text string) {
		d.Boxes = append(d.Boxes, box{x, 42, 10, 10, fill, text})
		d.Labels = append(d.Labels, label{x + 14, 51, text})
		x += 100
	}
	for client := range d.h.Clients {
		entry(clientColours[client%len(clientColours)], fmt.Sprintf("client %d", client))
	}
	entry(lostColour, "hold lost")
	entry(alarmColour, "violation")
}

func (d *drawing) axes(keys []string) {
	for t := d.h.Start; t <= d.h.Stop; t = t.Add(10 * time.Second) {
		d.span(t, t, 4, d.bandHeight-20, "#eeeeee", "")
		d.text(t, 4, 12, t.Sub(d.h.Start).String())
	}
	for t := d.h.Start; t <= d.h.Stop; t = t.Add(bandTime) {
		d.text(t, 8-margin, faultsTop+faultHeight, "faults")
		for row, key := range keys {
			d.text(t, 8-margin, float64(keysTop+row*keyHeight+9), path.Base(key))
		}
		_, y := d.position(t)
		d.Height = y + d.bandHeight
	}
}

func (d *drawing) faults() {
	for _, fault := range d.h.Faults {
		top := float64(faultsTop + fault.Lane*faultHeight)
		tip := fmt.Sprintf("%s: %s, from %s to %s", fault.Kind, fault.Target, d.h.Elapsed(fault.Start), d.h.Elapsed(fault.End))
		d.span(fault.Start, fault.End, top, faultHeight-2, "#ffd9a8", tip)
		d.text(fault.Start, 2, top+11, fault.Kind)
		d.text(fault.Start, 2, top+22, fault.Target)
	}
}

func (d *drawing) rate() {
	counts := make([]int, d.h.Stop.Sub(d.h.Start)/time.Second+1)
	for _, hold := range d.h.Holds {
		counts[min(int(hold.Granted.Sub(d.h.Start)/time.Second), len(counts)-1)]++
	}
	peak := max(slices.Max(counts), 1)
	for second, count := range counts {
		t := d.h.Start.Add(time.Duration(second) * time.Second)
		height := float64(rateHeight*count) / float64(peak)
		d.span(t, t.Add(900*time.Millisecond), rateTop+rateHeight-height, height, "#999999", fmt.Sprintf("%d acquisitions", count))
		if t.Sub(d.h.Start)%bandTime == 0 {
			d.text(t, 8-margin, rateTop+22, "acquisitions/s")
			d.text(t, 8-margin, rateTop+34, fmt.Sprintf("0 to %d", peak))
		}
	}
}

func (d *drawing) holds(keys []string) {
	for _, hold := range d.h.Holds {
		row := slices.Index(keys, hold.Keys[0])
		if row < 0 {
			continue
		}
		top, end := float64(keysTop+row*keyHeight), max(hold.Granted, hold.Live)
		tip := fmt.Sprintf("hold %d: %s, token %d, live from %s to %s", hold.ID, hold.Kind, hold.Token, d.h.Elapsed(hold.Granted), d.h.Elapsed(end))
		d.span(hold.Granted, end, top+1, keyHeight-3, clientColours[hold.Client%len(clientColours)], tip)
		if hold.Lost {
			d.span(end, end.Add(200*time.Millisecond), top, keyHeight-1, lostColour, tip+", lost")
		}
	}
}
