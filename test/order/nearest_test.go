package order

import (
	"context"
	"errors"
	"maps"
	"net"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
	"github.com/zklock/zklock/internal/testbed/proxy"
	"github.com/zklock/zklock/zklockfake"
)

func TestClientsSpreadOverTheNearestServers(t *testing.T) {
	const (
		a, b, c         = "a:2181", "b:2181", "c:2181"
		refuses, silent = -1, time.Hour
		near, far       = 200 * time.Microsecond, 2200 * time.Microsecond
		share           = 30 // clients for each server that is to be chosen
	)
	for name, test := range map[string]struct {
		roundTrips map[string]time.Duration
		chosen     []string
	}{
		"one in the same zone": {map[string]time.Duration{a: far, b: near, c: far}, []string{b}},
		"two in the same zone": {map[string]time.Duration{a: near, b: far, c: near}, []string{a, c}},
		"all in other zones":   {map[string]time.Duration{a: far, b: far, c: far}, []string{a, b, c}},
		"all but equally far":  {map[string]time.Duration{a: far, b: far + far/50, c: far + far/25}, []string{a, b, c}},
		"in other regions":     {map[string]time.Duration{a: 40 * far, b: 30 * far, c: 10 * far}, []string{c}},
		"one refuses at once":  {map[string]time.Duration{a: refuses, b: far, c: 5 * far}, []string{b}},
		"one does not respond": {map[string]time.Duration{a: silent, b: far, c: 5 * far}, []string{b}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				// As behind a sidecar, connecting takes no time, and only a reply shows the distance.
				fake, links := testbed.InMemory(zklockfake.New(t).Dial), map[string]*proxy.Proxy{}
				for address, roundTrip := range test.roundTrips {
					links[address], _ = fake.Proxy(t)
					links[address].SetLatency(roundTrip / 2)
				}
				servers := testbed.Server{Address: strings.Join([]string{a, b, c}, ",")}
				servers.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
					if test.roundTrips[address] == refuses {
						return nil, errors.New("connection refused")
					}
					return links[address].Dial(ctx, network, address)
				}

				choices := map[string]int{}
				for range share * len(test.chosen) {
					events, began := make(chan zklock.ConnectionEvent, 8), time.Now()
					client := servers.Connect(t, zklock.WithObserver(zklock.Observer{Connection: func(e zklock.ConnectionEvent) { events <- e }}))
					require.Less(t, time.Since(began), 500*time.Millisecond, "choosing held up Connect")
					choices[testbed.Receive(t, events, "the connection's event").Server]++
					require.NoError(t, client.Close())
				}
				require.Equal(t, test.chosen, slices.Sorted(maps.Keys(choices)))
				for address, n := range choices {
					assert.Greater(t, n, share/3, address)
				}
			})
		})
	}
}
