package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/pprof"
	"slices"
	"time"
)

// A sample is one contender's figures from one round.
type sample struct {
	Rate       float64       `json:"acquisitions_per_second"`
	P50        time.Duration `json:"p50_wait_ns"`
	P99        time.Duration `json:"p99_wait_ns"`
	Requests   float64       `json:"requests_per_acquisition"`
	Allocs     float64       `json:"allocations_per_acquisition,omitempty"`
	AllocBytes float64       `json:"allocated_bytes_per_acquisition,omitempty"`
	Best       int64         `json:"best_client_acquisitions"`
	Worst      int64         `json:"worst_client_acquisitions"`
	Hold       time.Duration `json:"mean_hold_ns,omitempty"`
	DirsLeft   int           `json:"directories_left,omitempty"` // counted for fresh keys only
	Counted    int64         `json:"acquisitions_in_window"`
	Window     time.Duration `json:"window_ns"`
	Elapsed    time.Duration `json:"elapsed_ns"` // with connecting, ramp, drain and clean-up
}

func newSample(t tally, requests int64) (sample, error) {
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

// A series is one contender's rounds in one row.
type series struct {
	Contender contender `json:"contender"`
	Samples   []sample  `json:"samples"`
	Failures  []string  `json:"failures,omitempty"`
}

// A rowResult is one row on one number of servers.
type rowResult struct {
	Row      string   `json:"row"`
	Servers  int      `json:"servers"`
	Workload workload `json:"workload"`
	Series   []series `json:"series"`

	row row
}

const (
	// sampleTimeout is the time allowed for a sample, beyond its window.
	sampleTimeout = 30 * time.Second
	// maxFailures ends a contender's part in a row, since every failure may cost a timeout.
	maxFailures = 2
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
	dir       string
	connected bool
}

// newDir makes an empty directory on ZooKeeper.
func (s *stage) newDir() (string, error) {
	s.serial++
	dir := fmt.Sprintf("/bench-%d", s.serial)
	return dir, s.zookeeper.makeDir(dir)
}

func (s *stage) enter(c contender, w workload) (e *entrant, err error) {
	e = &entrant{stage: s, contender: c, workload: w}
	e.driver, e.service = s.equip(c)
	e.dir, err = s.newDir()
	return e, err
}

func (e *entrant) disconnect() {
	e.driver.close()
	e.connected = false
}

func (e *entrant) leave() error {
	e.disconnect()
	return e.stage.zookeeper.remove(e.dir)
}

// measure takes one sample, and leaves nothing running that would disturb the next.
func (e *entrant) measure(ctx context.Context, length time.Duration) (sample, error) {
	start := time.Now()
	limit := length + sampleTimeout
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("not finished after %v", limit))
	defer cancel()

	s, err := e.run(ctx, e.plan(length))
	// zklock must remove its directories now, and not during a peer's sample.
	if err == nil && (e.contender.isOurs() || e.workload.Keying == keysFresh && e.contender.onZooKeeper()) {
		s.DirsLeft, err = e.clearDirectories(ctx)
	}
	if err != nil {
		e.disconnect()
	}
	s.Elapsed = time.Since(start)
	return s, err
}

func (e *entrant) plan(length time.Duration) plan {
	e.stage.serial++
	p := plan{workload: e.workload, dir: e.dir, serial: e.stage.serial, ramp: length / 10, length: length}
	if p.Keying == keysFresh && e.contender.isOurs() {
		// Removing the directories is part of the price, so the window waits for it to have begun.
		p.ramp, p.length = max(p.ramp, sweepDelay), max(p.length, sweepDelay)
	}
	return p
}

func (e *entrant) run(ctx context.Context, p plan) (sample, error) {
	if !e.connected {
		if err := e.driver.open(ctx, e.service.addresses, e.workload); err != nil {
			return sample{}, fmt.Errorf("connect: %w", err)
		}
		e.connected = true
	}
	requestsSince, err := e.service.countRequests(ctx)
	if err != nil {
		return sample{}, err
	}
	runtime.GC() // Nobody pays for another's garbage.
	var t tally
	pprof.Do(ctx, pprof.Labels("contender", string(e.contender)), func(ctx context.Context) {
		t, err = e.driver.run(ctx, p)
	})
	if err != nil {
		return sample{}, err
	}
	requests, err := requestsSince()
	if err != nil {
		return sample{}, err
	}
	return newSample(t, requests)
}

// clearDirectories returns how many directories a sample left, and removes them. zklock has to remove its
// own while it is still connected.
func (e *entrant) clearDirectories(ctx context.Context) (int, error) {
	z := e.stage.zookeeper
	if e.contender.isOurs() {
		return 0, z.awaitEmpty(ctx, e.dir)
	}
	left, err := z.countChildren(e.dir)
	return left, errors.Join(err, z.empty(e.dir))
}

// measureRow interleaves the contenders' samples. A sample's failure goes into the result; an error means
// that the run cannot go on.
func (s *stage) measureRow(ctx context.Context, r row) (result rowResult, err error) {
	result = rowResult{Row: r.name, Servers: s.servers, Workload: r.workload, row: r}
	var entrants []*entrant
	defer func() {
		for _, e := range entrants {
			err = errors.Join(err, e.leave())
		}
	}()
	for _, c := range s.config.contendersOf(r) {
		if c == curator && r.workload.Kind != kindMutex {
			s.exercise(ctx, c, r.workload, s.config.Warmup/4)
		}
		e, err := s.enter(c, r.workload)
		if err != nil {
			return result, err
		}
		entrants, result.Series = append(entrants, e), append(result.Series, series{Contender: c})
	}

	for round := range s.config.Rounds {
		for turn := range entrants {
			i := (round + turn) % len(entrants) // Another goes first in each round.
			e, record := entrants[i], &result.Series[i]
			if len(record.Failures) >= maxFailures {
				continue
			}
			label := fmt.Sprintf("%s, %s, round %d/%d: %-10s", serversText(s.servers), r.name, round+1, s.config.Rounds, e.contender)
			got, err := e.measure(ctx, s.config.Sample)
			if ctx.Err() != nil {
				return result, context.Cause(ctx)
			}
			if err == nil {
				progress("%s %10s/s  p99 %s", label, number(got.Rate), duration(got.P99))
				record.Samples = append(record.Samples, got)
				continue
			}
			progress("%s FAILED: %v", label, err)
			record.Failures = append(record.Failures, fmt.Sprintf("round %d: %v", round+1, err))
			if e.contender == curator {
				s.warm(ctx, curator) // Its JVM is a new one.
			}
		}
	}
	return result, nil
}

// warm gives the JIT compilers, the server's and the contender's own, the common paths of a lock.
func (s *stage) warm(ctx context.Context, c contender) {
	length := s.config.Warmup / 2
	if c != curator {
		length /= 2 // zklock and zk.Lock share the warming of the server.
	}
	s.exercise(ctx, c, lockEach(64, keysOwn), length)
	s.exercise(ctx, c, oneLock(16, 1), length)
}

// exercise runs a workload and discards its figures.
func (s *stage) exercise(ctx context.Context, c contender, w workload, length time.Duration) {
	if length == 0 || ctx.Err() != nil {
		return
	}
	progress("%s: warming up with %s", serversText(s.servers), c)
	e, err := s.enter(c, w)
	if err == nil {
		_, err = e.measure(ctx, length)
	}
	if err := errors.Join(err, e.leave()); err != nil {
		progress("the warm-up failed: %v", err)
	}
}
