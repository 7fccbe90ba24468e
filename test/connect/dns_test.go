package connect

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
)

func TestNameMovesToANewAddress(t *testing.T) {
	needServer(t)
	testbed.Each(t, testbed.LockTypes, func(t *testing.T, l testbed.LockType) {
		name := "moving-" + l.Name + ".test"
		old := newRelay(t, 11, 0)
		dns.set(name, old.Addr())
		events, observer := observeConnection()
		client := connect(t, fmt.Sprintf("%s:%d", name, old.Port()), observer)
		first := events.next(t, zklock.StateConnected)
		held := testbed.Lock(t, l.New(client, testbed.NewPath()))

		fresh := newRelay(t, 12, old.Port())
		dns.set(name, fresh.Addr())
		old.stop()

		again := events.until(t, zklock.StateReconnected)
		assert.Contains(t, again.Server, fresh.String())
		assert.Equal(t, first.SessionID, again.SessionID)
		require.NoError(t, client.Ping(t.Context()))
		require.NoError(t, held.Unlock())
	})
}

func TestDeadNamesDoNotStopTheRest(t *testing.T) {
	needServer(t)
	live := newRelay(t, 13, 0)
	dns.set("live.test", live.Addr())
	servers := fmt.Sprintf("dead-1.test:%[1]d,live.test:%[1]d,dead-2.test:%[1]d", live.Port())
	// Each client tries the servers in an order of its own.
	for range 10 {
		client := connect(t, servers)
		require.NoError(t, testbed.Lock(t, client.Mutex(testbed.NewPath())).Unlock())
		require.NoError(t, client.Close())
	}
}

func TestNameWithSeveralAddressesIsSeveralServers(t *testing.T) {
	needServer(t)
	first := newRelay(t, 14, 0)
	second, third := newRelay(t, 15, first.Port()), newRelay(t, 16, first.Port())
	dns.set("headless.test", first.Addr(), second.Addr(), third.Addr())
	name := fmt.Sprintf("headless.test:%d", first.Port())
	unused := map[string]relay{}
	for _, r := range []relay{first, second, third} {
		unused[fmt.Sprintf("%s (%s)", name, r)] = r
	}

	events, observer := observeConnection()
	client := connect(t, name, observer)
	held := testbed.Lock(t, client.Mutex(testbed.NewPath()))
	current := events.next(t, zklock.StateConnected).Server
	for len(unused) > 1 {
		require.Contains(t, unused, current)
		unused[current].stop()
		delete(unused, current)
		current = events.until(t, zklock.StateReconnected).Server
	}
	require.Contains(t, unused, current)
	require.NoError(t, held.Unlock())
}

func TestOutageOfDNSCostsNoLock(t *testing.T) {
	needServer(t)
	before := newRelay(t, 17, 0)
	dns.set("forgotten.test", before.Addr())
	events, observer := observeConnection()
	client := connect(t, fmt.Sprintf("forgotten.test:%d", before.Port()), observer)
	held := testbed.Lock(t, client.Mutex(testbed.NewPath()))

	dns.set("forgotten.test")
	before.stop()
	newRelay(t, 17, before.Port())

	events.until(t, zklock.StateReconnected)
	require.NoError(t, held.Unlock())
}

func TestSlowLookUpsAreNoOutage(t *testing.T) {
	needServer(t)
	live := newRelay(t, 31, 0)
	var servers []string
	for i := range 3 {
		name := fmt.Sprint(slowPrefix, i, ".test")
		dns.set(name, live.Addr())
		servers = append(servers, fmt.Sprintf("%s:%d", name, live.Port()))
	}
	client, err := zklock.Connect(testbed.Context(t, 4*slowLookUp), strings.Join(servers, ","))
	require.NoError(t, err)
	require.NoError(t, client.Close())
}
