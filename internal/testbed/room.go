package testbed

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/zklock/zklock"
)

// A Room is the section that a lock guards. It fails the test when holders that exclude each other
// are inside together, or a token is not above those that it must fence.
type Room struct {
	T testing.TB

	mu                   sync.Mutex
	writers, readers     int
	greatest, lastWriter int64
}

// Visit returns a function for [zklock.Do] that calls stay inside the room.
func (r *Room) Visit(mode zklock.Mode, stay func()) func(context.Context, int64) error {
	return func(_ context.Context, token int64) error {
		inside := &r.writers
		r.mu.Lock()
		assert.Zero(r.T, r.writers, "entered beside an exclusive holder")
		switch mode {
		case zklock.ModeShared:
			inside = &r.readers
			assert.Greater(r.T, token, r.lastWriter, "a reader's token")
		case zklock.ModeExclusive:
			assert.Zero(r.T, r.readers, "a writer entered beside a reader")
			assert.Greater(r.T, token, r.greatest, "an exclusive token")
			r.lastWriter = token
		case zklock.ModePermit: // A permit's token fences nothing.
		}
		r.greatest = max(r.greatest, token)
		*inside++
		r.mu.Unlock()

		stay()

		r.mu.Lock()
		defer r.mu.Unlock()
		*inside--
		return nil
	}
}

// AMoment is a stay that is just long enough for another holder to run into.
func AMoment() { time.Sleep(100 * time.Microsecond) }
