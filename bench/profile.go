package main

import "time"

// A profile is a number of servers and the network between them and their clients.
type profile string

const (
	threeZones   profile = "zones"
	oneServer    profile = "loopback-1"
	threeServers profile = "loopback-3"
)

var allProfiles = []profile{threeZones, oneServer, threeServers}

// zoneRoundTrip is the time there and back between two zones.
const zoneRoundTrip = 2 * time.Millisecond

func (p profile) servers() int {
	if p == oneServer {
		return 1
	}
	return 3
}

func (p profile) title() string {
	return map[profile]string{threeZones: "Three zones", oneServer: "Loopback, one server", threeServers: "Loopback, three servers"}[p]
}
