package session

import (
	"testing"
	"time"
)

// slowestPings is half a tickTime, when the session timeout is the least that stock servers grant.
const slowestPings = modelTicks / 4

var (
	onLeader = topology{0, slowestPings}
	// onLearner is a follower, or an observer that talks to the leader. They run the same code.
	onLearner            = topology{1, slowestPings}
	behindObserverMaster = topology{2, slowestPings}
)

// presentRule is the library's own code, used as a connection uses it.
func presentRule(hops int) leaseRule {
	return func(requests []seenRequest) time.Time {
		p := newProof(modelStart, modelTimeout, hops)
		for _, r := range requests {
			if !r.read {
				p.note(r.exchange)
			}
		}
		return p.deadline(requests[len(requests)-1].exchange)
	}
}

// timerRule is the rule of the first release. It believes that a server reports any
// request within a quarter of the timeout.
func timerRule(requests []seenRequest) time.Time {
	write, touched := requests[len(requests)-1], modelStart
	for _, r := range requests {
		if write.sent.Sub(r.answered) >= modelTimeout/4 {
			touched = r.sent
		}
	}
	return touched.Add(min(write.sent.Sub(touched)+modelTimeout/2, modelTimeout*7/8))
}

// trustingLocalAnswers takes a read, or a write that the client's server has shed, for a
// round trip through the leader.
func trustingLocalAnswers(requests []seenRequest) time.Time {
	var all []seenRequest
	for _, r := range requests {
		all = append(all, seenRequest{exchange: r.exchange})
	}
	return presentRule(1)(all)
}

func TestModelLeaseEndsBeforeTheSession(t *testing.T) {
	for name, tc := range map[string]struct {
		topology topology
		hops     int
		budget   requestBudget
	}{
		"on the leader":             {onLeader, 1, requestBudget{writes: 3, atOnce: 1}},
		"on a follower":             {onLearner, 1, requestBudget{writes: 3, reads: 1, atOnce: 1}},
		"on a follower, pipelined":  {onLearner, 1, requestBudget{writes: 3, atOnce: 3}},
		"on an observer":            {onLearner, 2, requestBudget{writes: 3, atOnce: 1}}, // no later than with one hop
		"behind an observer master": {behindObserverMaster, 2, requestBudget{writes: 5, atOnce: 1}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			result := searchModel(tc.topology, tc.budget, presentRule(tc.hops))
			t.Logf("%d histories; the closest was %s", result.histories, result.tightest)
			if result.tightest.margin() < modelTimeout/8 {
				t.Error("the holder has less than T/8 to stop")
			}
		})
	}
}

func TestModelFindsTwoHolders(t *testing.T) {
	for name, tc := range map[string]struct {
		topology topology
		rule     leaseRule
		budget   requestBudget
	}{
		"the first release's rule":                  {onLearner, timerRule, requestBudget{writes: 1, reads: 1, atOnce: 1}},
		"the first release's rule with writes only": {onLearner, timerRule, requestBudget{writes: 2, atOnce: 1}},
		"no hop on a follower":                      {onLearner, presentRule(0), requestBudget{writes: 1, atOnce: 1}},
		"one hop behind an observer master":         {behindObserverMaster, presentRule(1), requestBudget{writes: 3, atOnce: 1}},
		"answers that the leader did not give":      {onLearner, trustingLocalAnswers, requestBudget{writes: 1, reads: 2, atOnce: 1}},
		"a timeout under twice the tickTime":        {topology{1, slowestPings + 1}, presentRule(1), requestBudget{writes: 3, atOnce: 1}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			result := searchModel(tc.topology, tc.budget, tc.rule)
			if result.overlap == nil {
				t.Fatalf("no flaw in %d histories; the closest was %s", result.histories, result.tightest)
			}
			t.Log(result.overlap)
		})
	}
}
