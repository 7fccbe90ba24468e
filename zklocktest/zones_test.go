package zklocktest_test

import (
	"io"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock/zklocktest"
)

// srvr asks as nc does: it closes its half of the connection, and then reads.
func srvr(t *testing.T, addr string, wait time.Duration) (string, error) {
	t.Helper()
	conn, err := net.Dial("tcp", addr)
	require.NoError(t, err)
	defer conn.Close()
	require.NoError(t, conn.SetDeadline(time.Now().Add(wait)))
	if _, err := io.WriteString(conn, "srvr"); err != nil {
		return "", err
	}
	_ = conn.(interface{ CloseWrite() error }).CloseWrite() //nolint:forcetypeassert // it is TCP
	answer, err := io.ReadAll(conn)
	return string(answer), err
}

func TestAnObserverLearnsFromAFollowerInAnotherZone(t *testing.T) {
	t.Parallel()
	const roundTrip, observer = 20 * time.Millisecond, 2
	e := zklocktest.Start(t, zklocktest.WithServers(2), zklocktest.WithObservers(1),
		zklocktest.WithObserverMasters(), zklocktest.WithZoneDelay(roundTrip))
	leader, err := e.Leader()
	require.NoError(t, err)
	master, err := e.ObserverMaster(observer)
	require.NoError(t, err)
	require.Equal(t, 1-leader, master)

	link, err := e.NewLinkInZone(leader)
	require.NoError(t, err)
	start := time.Now()
	status, err := srvr(t, link.Addr(observer), serverWait)
	require.NoError(t, err)
	assert.Contains(t, status, "Mode: observer")
	assert.GreaterOrEqual(t, time.Since(start), roundTrip)

	client := connectTo(t, link.Addr(observer))
	start = time.Now()
	require.NoError(t, pingFor(t, client, serverWait))
	assert.GreaterOrEqual(t, time.Since(start), 3*roundTrip, "to the observer, its master and the leader")

	for _, way := range [][2]int{{observer, master}, {master, observer}} {
		e.StallBetween(way[0], way[1])
		require.Error(t, pingFor(t, client, 500*time.Millisecond))
		e.Heal()
		require.NoError(t, pingFor(t, client, serverWait))
	}
	e.StallBetween(observer, leader)
	require.NoError(t, pingFor(t, client, serverWait))

	_, err = e.NewLinkInZone(3)
	require.ErrorContains(t, err, "no zone 3")
}

func TestFourLetterCommandsShareALinksFaultsAndAreNoRequests(t *testing.T) {
	t.Parallel()
	link, err := zklocktest.Start(t).NewLink()
	require.NoError(t, err)
	link.Observe(func(r zklocktest.Request) { t.Errorf("observed %+v", r) })
	trap := link.Trap(zklocktest.CutBefore, func(zklocktest.Request) bool { return true })

	for _, fault := range []func(){
		func() { link.Cut() }, func() { link.Stall(zklocktest.ToServer) }, func() { link.Stall(zklocktest.ToClient) },
	} {
		fault()
		status, _ := srvr(t, link.Addr(0), 200*time.Millisecond)
		assert.Empty(t, status)
		link.Heal()
		status, err = srvr(t, link.Addr(0), serverWait)
		require.NoError(t, err)
		assert.Contains(t, status, "Mode: standalone")
	}
	assert.True(t, trap.Release())
}
