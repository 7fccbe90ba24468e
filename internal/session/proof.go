package session

import (
	"sort"
	"time"
)

// An exchange is a sync or a write that went through the leader and came back. It
// left no earlier than sent, and was back no later than answered.
type exchange struct{ sent, answered time.Time }

// A proof gathers what one connection shows about the session's expiry time.
// docs/guarantees.md derives the rule.
type proof struct {
	handshake time.Time // when it was sent; it reaches the leader directly
	timeout   time.Duration
	hops      int        // how many servers may have to pass a report on to the leader
	recent    []exchange // oldest first
}

// keptExchanges is how many a proof keeps, spread over one session timeout.
const keptExchanges = 256

func newProof(handshakeSent time.Time, timeout time.Duration, hops int) *proof {
	return &proof{handshake: handshakeSent, timeout: timeout, hops: hops}
}

// pingInterval bounds the time between a server's pings of its learners: half a
// tick, which is at most a quarter of the timeout, and 4% for a late timer.
func (p *proof) pingInterval() time.Duration { return p.timeout * 26 / 100 }

// beatInterval is short enough that an outage of a quarter of the timeout, whenever
// it starts, ends before the deadline.
func (p *proof) beatInterval() time.Duration {
	if p.hops > 1 {
		return p.timeout / 60
	}
	return p.timeout / 16
}

// note records an exchange. It passes over one that is close to the last, which errs early.
func (p *proof) note(e exchange) {
	if n := len(p.recent); n > 0 && e.answered.Sub(p.recent[n-1].answered) < p.timeout/keptExchanges {
		return
	}
	if p.recent = append(p.recent, e); len(p.recent) > keptExchanges {
		p.recent = p.recent[1:]
	}
}

// answeredBefore returns the last exchange that was over before t.
func (p *proof) answeredBefore(t time.Time) (exchange, bool) {
	n := sort.Search(len(p.recent), func(i int) bool { return !p.recent[i].answered.Before(t) })
	if n == 0 {
		return exchange{}, false
	}
	return p.recent[n-1], true
}

// touched returns a time at or after which the leader had restarted the session's
// timeout when it accepted write.
func (p *proof) touched(write exchange) time.Time {
	carrier := write
	for range p.hops {
		// behindPing came back behind a ping, and carrier left behind the ping's answer,
		// which reported whatever the server had seen by then.
		behindPing, ok := p.answeredBefore(carrier.sent)
		if ok {
			carrier, ok = p.answeredBefore(behindPing.sent.Add(-p.pingInterval()))
		}
		if !ok {
			return p.handshake
		}
	}
	return carrier.sent
}

// deadline returns until when the session is sure to live, with an eighth of the
// timeout to spare, given that the quorum has acknowledged write.
func (p *proof) deadline(write exchange) time.Time {
	byWrite, byTouch := write.sent.Add(p.timeout/2), p.touched(write).Add(p.timeout*7/8)
	// The machine may have been suspended in between, which only the wall clock shows.
	return byWrite.Add(min(0, byTouch.Sub(byWrite), byTouch.Round(0).Sub(byWrite.Round(0))))
}
