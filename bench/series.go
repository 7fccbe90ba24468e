package main

import (
	"slices"
	"time"
)

// A sample is one contender's figures from one round.
type sample struct {
	Rate    float64       `json:"acquisitions_per_second"`
	P50     time.Duration `json:"p50_wait_ns"` // beyond the deadline if it falls on a call that was not served
	P99     time.Duration `json:"p99_wait_ns"` // likewise
	Counted int64         `json:"acquisitions_in_window"`
	Window  time.Duration `json:"window_ns"`
	Elapsed time.Duration `json:"elapsed_ns"` // with connecting, ramp and drain

	// Of an open loop.
	Offered  float64       `json:"offered_per_second,omitempty"`
	Calls    int           `json:"calls,omitempty"`
	Unserved int           `json:"calls_not_served,omitempty"`
	Mean     time.Duration `json:"mean_wait_ns,omitzero"`

	// Of a closed loop.
	Requests   float64       `json:"requests_per_acquisition,omitempty"`
	Allocs     float64       `json:"allocations_per_acquisition,omitempty"`
	AllocBytes float64       `json:"allocated_bytes_per_acquisition,omitempty"`
	Best       int64         `json:"best_client_acquisitions,omitempty"`
	Worst      int64         `json:"worst_client_acquisitions,omitempty"`
	Hold       time.Duration `json:"mean_hold_ns,omitzero"`
	DirsLeft   int           `json:"directories_left,omitempty"` // counted for fresh keys only
}

func rateOf(s sample) float64       { return s.Rate }
func offeredOf(s sample) float64    { return s.Offered }
func servedShare(s sample) float64  { return 1 - float64(s.Unserved)/float64(s.Calls) }
func p50Of(s sample) time.Duration  { return s.P50 }
func p99Of(s sample) time.Duration  { return s.P99 }
func meanOf(s sample) time.Duration { return s.Mean }

// handOverOf is the mean time from the end of one hold of a busy lock to the start of the next.
func handOverOf(s sample) time.Duration { return s.Window/time.Duration(s.Counted) - s.Hold }

// A series is one contender's samples in one row, at one load.
type series struct {
	Contender contender `json:"contender"`
	Load      float64   `json:"load,omitempty"` // the multiple that was offered, in the rows that have them
	Samples   []sample  `json:"samples"`
	Failures  []string  `json:"failures,omitempty"`
}

func (s series) medianOf(f func(sample) float64) float64 { return median(s.Samples, f) }

func (s series) medianTime(f func(sample) time.Duration) time.Duration {
	return time.Duration(s.medianOf(func(x sample) float64 { return float64(f(x)) }))
}

func (s series) rate() float64 { return s.medianOf(rateOf) }

// ceiling is the highest load that was served with a p99 wait under ceilingWait, or 0.
func (s series) ceiling() (highest float64) {
	for _, x := range s.Samples {
		if x.P99 < ceilingWait {
			highest = max(highest, x.Offered)
		}
	}
	return highest
}

// score is the figure that a row compares, such that more is better.
func (r row) score(s series) float64 {
	switch r.method {
	case methodCeiling:
		return s.ceiling()
	case methodLatency:
		return 1 / s.medianTime(meanOf).Seconds()
	case methodHandOver:
		return 1 / s.medianTime(handOverOf).Seconds()
	}
	return s.rate()
}

// A rowResult is one row in one profile.
type rowResult struct {
	Row      string   `json:"row"`
	Profile  profile  `json:"profile"`
	Workload workload `json:"workload"`
	Series   []series `json:"series"`
}

func (r *rowResult) index(c contender, load float64) int {
	return slices.IndexFunc(r.Series, func(s series) bool { return s.Contender == c && s.Load == load })
}

// put adds s, in place of any series of its contender at its load.
func (r *rowResult) put(s series) {
	if i := r.index(s.Contender, s.Load); i >= 0 {
		r.Series[i] = s
		return
	}
	r.Series = append(r.Series, s)
}

// find returns the series of c at load, and whether it has a sample.
func (r *rowResult) find(c contender, load float64) (series, bool) {
	if i := r.index(c, load); i >= 0 {
		return r.Series[i], len(r.Series[i].Samples) > 0
	}
	return series{}, false
}

// at returns the part of r that was measured at load.
func (r *rowResult) at(load float64) *rowResult {
	return &rowResult{Series: filter(r.Series, func(s series) bool { return s.Load == load })}
}

// measured returns the series that have a sample.
func (r *rowResult) measured() []series {
	return filter(r.Series, func(s series) bool { return len(s.Samples) > 0 })
}

// best returns the series with the highest score, at any load, among some contenders.
func (r *rowResult) best(row row, among func(contender) bool) (best series, found bool) {
	for _, s := range r.measured() {
		if among(s.Contender) && (!found || row.score(s) > row.score(best)) {
			best, found = s, true
		}
	}
	return best, found
}
