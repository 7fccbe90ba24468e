package memzk_test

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
	"github.com/zklock/zklock/internal/wire"
)

func inBubble(t *testing.T, test func(*testing.T, *memzk.Server)) {
	synctest.Test(t, func(t *testing.T) {
		server := memzk.New()
		t.Cleanup(server.Close)
		test(t, server)
	})
}

func reach(server *memzk.Server) testbed.Server {
	return testbed.InMemory(func(ctx context.Context, _, _ string) (net.Conn, error) { return server.Dial(ctx) })
}

func TestSessionExpiresOneTimeoutAfterItsLastRequest(t *testing.T) {
	inBubble(t, func(t *testing.T, server *memzk.Server) {
		const timeout = 6 * time.Second
		link, through := reach(server).Proxy(t)
		c := through.TreeWithTimeout(t, timeout)
		c.Make("/node", "data", zk.FlagEphemeral)
		time.Sleep(10 * timeout) // Pings keep it alive.
		_, _, events, err := c.GetW("/node")
		require.NoError(t, err)
		assert.Equal(t, map[string]int{"/node": 1}, server.Watches())

		link.Cut()
		time.Sleep(timeout - time.Millisecond)
		assert.Equal(t, []string{"/node"}, server.Ephemerals())
		assert.Empty(t, server.Watches(), "watches go with their connection")
		time.Sleep(2 * time.Millisecond)
		assert.Empty(t, server.Nodes())

		link.Heal()
		require.ErrorIs(t, (<-events).Err, zk.ErrSessionExpired)
		time.Sleep(timeout) // go-zookeeper opens a new session, and can be closed then.
	})
}

func TestReapsOnlyContainersThatHaveBeenEmptied(t *testing.T) {
	inBubble(t, func(t *testing.T, server *memzk.Server) {
		c := reach(server).Tree(t)
		for _, path := range []string{"/emptied", "/full", "/unused"} {
			_, err := c.CreateContainer(path, nil, zk.FlagContainer, zk.WorldACL(zk.PermAll))
			require.NoError(t, err)
		}
		c.Make("/persistent", "data", zk.FlagPersistent)
		c.Make("/full/child", "data", zk.FlagPersistent)
		for _, path := range []string{"/emptied/child", "/persistent/child"} {
			require.NoError(t, c.Delete(c.Make(path, "data", zk.FlagPersistent), -1))
		}
		time.Sleep(time.Minute + time.Second)
		assert.Equal(t, []string{"/full", "/full/child", "/persistent", "/unused"}, server.Nodes())
	})
}

func TestHangsUpOnBadMessages(t *testing.T) {
	inBubble(t, func(t *testing.T, server *memzk.Server) {
		handshake := make([]byte, 28)
		handshake[13] = 1 // a timeout of about a minute
		session := wire.AppendFrame(nil, handshake)
		for name, sent := range map[string][]byte{
			"oversized":           {0, 0x10, 0, 0},
			"truncated handshake": wire.AppendFrame(nil, handshake[:10]),
			"truncated multi":     wire.AppendFrame(session, []byte{0, 0, 0, 1, 0, 0, 0, 14, 0, 0}),
			"unknown operation":   wire.AppendFrame(session[:len(session):len(session)], []byte{0, 0, 0, 1, 0, 0, 0, 99}),
		} {
			conn, err := server.Dial(t.Context())
			require.NoError(t, err)
			require.NoError(t, conn.SetDeadline(time.Now().Add(time.Second)))
			_, err = conn.Write(sent)
			require.NoError(t, err, name)
			_, err = io.ReadAll(conn)
			require.NoError(t, err, name)
		}
	})
}
