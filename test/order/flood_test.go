package order

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
)

// The fake is never too busy, so these tests count the nodes that would swamp a real server.

func TestAFloodStopsMakingNodesBeforeItsClientHasHadATurn(t *testing.T) {
	for name, choose := range map[string]chooser{"semaphore": semaphore(1, 1), "an owner each": mutexWithOwnOwner} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				const ahead, burst = 200, 20 * time.Millisecond
				early := w.connect()
				r := w.start(load{func(c *zklock.Client, n int) want {
					if n < ahead {
						c = early
					}
					return choose(c, n)
				}, ahead / burst.Seconds(), time.Second, shortHold, time.Second}).finish()
				assert.Less(t, w.created.Load(), int64(len(r.calls)/3))
			})
		})
	}
}

func TestAFloodOfAllTakesFewPathsForNothing(t *testing.T) {
	for name, dir := range map[string]string{"with the hot key last": "/buyers", "with the hot key first": "/users"} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				r := w.start(sale(hotAndOwnKey(dir), 60)).finish()
				t.Logf("%d calls made %d nodes, and %.0f a second were served", len(r.calls), w.created.Load(), r.servedRate())
				assert.Less(t, w.created.Load(), int64(len(r.calls)/2))
				assert.GreaterOrEqual(t, r.servedRate(), 5*plainRate(shortHold))
			})
		})
	}
}

// duringFlood runs test with a client whose calls of All wait their turn to set out for the hot path.
func duringFlood(t *testing.T, test func(*testing.T, *world, *zklock.Client)) {
	t.Helper()
	inWorld(t, func(t *testing.T, w *world) {
		w.clients = w.clients[:2]
		r := w.start(sale(hotAndOwnKey("/buyers"), 30))
		time.Sleep(1200 * time.Millisecond)
		test(t, w, w.clients[0])
		assert.Less(t, time.Since(r.began), r.lasts, "it took until the flood was over")
		r.finish()
	})
}

func TestAllThatGivesUpInAFloodNamesTheBusyPath(t *testing.T) {
	duringFlood(t, func(t *testing.T, _ *world, c *zklock.Client) {
		const patience = time.Microsecond
		paths := []string{"/buyers/me", hot}
		_, err := c.All(paths, zklock.WithMaxWait(patience)).Lock(t.Context())
		require.ErrorIs(t, err, zklock.ErrLocked)
		require.ErrorContains(t, err, hot)
		_, err = c.All(paths).Lock(testbed.Context(t, patience))
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.NotErrorIs(t, err, zklock.ErrUnavailable)
		require.ErrorContains(t, err, hot)
	})
}

func TestPatientAllIsServedInAFlood(t *testing.T) {
	duringFlood(t, func(t *testing.T, _ *world, c *zklock.Client) {
		require.NoError(t, testbed.Pass(t.Context(), c.All([]string{"/buyers/me", hot})))
	})
}

func TestAllKeepsItsPlaceForItsFirstPathInAFlood(t *testing.T) {
	duringFlood(t, func(t *testing.T, _ *world, c *zklock.Client) {
		const own = "/buyers/me"
		first := testbed.Start(t.Context(), t, c.All([]string{own, hot}).Lock)
		time.Sleep(time.Microsecond)
		second := testbed.Start(t.Context(), t, c.Mutex(own).Lock)
		hold := first.Granted()
		assert.False(t, testbed.Closed(second.Done))
		require.NoError(t, hold.Unlock())
		second.Pass()
	})
}
