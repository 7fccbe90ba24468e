package edge

import (
	"context"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
	"github.com/zklock/zklock/internal/testbed/proxy"
	"github.com/zklock/zklock/internal/wire"
	"github.com/zklock/zklock/zklocktest"
)

// slowSteps each return three servers at which one step of connecting takes a while.
var slowSteps = map[string]func(e *testbed.Env, delay time.Duration) testbed.Server{
	"dial": func(e *testbed.Env, delay time.Duration) testbed.Server {
		return threeOf(e, func(ctx context.Context, network, address string) (net.Conn, error) {
			select {
			case <-time.After(delay):
				return e.Server.Dial(ctx, network, address)
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		})
	},
	"handshake":      delaying(func(m *proxy.Message) bool { return m.Handshake && m.Direction == proxy.ToClient }),
	"authentication": delaying(func(m *proxy.Message) bool { return m.Code == wire.OpAuth }),
}

func delaying(slow func(*proxy.Message) bool) func(*testbed.Env, time.Duration) testbed.Server {
	return func(e *testbed.Env, delay time.Duration) testbed.Server {
		link, _ := e.Server.Proxy(e.T)
		link.Intercept(func(m *proxy.Message) {
			if slow(m) {
				m.Delay(delay)
			}
		})
		return threeOf(e, link.Dial)
	}
}

var credentials = zklock.WithDigestAuth("shop", "secret")

func threeOf(e *testbed.Env, dial proxy.DialFunc) testbed.Server {
	return dialing(testbed.Server{Dial: dial}, "zk1:2181,zk2:2181,zk3:2181", func() string { return e.Server.Address })
}

func TestSlowServersAreReachedInTheTimeThatOneTakes(t *testing.T) {
	t.Parallel()
	const delay = 2500 * time.Millisecond
	for name, slow := range slowSteps {
		t.Run(name, func(t *testing.T) {
			onBoth(t, func(e *testbed.Env) {
				servers := slow(e, delay)
				e.Within(delay+delay/4, func() {
					c, err := zklock.Connect(testbed.Context(e.T, 4*delay), servers.Address, zklock.WithDialer(servers.Dial), credentials)
					e.NoError(err)
					defer c.Close()
					e.NoError(c.Ping(e.Ctx))
				})
			})
		})
	}
}

func TestConnectKeepsItsDeadlineAtEveryStep(t *testing.T) {
	for name, slow := range slowSteps {
		t.Run(name, func(t *testing.T) {
			onFake(t, func(e *testbed.Env) {
				for _, delay := range []time.Duration{2500 * time.Millisecond, time.Hour} {
					servers := slow(e, delay)
					for deadline := 50 * time.Millisecond; deadline < 12*time.Second; deadline += 100 * time.Millisecond {
						began := time.Now()
						c, err := zklock.Connect(testbed.Context(e.T, deadline), servers.Address, zklock.WithDialer(servers.Dial), credentials)
						e.LessOrEqual(time.Since(began), deadline+testbed.Promptly)
						if err == nil {
							e.NoError(c.Close())
						} else {
							e.ErrorIs(err, zklock.ErrUnavailable)
						}
					}
				}
			})
		})
	}
}

func TestSlowLinkIsNoOutage(t *testing.T) {
	t.Parallel()
	for name, slow := range map[string]func(*proxy.Proxy){
		"far away": func(link *proxy.Proxy) { link.SetLatency(150 * time.Millisecond) },
		"starved": func(link *proxy.Proxy) {
			link.Intercept(func(m *proxy.Message) {
				if m.Request != nil && matcher(createsNode).in(m.Request) {
					m.Delay(time.Second)
				}
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			eachType(t, func(e *testbed.Env, l testbed.LockType) {
				c, other := e.Client(), e.Client()
				slow(e.Link(c))
				for _, wait := range []time.Duration{200 * time.Millisecond, 0} {
					lock := l.New(c, fmt.Sprint(e.Root, "/free/", wait), zklock.WithMaxWait(wait))
					e.NoError(e.Lock(lock).Unlock())
				}
				e.Lock(l.Rival(other, e.Path))
				err := e.Refused(e.Ctx, l.New(c, e.Path, zklock.WithMaxWait(200*time.Millisecond)).Lock, zklock.ErrLocked)
				e.NotErrorIs(err, zklock.ErrUnavailable)
			})
		})
	}
}

func TestRefusedSecondSessionAffectsOnlyTheCallsThatNeedIt(t *testing.T) {
	t.Parallel()
	server := zklocktest.Start(t, withoutFsync, zklocktest.WithConfig("maxClientCnxns", "1"))
	c, ctx := testbed.Real(server.Servers()).Connect(t), testbed.Context(t, testbed.Patience)
	long := func(i int) *zklock.Mutex { return c.Mutex(fmt.Sprintf("/%s%04d", strings.Repeat("x", 4000), i)) }
	busy := testbed.Lock(t, c.Mutex("/busy"))

	var holds []*zklock.Hold
	for {
		hold, err := long(len(holds)).TryLock(ctx)
		if err != nil {
			require.ErrorIs(t, err, zklock.ErrUnavailable)
			break
		}
		holds = append(holds, hold)
	}
	require.Greater(t, len(holds), 100, "the first session is not full")
	needy := testbed.Start(ctx, t, long(len(holds)).Lock)
	testbed.StaysOut(t, time.Second, needy)

	requireHealthy := func() {
		t.Helper()
		require.NoError(t, c.Ping(ctx))
		_, err := c.Contenders(ctx, "/busy")
		require.NoError(t, err)
		_, err = c.Mutex("/busy").TryLock(ctx)
		require.ErrorIs(t, err, zklock.ErrLocked)
		_, err = c.Mutex("/busy", zklock.WithMaxWait(testbed.AWhile)).Lock(ctx)
		require.ErrorIs(t, err, zklock.ErrLocked)
		_, err = c.Mutex("/busy").Lock(testbed.Context(t, testbed.AWhile))
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.NotErrorIs(t, err, zklock.ErrUnavailable)
		require.NoError(t, testbed.Pass(ctx, c.Mutex("/free", zklock.WithMaxWait(0))))
	}
	require.NoError(t, holds[0].Unlock())
	require.NoError(t, holds[1].Unlock())
	requireHealthy()

	for _, hold := range holds[2:] {
		require.NoError(t, hold.Unlock())
	}
	needy.Pass() // there is room in the first session now
	requireHealthy()
	require.NoError(t, busy.Unlock())
}
