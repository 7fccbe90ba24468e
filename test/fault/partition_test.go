package fault

import (
	"context"
	"encoding/binary"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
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
	holder, link := linked(t, longTimeout, zklock.WithDialer(func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &shortChanged{Conn: conn}, nil
	}))
	require.Equal(t, shortTimeout, holder.SessionTimeout())
	held := duels(t, standaloneTree(t), holder, direct(t))
	link.Stall(zklocktest.BothWays)
	requireToldFirst(t, held...)
}

// shortChanged lowers the timeout that the handshake asks for, as a server's
// maxSessionTimeout would for all its clients.
type shortChanged struct {
	net.Conn
	greeted bool
}

func (c *shortChanged) Write(p []byte) (int, error) {
	if !c.greeted {
		const timeoutAt = 16 // after the length, the protocol's version and a zxid
		c.greeted, p = true, slices.Clone(p)
		binary.BigEndian.PutUint32(p[timeoutAt:], uint32(shortTimeout/time.Millisecond))
	}
	return c.Conn.Write(p)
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
	held := duels(t, openTree(t, elsewhere), connect(t, e.Addr(server), shortTimeout), connect(t, elsewhere, longTimeout))
	e.Isolate(server)
	requireToldFirst(t, held...)
}

// A write that gets through proves that the session lives, but does not put off
// its expiry, so it must not buy the holder the usual time.
func TestHolderIsToldFirstAfterAStallOneWriteAndACut(t *testing.T) {
	t.Parallel()
	e := takeEnsemble(t)
	follower := e.followers[0]
	tree := openTree(t, e.Addr(e.leader))
	holder, rival := connect(t, e.Addr(follower), shortTimeout), connect(t, e.Addr(e.leader), longTimeout)
	held := duels(t, tree, holder, rival)

	e.Isolate(follower)
	var late []duel
	var attempts []*attempt
	for _, kind := range lockTypes {
		a := newArena(t, tree, kind)
		late, attempts = append(late, duel{arena: a}), append(attempts, a.lock(holder))
	}
	time.Sleep(shortTimeout * 6 / 10) // the length of the fault
	e.Heal()
	for i, at := range attempts {
		late[i].hold = at.granted()
	}
	e.Isolate(follower)

	for i, d := range late {
		late[i].rival = d.challenge(rival)
	}
	requireToldFirst(t, append(held, late...)...)
}
