package peer

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
)

func TestLingeringHolderGivesWay(t *testing.T) {
	forever := zklock.WithLinger(time.Hour)
	mutex, reader := ofType(testbed.Mutex, forever), ofType(testbed.Reader, forever)
	mutexWithKazoo := withKazoo(testbed.Mutex, forever)

	eachPair(t, []pair{
		{mutex, curatorMutex},
		{mutex, zkLock},
		{mutexWithKazoo, kazooLock},
		{reader, curatorWriter},
	}, func(t *testing.T, path string, p pair) {
		require.NoError(t, held(t, p.ours, path).release())
		require.NotEmpty(t, server.Tree(t).Ephemerals(path), "the ticket did not linger")
		require.NoError(t, held(t, p.peer, path).release())

		requireWaitsFor(t, path, p.peer, p.ours)
		requireWaitsFor(t, path, p.ours, p.peer)

		var c counter
		contend(t, c.worker(t, p.ours, path), c.worker(t, p.peer, path))
		c.requireIntact(t)
	})
}
