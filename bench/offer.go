package main

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"
)

// An outcome is what became of a schedule's calls. Times count from the start of the sample.
type outcome struct {
	Began      []time.Duration `json:"began_ns"`   // by call
	Granted    []time.Duration `json:"granted_ns"` // by call; 0 if it was not granted within its deadline
	Violations int64           `json:"violations"`
}

// lastHold is the time that the calls get, after the last deadline, to finish their holds and give up.
const lastHold = 100 * time.Millisecond

// A crowd is the state that the calls of one sample share.
type crowd struct {
	schedule
	start   time.Time
	referee *referee

	mu             sync.Mutex
	began, granted []time.Duration
	grants         int
}

// runCalls makes each call on a goroutine of its own, with a maker borrowed from its client's pool. It does
// not wait for calls that are stuck beyond their deadline: those end when their clients are closed.
func runCalls(ctx context.Context, s schedule, pools []*workerPool) (outcome, error) {
	c := &crowd{
		schedule: s, referee: newReferee(s.workload), start: time.Now(),
		began: make([]time.Duration, len(s.calls)), granted: make([]time.Duration, len(s.calls)),
	}
	ctx, finish := context.WithCancelCause(ctx)
	defer finish(nil)

	var calls sync.WaitGroup
	for i, next := range s.calls {
		if wait := next.at - time.Since(c.start); wait > 0 && pause(ctx, wait) != nil {
			break
		}
		calls.Go(func() {
			if err := pools[next.client].lend(func(maker lockMaker) error { return c.make(ctx, i, maker) }); err != nil {
				finish(err)
			}
		})
	}
	select {
	case <-finished(&calls):
	case <-time.After(s.end() + lastHold - time.Since(c.start)):
	case <-ctx.Done():
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return outcome{slices.Clone(c.began), slices.Clone(c.granted), c.referee.violations.Load()}, context.Cause(ctx)
}

func (c *crowd) make(ctx context.Context, i int, maker lockMaker) error {
	call := c.calls[i]
	paths := make([]string, len(call.keys))
	for i, key := range call.keys {
		paths[i] = keyPath(c.dir, key)
	}
	wanted := claim{paths: paths, read: call.read, permits: 1}
	lock, due := maker(wanted), call.at+c.Deadline
	// A context each, as requests have: a shared parent would be a point of contention.
	ctx, cancel := context.WithDeadline(context.WithoutCancel(ctx), c.start.Add(due))
	defer cancel()

	began := time.Since(c.start)
	err := lock.Lock(ctx)
	granted := time.Since(c.start)
	if err != nil {
		if granted >= due {
			return nil
		}
		return fmt.Errorf("lock: %w", err)
	}
	c.referee.enter(call.keys, wanted)
	if granted <= due { // Nobody wants a grant that came too late.
		hold(holdOf(c.record(i, began, granted), c.Hold))
	}
	c.referee.leave(call.keys, wanted)
	if err := lock.Unlock(); err != nil {
		return fmt.Errorf("unlock: %w", err)
	}
	return nil
}

// record notes a grant, and returns its number in the sample.
func (c *crowd) record(i int, began, granted time.Duration) int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.began[i], c.granted[i] = began, granted
	c.grants++
	return int64(c.grants)
}

// sample counts the rate in the steady part, and the share served and the waits over all calls. A wait runs from
// the call's time in the schedule, so that a driver that falls behind hides nothing.
func (s schedule) sample(o outcome) (sample, error) {
	if o.Violations > 0 {
		return sample{}, fmt.Errorf("%w: %d times in %d calls", errExclusion, o.Violations, len(s.calls))
	}
	var (
		waits          = new(histogram)
		result         = sample{Window: s.to - s.from, Calls: len(s.calls)}
		offered, timed int
	)
	for i, call := range s.calls {
		granted := o.Granted[i]
		if call.at >= s.from {
			offered++
		}
		if granted == 0 {
			result.Unserved++
			waits.add(2 * s.Deadline) // Any time that is plainly beyond the deadline.
			continue
		}
		waits.add(granted - call.at)
		if granted >= s.from && granted < s.to {
			result.Counted++
		}
		if call.at >= s.from {
			result.Mean += granted - o.Began[i]
			timed++
		}
	}
	result.Offered, result.Rate = float64(offered)/result.Window.Seconds(), float64(result.Counted)/result.Window.Seconds()
	result.Rate = min(result.Rate, result.Offered) // Catching up on the onset earns nothing.
	result.P50, result.P99 = waits.quantile(0.5), waits.quantile(0.99)
	result.Mean /= time.Duration(max(timed, 1))
	return result, nil
}
