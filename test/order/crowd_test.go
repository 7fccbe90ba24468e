package order

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
)

// These crowds are no floods, so what protects the servers from one must leave them alone.

// A crowd is calls that note the order in which they enter.
type crowd struct {
	sync.WaitGroup

	mu      sync.Mutex
	entered []string
}

func (c *crowd) call(ctx context.Context, name string, l zklock.Locker, hold time.Duration) {
	c.Go(func() {
		_ = zklock.Do(ctx, l, func(context.Context, int64) error { // one that fails is missing from entered
			c.mu.Lock()
			c.entered = append(c.entered, name)
			c.mu.Unlock()
			time.Sleep(hold)
			return nil
		})
	})
}

// placeOf waits for all calls, and returns how many entered before the named one.
func (c *crowd) placeOf(name string) int {
	c.Wait()
	return slices.Index(c.entered, name)
}

func buyerKey(i int) string { return fmt.Sprint("/buyers/", i) }

func (c *crowd) buy(ctx context.Context, client *zklock.Client, buyers int) {
	for i := range buyers {
		c.call(ctx, buyerKey(i), client.All([]string{buyerKey(i), hot}), 0)
	}
}

func TestCallsOfAllBehindALongHoldAreNotOvertaken(t *testing.T) {
	for name, rival := range map[string]int{"by their own client": 0, "by another": 1} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				const buyers = 400
				var c crowd
				long := testbed.Lock(t, w.clients[0].Mutex(hot))
				c.buy(t.Context(), w.clients[0], buyers)
				time.Sleep(2 * turn)
				c.call(t.Context(), "late", w.clients[rival].Mutex(hot), 0)
				time.Sleep(time.Second)
				require.NoError(t, long.Unlock())
				assert.Equal(t, buyers, c.placeOf("late"))
			})
		})
	}
}

func TestABurstOfAllDrainsAtOnce(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		const buyers = 1000
		var c crowd
		first := testbed.Lock(t, w.clients[0].Mutex(hot))
		c.buy(testbed.Context(t, 2*turn), w.clients[0], buyers)
		time.Sleep(time.Millisecond)
		require.NoError(t, first.Unlock())
		c.Wait()
		assert.Len(t, c.entered, buyers)
	})
}

func TestCallsOfAllThatWaitForEarlierPathsDelayNobodyOnALaterOne(t *testing.T) {
	for name, jammed := range map[string]bool{"that is free": false, "that is jammed": true} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				buyers, patience := 900, turn
				holder := w.connect()
				if w.clients = w.clients[:1]; jammed {
					defer w.start(sale(mutexWithOwnOwner, 4)).finish()
					time.Sleep(time.Second)
					buyers, patience = 100, 10*turn
				}
				var keys []string
				for i := range buyers {
					keys = append(keys, buyerKey(i))
				}
				var c crowd
				outer := testbed.Lock(t, holder.All(keys))
				c.buy(t.Context(), w.clients[0], buyers)
				time.Sleep(roundTrip)
				assert.NoError(t, testbed.Pass(testbed.Context(t, patience), w.clients[0].All([]string{"/carts/mine", hot})))
				require.NoError(t, outer.Unlock())
				c.Wait()
				assert.Len(t, c.entered, buyers)
			})
		})
	}
}

func TestTwoCallsAndThenABurstOvertakeNobody(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		var c crowd
		calls := func(client, n int, name string, pause time.Duration) {
			for i := range n {
				c.call(t.Context(), name, w.clients[client].Mutex(hot, zklock.WithOwner(fmt.Sprint(name, i))), shortHold)
			}
			time.Sleep(pause)
		}
		require.NoError(t, testbed.Pass(t.Context(), w.clients[0].Mutex(hot)))
		calls(0, 40, "ahead", 30*time.Millisecond)
		calls(1, 1, "first", 20*time.Millisecond)
		calls(1, 1, "second", 30*time.Millisecond)
		calls(2, 1, "rival", 100*time.Millisecond)
		calls(1, 60, "burst", 0)
		assert.Equal(t, 42, c.placeOf("rival"))
	})
}

func TestADistantClientsCallsGetTheirPlacesAsTheyArrive(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		const calls = 600
		link, far := w.server.Proxy(t)
		link.SetLatency(3 * roundTrip)
		distant := far.Connect(t)
		var c crowd
		long := testbed.Lock(t, w.clients[0].Mutex(hot))
		for i := range calls {
			c.call(t.Context(), "early", distant.Mutex(hot, zklock.WithOwner(fmt.Sprint(i))), 0)
			time.Sleep(time.Millisecond)
		}
		time.Sleep(2 * turn)
		c.call(t.Context(), "late", w.clients[1].Mutex(hot), 0)
		time.Sleep(time.Second)
		require.NoError(t, long.Unlock())
		assert.Equal(t, calls, c.placeOf("late"))
	})
}
