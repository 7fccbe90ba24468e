package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/pprof"
	"time"
)

const (
	// sampleTimeout is the time allowed for a sample, beyond its window.
	sampleTimeout = 30 * time.Second
	// sweepDelay is the longest that zklock keeps an idle directory, and twice the period of its clean-up.
	sweepDelay = time.Second
)

// An entrant is a contender with its connections for one workload.
type entrant struct {
	stage     *stage
	contender contender
	workload  workload
	driver    driver
	service   service
	dir       string // empty while it is not connected
}

// newDir makes an empty directory on ZooKeeper.
func (s *stage) newDir() (string, error) {
	s.serial++
	dir := fmt.Sprintf("/bench-%d", s.serial)
	return dir, s.zookeeper.makeDir(dir)
}

func (s *stage) enter(c contender, w workload) *entrant {
	e := &entrant{stage: s, contender: c, workload: w}
	e.driver, e.service = s.equip(c)
	return e
}

func (e *entrant) connect(ctx context.Context) (err error) {
	if e.dir != "" {
		return nil
	}
	if e.dir, err = e.stage.newDir(); err != nil {
		return err
	}
	if err := e.driver.open(ctx, e.service.targets, e.dir, e.workload); err != nil {
		return fmt.Errorf("connect: %w", err)
	}
	return nil
}

// leave disconnects and removes the entrant's nodes. Another sample would connect again.
func (e *entrant) leave(ctx context.Context) {
	if e.dir == "" {
		return
	}
	e.driver.close()
	ctx, cancel := context.WithTimeout(ctx, closeTimeout)
	defer cancel()
	// The requests of abandoned calls may still be on their way.
	if err := retry(ctx, func() error { return e.stage.zookeeper.remove(e.dir) }); err != nil {
		progress("cannot remove %s: %v", e.dir, err)
	}
	e.dir = ""
}

// take connects if need be and calls f, which should last about length.
func (e *entrant) take(ctx context.Context, length time.Duration, f func(context.Context) (sample, error)) (s sample, err error) {
	start, limit := time.Now(), length+sampleTimeout
	limited, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("not finished after %v", limit))
	defer cancel()
	if err = e.connect(limited); err == nil {
		runtime.GC() // Nobody pays for another's garbage.
		pprof.Do(limited, pprof.Labels("contender", string(e.contender)), func(ctx context.Context) { s, err = f(ctx) })
	}
	if err != nil {
		e.leave(ctx)
	}
	s.Elapsed = time.Since(start)
	return s, err
}

// offer takes one sample of an open loop, on new connections and new paths.
func (s *stage) offer(ctx context.Context, c contender, calls schedule) (sample, error) {
	calls.Workers = calls.Clients * calls.mostWaiting()
	e := s.enter(c, calls.workload)
	defer e.leave(ctx)
	return e.take(ctx, calls.end(), func(ctx context.Context) (sample, error) {
		calls.dir = e.dir
		if calls.Keying == keysZipf && c.isPeer() && c.onZooKeeper() {
			// Peers leave their directories in place, so a shop that has been open a while has them all.
			if err := s.zookeeper.makeKeys(e.dir, calls.Keys); err != nil {
				return sample{}, err
			}
		}
		o, err := e.driver.offer(ctx, calls)
		if err != nil {
			return sample{}, err
		}
		return calls.sample(o)
	})
}

// measure takes one sample of a closed loop.
func (e *entrant) measure(ctx context.Context, length time.Duration) (sample, error) {
	return e.take(ctx, length, func(ctx context.Context) (sample, error) {
		requestsSince, err := e.service.countRequests(ctx)
		if err != nil {
			return sample{}, err
		}
		t, err := e.driver.run(ctx, e.plan(length))
		if err != nil {
			return sample{}, err
		}
		requests, err := requestsSince()
		if err != nil {
			return sample{}, err
		}
		s, err := t.sample(requests)
		if err == nil && e.stage.profile != threeZones {
			s.DirsLeft, err = e.clearDirectories(ctx)
		}
		return s, err
	})
}

func (e *entrant) plan(length time.Duration) plan {
	e.stage.serial++
	p := plan{workload: e.workload, dir: e.dir, serial: e.stage.serial, ramp: length / 10, length: length}
	if e.stage.profile == threeZones {
		p.ramp = length / 3
	}
	if p.Keying == keysFresh && e.contender.isOurs() {
		// Removing the directories is part of the price, so the window waits for it to have begun.
		p.ramp, p.length = max(p.ramp, sweepDelay), max(p.length, sweepDelay)
	}
	return p
}

// clearDirectories returns how many directories a sample of fresh keys left, and removes them. zklock has to
// remove its own while it is still connected, and must not do so during a peer's sample.
func (e *entrant) clearDirectories(ctx context.Context) (int, error) {
	const few = 10 // directories, whose removal disturbs nobody
	z := e.stage.zookeeper
	switch {
	case e.workload.Keys <= few:
		return 0, nil
	case e.contender.isOurs():
		return 0, z.awaitEmpty(ctx, e.dir)
	case e.workload.Keying != keysFresh || !e.contender.onZooKeeper():
		return 0, nil
	}
	left, err := z.countChildren(e.dir)
	return left, errors.Join(err, z.empty(e.dir))
}
