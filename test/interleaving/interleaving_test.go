package interleaving

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/memzk"
	"github.com/zklock/zklock/internal/testbed"
	"github.com/zklock/zklock/internal/testbed/proxy"
)

var interleavings = flag.Int("interleavings", defaultInterleavings, "how many seeds TestInterleavings runs")

const (
	simTimeout   = 8 * time.Second
	simPermits   = 3
	simPool      = "/sim/pool"
	simShared    = "/sim/shared"
	simLimit     = "/limit"
	simElection  = "/sim/election"
	simKazooPath = "/kazoo"
)

var simPaths = []string{"/sim/a", "/sim/b", simKazooPath}

// TestInterleavings runs small random workloads on the fake's server, in virtual time. A seed fixes
// the calls, the delays and the faults. The order of goroutines that wake at the same instant is
// left to the scheduler, so repeat a failing seed: -run 'TestInterleavings/^17$' -count 100.
func TestInterleavings(t *testing.T) {
	t.Parallel()
	var group errgroup.Group // Thousands of parked parallel subtests would slow the collector down.
	group.SetLimit(runtime.GOMAXPROCS(0))
	for seed := range *interleavings {
		group.Go(func() error {
			t.Run(fmt.Sprint(seed), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) { simulate(t, uint64(seed)) })
			})
			return nil
		})
	}
	require.NoError(t, group.Wait())
}

// weather is the worst that the network does in a simulation.
type weather int

const (
	calm    weather = iota // delays only
	cuts                   // lost requests and replies, which must cost nobody a lock
	outages                // refusal and silence, some long enough for sessions to expire
)

type simulation struct {
	t       *testing.T
	ctx     context.Context
	server  *memzk.Server
	weather weather
	jam     bool // the load is flood, not mingle
	clients []*zklock.Client
	history history
}

func simulate(t *testing.T, seed uint64) {
	// A call that is still waiting when this ends is stuck.
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	s := &simulation{t: t, ctx: ctx, server: memzk.New(), weather: weather(seed % 3), jam: seed%50 == 0}
	s.history.t, s.history.began = t, time.Now()
	s.history.limitIs(simPermits)
	t.Cleanup(s.server.Close)
	defer s.history.logIfFailed()

	rng := rand.New(rand.NewPCG(seed, 0))
	var networks []*network
	for range 2 + rng.IntN(2) {
		c, link := s.connect(rng)
		s.clients, networks = append(s.clients, c), append(networks, s.disturb(link, fork(rng)))
	}
	if s.jam {
		s.flood(rng)
	} else {
		s.mingle(rng)
	}
	for _, n := range networks {
		n.heal()
	}
	s.checkNothingIsLeft()
}

// mingle has a few goroutines on each client make a few calls of any kind, while the shared limit moves.
func (s *simulation) mingle(rng *rand.Rand) {
	paths := simPaths[:1+rng.IntN(len(simPaths))]
	kinds := pick(rng, allKinds, allKinds, semaphoreKinds, []string{"election", "shared"})
	var workers sync.WaitGroup
	for client := range s.clients {
		for range 1 + rng.IntN(3) {
			rng := fork(rng)
			workers.Go(func() {
				for range 3 {
					time.Sleep(someTime(rng))
					s.call(rng, client, pick(rng, kinds...), paths)
				}
			})
		}
	}
	operator := s.reach().Connect(s.t) // out of the weather, so that a new limit takes no time
	for _, limit := range []int{rng.IntN(4), rng.IntN(4), simPermits} {
		time.Sleep(someTime(rng))
		s.history.limitIs(limit)
		require.NoError(s.t, operator.SetLimit(s.ctx, simLimit, limit))
	}
	workers.Wait()
}

// flood has calls for one lock arrive far faster than hand-overs can serve them, each with an owner of
// its own, so that the line jams.
func (s *simulation) flood(rng *rand.Rand) {
	kinds := pick(rng, []string{"mutex"}, []string{"mutex"}, []string{"writer", "reader"}, []string{"mutex", "all"}, semaphoreKinds[:2])
	var workers sync.WaitGroup
	for end := time.Now().Add(600 * time.Millisecond); time.Now().Before(end); {
		rng := fork(rng)
		time.Sleep(time.Duration(rng.IntN(3)) * time.Millisecond)
		workers.Go(func() { s.call(rng, rng.IntN(len(s.clients)), pick(rng, kinds...), simPaths[:1]) })
	}
	workers.Wait()
	if s.weather == calm && len(kinds) == 1 {
		assert.True(s.t, s.history.ownersSharedATicket(), "the line never jammed")
	}
}

func (s *simulation) reach() testbed.Server {
	return testbed.InMemory(func(context.Context, string, string) (net.Conn, error) { return s.server.Dial(context.Background()) })
}

func fork(rng *rand.Rand) *rand.Rand { return rand.New(rand.NewPCG(rng.Uint64(), 0)) }

func pick[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

// someTime is on the scale of round trips and fairness windows, and coarse enough to make ties.
func someTime(rng *rand.Rand) time.Duration {
	return time.Duration(rng.IntN(pick(rng, 1, 4, 30))) * time.Millisecond
}

func (s *simulation) connect(rng *rand.Rand) (*zklock.Client, *proxy.Proxy) {
	opts := []zklock.Option{zklock.WithSessionTimeout(simTimeout)}
	if !s.jam && rng.IntN(4) > 0 { // A client with a window of its own never jams.
		opts = append(opts, zklock.WithFairnessWindow(pick(rng, 0, 4*time.Millisecond, testbed.DefaultWindow)))
	}
	return s.reach().Proxied(s.t, opts...)
}

// checkNothingIsLeft looks while the clients' sessions still live.
func (s *simulation) checkNothingIsLeft() {
	for _, c := range s.clients {
		for c.Ping(s.ctx) != nil && s.ctx.Err() == nil {
			time.Sleep(testbed.Promptly)
		}
	}
	time.Sleep(2 * time.Second) // Twice as long as an idle directory stays.
	assert.Empty(s.t, s.server.Ephemerals(), "tickets left behind")
	if s.weather != calm {
		// What a client could not remove, or the server began to, is left to the server: three levels.
		for range 3 {
			s.server.ReapContainers()
		}
	}
	nodes := s.server.Nodes()
	assert.Subset(s.t, []string{simKazooPath, simLimit}, nodes, "directories left behind: %q", nodes)
	for path, count := range s.server.Watches() {
		assert.Contains(s.t, nodes, path, "a watch on a missing node")
		assert.LessOrEqual(s.t, count, len(s.clients))
	}
}
