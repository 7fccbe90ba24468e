package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestWindowLeavesOutStartUpAndHoldsWholeWaves(t *testing.T) {
	const workers, period = 4, 30 * time.Millisecond
	w := newWindow(plan{workload: lockEach(workers, keysOwn), ramp: time.Millisecond, length: 100 * time.Millisecond})
	counted := 0
	for wave := range time.Duration(20) {
		for i := range time.Duration(workers) {
			if _, inside := w.grant(5*time.Second + wave*period + i); inside {
				counted++
			}
		}
	}
	assert.InEpsilon(t, workers/period.Seconds(), float64(counted)/(w.closed()-w.opened()).Seconds(), 1e-9)
}

func TestWindowWaits(t *testing.T) {
	w := new(window)
	_, counts := w.wait(1, 2)
	assert.False(t, counts, "before the window")

	w.openedAt.Store(100)
	w.closedAt.Store(200)
	_, counts = w.wait(10, 150)
	assert.False(t, counts, "began during start-up")

	for name, c := range map[string]struct{ began, granted, want time.Duration }{
		"within the window":   {110, 150, 40},
		"served in the drain": {190, 500, 310},
		"starved throughout":  {10, 500, 400},
	} {
		wait, counts := w.wait(c.began, c.granted)
		assert.True(t, counts, name)
		assert.Equal(t, c.want, wait, name)
	}
}
