package main

import (
	"errors"
	"sync/atomic"
	"time"
)

// An empty critical section is too short for an overlap to be likely, so the first slowGrants holders of
// every sample, all before its window, stay for slowHold.
const (
	slowGrants = 8
	slowHold   = time.Millisecond
)

// holdOf returns how long the holder with that number in its sample stays.
func holdOf(grant int64, usual time.Duration) time.Duration {
	if grant <= slowGrants {
		return max(usual, slowHold)
	}
	return usual
}

var errExclusion = errors.New("exclusion violated")

// A referee counts the holders of each key, and the times that one entered when it should have waited.
type referee struct {
	limit      int64
	inside     []atomic.Int64 // by key: the sum of the holders' weights
	violations atomic.Int64
}

const (
	readerWeight = 1
	writerWeight = 1 << 32
)

func newReferee(w workload) *referee {
	return &referee{limit: int64(w.Limit), inside: make([]atomic.Int64, w.Keys)}
}

func (c claim) weight() int64 {
	if c.read {
		return readerWeight
	}
	return writerWeight * int64(c.permits)
}

func (r *referee) enter(keys []int, c claim) {
	for _, key := range keys {
		sum := r.inside[key].Add(c.weight())
		writers, readers := sum/writerWeight, sum%writerWeight
		if writers > r.limit || writers > 0 && readers > 0 {
			r.violations.Add(1)
		}
	}
}

func (r *referee) leave(keys []int, c claim) {
	for _, key := range keys {
		r.inside[key].Add(-c.weight())
	}
}
