package connect

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
	"github.com/zklock/zklock/zklocktest"
)

// requirePingFailsDuring shows that Ping succeeds before and after an outage, and not in it.
func requirePingFailsDuring(t *testing.T, client *zklock.Client, begin, end func()) {
	t.Helper()
	require.NoError(t, client.Ping(testbed.Context(t, testbed.Patience)))
	begin()
	err := client.Ping(testbed.Context(t, time.Second))
	require.ErrorIs(t, err, zklock.ErrUnavailable)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	end()
	require.NoError(t, client.Ping(testbed.Context(t, testbed.Patience)))
}

func TestPingWithASilentServer(t *testing.T) {
	needServer(t)
	link := newLink(t)
	requirePingFailsDuring(t, connect(t, link.Servers()), func() { link.Stall(zklocktest.BothWays) }, func() { link.Heal() })
}

func TestPingWithABrokenConnection(t *testing.T) {
	needServer(t)
	link := newLink(t)
	requirePingFailsDuring(t, connect(t, link.Servers()), func() { link.Cut() }, func() { link.Heal() })
}

// An isolated server goes on answering reads for a while, which must not pass for health.
func TestPingWithoutAQuorum(t *testing.T) {
	needServer(t)
	ensemble := zklocktest.Start(t, zklocktest.WithServers(3))
	leader, err := ensemble.Leader()
	require.NoError(t, err)
	for _, i := range []int{(leader + 1) % ensemble.Size(), leader} {
		requirePingFailsDuring(t, connect(t, ensemble.Addr(i)), func() { ensemble.Isolate(i) }, ensemble.Heal)
	}
}

func TestPingAfterClose(t *testing.T) {
	needServer(t)
	client := connect(t, address)
	require.NoError(t, client.Close())
	require.ErrorIs(t, client.Ping(t.Context()), zklock.ErrClosed)
}
