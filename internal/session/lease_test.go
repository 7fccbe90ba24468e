package session

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDeadline(t *testing.T) {
	const timeout = 16 * time.Second
	handshake := time.Now()
	at := func(seconds int) time.Time { return handshake.Add(time.Duration(seconds) * time.Second) }
	for name, c := range map[string]struct {
		requests    [][2]int // sent, answered
		write, want int
	}{
		"just connected: half the timeout after the write":    {nil, 1, 9},
		"steady beats: half the timeout after the write":      {[][2]int{{2, 2}, {4, 4}, {6, 6}, {8, 8}, {10, 10}}, 12, 20},
		"one write after a silence counts from the handshake": {nil, 10, 14},
		"a request too recent to have reached the leader":     {[][2]int{{7, 7}}, 10, 14},
		"an older request counts from when it was sent":       {[][2]int{{1, 6}}, 10, 15},
		"a request that was sent early but answered too late": {[][2]int{{1, 7}}, 10, 14},
	} {
		p := proof{reported: handshake}
		for _, r := range c.requests {
			p.note(at(r[0]), at(r[1]), timeout)
		}
		assert.Equal(t, at(c.want), p.deadline(at(c.write), timeout), name)
	}
}

func TestABusyConnectionKeepsABoundedProofAndAFullLease(t *testing.T) {
	const timeout = 4 * time.Second
	now := time.Now()
	p := proof{reported: now}
	for range 100_000 {
		now = now.Add(time.Millisecond)
		p.note(now, now, timeout)
	}
	assert.LessOrEqual(t, len(p.recent), 64)
	assert.Equal(t, now.Add(timeout/2), p.deadline(now, timeout))
}

func TestALeaseEndsOnTimeAndStaysOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		lease := newLease(start.Add(time.Second))
		go lease.enforce()
		extended := start.Add(3 * time.Second)
		lease.deadline.Store(&extended)

		<-lease.Context().Done()
		assert.Equal(t, 3*time.Second, time.Since(start))
		require.ErrorIs(t, context.Cause(lease.Context()), ErrLost)

		tooLate := start.Add(time.Hour)
		lease.deadline.Store(&tooLate)
		assert.False(t, lease.Valid())
	})
}

func TestValidNeedsNoTimer(t *testing.T) {
	lease := newLease(time.Now().Add(-time.Nanosecond))
	assert.False(t, lease.Valid())
	assert.ErrorIs(t, context.Cause(lease.Context()), ErrLost)
}
