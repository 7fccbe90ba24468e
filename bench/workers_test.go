package main

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func sampleOf(ctx context.Context, w workload, maker lockMaker) (sample, error) {
	t, err := runWorkers(ctx, plan{workload: w, length: 20 * time.Millisecond}, slices.Repeat([]lockMaker{maker}, w.Workers))
	if err != nil {
		return sample{}, err
	}
	return t.sample(0)
}

func adapt(lock sync.Locker) locker {
	return funcLocker{func(context.Context) error { lock.Lock(); return nil }, func() error { lock.Unlock(); return nil }}
}

type noLock struct{}

func (noLock) Lock()   {}
func (noLock) Unlock() {}

func TestLockThatDoesNotLockIsCaught(t *testing.T) {
	for name, w := range map[string]workload{
		"mutex":      oneLock(2, 5),
		"read-write": oneLock(2, 5).reading(50),
		"all":        oneLock(2, 5).picking(3, 4),
	} {
		// Only the scheduler can make holders overlap, and on a loaded machine it may take a few samples.
		assert.Eventually(t, func() bool {
			_, err := sampleOf(t.Context(), w, func(claim) locker { return adapt(noLock{}) })
			return errors.Is(err, errExclusion)
		}, time.Minute, time.Millisecond, name)
	}
}

func TestReferee(t *testing.T) {
	read, write, heavy := claim{read: true}, claim{permits: 1}, claim{permits: 3}
	for name, c := range map[string]struct {
		limit      int
		holders    []claim
		violations int64
	}{
		"readers":              {1, []claim{read, read, read}, 0},
		"two writers":          {1, []claim{write, write}, 1},
		"writer after read":    {1, []claim{read, write}, 1},
		"reader after write":   {1, []claim{write, read}, 1},
		"at the limit":         {2, []claim{write, write}, 0},
		"over the limit":       {2, []claim{write, write, write}, 1},
		"weights at the limit": {4, []claim{heavy, write}, 0},
		"weights over it":      {5, []claim{heavy, heavy}, 1},
	} {
		r := newReferee(workload{Keys: 1, Limit: c.limit})
		for _, holder := range c.holders {
			r.enter([]int{0}, holder)
		}
		assert.Equal(t, c.violations, r.violations.Load(), name)
	}
}

func TestSoundLockPasses(t *testing.T) {
	var mu sync.RWMutex
	s, err := sampleOf(t.Context(), oneLock(2, 5).reading(50).holding(time.Millisecond), func(c claim) locker {
		if c.read {
			return adapt(mu.RLocker())
		}
		return adapt(&mu)
	})
	require.NoError(t, err)
	assert.Equal(t, s.Counted, s.Best+s.Worst)
	assert.Positive(t, s.Counted)
	assert.GreaterOrEqual(t, s.Hold, time.Millisecond)
	assert.GreaterOrEqual(t, s.Window, 20*time.Millisecond)
}

func TestFailingLockEndsTheSample(t *testing.T) {
	refused := errors.New("refused")
	_, err := sampleOf(t.Context(), oneLock(1, 3), func(claim) locker {
		return funcLocker{lock: func(context.Context) error { return refused }}
	})
	require.ErrorIs(t, err, refused)
}
