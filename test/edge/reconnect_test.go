package edge

import (
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
	"github.com/zklock/zklock/internal/testbed/proxy"
	"github.com/zklock/zklock/internal/wire"
)

// reconnectToANewSession has the server answer c's next attempt to resume its session with a new one.
func reconnectToANewSession(e *testbed.Env, c *zklock.Client) {
	e.T.Helper()
	var swapped atomic.Bool
	e.Link(c).Intercept(func(m *proxy.Message) {
		if m.Handshake && m.Direction == proxy.ToServer && !swapped.Swap(true) {
			hello := (&wire.Decoder{Rest: m.Frame}).Hello()
			hello.Session, hello.Password = 0, make([]byte, len(hello.Password))
			m.Frame = wire.Record{}.Hello(hello)
		}
	})
	e.Link(c).Drop()
	testbed.Await(e.T, "a reconnect", swapped.Load)
	e.NoError(c.Ping(e.Ctx))
}

// The old session lingers for this long, since nobody can close it.
var briefSession = zklock.WithSessionTimeout(6 * time.Second)

func TestHoldIsLostWhenAReconnectYieldsAnotherSession(t *testing.T) {
	eachType(t, func(e *testbed.Env, l testbed.LockType) {
		c := e.Client(briefSession)
		hold := e.Lock(l.New(c, e.Path))
		reconnectToANewSession(e, c)
		e.ErrorIs(hold.Err(), zklock.ErrLost, "the new session renews the old one's lease")
		e.ErrorIs(hold.Unlock(), zklock.ErrLost)
		e.NoError(e.Lock(l.Rival(c, e.Path)).Unlock())
	})
}

func TestWaiterQueuesAgainWhenAReconnectYieldsAnotherSession(t *testing.T) {
	eachType(t, func(e *testbed.Env, l testbed.LockType) {
		c, other := e.Client(briefSession), e.Client()
		ahead := e.Lock(l.Rival(other, e.Path))
		holders := e.Tree.Ephemerals(e.Root)
		waiter := e.Enqueue(c, l.New, "waiter")
		stale := slices.DeleteFunc(e.Tree.Ephemerals(e.Root), func(node string) bool { return slices.Contains(holders, node) })
		reconnectToANewSession(e, c)
		e.NoError(ahead.Unlock())

		hold := waiter.Granted()
		testbed.Await(e.T, "the old session's nodes to go", func() bool { return !slices.ContainsFunc(stale, e.Tree.Has) })
		e.Busy(l.Rival(other, e.Path))
		e.NoError(hold.Unlock())
	})
}

func TestWaiterWakesThoughRestoringItsWatchFails(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]func(*proxy.Message){
		"refused": func(m *proxy.Message) { m.Refuse(wire.Throttled) },
		"cut":     (*proxy.Message).Cut,
	} {
		for when, early := range map[string]bool{"released in the outage": true, "released afterwards": false} {
			t.Run(name+", "+when, func(t *testing.T) {
				eachType(t, func(e *testbed.Env, l testbed.LockType) {
					c := e.Client()
					link, ahead := e.Link(c), e.Lock(l.Rival(e.Client(), e.Path))
					var watching atomic.Bool
					link.Intercept(func(m *proxy.Message) {
						if m.Request != nil && matcher(watches).in(m.Request) {
							watching.Store(true)
						}
					})
					waiter := e.Enqueue(c, l.New, "waiter")
					testbed.Await(e.T, "the waiter's watch", watching.Load)
					e.StillWaiting(waiter)

					link.Cut()
					const failures = 2
					var requests atomic.Int64
					link.Intercept(func(m *proxy.Message) {
						if (m.Code == wire.OpSetWatches || matcher(anyOp).at(e.Path).in(m)) && requests.Add(1) <= failures {
							fault(m)
						}
					})
					if early {
						e.NoError(ahead.Unlock())
					}
					link.Heal()
					testbed.Await(e.T, "the fault", func() bool { return requests.Load() > 0 })
					if !early {
						e.NoError(c.Ping(e.Ctx))
						e.StillWaiting(waiter)
						e.NoError(ahead.Unlock())
					}
					waiter.Pass()
				})
			})
		}
	}
}

// Without the byte a server logs a warning about an old client.
func TestEveryHandshakeEndsWithTheReadOnlyByte(t *testing.T) {
	onReal(t, func(e *testbed.Env) {
		var mu sync.Mutex
		var endings [][]byte
		link, server := e.Server.Proxy(e.T)
		link.Intercept(func(m *proxy.Message) {
			if m.Handshake && m.Direction == proxy.ToServer {
				d := wire.Decoder{Rest: m.Frame}
				d.Hello()
				mu.Lock()
				defer mu.Unlock()
				endings = append(endings, d.Rest)
			}
		})
		c := server.Connect(e.T)
		link.Drop()
		e.NoError(c.Ping(e.Ctx))
		e.NoError(link.EndSessions(e.Ctx))
		e.NoError(testbed.Pass(e.Ctx, c.Mutex(e.Path)))

		mu.Lock()
		defer mu.Unlock()
		e.GreaterOrEqual(len(endings), 3, "a first session, its resumption, and a second one")
		for _, ending := range endings {
			e.Equal([]byte{0}, ending)
		}
	})
}
