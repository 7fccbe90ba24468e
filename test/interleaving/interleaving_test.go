package interleaving

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"runtime"
	"slices"
	"strings"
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
	simPermits   = 2
	simPool      = "/sim/pool"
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
	history history
}

func simulate(t *testing.T, seed uint64) {
	// A call that is still waiting when this ends is stuck.
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	s := &simulation{t: t, ctx: ctx, server: memzk.New(), weather: weather(seed % 3)}
	s.history.t, s.history.began = t, time.Now()
	t.Cleanup(s.server.Close)
	defer s.history.logIfFailed()

	rng := rand.New(rand.NewPCG(seed, 0))
	paths := simPaths[:1+rng.IntN(len(simPaths))]
	var workers sync.WaitGroup
	var clients []*zklock.Client
	var networks []*network
	for range 2 + rng.IntN(2) {
		c, link := s.connect(rng)
		clients, networks = append(clients, c), append(networks, s.disturb(link, fork(rng)))
	}
	for id, c := range clients {
		for range 1 + rng.IntN(3) {
			rng := fork(rng)
			workers.Go(func() {
				for range 3 {
					time.Sleep(someTime(rng))
					s.call(rng, id, c, paths)
				}
			})
		}
	}
	workers.Wait()
	for _, n := range networks {
		n.heal()
	}
	s.checkNothingIsLeft(clients)
}

func fork(rng *rand.Rand) *rand.Rand { return rand.New(rand.NewPCG(rng.Uint64(), 0)) }

func pick[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

// someTime is on the scale of round trips and fairness windows, and coarse enough to make ties.
func someTime(rng *rand.Rand) time.Duration {
	return time.Duration(rng.IntN(pick(rng, 1, 4, 30))) * time.Millisecond
}

func (s *simulation) connect(rng *rand.Rand) (*zklock.Client, *proxy.Proxy) {
	server := testbed.InMemory(func(context.Context, string, string) (net.Conn, error) { return s.server.Dial(context.Background()) })
	return server.Proxied(s.t, zklock.WithSessionTimeout(simTimeout),
		zklock.WithFairnessWindow(pick(rng, 0, 4*time.Millisecond, testbed.DefaultWindow, testbed.DefaultWindow)))
}

// call makes one random attempt on a lock, and holds it for a while if that succeeds.
func (s *simulation) call(rng *rand.Rand, id int, c *zklock.Client, paths []string) {
	call := &call{client: id, paths: []string{pick(rng, paths...)}, mode: zklock.ModeExclusive}
	call.kind = pick(rng, "mutex", "mutex", "reentrant", "writer", "reader", "reader", "semaphore", "all")
	newLocker := map[string]testbed.NewLocker{"mutex": testbed.Mutex.New, "reentrant": testbed.ReentrantMutex.New, "writer": testbed.Writer.New, "reader": testbed.Reader.New}[call.kind]
	switch call.kind {
	case "reader":
		call.mode = zklock.ModeShared
	case "semaphore":
		newLocker, call.mode, call.paths = testbed.SemaphoreOf(simPermits), zklock.ModePermit, []string{simPool}
	case "all":
		call.paths = slices.Compact(append(call.paths, pick(rng, simPaths[:2]...)))
		newLocker = func(c *zklock.Client, _ string, opts ...zklock.LockOption) zklock.Locker {
			return c.All(call.paths, opts...)
		}
	}
	if call.paths[0] == simKazooPath && call.kind != "all" && rng.IntN(2) == 0 {
		newLocker, call.kind = newLocker.With(zklock.WithKazoo()), call.kind+" kazoo"
	}
	if rng.IntN(4) == 0 {
		newLocker, call.kind = newLocker.With(zklock.WithLinger(someTime(rng))), call.kind+" linger"
	}

	h := s.attempt(rng, call, func(opts ...zklock.LockOption) zklock.Locker { return newLocker(c, call.paths[0], opts...) })
	if h == nil {
		return
	}
	s.history.granted(call, h)
	if rng.IntN(10) == 0 {
		ctx, cancel := context.WithTimeout(s.ctx, someTime(rng))
		_ = c.Revoke(ctx, call.paths[0]) // Whether or not it gets through, nothing may break.
		cancel()
	}
	if rng.IntN(2) == 0 {
		h = s.reenter(c, call, h)
	}
	stay := someTime(rng)
	if s.weather == outages && rng.IntN(16) == 0 {
		stay = simTimeout * 5 / 4
	}
	time.Sleep(stay)
	s.history.leaving(call)
	s.unlock(h)
}

// attempt locks in one of the four ways, and checks how and when that fails.
func (s *simulation) attempt(rng *rand.Rand, call *call, newLocker func(...zklock.LockOption) zklock.Locker) *zklock.Hold {
	ctx, lock, limit := s.ctx, newLocker().Lock, someTime(rng)
	var allowed []error
	switch call.way = pick(rng, "Lock", "Lock", "Lock", "deadline", "max wait", "TryLock"); call.way {
	case "deadline":
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, limit)
		defer cancel()
		allowed = []error{context.DeadlineExceeded}
	case "max wait":
		limit += time.Millisecond
		lock, allowed = newLocker(zklock.WithMaxWait(limit)).Lock, []error{zklock.ErrLocked, zklock.ErrUnavailable}
	case "TryLock":
		lock, allowed, limit = newLocker().TryLock, []error{zklock.ErrLocked}, 0
		if s.weather != calm {
			allowed = append(allowed, zklock.ErrUnavailable)
		}
	}
	s.history.calling(call)
	h, err := lock(ctx)
	if call.way != "Lock" {
		slack := testbed.Promptly
		if call.way != "deadline" && s.weather != calm {
			// These do take a free lock, so they first have to tell an outage from a slow reply.
			slack = simTimeout / 4
		}
		assert.LessOrEqual(s.t, time.Since(call.began), limit+slack, "%v returned late", call)
	}
	if err != nil {
		s.history.note("%v: %v", call, err)
		assert.True(s.t, slices.ContainsFunc(allowed, func(want error) bool { return errors.Is(err, want) }), "%v: %v", call, err)
	}
	return h
}

// reenter swaps h for a hold nested in it, if its lock allows that. For a writer it is a downgrade.
func (s *simulation) reenter(c *zklock.Client, call *call, h *zklock.Hold) *zklock.Hold {
	kind, _, _ := strings.Cut(call.kind, " ")
	newLocker := map[string]testbed.NewLocker{"reentrant": testbed.ReentrantMutex.New, "writer": testbed.Reader.New, "reader": testbed.Reader.New}[kind]
	if newLocker == nil {
		return h
	}
	nested, err := newLocker(c, call.paths[0]).Lock(h.Context())
	if err != nil {
		assert.Error(s.t, h.Err(), "%v could not re-enter a live hold: %v", call, err)
		return h
	}
	assert.Equal(s.t, h.Token(), nested.Token())
	s.history.swapped(call, nested, kind == "writer")
	s.unlock(h)
	return nested
}

func (s *simulation) unlock(h *zklock.Hold) {
	start, lost := time.Now(), h.Err() != nil
	err := h.Unlock()
	assert.LessOrEqual(s.t, time.Since(start), time.Second, "Unlock returned late")
	if lost || err != nil {
		assert.ErrorIs(s.t, err, zklock.ErrLost) //nolint:testifylint // not on the test's goroutine
		assert.Equal(s.t, outages, s.weather, "a false alarm: %v", err)
	}
}

// checkNothingIsLeft looks while the clients' sessions still live.
func (s *simulation) checkNothingIsLeft(clients []*zklock.Client) {
	for _, c := range clients {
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
	assert.Subset(s.t, []string{simKazooPath}, nodes, "directories left behind: %q", nodes)
	for path, count := range s.server.Watches() {
		assert.Contains(s.t, nodes, path, "a watch on a missing node")
		assert.LessOrEqual(s.t, count, len(clients))
	}
}

// A network delays one client's messages, and has a few faults in store at chosen messages.
type network struct {
	mu          sync.Mutex
	rng         *rand.Rand
	faults      map[int]func() (deliver bool)
	messages    int
	silentUntil time.Time
	downUntil   time.Time
}

func (s *simulation) disturb(link *proxy.Proxy, rng *rand.Rand) *network {
	n := &network{rng: rng, faults: map[int]func() bool{}}
	for range rng.IntN(4) * min(1, int(s.weather)) {
		kind, length := "cut", time.Duration(0)
		if s.weather == outages {
			kind, length = pick(rng, "cut", "down", "silent"), pick(rng, simTimeout/20, simTimeout*6/10, simTimeout*3/2)
		}
		at := rng.IntN(60)
		n.faults[at] = func() bool {
			s.history.note("fault at message %d: %s for %v", at, kind, length)
			switch kind {
			case "down":
				n.downUntil = time.Now().Add(length)
			case "silent":
				n.silentUntil = time.Now().Add(length)
			}
			return kind == "silent"
		}
	}
	latency := pick(rng, 1, 2, 4)
	link.Intercept(func(m *proxy.Message) {
		n.mu.Lock()
		fault := n.faults[n.messages]
		n.messages++
		deliver := (fault == nil || fault()) && !time.Now().Before(n.downUntil)
		delay := max(time.Until(n.silentUntil), time.Duration(n.rng.IntN(latency))*time.Millisecond/2)
		if s.weather != calm && n.rng.IntN(50) == 0 {
			s.server.ReapContainers()
		}
		n.mu.Unlock()
		if delay > 0 {
			m.Delay(delay)
		}
		if !deliver {
			m.Cut()
		}
	})
	return n
}

func (n *network) heal() {
	n.mu.Lock()
	defer n.mu.Unlock()
	clear(n.faults)
}
