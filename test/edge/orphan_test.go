package edge

import (
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
	"github.com/zklock/zklock/internal/testbed/proxy"
	"github.com/zklock/zklock/internal/wire"
	"github.com/zklock/zklock/zklocktest"
)

func TestCreateThatArrivesLongAfterItsCallLeavesNoOrphan(t *testing.T) {
	t.Parallel()
	for name, cancelled := range map[string]bool{"cancelled": true, "served": false} {
		t.Run(name, func(t *testing.T) {
			eachType(t, func(e *testbed.Env, l testbed.LockType) {
				for _, dir := range slices.Compact(l.Dirs(e.Path)) {
					e.Tree.Make(dir, "", zk.FlagPersistent)
				}
				c := e.Client(zklock.WithSessionTimeout(9 * time.Second))
				link, delayed := e.Link(c), make(chan *proxy.Message, 1)
				link.Intercept(func(m *proxy.Message) {
					if matcher(createsNode).in(m) {
						link.Intercept(nil)
						link.Cut()
						delayed <- m
					}
				})
				waiter := e.Start(e.Ctx, l.New(c, e.Path))
				create := testbed.Receive(e.T, delayed, "the create")
				if cancelled {
					e.GiveUp(waiter)
				}
				link.Heal()
				if !cancelled {
					waiter.Pass()
				}
				e.NoError(c.Ping(e.Ctx))
				time.Sleep(2 * time.Second) // the delay, by when the client has finished with the path

				// The create takes the place of a ping, whose reply the client does not look at.
				results := make(chan []byte, 1)
				var sent atomic.Pointer[proxy.Message]
				link.Intercept(func(m *proxy.Message) {
					if m.Code == wire.OpPing && sent.CompareAndSwap(nil, m) {
						m.Frame = append(wire.Record{}.Int32(m.Xid), create.Frame[4:]...)
					} else if m.Request != nil && m.Request == sent.Load() {
						results <- m.Frame
						m.Fail(wire.OK)
					}
				})
				reply := wire.Decoder{Rest: testbed.Receive(e.T, results, "the late create's reply")}
				reply.Header()
				first, _ := reply.MultiHeader()
				e.NotEqual(wire.OpError, first, "the late create failed, so this test shows nothing")
				e.AwaitNoTickets()
			})
		})
	}
}

// A follower and its observers count as one owner of a session, so the leader accepts what the observer
// forwards after the client has left it.
func TestCreateDelayedBeyondAnObserverLeavesNoOrphan(t *testing.T) {
	t.Parallel()
	const observer = 2
	ensemble := zklocktest.Start(t, zklocktest.WithServers(2), zklocktest.WithObservers(1), zklocktest.WithObserverMasters(), withoutFsync)
	master, err := ensemble.ObserverMaster(observer)
	require.NoError(t, err)
	testbed.Real(ensemble.Addr(master)).Play(t, false, func(e *testbed.Env) {
		var target atomic.Int64
		target.Store(observer)
		c, link := dialing(e.Server, "zk:2181", func() string { return ensemble.Addr(int(target.Load())) }).Proxied(t)
		e.Tree.Make(e.Path, "", zk.FlagPersistent)
		e.NoError(c.Ping(e.Ctx))

		creating, release := link.HoldBack(matcher(createsNode).in)
		waiter := e.Start(e.Ctx, c.Mutex(e.Path))
		testbed.Receive(t, creating, "the create")
		ensemble.StallBetween(observer, master)
		release()
		testbed.Await(t, "the observer to forward the create", func() bool {
			requests, err := ensemble.Metric(observer, "zk_outstanding_requests")
			e.NoError(err)
			return requests > 0
		})
		e.GiveUp(waiter)
		target.Store(int64(master))
		link.Drop()
		e.NoError(c.Ping(e.Ctx))
		time.Sleep(time.Second) // the delay

		ensemble.Heal()
		testbed.Await(t, "the late create", func() bool {
			_, stat, err := e.Tree.Exists(e.Path)
			e.NoError(err)
			return stat.Cversion > 0
		})
		e.AwaitNoTickets()
	})
}
