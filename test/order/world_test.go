package order

import (
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
	"github.com/zklock/zklock/internal/testbed/proxy"
	"github.com/zklock/zklock/internal/wire"
	"github.com/zklock/zklock/zklockfake"
)

const (
	roundTrip = 5 * time.Millisecond
	// handOver is what the plain recipe takes to pass a lock on: a delete and its news, then a read.
	handOver = 2 * roundTrip
	// turn is the longest that one znode admits calls in a jam.
	turn          = 10 * roundTrip
	defaultWindow = 20 * time.Millisecond
	// fair is the most by which a call may overtake another client's while the line is not jammed.
	fair = defaultWindow + 2*roundTrip

	shortHold = 1500 * time.Microsecond
	fleet     = 9 // clients
	hot       = "/stock/hot"
)

// A world is a fake and a fleet of clients, each a round trip away from it.
type world struct {
	t       *testing.T
	server  testbed.Server
	clients []*zklock.Client
	random  *rand.Rand
	created atomic.Int64 // ephemeral nodes that have been asked for
}

func inWorld(t *testing.T, test func(*testing.T, *world), opts ...zklock.Option) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := &world{t: t, server: testbed.InMemory(zklockfake.New(t).Dial), random: rand.New(rand.NewPCG(1, 2))}
		for range fleet {
			w.clients = append(w.clients, w.connect(opts...))
		}
		test(t, w)
	})
}

// far returns the server as seen across the network.
func (w *world) far() testbed.Server {
	link, far := w.server.Proxy(w.t)
	link.SetLatency(roundTrip / 2)
	link.Intercept(func(m *proxy.Message) {
		for _, op := range m.Ops {
			if op.Code == wire.OpCreate && op.Flags&wire.FlagEphemeral != 0 {
				w.created.Add(1)
			}
		}
	})
	return far
}

func (w *world) connect(opts ...zklock.Option) *zklock.Client { return w.far().Connect(w.t, opts...) }

// plainRate is how many holds a second the plain recipe serves, with a znode for each.
func plainRate(hold time.Duration) float64 { return 1 / (hold + handOver).Seconds() }
