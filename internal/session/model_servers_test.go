package session

import "strings"

// This file models how news of a client reaches the leader. It follows ZooKeeper's source:
//
//   - A request touches its session only on the server that the client is connected to
//     (ZooKeeperServer.submitRequestNow). Forwarding it touches nothing.
//   - A follower or an observer remembers a touch, and reports it only in answer to a
//     ping (Learner.ping). An observer master remembers a report like a touch of its
//     own (ObserverMaster.touch).
//   - The leader and an observer master ping twice a tickTime (Leader.lead, ObserverMaster.start).
//   - Each link keeps its order, and that is all. A link that delivers nothing for a while
//     is slow or stalled one way; one that never delivers again is cut.

// The packets of the model.
const (
	packetRead   = "r" // answered by the client's own server
	packetWrite  = "w" // answered by the leader
	packetAnswer = "a"
	packetPing   = "p"
	packetReport = "t" // the answer to a ping, if it names the session
)

// An ensembleState is the servers from the client's own, number 0, up to the leader.
type ensembleState [3]struct {
	// up and down are the packets on the link below the server, oldest first.
	up, down string
	touched  bool // and not yet reported
	quiet    int  // ticks since it pinged the server below
}

// A topology is where a client is connected.
type topology struct {
	leader int // the number of servers between the client and the leader
	// pingTicks is the longest time between pings. Since they may come at any earlier
	// time too, the model covers every phase and every shorter tickTime.
	pingTicks int
}

// A serverStep is something that the servers do unseen by the client.
type serverStep struct {
	to       ensembleState
	restarts bool // the leader restarts the session's timeout
}

// steps returns all that can happen next without time passing.
func (m topology) steps(s ensembleState) (steps []serverStep) {
	for i := range m.leader + 1 {
		if s[i].up != "" {
			steps = append(steps, m.deliverUp(s, i))
		}
		if i == 0 {
			continue // go-zookeeper's pings only add touches, and the client takes its own answers
		}
		if s[i].down != "" {
			steps = append(steps, serverStep{to: deliverDown(s, i)})
		}
		pinged := s
		pinged[i].quiet, pinged[i].down = 0, enqueuePacket(s[i].down, packetPing)
		steps = append(steps, serverStep{to: pinged})
	}
	return steps
}

// deliverUp hands server i the next packet from below.
func (m topology) deliverUp(s ensembleState, i int) serverStep {
	packet := s[i].up[:1]
	s[i].up = s[i].up[1:]
	touches := i == 0 || packet == packetReport
	if touches && i < m.leader {
		s[i].touched = true
	}
	switch {
	case packet == packetReport:
	case packet == packetRead || i == m.leader:
		s[i].down += packetAnswer
	default:
		s[i+1].up += packet
	}
	return serverStep{s, touches && i == m.leader}
}

// deliverDown hands the next packet from server i to the server below.
func deliverDown(s ensembleState, i int) ensembleState {
	packet := s[i].down[:1]
	s[i].down = s[i].down[1:]
	switch {
	case packet == packetAnswer:
		s[i-1].down += packet
	case s[i-1].touched:
		s[i-1].touched, s[i].up = false, enqueuePacket(s[i].up, packetReport)
	}
	return s
}

// enqueuePacket merges a ping or a report with its like just ahead. That loses no worst
// case: the pair does the least for the session if both arrive when the second does.
func enqueuePacket(queue, packet string) string { return strings.TrimSuffix(queue, packet) + packet }

// A clientEvent is something that the client sees.
type clientEvent int

const (
	sendsWrite clientEvent = iota
	sendsRead
	getsAnswer
	clockTicks
	clientEvents // their number
)

// after returns the state after the event, if that can happen now.
func (m topology) after(s ensembleState, event clientEvent) (_ ensembleState, possible bool) {
	switch event {
	case sendsWrite:
		s[0].up += packetWrite
	case sendsRead:
		s[0].up += packetRead
	case getsAnswer:
		s[0].down, possible = strings.CutPrefix(s[0].down, packetAnswer)
		return s, possible
	default:
		for i := 1; i <= m.leader; i++ {
			if s[i].quiet++; s[i].quiet > m.pingTicks {
				return s, false
			}
		}
	}
	return s, true
}
