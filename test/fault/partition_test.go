package fault

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
	"github.com/zklock/zklock/internal/testbed/proxy"
	"github.com/zklock/zklock/internal/wire"
	"github.com/zklock/zklock/zklocktest"
)

func TestSilencedHolderIsToldFirst(t *testing.T) {
	t.Parallel()
	// With replies alone stalled, each reconnect would keep the session alive.
	for name, direction := range map[string]zklocktest.Direction{"BothWays": zklocktest.BothWays, "ToServer": zklocktest.ToServer} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			holder, link := linked(t, shortTimeout)
			held := duels(t, standaloneTree(t), holder, direct(t))
			link.Stall(direction)
			requireToldFirst(t, held...)
		})
	}
}

func TestHolderGrantedAShorterTimeoutIsToldFirst(t *testing.T) {
	t.Parallel()
	// This lowers the timeout that the handshake asks for, as a server's maxSessionTimeout would for all.
	link, through := testbed.Real(oneServer.get(t).Servers()).Proxy(t)
	link.Intercept(func(m *proxy.Message) {
		if m.Handshake && m.Direction == proxy.ToServer {
			hello := (&wire.Decoder{Rest: m.Frame}).Hello()
			hello.TimeoutMillis = int32(shortTimeout.Milliseconds())
			m.Frame = wire.Record{}.Hello(hello)
		}
	})
	holder := connect(t, through.Address, longTimeout, zklock.WithDialer(through.Dial))
	require.Equal(t, shortTimeout, holder.SessionTimeout())
	held := duels(t, standaloneTree(t), holder, direct(t))
	link.Stall(proxy.BothWays)
	requireToldFirst(t, held...)
}

func TestHolderOnACutOffFollowerIsToldFirst(t *testing.T) {
	t.Parallel()
	e := takeEnsemble(t)
	isolateHolder(t, e, e.followers[0])
}

func TestHolderOnALeaderWithoutQuorumIsToldFirst(t *testing.T) {
	t.Parallel()
	e := takeEnsemble(t)
	isolateHolder(t, e, e.leader)
}

// isolateHolder cuts a server off from its peers. The holder knows no other.
func isolateHolder(t *testing.T, e ensemble, server int) {
	t.Helper()
	elsewhere := e.Addr(e.followers[1])
	held := duels(t, testbed.Real(elsewhere).Tree(t), connect(t, e.Addr(server), shortTimeout), connect(t, elsewhere, longTimeout))
	e.Isolate(server)
	requireToldFirst(t, held...)
}

// A write that gets through proves that the session lives, but does not put off
// its expiry, so it must not buy the holder the usual time.
func TestHolderIsToldFirstAfterAStallOneWriteAndACut(t *testing.T) {
	t.Parallel()
	e := takeEnsemble(t)
	follower := e.followers[0]
	tree := testbed.Real(e.Addr(e.leader)).Tree(t)
	holder, rival := connect(t, e.Addr(follower), shortTimeout), connect(t, e.Addr(e.leader), longTimeout)
	held := duels(t, tree, holder, rival)

	e.Isolate(follower)
	var late []duel
	var attempts []*testbed.Waiter
	for _, kind := range testbed.LockTypes {
		a := newArena(t, tree, kind)
		late, attempts = append(late, duel{arena: a}), append(attempts, a.lock(holder))
	}
	time.Sleep(shortTimeout * 6 / 10) // the length of the fault
	e.Heal()
	for i, at := range attempts {
		late[i].hold = at.Granted()
	}
	e.Isolate(follower)

	for i, d := range late {
		late[i].rival = d.challenge(rival)
	}
	requireToldFirst(t, append(held, late...)...)
}
