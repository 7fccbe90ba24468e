package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// A locker is one worker's handle on a lock.
type locker interface {
	Lock(ctx context.Context) error
	Unlock() error
}

// A claim is what one acquisition asks for.
type claim struct {
	paths   []string // in ascending order
	read    bool
	permits int
}

// A lockMaker gives one worker its lockers. It does no I/O and does not keep paths.
type lockMaker func(claim) locker

// A tally is what a driver counted in one sample.
type tally struct {
	Window     time.Duration `json:"window_ns"`
	ByClient   []int64       `json:"by_client"` // grants in the window
	Held       time.Duration `json:"held_ns"`   // their time in hold, summed
	Grants     int64         `json:"grants"`    // of the whole sample, as are the rest
	Violations int64         `json:"violations"`
	Allocs     int64         `json:"allocs"`      // 0 if the runtime does not tell
	AllocBytes int64         `json:"alloc_bytes"` // likewise

	waits *histogram
}

func (t tally) sample(requests int64) (sample, error) {
	if t.Violations > 0 {
		return sample{}, fmt.Errorf("%w: %d times in %d acquisitions", errExclusion, t.Violations, t.Grants)
	}
	var counted int64
	for _, n := range t.ByClient {
		counted += n
	}
	each := func(total int64) float64 { return float64(total) / float64(t.Grants) }
	return sample{
		Rate: float64(counted) / t.Window.Seconds(), P50: t.waits.quantile(0.5), P99: t.waits.quantile(0.99),
		Requests: each(requests), Allocs: each(t.Allocs), AllocBytes: each(t.AllocBytes),
		Best: slices.Max(t.ByClient), Worst: slices.Min(t.ByClient),
		Hold: t.Held / time.Duration(counted), Counted: counted, Window: t.Window,
	}, nil
}

// A crew is the state that the workers of one sample share.
type crew struct {
	plan     plan
	start    time.Time
	window   *window
	referee  *referee
	waits    *histogram
	byClient []atomic.Int64
	held     atomic.Int64
}

// runWorkers runs one sample with a goroutine for each maker. After an error, workers
// that cannot be cancelled end when their clients are closed.
func runWorkers(ctx context.Context, p plan, makers []lockMaker) (tally, error) {
	c := &crew{
		plan: p, window: newWindow(p), referee: newReferee(p.workload),
		waits: new(histogram), byClient: make([]atomic.Int64, p.Clients),
	}
	ctx, finish := context.WithCancelCause(ctx)
	defer finish(nil)

	gate := make(chan struct{})
	var workers sync.WaitGroup
	for worker, maker := range makers {
		workers.Go(func() {
			<-gate
			if err := c.work(ctx, worker, maker); err != nil {
				finish(err)
			}
		})
	}

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	c.start = time.Now()
	close(gate)
	select {
	case <-finished(&workers):
	case <-ctx.Done():
	}
	if err := context.Cause(ctx); err != nil {
		return tally{}, err
	}
	runtime.ReadMemStats(&after)

	t := tally{
		Window: c.window.closed() - c.window.opened(), Held: time.Duration(c.held.Load()),
		Grants: c.window.grants.Load(), Violations: c.referee.violations.Load(), waits: c.waits,
		Allocs:     int64(after.Mallocs - before.Mallocs),       //nolint:gosec // Far below 1<<63.
		AllocBytes: int64(after.TotalAlloc - before.TotalAlloc), //nolint:gosec // Likewise.
	}
	for i := range c.byClient {
		t.ByClient = append(t.ByClient, c.byClient[i].Load())
	}
	return t, nil
}

func finished(group *sync.WaitGroup) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		group.Wait()
		close(done)
	}()
	return done
}

func (c *crew) work(ctx context.Context, worker int, maker lockMaker) error {
	// A context each, as requests have: a shared one would be a point of contention.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	var (
		p       = c.plan
		keys    []int
		wanted  = claim{permits: 1 + worker/p.Clients%p.Heaviest}
		random  = rand.New(rand.NewPCG(rand.Uint64(), 0))
		lockers = map[bool]locker{} // by read
		counted int64
	)
	for turn := 0; c.window.closed() == 0 && ctx.Err() == nil; turn++ {
		wanted.read = p.drawRead(random)
		lock := lockers[wanted.read]
		if lock == nil || !p.sameKeys() {
			keys, wanted.paths = p.draw(random, keys[:0], worker), wanted.paths[:0]
			for _, key := range keys {
				wanted.paths = append(wanted.paths, p.path(key, turn))
			}
			lock = maker(wanted)
			lockers[wanted.read] = lock
		}

		began := time.Since(c.start)
		if err := lock.Lock(ctx); err != nil {
			return fmt.Errorf("lock: %w", err)
		}
		c.referee.enter(keys, wanted)
		granted := time.Since(c.start)
		n, inside := c.window.grant(granted)
		if length := holdOf(n, p.Hold); length > 0 {
			if held := hold(length); inside {
				c.held.Add(int64(held))
			}
		}
		c.referee.leave(keys, wanted)
		if err := lock.Unlock(); err != nil {
			return fmt.Errorf("unlock: %w", err)
		}

		if inside {
			counted++
		}
		if wait, counts := c.window.wait(began, granted); counts {
			c.waits.add(wait)
		}
	}
	c.byClient[worker%p.Clients].Add(counted)
	return nil
}

// holdSpin is the end of a hold that is spun rather than slept, since every runtime oversleeps differently.
const holdSpin = 200 * time.Microsecond

// longHold is the least hold that begins with time.Sleep. Many holders in the kernel at once would keep the
// other goroutines from running.
const longHold = 3 * time.Millisecond

// hold lets d pass and returns the time that it took. It sleeps in the kernel, like the Java and Python
// drivers: an idle Go runtime rounds time.Sleep up to whole milliseconds.
func hold(d time.Duration) time.Duration {
	start := time.Now()
	if d >= longHold {
		time.Sleep(d - 2*time.Millisecond)
	}
	for {
		elapsed := time.Since(start)
		if elapsed >= d {
			return elapsed
		}
		if nap := d - elapsed - holdSpin; nap > 0 {
			spec := unix.NsecToTimespec(int64(nap))
			_ = unix.Nanosleep(&spec, nil) // The loop makes up for an interrupted sleep.
		}
	}
}
