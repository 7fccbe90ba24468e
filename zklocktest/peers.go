package zklocktest

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"time"
)

// A route is the connections that one server opens to another.
type route struct{ from, to int }

// The relays of a route, by position. Under WithObserverMasters, one from an
// observer to a voter has a third.
const (
	quorumRelay = iota
	electionRelay
)

func (e *Ensemble) delayBetween(zone, other int) time.Duration {
	if zone == other {
		return 0
	}
	return e.settings.zoneRoundTrip / 2
}

// connectPeers puts relays on every route.
func (e *Ensemble) connectPeers() error {
	e.peers = map[route][]*relay{}
	complete := make(chan struct{})
	defer close(complete)
	for from, source := range e.servers {
		for to, target := range e.servers {
			if from == to {
				continue
			}
			// A server opens an election link with its own address, which the other may
			// call back. It must call the relay instead. All the ports have five digits.
			election := func() (pump, pump) {
				<-complete
				own, relayed := fmt.Append(nil, ":", source.electionPort), fmt.Append(nil, ":", e.peers[route{to, from}][electionRelay].port())
				return func(conn context.Context, dst io.Writer, src io.Reader, pass func() bool) {
					copyBytes(conn, replacer{dst, own, relayed}, src, pass)
				}, copyBytes
			}
			plans := []relayPlan{
				quorumRelay:   {listen: target.peerAddr(0), upstream: target.peerAddr(target.quorumPort), dialFor: time.Second, pumps: plainPumps},
				electionRelay: {listen: target.peerAddr(0), upstream: target.peerAddr(target.electionPort), dialFor: time.Second, pumps: election},
			}
			if e.settings.observerMasters && source.observer && !target.observer {
				// An observer calls its own observerMasterPort on the other's host.
				plans = append(plans, relayPlan{listen: target.peerAddr(source.masterPort), upstream: target.peerAddr(target.masterPort), pumps: plainPumps})
			}
			for _, plan := range plans {
				plan.delay = e.delayBetween(from, to)
				r, err := e.newRelay(plan)
				if err != nil && e.settings.observerMasters {
					return fmt.Errorf("observer masters need a loopback address each (on macOS, run `sudo ifconfig lo0 alias %s`): %w", target.peerHost, err)
				} else if err != nil {
					return err
				}
				e.peers[route{from, to}] = append(e.peers[route{from, to}], r)
			}
		}
	}
	return nil
}

// A replacer swaps one text for another of the same length, within each write.
type replacer struct {
	dst      io.Writer
	old, new []byte
}

func (r replacer) Write(p []byte) (int, error) { return r.dst.Write(bytes.ReplaceAll(p, r.old, r.new)) }

// ObserverMaster returns the server that an observer learns from: a follower under
// [WithObserverMasters], and otherwise the leader.
func (e *Ensemble) ObserverMaster(observer int) (int, error) {
	id, err := e.Metric(observer, "zk_observer_master_id")
	return int(id) - 1, err
}

func (e *Ensemble) eachRelay(r route, change func(*relay)) {
	e.admin.disconnect()
	for _, relay := range e.peers[r] {
		change(relay)
	}
}

// StallBetween silently holds up what server from sends to server to, one way.
func (e *Ensemble) StallBetween(from, to int) {
	e.eachRelay(route{from, to}, func(r *relay) { r.stall(ToServer) })
	e.eachRelay(route{to, from}, func(r *relay) { r.stall(ToClient) })
}

// CutBetween closes the connections between two servers, and any new ones. They
// notice at once.
func (e *Ensemble) CutBetween(i, j int) {
	e.eachRelay(route{i, j}, (*relay).cutOff)
	e.eachRelay(route{j, i}, (*relay).cutOff)
}

// Isolate silently stalls everything between server i and the others. Its clients
// still reach it, and it goes on answering their reads for 10 s.
func (e *Ensemble) Isolate(i int) {
	for other := range e.servers {
		e.StallBetween(i, other)
		e.StallBetween(other, i)
	}
}

// Heal ends every stall and cut between servers.
func (e *Ensemble) Heal() {
	for r := range e.peers {
		e.eachRelay(r, (*relay).heal)
	}
}
