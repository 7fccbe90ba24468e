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

// connectPeers gives each route two relays: for the quorum and for elections.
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
			pumps := func() (pump, pump) {
				<-complete
				own, relayed := fmt.Append(nil, ":", source.electionPort), fmt.Append(nil, ":", e.peers[route{to, from}][1].port())
				return copyBytes(func(b []byte) []byte { return bytes.ReplaceAll(b, own, relayed) }),
					copyBytes(func(b []byte) []byte { return b })
			}
			for _, port := range []int{target.quorumPort, target.electionPort} {
				r, err := newRelay(loopback(port), time.Second, pumps)
				if err != nil {
					return err
				}
				e.own(r)
				e.peers[route{from, to}] = append(e.peers[route{from, to}], r)
			}
		}
	}
	return nil
}

func copyBytes(rewrite func([]byte) []byte) pump {
	return func(_ context.Context, dst io.Writer, src io.Reader, pass func() bool) {
		buffer := make([]byte, 32<<10)
		for {
			n, err := src.Read(buffer)
			if err != nil || !pass() {
				return
			}
			if _, err := dst.Write(rewrite(buffer[:n])); err != nil {
				return
			}
		}
	}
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
