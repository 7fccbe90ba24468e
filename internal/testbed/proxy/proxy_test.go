package proxy_test

import (
	"context"
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock/internal/memzk"
	"github.com/zklock/zklock/internal/testbed"
	"github.com/zklock/zklock/internal/testbed/proxy"
	"github.com/zklock/zklock/internal/wire"
)

// inBubble gives a test a client behind a proxy, and one beside it.
func inBubble(t *testing.T, test func(t *testing.T, p *proxy.Proxy, behind, beside testbed.Tree)) {
	synctest.Test(t, func(t *testing.T) {
		memory := memzk.New()
		t.Cleanup(memory.Close)
		server := testbed.InMemory(func(ctx context.Context, _, _ string) (net.Conn, error) { return memory.Dial(ctx) })
		p, through := server.Proxy(t)
		test(t, p, through.Tree(t), server.Tree(t))
		time.Sleep(5 * time.Second) // go-zookeeper reconnects, and can be closed then.
	})
}

func TestCounts(t *testing.T) {
	inBubble(t, func(t *testing.T, p *proxy.Proxy, behind, beside testbed.Tree) {
		before := p.Counts()
		_, _, events, err := behind.ExistsW("/a")
		require.NoError(t, err)
		assert.Equal(t, 19, p.Counts().BytesToServer-before.BytesToServer)
		assert.Equal(t, 20, p.Counts().BytesToClient-before.BytesToClient)
		beside.Make("/a", "", zk.FlagPersistent)
		testbed.Receive(t, events, "the watch")
		_, err = behind.Sync("/")
		require.NoError(t, err)
		time.Sleep(time.Hour) // of pings
		counts := p.Counts()
		counts.BytesToServer, counts.BytesToClient = 0, 0
		assert.Equal(t, proxy.Counts{Connections: 1, Requests: 2, Heartbeats: 1, Notifications: 1}, counts)
	})
}

func TestMessagesShareTheirLatency(t *testing.T) {
	inBubble(t, func(t *testing.T, p *proxy.Proxy, behind, _ testbed.Tree) {
		p.SetLatency(time.Millisecond)
		start := time.Now()
		testbed.Together(t, 10, func(int) error {
			_, err := behind.Sync("/")
			return err
		})
		assert.Equal(t, 2*time.Millisecond, time.Since(start))
	})
}

func TestStallsHoldUpOneDirectionAndLoseNothing(t *testing.T) {
	inBubble(t, func(t *testing.T, p *proxy.Proxy, behind, beside testbed.Tree) {
		p.Stall(proxy.BothWays)
		answered := make(chan error, 1)
		go func() {
			_, err := behind.Create("/a", nil, zk.FlagPersistent, zk.WorldACL(zk.PermAll))
			answered <- err
		}()
		synctest.Wait()
		assert.False(t, beside.Has("/a"))
		p.Resume(proxy.ToServer)
		synctest.Wait()
		assert.True(t, beside.Has("/a"))
		assert.Empty(t, answered)
		p.Heal()
		assert.NoError(t, <-answered)
	})
}

func TestHooksChangeAndLoseMessages(t *testing.T) {
	inBubble(t, func(t *testing.T, p *proxy.Proxy, behind, beside testbed.Tree) {
		beside.Make("/a", "", zk.FlagPersistent)
		p.Intercept(func(m *proxy.Message) {
			switch {
			case m.Code == wire.OpDelete:
				m.SetCode(wire.OpPing)
			case m.Request != nil && m.Request.Lists("/a"):
				m.Fail(wire.NoAuth)
			case m.Has(wire.OpCreate):
				m.Refuse(wire.InvalidACL)
			case m.Has(wire.OpSetData):
				m.Cut()
			}
		})
		require.NoError(t, behind.Delete("/a", -1))
		assert.True(t, beside.Has("/a"))
		_, _, err := behind.Children("/a")
		require.ErrorIs(t, err, zk.ErrNoAuth)
		_, err = behind.Create("/b", nil, zk.FlagPersistent, zk.WorldACL(zk.PermAll))
		require.ErrorIs(t, err, zk.ErrInvalidACL)
		assert.False(t, beside.Has("/b"))
		_, err = behind.Multi(&zk.SetDataRequest{Path: "/a", Data: []byte("lost"), Version: -1})
		require.ErrorIs(t, err, zk.ErrConnectionClosed)
		data, _, err := beside.Get("/a")
		require.NoError(t, err)
		assert.Empty(t, data)
	})
}

func TestEndSessionsLeavesACutInForce(t *testing.T) {
	inBubble(t, func(t *testing.T, p *proxy.Proxy, behind, beside testbed.Tree) {
		behind.Make("/a", "", zk.FlagEphemeral)
		p.Cut()
		assert.True(t, beside.Has("/a"))
		require.NoError(t, p.EndSessions(t.Context()))
		assert.False(t, beside.Has("/a"))
		_, err := p.Dial(context.Background(), "tcp", "")
		require.ErrorIs(t, err, proxy.ErrCut)
		p.Heal()
	})
}

func TestOtherProtocolsPassUnchanged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := proxy.New(func(context.Context, string, string) (net.Conn, error) {
			client, server := net.Pipe()
			go func() {
				defer server.Close()
				_, _ = io.CopyN(server, server, 4)
			}()
			return client, nil
		})
		defer p.Close()
		conn, err := p.Dial(t.Context(), "tcp", "")
		require.NoError(t, err)
		_, err = conn.Write([]byte("srvr"))
		require.NoError(t, err)
		echo, err := io.ReadAll(conn)
		require.NoError(t, err)
		assert.Equal(t, "srvr", string(echo))
	})
}
