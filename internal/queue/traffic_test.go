package queue

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// A round is the time from one turn of a client to its next.
type round struct {
	millis, nodesPassed     int
	arrived, served, gaveUp int
}

func TestTrafficTellsAFloodWithoutATurn(t *testing.T) {
	const writeTime, between = 4 * time.Millisecond, 40 * time.Millisecond
	for name, c := range map[string]struct {
		arrivals      []int // before each look
		passed, width int   // between two looks
		want          bool
	}{
		"calls outrun a line of short holds":    {[]int{40, 40, 40, 40}, 4, 1, true},
		"likewise, with five holders at once":   {[]int{40, 40, 40, 40}, 20, 5, true},
		"but five holders that take their time": {[]int{40, 40, 40, 40}, 4, 5, false},
		"holds are long":                        {[]int{40, 40, 40, 40}, 1, 1, false},
		"one hold is very long":                 {[]int{40, 40, 40, 40}, 0, 1, false},
		"a burst":                               {[]int{400, 400, 0, 0}, 4, 1, false},
		"a burst and its stragglers":            {[]int{400, 1, 1, 1}, 4, 1, false},
		"few calls":                             {[]int{6, 6, 6, 6}, 4, 1, false},
	} {
		var tr traffic
		now, seen := time.Now(), glimpse{width: c.width}
		tr.look(now, seen, writeTime)
		for _, n := range c.arrivals {
			for i := range n {
				tr.arrive(now.Add(between * time.Duration(i+1) / time.Duration(n)))
			}
			now, seen.holder, seen.tickets = now.Add(between), seen.holder+int64(c.passed), seen.tickets+n
			tr.look(now, seen, writeTime)
		}
		assert.Equal(t, c.want, tr.jammed(now), name)
	}
}

func TestTrafficTellsAJam(t *testing.T) {
	const writeTime, short, long = 4 * time.Millisecond, time.Millisecond, 30 * time.Millisecond
	times := func(n int, r round) []round { return slices.Repeat([]round{r}, n) }
	calm, overload := round{50, 5, 1, 1, 0}, round{50, 5, 4, 1, 0}
	for name, c := range map[string]struct {
		hold   time.Duration
		rounds []round
		want   bool
	}{
		"calls are served as they come":          {short, times(20, calm), false},
		"calls keep outrunning their turns":      {short, times(4, overload), true},
		"likewise, but the holds are long":       {long, times(20, overload), false},
		"a burst that then drains":               {short, append([]round{calm, {20, 2, 50, 1, 0}, {20, 2, 50, 1, 0}}, times(20, round{50, 5, 0, 1, 0})...), false},
		"calls pile up behind a long hold":       {short, append([]round{calm, {2000, 1, 100, 1, 0}}, times(20, calm)...), false},
		"calls give up behind a long hold":       {short, []round{calm, {2000, 1, 100, 1, 90}}, false},
		"calls give up while the line moves":     {long, []round{calm, {50, 5, 9, 0, 9}}, true},
		"a jam lasts while turns are full":       {short, append(times(4, overload), times(30, round{50, 5, 4, 4, 0})...), true},
		"a jam lapses once they are not":         {short, slices.Concat(times(4, overload), []round{{50, 5, 0, 12, 0}}, times(11, calm)), false},
		"a jam lasts through others' full turns": {short, append(times(4, overload), round{100, 1, 4, 4, 0}), true},
		"a jam ends at once behind a long hold":  {short, append(times(4, overload), round{200, 1, 4, 4, 0}), false},
	} {
		var tr traffic
		now, holder, waiting := time.Now(), int64(0), 1
		tr.look(now, glimpse{holder: holder, width: 1}, writeTime)
		for _, r := range c.rounds {
			tr.endTurn(c.hold)
			length := time.Duration(r.millis) * time.Millisecond
			for i := range r.arrived {
				tr.arrive(now.Add(length * time.Duration(i+1) / time.Duration(r.arrived)))
			}
			tr.served, tr.gaveUp = tr.served+r.served, tr.gaveUp+r.gaveUp
			now, holder, waiting = now.Add(length), holder+int64(r.nodesPassed), waiting+r.arrived-r.served-r.gaveUp
			tr.look(now, glimpse{holder: holder, width: 1}, writeTime)
			tr.beginTurn(now, waiting, writeTime)
		}
		assert.Equal(t, c.want, tr.jammed(now), name)
	}
}
