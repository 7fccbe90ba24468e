package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// A locker is one worker's handle on a lock.
type locker interface {
	Lock(ctx context.Context) error
	Unlock() error
}

// A lockMaker gives one worker its lockers. It does no I/O and does not keep paths.
type lockMaker func(paths []string, read bool) locker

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

// runWorkers runs one sample with a goroutine for each maker; a client's makers are adjacent. After an
// error, workers that cannot be cancelled end when their clients are closed.
func runWorkers(ctx context.Context, p plan, makers []lockMaker) (tally, error) {
	c := &crew{
		plan: p, window: newWindow(p), referee: newReferee(p.workload),
		waits: new(histogram), byClient: make([]atomic.Int64, p.Clients),
	}
	ctx, finish := context.WithCancelCause(ctx)
	defer finish(nil)

	gate, done := make(chan struct{}), make(chan struct{})
	var workers sync.WaitGroup
	for worker, maker := range makers {
		workers.Go(func() {
			<-gate
			if err := c.work(ctx, worker, maker); err != nil {
				finish(err)
			}
		})
	}
	go func() {
		workers.Wait()
		close(done)
	}()

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	c.start = time.Now()
	close(gate)
	select {
	case <-done:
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

func (c *crew) work(ctx context.Context, worker int, maker lockMaker) error {
	// A context each, as requests have: a shared one would be a point of contention.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	var (
		p       = c.plan
		keys    []int
		paths   []string
		lockers = map[bool]locker{} // by read
		counted int64
	)
	for turn := 0; c.window.closed() == 0 && ctx.Err() == nil; turn++ {
		read := p.ReadPercent > 0 && rand.IntN(100) < p.ReadPercent //nolint:gosec // Spreads load; guards nothing.
		lock := lockers[read]
		if lock == nil || !p.sameKeys() {
			keys, paths = p.draw(keys[:0], worker), paths[:0]
			for _, key := range keys {
				paths = append(paths, p.path(key, turn))
			}
			lock = maker(paths, read)
			lockers[read] = lock
		}

		began := time.Since(c.start)
		if err := lock.Lock(ctx); err != nil {
			return fmt.Errorf("lock: %w", err)
		}
		c.referee.enter(keys, read)
		granted := time.Since(c.start)
		n, inside := c.window.grant(granted)
		if n <= slowGrants {
			hold(slowHold)
		} else if p.Hold > 0 {
			if held := hold(p.Hold); inside {
				c.held.Add(int64(held))
			}
		}
		c.referee.leave(keys, read)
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
	c.byClient[worker/p.PerClient].Add(counted)
	return nil
}

// holdSpin is the end of a hold that is spun rather than slept, since every runtime oversleeps differently.
const holdSpin = 200 * time.Microsecond

// hold lets d pass and returns the time that it took. It sleeps in the kernel, like the Java and Python
// drivers: an idle Go runtime rounds time.Sleep up to whole milliseconds.
func hold(d time.Duration) time.Duration {
	start := time.Now()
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

// A goClient is one connection of a contender that runs in this process.
type goClient struct {
	newWorker func() (lockMaker, error)
	close     func()
}

// A dialFunc connects a client to one server, for a workload.
type dialFunc func(ctx context.Context, server string, w workload) (goClient, error)

// goDriver runs the contenders that are written in Go.
type goDriver struct {
	dial    dialFunc
	clients []goClient
	makers  []lockMaker
}

// setupConcurrency keeps connection attempts within the servers' listen backlog.
const setupConcurrency = 32

func (d *goDriver) open(ctx context.Context, servers []string, w workload) error {
	d.clients, d.makers = make([]goClient, w.Clients), make([]lockMaker, w.workers())
	err := inParallel(w.Clients, func(i int) (err error) {
		d.clients[i], err = d.dial(ctx, servers[i%len(servers)], w)
		return err
	})
	if err != nil {
		return err
	}
	return inParallel(w.workers(), func(i int) (err error) {
		d.makers[i], err = d.clients[i/w.PerClient].newWorker()
		return err
	})
}

func (d *goDriver) run(ctx context.Context, p plan) (tally, error) {
	return runWorkers(ctx, p, d.makers)
}

func (d *goDriver) close() {
	_ = inParallel(len(d.clients), func(i int) error {
		if closeClient := d.clients[i].close; closeClient != nil {
			closeClient()
		}
		return nil
	})
	d.clients, d.makers = nil, nil
}

func inParallel(n int, f func(i int) error) error {
	var group errgroup.Group
	group.SetLimit(setupConcurrency)
	for i := range n {
		group.Go(func() error { return f(i) })
	}
	return group.Wait()
}
