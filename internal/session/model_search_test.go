package session

import (
	"fmt"
	"math/big"
	"slices"
	"strings"
	"time"
)

// This file searches the model. A client's deadline depends only on what the client has
// seen, so the search walks every history that a client can see, and carries along all
// the states in which the servers may then be. A search shares nothing, so its inner loops
// are spared the race detector.

const (
	// modelTicks is the session timeout and the length of a history. No rule looks further back.
	modelTicks   = 12
	modelTick    = time.Second
	modelTimeout = modelTicks * modelTick
)

// modelStart is when the handshake is sent. In the worst case it reaches the leader at once.
var modelStart = time.Unix(1e9, 0)

// A stateGraph numbers the servers' states and remembers what follows them, for speed.
type stateGraph struct {
	topology
	numbers map[ensembleState]int
	nodes   []*stateNode
	sets    map[string]*stateSet
}

type stateNode struct {
	state ensembleState
	steps []stateEdge       // nil until it is reached
	after [clientEvents]int // -1 if the event cannot happen
}

type stateEdge struct {
	to       int
	restarts bool
}

// A stateSet is states that agree with all that the client has seen. Nil is the empty one.
type stateSet struct {
	members []int
	next    [2][clientEvents]**stateSet // set once known: without and with restarts
}

func (g *stateGraph) number(s ensembleState) int {
	n, ok := g.numbers[s]
	if !ok {
		n, g.numbers[s], g.nodes = len(g.nodes), len(g.nodes), append(g.nodes, &stateNode{state: s})
	}
	return n
}

func (g *stateGraph) node(n int) *stateNode {
	node := g.nodes[n]
	if node.steps != nil {
		return node
	}
	node.steps = []stateEdge{}
	for _, step := range g.steps(node.state) {
		node.steps = append(node.steps, stateEdge{g.number(step.to), step.restarts})
	}
	for event := range clientEvents {
		node.after[event] = -1
		if to, possible := g.after(node.state, event); possible {
			node.after[event] = g.number(to)
		}
	}
	return node
}

// closure returns the states and all that can follow them without time passing.
//
//go:norace
func (g *stateGraph) closure(pending []int, mayRestart bool) *stateSet {
	var bits big.Int
	set := new(stateSet)
	for ; len(pending) > 0; pending = pending[1:] {
		n := pending[0]
		if n < 0 || bits.Bit(n) == 1 {
			continue
		}
		bits.SetBit(&bits, n, 1)
		set.members = append(set.members, n)
		for _, step := range g.node(n).steps {
			if mayRestart || !step.restarts {
				pending = append(pending, step.to)
			}
		}
	}
	key := string(bits.Bytes())
	if g.sets[key] == nil && set.members != nil {
		g.sets[key] = set
	}
	return g.sets[key]
}

// following returns what becomes of set once the client has seen the event.
//
//go:norace
func (g *stateGraph) following(set *stateSet, event clientEvent, mayRestart bool) *stateSet {
	memo := &set.next[0][event]
	if mayRestart {
		memo = &set.next[1][event]
	}
	if *memo == nil {
		var states []int
		for _, n := range set.members {
			states = append(states, g.nodes[n].after[event])
		}
		*memo = new(g.closure(states, mayRestart))
	}
	return **memo
}

// possibilities has, for each tick, the states that the servers can be in if the leader has
// not restarted the session's timeout after that tick. The last has them all.
type possibilities [modelTicks + 1]*stateSet

// advance applies an event that the client sees in the given tick.
//
//go:norace
func (g *stateGraph) advance(p possibilities, event clientEvent, tick int) possibilities {
	for i, set := range p {
		if set != nil {
			p[i] = g.following(set, event, tick <= i)
		}
	}
	return p
}

// earliestExpiry is counted from the handshake.
func (p possibilities) earliestExpiry() time.Duration {
	return time.Duration(slices.IndexFunc(p[:], func(set *stateSet) bool { return set != nil }))*modelTick + modelTimeout
}

// A seenRequest is a request as its client saw it.
type seenRequest struct {
	exchange
	read bool
}

// A leaseRule returns the deadline once the last of the requests, a write, has been acknowledged.
type leaseRule func(requests []seenRequest) time.Time

// A requestBudget bounds the client's requests. More of them would only touch the session
// more often, so it is enough to allow as many as a rule consults.
type requestBudget struct{ writes, reads, atOnce int }

// A finding is an acknowledged write, and the earliest time at which the session may expire
// if the leader hears no more of it. A later leader starts the timeout afresh, so is no worse.
type finding struct {
	requests         string
	deadline, expiry time.Duration
}

func (f finding) String() string {
	return fmt.Sprintf("T = %s: after %s the deadline is %s, and the session may expire at %s", modelTimeout, f.requests, f.deadline, f.expiry)
}

// A searchResult is the worst that a rule does.
type searchResult struct {
	histories int
	tightest  finding  // the least time from deadline to expiry
	overlap   *finding // the longest for which a lease that began in time outlives the session, if any does
}

func (f finding) margin() time.Duration { return f.expiry - f.deadline }

type leaseSearch struct {
	graph  *stateGraph
	rule   leaseRule
	budget requestBudget // what is left of it
	result searchResult

	requests []seenRequest
	answered int // how many of them; answers come in order
}

// searchModel tries the rule in every schedule.
func searchModel(m topology, budget requestBudget, rule leaseRule) searchResult {
	g := &stateGraph{topology: m, numbers: map[ensembleState]int{}, sets: map[string]*stateSet{}}
	start := slices.Repeat([]*stateSet{g.closure([]int{g.number(ensembleState{})}, true)}, modelTicks+1)
	s := &leaseSearch{graph: g, rule: rule, budget: budget, result: searchResult{tightest: finding{expiry: modelTimeout}}}
	s.explore(possibilities(start), 0)
	return s.result
}

// explore tries each event that can come next. Events within a tick are a nanosecond apart.
//
//go:norace
func (s *leaseSearch) explore(p possibilities, now time.Duration) {
	tick, pending := int(now/modelTick), len(s.requests)-s.answered
	send := func(left *int, event clientEvent) {
		// The model does not hold a read back behind a write, as a server does.
		if *left == 0 || pending == s.budget.atOnce || pending > 0 && event == sendsRead {
			return
		}
		*left--
		s.requests = append(s.requests, seenRequest{exchange{sent: modelStart.Add(now)}, event == sendsRead})
		s.explore(s.graph.advance(p, event, tick), now+1)
		s.requests = s.requests[:len(s.requests)-1]
		*left++
	}
	send(&s.budget.writes, sendsWrite)
	send(&s.budget.reads, sendsRead)
	if pending > 0 {
		next := s.graph.advance(p, getsAnswer, tick)
		s.requests[s.answered].answered = modelStart.Add(now)
		s.answered++
		if !s.requests[s.answered-1].read {
			s.judge(now, next.earliestExpiry())
		}
		if pending > 1 || s.budget.writes > 0 {
			s.explore(next, now+1)
		}
		s.answered--
	}
	if tick < modelTicks {
		s.explore(s.graph.advance(p, clockTicks, tick+1), now.Truncate(modelTick)+modelTick)
	}
}

// judge compares the rule's deadline for the write just acknowledged with the session's expiry.
func (s *leaseSearch) judge(now, expiry time.Duration) {
	r := &s.result
	r.histories++
	f := finding{deadline: s.rule(s.requests[:s.answered]).Sub(modelStart).Truncate(time.Millisecond), expiry: expiry}
	if f.margin() < r.tightest.margin() {
		r.tightest = s.describe(f)
	}
	if now < f.expiry && f.margin() < 0 && (r.overlap == nil || f.margin() < r.overlap.margin()) {
		r.overlap = new(s.describe(f))
	}
}

func (s *leaseSearch) describe(f finding) finding {
	var parts []string
	for _, r := range s.requests[:s.answered] {
		kind := "write"
		if r.read {
			kind = "read"
		}
		parts = append(parts, fmt.Sprintf("%s %d–%ds", kind, r.sent.Sub(modelStart)/modelTick, r.answered.Sub(modelStart)/modelTick))
	}
	f.requests = strings.Join(parts, ", ")
	return f
}
