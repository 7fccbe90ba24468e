package main

import (
	"math"
	"math/bits"
	"slices"
	"sync/atomic"
	"time"
)

// median returns the median of f over items, which must not be empty.
func median[T any](items []T, f func(T) float64) float64 {
	values := sortedValues(items, f)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

func sortedValues[T any](items []T, f func(T) float64) []float64 {
	values := make([]float64, len(items))
	for i, item := range items {
		values[i] = f(item)
	}
	slices.Sort(values)
	return values
}

// precisionBits leading bits of a duration choose its bucket, which keeps the error below 1%.
const precisionBits = 8

// A histogram counts durations without allocating. It is safe for concurrent use.
type histogram struct {
	buckets [64 << precisionBits]atomic.Int64
}

func (h *histogram) add(d time.Duration) {
	ns := uint64(max(d, 0))
	shift := max(bits.Len64(ns)-precisionBits, 0)
	h.buckets[shift<<precisionBits|int(ns>>shift)].Add(1) //nolint:gosec // Below 1<<precisionBits.
}

// quantile returns the least duration that the fraction q of those added do not exceed, or 0 if none was.
func (h *histogram) quantile(q float64) time.Duration {
	var total int64
	for i := range h.buckets {
		total += h.buckets[i].Load()
	}
	rank := int64(math.Ceil(q * float64(total)))
	for i := range h.buckets {
		if rank -= h.buckets[i].Load(); rank <= 0 {
			return time.Duration(i%(1<<precisionBits)) << (i >> precisionBits)
		}
	}
	return 0
}
