package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"
)

const (
	// maxFailures ends a contender's part in a row, since every failure may cost a timeout.
	maxFailures = 2
	// hopeless is the share of the best peer's score below which a peer gets no second round.
	hopeless = 0.75
	// ceilingWait is the p99 wait that a load must stay under, in methodCeiling.
	ceilingWait = 300 * time.Millisecond
)

// A trial is the measuring of one row. A sample's failure goes into the result.
type trial struct {
	*stage
	row    row
	result *rowResult // may begin with an earlier run's series, which new ones replace
	chosen []contender
}

func (s *stage) measureRow(ctx context.Context, r row, result *rowResult) {
	t := trial{stage: s, row: r, result: result, chosen: s.config.contendersOf(r)}
	if kind := r.workload.Kind; slices.Contains(t.chosen, curator) && !s.programs[curator].warmed[kind] && r.method != methodCeiling {
		s.exercise(ctx, curator, r.workload.holding(0), s.config.Warmup/8)
	}
	switch r.method {
	case methodLoop, methodHandOver:
		t.closedLoop(ctx, t.chosen)
	case methodSale:
		t.sale(ctx)
	case methodOverload:
		t.closedLoop(ctx, t.chosen)
		t.openLoops(ctx, t.chosen)
	case methodCeiling:
		t.ceilings(ctx)
	case methodLatency:
		t.interleave(ctx, t.chosen, 0, t.rounds(), func(c contender, _ int) (sample, error) {
			got, err := s.offer(ctx, c, r.pacing.schedule(r.workload))
			if err == nil && got.Unserved > 0 {
				err = fmt.Errorf("%d calls for a free path were not served in %v", got.Unserved, r.workload.Deadline)
			}
			return got, err
		})
	}
}

func (t trial) rounds() int {
	if t.row.extra && t.profile == threeZones && !t.config.Thorough {
		return 1
	}
	return t.config.Rounds
}

// interleave gives each contender a series at load, sampling them in turn.
func (t trial) interleave(ctx context.Context, who []contender, load float64, rounds int, take func(c contender, round int) (sample, error)) {
	for round := range rounds {
		for turn := range who {
			c := who[(round+turn)%len(who)] // Another goes first in each round.
			record := series{Contender: c, Load: load}
			if round > 0 {
				if record, _ = t.result.find(c, load); len(record.Failures) >= maxFailures || t.settled(record) {
					continue
				}
			}
			got, err := take(c, round)
			if ctx.Err() != nil {
				return
			}
			t.note(ctx, &record, got, err)
		}
	}
}

// note adds a sample or its failure to record, and record to the result.
func (t trial) note(ctx context.Context, record *series, got sample, err error) {
	label := fmt.Sprintf("%s, %s: %-10s", t.profile, t.row.name, record.Contender)
	if err == nil {
		progress("%s %s", label, t.row.describe(got))
		record.Samples = append(record.Samples, got)
	} else {
		progress("%s FAILED: %v", label, err)
		record.Failures = append(record.Failures, err.Error())
		if record.Contender == curator {
			t.warm(ctx, curator) // Its JVM is a new one.
		}
	}
	t.result.put(*record)
}

// settled reports whether more samples of s could not change the row's ratio.
func (t trial) settled(s series) bool {
	switch c := s.Contender; {
	case t.config.Thorough || len(s.Samples) == 0:
		return false
	case c == redSync || c == bare || c == syncMutex:
		return true
	case !c.isPeer():
		return false
	}
	best, _ := t.result.best(t.row, contender.isPeer)
	return s.Load > 0 || t.row.score(s) < hopeless*t.row.score(best)
}

func (t trial) closedLoop(ctx context.Context, who []contender) {
	entrants := map[contender]*entrant{}
	for _, c := range who {
		entrants[c] = t.enter(c, t.row.workload)
		defer entrants[c].leave(ctx)
	}
	t.interleave(ctx, who, 0, t.rounds(), func(c contender, _ int) (sample, error) {
		if t.profile != threeZones {
			return entrants[c].measure(ctx, t.config.Sample)
		}
		defer entrants[c].leave(ctx) // A peer picks its servers at random, and so gets another draw.
		return entrants[c].measure(ctx, t.config.Steady/2)
	})
}

// sale finds what the peers serve to callers without a deadline, and offers multiples of the best of that.
func (t trial) sale(ctx context.Context) {
	patient := filter(t.chosen, contender.isPeer)
	if _, known := t.result.best(t.row, contender.isPeer); !known && len(patient) == 0 {
		patient = []contender{zkLock}
	}
	t.closedLoop(ctx, patient)
	// zk.Lock cannot give up. Without a chart to draw, only the best of the other peers is offered the load.
	who := filter(t.chosen, func(c contender) bool { return c != zkLock })
	if best, _ := t.result.at(0).best(t.row, func(c contender) bool { return c.isPeer() && c != zkLock }); t.row.curve == nil && !t.config.Thorough {
		who = filter(who, func(c contender) bool { return !c.isPeer() || c == best.Contender })
	}
	t.openLoops(ctx, who)
}

// unit returns the series whose rate load is a multiple of. zklock serves more to a crowd than to a closed loop,
// so its own capacity is the most that it served at any lower load.
func (t trial) unit(load float64) (series, bool) {
	if t.row.method != methodOverload {
		return t.result.at(0).best(t.row, contender.isPeer)
	}
	lower := rowResult{Series: filter(t.result.Series, func(s series) bool { return s.Load < load })}
	return lower.best(t.row, contender.isOurs)
}

// openLoops offers the row's multiples, from the lowest up. In a round all get the same calls.
func (t trial) openLoops(ctx context.Context, who []contender) {
	shown, curve := t.row.loads, t.row.curve
	if t.config.Loads != nil {
		shown, curve = t.config.Loads, nil
	}
	for _, load := range slices.Sorted(slices.Values(slices.Concat(shown, curve))) {
		unit, found := t.unit(load)
		if !found {
			return
		}
		rounds, takers := t.rounds(), who
		if !slices.Contains(shown, load) {
			rounds, takers = 1, filter(who, func(c contender) bool { return c.isOurs() || c.isPeer() && load <= 2 || t.config.Thorough })
		}
		t.interleave(ctx, takers, load, rounds, func(c contender, round int) (sample, error) {
			return t.offer(ctx, c, randomCalls(t.row.workload, load*unit.rate(), t.config.Steady, uint64(round)))
		})
		who = filter(who, func(c contender) bool { return !t.collapsed(c, load) })
	}
}

// collapsed reports whether a peer served so little at load that it is offered no higher one.
func (t trial) collapsed(c contender, load float64) bool {
	s, found := t.result.find(c, load)
	most, _ := t.result.best(t.row, func(other contender) bool { return other == c })
	return c.isPeer() && !t.config.Thorough && (!found || s.rate() < most.rate()/4)
}

// ceilings searches for each contender's highest load. Each begins at the best peer's so far, and a peer that
// fails there is not searched further.
func (t trial) ceilings(ctx context.Context) {
	const first, least, resolution = 50, 10, 1.1
	for _, c := range slices.Concat(filter(t.chosen, contender.isPeer), filter(t.chosen, contender.isOurs)) {
		best, _ := t.result.best(t.row, func(other contender) bool { return other.isPeer() && other != c })
		record, bar := series{Contender: c}, best.ceiling()
		for rate, held, broke := cmp.Or(bar, first), 0.0, math.Inf(1); rate >= least && broke > held*resolution; {
			// A low load runs longer, or its p99 would be its one slowest call.
			steady := time.Duration(float64(t.config.Steady) * min(max(2*first/rate, 1), 3))
			got, err := t.offer(ctx, c, randomCalls(t.row.workload, rate, steady, 0))
			if ctx.Err() != nil {
				return
			}
			t.note(ctx, &record, got, err)
			if err == nil && got.P99 < ceilingWait {
				held = rate
			} else if broke = rate; err != nil || rate == bar && c.isPeer() && !t.config.Thorough {
				break
			}
			rate = nextLoad(held, broke)
		}
	}
}

// nextLoad doubles or halves until the ceiling lies between a load that held and one that broke, and then bisects.
func nextLoad(held, broke float64) float64 {
	switch {
	case held == 0:
		return broke / 2
	case math.IsInf(broke, 1):
		return held * 2
	}
	return math.Sqrt(held * broke)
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
	progress("%s: warming up with %s", s.profile, c)
	e := s.enter(c, w)
	defer e.leave(ctx)
	if _, err := e.measure(ctx, length); err != nil {
		progress("the warm-up failed: %v", err)
	}
}
