package main

import (
	"sync/atomic"
	"time"
)

// A window is the steady part of a sample. Grants open and close it, so it holds a whole number of
// hand-overs, and a stall can only make it longer. Times count from the start of the sample.
type window struct {
	ramp, length      time.Duration
	rampCount, stride int64

	grants             atomic.Int64
	openedAt, closedAt atomic.Int64 // 0 until it happens
}

func newWindow(p plan) *window {
	return &window{ramp: p.ramp, length: p.length, rampCount: int64(p.rampCount()), stride: int64(p.stride())}
}

func (w *window) opened() time.Duration { return time.Duration(w.openedAt.Load()) }
func (w *window) closed() time.Duration { return time.Duration(w.closedAt.Load()) }

// grant notes an acquisition, and returns its number in the sample and whether it falls in the window.
func (w *window) grant(now time.Duration) (n int64, inside bool) {
	n = w.grants.Add(1)
	opened := w.opened()
	inside = opened != 0 && w.closed() == 0
	switch {
	case n%w.stride != 0:
	case opened == 0 && n >= w.rampCount && now >= w.ramp:
		w.openedAt.CompareAndSwap(0, int64(now))
	case inside && now-opened >= w.length:
		w.closedAt.CompareAndSwap(0, int64(now))
	}
	return n, inside
}

// wait returns how long a granted call waited, and whether that counts. It does for a call that began in
// the window, however late it was served, and for one that starved throughout, timed from the opening.
func (w *window) wait(began, granted time.Duration) (time.Duration, bool) {
	opened, closed := w.opened(), w.closed()
	starved := closed != 0 && granted >= closed
	return granted - max(began, opened), opened != 0 && (began >= opened || starved)
}
