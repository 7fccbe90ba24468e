package session

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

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
