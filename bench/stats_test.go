package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestMedian(t *testing.T) {
	same := func(v float64) float64 { return v }
	assert.InDelta(t, 3, median([]float64{100, 1, 3, 2, 4}, same), 0)
	assert.InDelta(t, 2.5, median([]float64{4, 1, 3, 2}, same), 0)
	assert.InDelta(t, 7, median([]float64{7}, same), 0)
}

func TestQuantilesAreWithinOnePercent(t *testing.T) {
	for _, step := range []time.Duration{time.Nanosecond, time.Microsecond, 7 * time.Millisecond, time.Hour} {
		h := new(histogram)
		assert.Zero(t, h.quantile(0.99))
		for i := range time.Duration(1000) {
			h.add((i + 1) * step)
		}
		assert.InEpsilon(t, 500*step, h.quantile(0.5), 0.01)
		assert.InEpsilon(t, 990*step, h.quantile(0.99), 0.01)
		assert.InEpsilon(t, 1000*step, h.quantile(1), 0.01)
	}
}

func TestNumber(t *testing.T) {
	for v, want := range map[float64]string{0: "0", 0.00123: "0.00123", 1.234: "1.23", -45.67: "-45.7", 654.3: "654", 1234567.8: "1,234,568"} {
		assert.Equal(t, want, number(v))
	}
}
