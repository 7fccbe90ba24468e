package session

import (
	"fmt"
	"testing"
	"time"
)

// A modelOutage is one stretch in which a holder's heartbeats are not answered.
type modelOutage struct {
	start, length time.Duration // from the first handshake
	reconnects    bool          // the connection is replaced at its end; otherwise it delivers late
	roundTrip     time.Duration // outside it
}

// spare runs the heartbeat through the outage, and returns the least time that the lease
// had left when a renewal arrived.
func (o modelOutage) spare(hops int, beat time.Duration) time.Duration {
	start, end := modelStart.Add(o.start), modelStart.Add(o.start+o.length)
	p := newProof(modelStart, modelTimeout, hops)
	var deadline time.Time
	spare := modelTimeout
	for sent := modelStart.Add(o.roundTrip); sent.Before(end.Add(modelTimeout)); {
		if !deadline.IsZero() && sent.Before(end) && !sent.Add(o.roundTrip).Before(start) && o.reconnects {
			p, sent = newProof(end, modelTimeout, hops), end.Add(o.roundTrip)
		}
		e := exchange{sent, sent.Add(o.roundTrip)}
		if !deadline.IsZero() {
			if sent.Before(end) && !e.answered.Before(start) {
				e.answered = end.Add(o.roundTrip)
			}
			spare = min(spare, deadline.Sub(e.answered))
		}
		p.note(e)
		if renewed := p.deadline(e); renewed.After(deadline) {
			deadline = renewed
		}
		sent = sent.Add(max(beat, e.answered.Sub(sent)+1))
	}
	return spare
}

// worstOutage tries outages of up to a quarter of the timeout, at every phase of the heartbeat
// and every age of the connection.
func worstOutage(hops int, beat time.Duration) (worst modelOutage, spare time.Duration) {
	spare = modelTimeout
	for _, roundTrip := range []time.Duration{time.Microsecond, modelTimeout / 1000, modelTimeout / 200} {
		for start := 2 * roundTrip; start < modelTimeout; start += modelTimeout / 251 {
			for length := time.Duration(0); length <= modelTimeout/4; length += modelTimeout / 16 {
				for _, reconnects := range []bool{false, true} {
					o := modelOutage{start, length, reconnects, roundTrip}
					if s := o.spare(hops, beat); s < spare {
						worst, spare = o, s
					}
				}
			}
		}
	}
	return worst, spare
}

func TestModelRidesOutAQuarterOfTheTimeout(t *testing.T) {
	for hops := 1; hops <= 2; hops++ {
		t.Run(fmt.Sprint(hops, " hops"), func(t *testing.T) {
			t.Parallel()
			beat := newProof(modelStart, modelTimeout, hops).beatInterval()
			worst, spare := worstOutage(hops, beat)
			t.Logf("at least %s of T = %s to spare", spare, modelTimeout)
			if spare <= 0 {
				t.Errorf("the lease lapses in %+v", worst)
			}
			if _, spare := worstOutage(hops, 3*beat); spare > 0 {
				t.Error("a third of the heartbeats would do")
			}
		})
	}
}
