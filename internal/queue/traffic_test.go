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
		tr.look(now, holder, 0, writeTime)
		for _, r := range c.rounds {
			tr.endTurn(c.hold)
			length := time.Duration(r.millis) * time.Millisecond
			for i := range r.arrived {
				tr.arrive(now.Add(length * time.Duration(i+1) / time.Duration(r.arrived)))
			}
			tr.served, tr.gaveUp = tr.served+r.served, tr.gaveUp+r.gaveUp
			now, holder, waiting = now.Add(length), holder+int64(r.nodesPassed), waiting+r.arrived-r.served-r.gaveUp
			tr.look(now, holder, 0, writeTime)
			tr.beginTurn(now, waiting, writeTime)
		}
		assert.Equal(t, c.want, tr.jammed(now), name)
	}
}
