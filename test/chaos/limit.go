package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/zklock/zklock/test/chaos/internal/check"
	"github.com/zklock/zklock/test/chaos/internal/history"
	"github.com/zklock/zklock/test/chaos/internal/workload"
)

// limitLasts is the mean time for which a limit stays. It is longer than most calls, so that they see only one.
const limitLasts = 2 * time.Second

// moveLimit sets the shared limit at random, 0 included, until the given time. It leaves it at its greatest.
func (r *run) moveLimit(ctx context.Context, until time.Time) error {
	random := rand.New(rand.NewPCG(r.seed, r.seed))
	for workload.Sleep(ctx, min(time.Duration(random.Int64N(int64(2*limitLasts))), time.Until(until))) && time.Now().Before(until) {
		if err := r.setLimit(ctx, random.IntN(workload.GreatestLimit+1)); err != nil {
			return err
		}
	}
	return r.setLimit(ctx, workload.GreatestLimit)
}

// setLimit repeats the call until it succeeds, so that the history has no change of unknown fate but the last.
func (r *run) setLimit(ctx context.Context, limit int) error {
	change := history.LimitChange{Limit: limit, Called: history.Now()}
	defer r.recorder.edit(func(h *history.History) { h.Limits = append(h.Limits, change) })
	ctx, cancel := context.WithTimeout(ctx, check.ResumeLimit)
	defer cancel()
	for {
		err := r.operator.SetLimit(ctx, workload.LimitPath, limit)
		if err == nil {
			change.Returned = history.Now()
			return nil
		}
		if !workload.Sleep(ctx, pollInterval) {
			return fmt.Errorf("moving the limit: %w", err)
		}
	}
}
