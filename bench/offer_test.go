package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func offerTo(ctx context.Context, s schedule, lock locker) (sample, error) {
	pool := &workerPool{goClient: sharing(func(claim) locker { return lock }, nil)}
	o, err := runCalls(ctx, s, slices.Repeat([]*workerPool{pool}, s.Clients))
	if err != nil {
		return sample{}, err
	}
	return s.sample(o)
}

func TestAnOpenLoopCatchesALockThatDoesNotLock(t *testing.T) {
	s := schedule{workload: sale(1).holding(20 * ms), calls: slices.Repeat([]call{{keys: []int{0}}}, 10), to: ms}
	assert.Eventually(t, func() bool {
		_, err := offerTo(t.Context(), s, adapt(noLock{}))
		return errors.Is(err, errExclusion)
	}, time.Minute, ms)
}

func TestOnlyAnErrorBeforeTheDeadlineFailsTheSample(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := randomCalls(sale(3), 100, 2*time.Second, 0)
		got, err := offerTo(t.Context(), s, funcLocker{lock: func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }})
		require.NoError(t, err)
		assert.Equal(t, 350, got.Unserved)
		assert.InDelta(t, 100, got.Offered, 0)

		refused := errors.New("refused")
		_, err = offerTo(t.Context(), s, funcLocker{lock: func(context.Context) error { return refused }})
		require.ErrorIs(t, err, refused)
	})
}

func TestALateGrantIsNotServed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := randomCalls(sale(3), 10, time.Second, 0)
		got, err := offerTo(t.Context(), s, funcLocker{
			func(context.Context) error { time.Sleep(s.Deadline + ms); return nil },
			func() error { return nil },
		})
		require.NoError(t, err)
		assert.Equal(t, got.Calls, got.Unserved)
	})
}

func TestTheOnsetCountsInTheWaitsButNotInTheRate(t *testing.T) {
	const s = time.Second
	calls := schedule{workload: sale(1), from: 2 * s, to: 4 * s, calls: []call{{at: 0}, {at: 2 * s}, {at: 3 * s}, {at: 4*s - ms}}}
	o := outcome{Began: []time.Duration{800 * ms, 2 * s, 3 * s, 4 * s}, Granted: []time.Duration{900 * ms, 2*s + ms, 3*s + ms, 4*s + ms}}
	got, err := calls.sample(o)
	require.NoError(t, err)
	assert.InDelta(t, 1, got.Rate, 0, "neither the onset nor the drain")
	assert.InEpsilon(t, 900*ms, got.P99, 0.01, "from the call's time, although it began late")
	assert.Equal(t, ms, got.Mean)

	o.Granted[1] = 0
	got, err = calls.sample(o)
	require.NoError(t, err)
	assert.Greater(t, got.P99, calls.Deadline)
	assert.InDelta(t, 0.75, servedShare(got), 0)
}

func TestZipfKeys(t *testing.T) {
	const draws, harmonic1000 = 100_000, 7.485
	random, counts := rand.New(rand.NewPCG(1, 2)), make([]int, 1000)
	for range draws {
		counts[zipfKey(random, len(counts))]++
	}
	slices.Sort(counts)
	for rank := 1; rank <= 4; rank++ {
		assert.InEpsilon(t, draws/harmonic1000/float64(rank), counts[len(counts)-rank], 0.05)
	}
}
