package peer

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
)

func TestLingeringHolderGivesWay(t *testing.T) {
	forever := zklock.WithLinger(time.Hour)
	mutex := ours("Mutex", func(c *zklock.Client, path string) zklock.Locker {
		return c.Mutex(path, forever)
	})
	mutexWithKazoo := ours("Mutex+WithKazoo", func(c *zklock.Client, path string) zklock.Locker {
		return c.Mutex(path, forever, zklock.WithKazoo())
	})
	reader := shared(ours("RWMutex.RLock", func(c *zklock.Client, path string) zklock.Locker {
		return c.RWMutex(path, forever).RLocker()
	}))

	eachPair(t, []pair{
		{mutex, curatorMutex},
		{mutex, zkLock},
		{mutexWithKazoo, kazooLock},
		{reader, curatorWriter},
	}, func(t *testing.T, path string, p pair) {
		require.NoError(t, held(t, p.ours, path).release())
		nodes, err := ephemerals(path)
		require.NoError(t, err)
		require.Positive(t, nodes, "the ticket did not linger")
		require.NoError(t, held(t, p.peer, path).release())

		requireWaitsFor(t, path, p.peer, p.ours)
		requireWaitsFor(t, path, p.ours, p.peer)

		var c counter
		contend(t, c.worker(t, p.ours, path), c.worker(t, p.peer, path))
		c.requireIntact(t)
	})
}
