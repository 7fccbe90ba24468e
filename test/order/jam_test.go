package order

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
)

// eachOwnership runs a test with one owner for all calls, and with an owner for each.
func eachOwnership(t *testing.T, test func(*testing.T, *world, chooser), opts ...zklock.Option) {
	for name, choose := range map[string]chooser{"one owner": mutex, "an owner each": mutexWithOwnOwner} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) { test(t, w, choose) }, opts...)
		})
	}
}

func TestJamServesEveryCallAtFourTimesThePlainRate(t *testing.T) {
	eachOwnership(t, func(t *testing.T, w *world, choose chooser) {
		r := w.start(sale(choose, 4)).finish()
		r.requireAllServed()
		r.requireOrderWithinClients()
		t.Logf("p99 wait %v", r.p99Wait())
	})
}

func TestJamKeepsTheLockBusyAtTwentyTimesThePlainRate(t *testing.T) {
	eachOwnership(t, func(t *testing.T, w *world, choose chooser) {
		r := w.start(sale(choose, 20)).finish()
		r.requireOrderWithinClients()
		t.Logf("%.0f served a second, of %.0f that the hold allows", r.servedRate(), 1/shortHold.Seconds())
		assert.GreaterOrEqual(t, r.servedRate(), 5*plainRate(shortHold))
	})
}

func TestJamFormsAmongCallsThatNeverGiveUp(t *testing.T) {
	eachOwnership(t, func(t *testing.T, w *world, choose chooser) {
		patient := sale(choose, 4)
		patient.deadline = time.Hour
		r := w.start(patient).finish()
		r.requireOrderWithinClients()
		assert.Less(t, r.p99Wait(), time.Second, "the line kept growing")
	})
}

func TestNoLockTypeCollapsesUnderOverload(t *testing.T) {
	const slowHold = 30 * time.Millisecond
	for name, lock := range map[string]struct {
		choose chooser
		hold   time.Duration
		atOnce float64 // holds, on average
	}{
		"mutex":                      {mutex, shortHold, 1},
		"mutex with slow holds":      {mutex, slowHold, 1},
		"readers and writers":        {readWrite, shortHold, 2},
		"slow readers and writers":   {readWrite, slowHold, 2},
		"semaphore of one":           {semaphore(1, 1), shortHold, 1},
		"semaphore":                  {semaphore(4, 1), slowHold, 4},
		"weighted semaphore":         {semaphore(6, 3), slowHold, 2},
		"shared semaphore":           {sharedSemaphore, slowHold, 3}, // its gate is handed over too,
		"All with the hot key first": {hotAndOwnKey("/users"), shortHold, 1},
		"All with the hot key last":  {hotAndOwnKey("/buyers"), shortHold, 1},
		"All with slow holds":        {hotAndOwnKey("/users"), slowHold, 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			capacity := lock.atOnce * plainRate(lock.hold)
			lasts := 3 * time.Second
			if lock.hold == slowHold {
				lasts *= 2 // fewer holds take longer to count
			}
			served := func(times float64) (rate float64) {
				inWorld(t, func(_ *testing.T, w *world) {
					rate = w.start(load{lock.choose, times * capacity, lasts, lock.hold, time.Second}).finish().servedRate()
				})
				return rate
			}
			busy, overloaded, swamped := served(1), served(4), served(20)
			t.Logf("served a second at 1, 4 and 20 times %.0f: %.0f, %.0f and %.0f", capacity, busy, overloaded, swamped)
			assert.GreaterOrEqual(t, swamped, 0.9*max(busy, overloaded))
			assert.GreaterOrEqual(t, min(overloaded, swamped), 0.75*capacity)
		})
	}
}

func sharedSemaphore(c *zklock.Client, _ int) want {
	const limit = 4
	return want{c.SharedSemaphore(hot, "/limit", limit), []string{hot}, zklock.ModePermit, 1, limit}
}

func TestJamKeepsAClientsReadersAndWritersInOrder(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world) { w.start(sale(readWrite, 10)).finish().requireOrderWithinClients() })
}

func TestJamKeepsAClientsLightAndHeavyCallsInOrder(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world) { w.start(sale(semaphore(4, 3), 10)).finish().requireOrderWithinClients() })
}

func TestBusySemaphoreKeepsItsPermitsInUse(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		const limit, callers, rounds, hold = 40, 120, 20, 30 * time.Millisecond
		began := time.Now()
		testbed.Together(t, callers, func(i int) error {
			for range rounds {
				held, err := w.clients[i%fleet].Semaphore(hot, limit).Lock(t.Context())
				if err != nil {
					return err
				}
				time.Sleep(hold)
				if err := held.Unlock(); err != nil {
					return err
				}
			}
			return nil
		})
		inUse := callers * rounds * hold.Seconds() / (limit * time.Since(began).Seconds())
		t.Logf("%.0f%% of the permits were in use", 100*inUse)
		require.GreaterOrEqual(t, inUse, 0.6)
	})
}

func TestTryLocksOutwaitAGateThatKeepsMoving(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		const limit = 250 // they pass the gate one by one, which takes seconds
		holds := make([]*zklock.Hold, limit)
		testbed.Together(t, limit, func(i int) (err error) {
			holds[i], err = w.clients[i%4].SharedSemaphore(hot, "/limit", limit).TryLock(t.Context())
			return err
		})
		testbed.Together(t, limit, func(i int) error { return holds[i].Unlock() })
	})
}
