package edge

import (
	"context"
	"slices"
	"sync"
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

// A lateLink keeps a client's first create back, and can deliver it on a later connection of the same
// session. To the client the server looks like one of an ensemble with observers, where that can happen.
type lateLink struct {
	*proxy.Proxy
	path  string
	taken chan struct{}
	reply chan []byte

	mu      sync.Mutex
	create  []byte
	resumed context.Context // the connection that has resumed the session
	due     bool
	carrier *proxy.Message
}

func (l *lateLink) intercept(m *proxy.Message) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case m.Handshake && m.Direction == proxy.ToServer && (&wire.Decoder{Rest: m.Frame}).Hello().Session != 0:
		l.resumed = m.Context()
	case m.Request != nil && m.Request.Code == wire.OpGetData && m.Request.Ops[0].Path == "/zookeeper/config":
		m.Fail(wire.OK)
		m.Frame = wire.Record(m.Frame).Text("server.4=zk4:2888:3888:observer;0.0.0.0:2181").Stat(wire.Stat{})
	case l.create == nil && matcher(createsNode).at(l.path).in(m):
		l.create = m.Frame
		l.Cut()
		close(l.taken)
	case l.due && l.carrier == nil && m.Code == wire.OpPing && m.Context() == l.resumed:
		// The create takes the place of a ping, whose reply the client does not look at.
		l.carrier, m.Frame = m, append(wire.Record{}.Int32(m.Xid), l.create[4:]...)
	case m.Request != nil && m.Request == l.carrier:
		l.reply <- m.Frame
		m.Fail(wire.OK)
	}
}

func TestCreateThatArrivesLongAfterItsCallLeavesNoOrphan(t *testing.T) {
	t.Parallel()
	for name, cancelled := range map[string]bool{"cancelled": true, "served": false} {
		t.Run(name, func(t *testing.T) {
			eachType(t, func(e *testbed.Env, l testbed.LockType) {
				for _, dir := range slices.Compact(l.Dirs(e.Path)) {
					e.Tree.Make(dir, "", zk.FlagPersistent)
				}
				carrier, server := e.Server.Proxy(e.T)
				link := &lateLink{Proxy: carrier, path: e.Path, taken: make(chan struct{}), reply: make(chan []byte, 1)}
				link.Intercept(link.intercept)
				c := server.Connect(e.T, zklock.WithSessionTimeout(9*time.Second))
				unrelated := e.Lock(c.Mutex(e.Root + "/unrelated")) // so that closing the session is no way out

				waiter := e.Start(e.Ctx, l.New(c, e.Path))
				testbed.Receive(e.T, link.taken, "the create")
				if cancelled {
					e.GiveUp(waiter)
				}
				link.Heal()
				if !cancelled {
					waiter.Pass()
				}
				e.NoError(c.Ping(e.Ctx))
				time.Sleep(2 * time.Second) // the delay, by when the client has finished with the path

				link.mu.Lock()
				link.due = true
				link.mu.Unlock()
				reply := wire.Decoder{Rest: testbed.Receive(e.T, link.reply, "the late create's reply")}
				reply.Header()
				first, _ := reply.MultiHeader()
				e.NotEqual(wire.OpError, first, "the late create failed, so this test shows nothing")
				for _, path := range l.Paths(e.Path) {
					e.AwaitNone(e.Tree.Ephemerals, path)
				}
				e.NoError(unrelated.Unlock())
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
		unrelated := e.Lock(c.Mutex(e.Root + "/unrelated")) // so that closing the session is no way out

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
		e.AwaitNone(e.Tree.Ephemerals, e.Path)
		e.NoError(unrelated.Unlock())
	})
}
