package main

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"
)

// A call is one attempt to lock, made at its time whatever became of the earlier ones.
type call struct {
	at     time.Duration // from the start of the sample
	client int
	read   bool
	keys   []int
}

// A schedule is one sample of an open loop. The Java and Python drivers follow it as runCalls does.
type schedule struct {
	workload
	dir   string // parent of the lock paths
	calls []call // in order of time
	// The steady part, in which the rate is counted. The calls end with it.
	from, to time.Duration
}

// end is when the last call has given up.
func (s schedule) end() time.Duration { return s.to + s.Deadline }

// randomCalls offers rate calls a second, at random times and from random clients. The steady part begins
// when a line that grows has had time to reach the deadline, and has exactly its share of the calls.
func randomCalls(w workload, rate float64, steady time.Duration, seed uint64) schedule {
	random := rand.New(rand.NewPCG(seed, 0))
	s := schedule{workload: w, from: w.onset()}
	s.to = s.from + steady
	var times []time.Duration
	for _, part := range [][2]time.Duration{{0, s.from}, {s.from, s.to}} {
		length := part[1] - part[0]
		for range int(math.Ceil(rate * length.Seconds())) {
			times = append(times, part[0]+time.Duration(random.Int64N(int64(length))))
		}
	}
	slices.Sort(times)
	for i, at := range times {
		s.calls = append(s.calls, call{at: at, client: random.IntN(w.Clients), read: w.drawRead(random), keys: w.draw(random, nil, i)})
	}
	return s
}

// A pacing is calls that never meet: passes over the same paths, of which the first is not timed.
type pacing struct {
	passes, calls int           // calls in each pass, on paths of their own
	period, gap   time.Duration // between the starts of two passes, and of two calls
}

func (p pacing) schedule(w workload) schedule {
	w.Keys = p.calls * w.Pick
	s := schedule{workload: w, from: p.period}
	for pass := range p.passes {
		for i := range p.calls {
			c := call{at: time.Duration(pass)*p.period + time.Duration(i)*p.gap, client: i % w.Clients}
			for key := range w.Pick {
				c.keys = append(c.keys, i*w.Pick+key)
			}
			s.calls, s.to = append(s.calls, c), c.at+p.gap
		}
	}
	return s
}

// mostWaiting is the most calls of one client that are within their deadline at once.
func (s schedule) mostWaiting() (most int) {
	waiting, oldest := make([]int, s.Clients), 0
	for _, c := range s.calls {
		for ; s.calls[oldest].at+s.Deadline < c.at; oldest++ {
			waiting[s.calls[oldest].client]--
		}
		waiting[c.client]++
		most = max(most, waiting[c.client])
	}
	return most
}
