package main

import (
	"fmt"
	"slices"
	"time"
)

func (s series) medianOf(f func(sample) float64) float64 { return median(s.Samples, f) }

func (s series) medianTime(f func(sample) time.Duration) time.Duration {
	return time.Duration(s.medianOf(func(x sample) float64 { return float64(f(x)) }))
}

func rateOf(s sample) float64 { return s.Rate }

func (s series) rate() float64 { return s.medianOf(rateOf) }

func (s series) p99() time.Duration {
	return s.medianTime(func(x sample) time.Duration { return x.P99 })
}

// measured returns the series that have a sample.
func (r rowResult) measured() []series {
	return filter(r.Series, func(s series) bool { return len(s.Samples) > 0 })
}

// find returns the series of c, which may be fastestPeer, if it has a sample.
func (r rowResult) find(c contender) (best series, found bool) {
	for _, s := range r.measured() {
		matches := s.Contender == c || c == fastestPeer && slices.Contains(peers, s.Contender)
		if matches && (!found || s.rate() > best.rate()) {
			best, found = s, true
		}
	}
	return best, found
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "**missed**"
}

// judge says whether subject reached t, and with what ratio.
func (r rowResult) judge(subject series, t target) string {
	wanted := fmt.Sprintf("%g× %s", t.factor, t.against)
	other, found := r.find(t.against)
	if !found {
		return wanted + ": not measured"
	}
	got := subject.rate() / other.rate()
	return fmt.Sprintf("%s: %s (%s×)", wanted, verdict(got >= t.factor), number(got))
}

// A failure is a sample that gave no figures.
type failure struct {
	contender contender
	row       string
	servers   int
	text      string
}

func (r *results) failures() (all []failure) {
	for _, row := range r.Rows {
		for _, s := range row.Series {
			for _, text := range s.Failures {
				all = append(all, failure{s.Contender, row.Row, row.Servers, text})
			}
		}
	}
	for _, p := range r.Probes {
		for _, text := range p.Failures {
			all = append(all, failure{ours, p.Probe, p.Servers, text})
		}
	}
	return all
}
