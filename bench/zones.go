package main

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/zklock/zklock/zklocktest"
)

// inOtherZone returns an address that leads to upstream through the relay that the ensemble's zones are made of.
func (s *stage) inOtherZone(upstream string) (string, error) {
	relay, err := zklocktest.NewDelay(upstream, zoneRoundTrip)
	if err != nil {
		return "", err
	}
	s.stops = append(s.stops, func() { _ = relay.Close() })
	return relay.Addr(), nil
}

// fromEachZone returns a connect string for each zone that names all the servers. Server i is in zone i.
func (s *stage) fromEachZone(servers []string) ([]string, error) {
	var targets []string
	for zone := range servers {
		addresses := slices.Clone(servers)
		for i, server := range servers {
			if i == zone {
				continue
			}
			var err error
			if addresses[i], err = s.inOtherZone(server); err != nil {
				return nil, err
			}
		}
		targets = append(targets, strings.Join(addresses, ","))
	}
	return targets, nil
}

// roundTrips is the median time of a ZooKeeper read, which shows what the relays really add.
type roundTrips struct {
	Within time.Duration `json:"within_a_zone_ns"`
	Across time.Duration `json:"across_zones_ns"`
}

func (z *zookeeper) timeRoundTrips(ctx context.Context) (r roundTrips, err error) {
	fromFirstZone := strings.Split(z.targets[0], ",")
	if r.Within, err = timeRead(ctx, fromFirstZone[0]); err != nil {
		return r, err
	}
	r.Across, err = timeRead(ctx, fromFirstZone[1])
	return r, err
}

func timeRead(ctx context.Context, server string) (time.Duration, error) {
	conn, err := connectZooKeeper(ctx, server)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	h := new(histogram)
	for range 100 {
		start := time.Now()
		if _, _, err := conn.Exists("/"); err != nil {
			return 0, err
		}
		h.add(time.Since(start))
	}
	return h.quantile(0.5), nil
}
