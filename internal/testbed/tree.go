package testbed

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/require"
)

// A Tree is a server's znodes as seen past the library, by a plain client. It plays the operator and
// other lock libraries. Its own methods fail the test on an error.
type Tree struct {
	*zk.Conn
	t testing.TB
}

// Tree opens a session, which ends with the test. The address must have no chroot.
func (s Server) Tree(t testing.TB) Tree {
	t.Helper()
	return s.TreeWithTimeout(t, 2*time.Minute)
}

// TreeWithTimeout is Tree for a test that cares about the session's timeout.
func (s Server) TreeWithTimeout(t testing.TB, timeout time.Duration) Tree {
	t.Helper()
	conn, events, err := zk.Connect(strings.Split(s.Address, ","), timeout,
		zk.WithDialer(func(network, address string, _ time.Duration) (net.Conn, error) {
			return s.Dial(context.Background(), network, address)
		}),
		zk.WithLogger(slog.NewLogLogger(slog.DiscardHandler, slog.LevelInfo)), zk.WithMaxConnBufferSize(256<<10))
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	for ctx := Context(t, Patience); Receive(t, events, "a session").State != zk.StateHasSession; {
		require.NoError(t, ctx.Err(), "no session at %s", s.Address)
	}
	return Tree{conn, t}
}

// For returns the same session for use in another test, such as a subtest.
func (tr Tree) For(t testing.TB) Tree { return Tree{tr.Conn, t} }

// Walk visits each root and all below it, parents first. It passes over what does not exist.
func (tr Tree) Walk(visit func(node string, stat *zk.Stat), roots ...string) {
	tr.t.Helper()
	for _, root := range roots {
		children, stat, err := tr.Children(root)
		if errors.Is(err, zk.ErrNoNode) {
			continue
		}
		require.NoError(tr.t, err, root)
		visit(root, stat)
		for _, child := range children {
			tr.Walk(visit, path.Join(root, child))
		}
	}
}

// Nodes returns the nodes at and below the roots, parents first.
func (tr Tree) Nodes(roots ...string) (nodes []string) {
	tr.t.Helper()
	tr.Walk(func(node string, _ *zk.Stat) { nodes = append(nodes, node) }, roots...)
	return nodes
}

// Ephemerals returns the ephemeral nodes below the roots that belong to other sessions than the tree's.
func (tr Tree) Ephemerals(roots ...string) (nodes []string) {
	tr.t.Helper()
	tr.Walk(func(node string, stat *zk.Stat) {
		if stat.EphemeralOwner != 0 && stat.EphemeralOwner != tr.SessionID() {
			nodes = append(nodes, node)
		}
	}, roots...)
	return nodes
}

// BySession returns all ephemeral nodes below the roots, by the session that owns them.
func (tr Tree) BySession(roots ...string) map[int64][]string {
	tr.t.Helper()
	nodes := map[int64][]string{}
	tr.Walk(func(node string, stat *zk.Stat) {
		if stat.EphemeralOwner != 0 {
			nodes[stat.EphemeralOwner] = append(nodes[stat.EphemeralOwner], node)
		}
	}, roots...)
	return nodes
}

// Has reports whether node exists.
func (tr Tree) Has(node string) bool {
	tr.t.Helper()
	found, _, err := tr.Exists(node)
	if errors.Is(err, zk.ErrNoAuth) { // later servers check the ACL, which only a node that exists has
		return true
	}
	require.NoError(tr.t, err, node)
	return found
}

// Make creates a node that is open to all, and any missing parents as persistent nodes. It returns the
// node's path, with its sequence number.
func (tr Tree) Make(node, data string, flags int32) string {
	tr.t.Helper()
	created, err := tr.Create(node, []byte(data), flags, zk.WorldACL(zk.PermAll))
	if errors.Is(err, zk.ErrNoNode) {
		tr.Make(path.Dir(node), "", zk.FlagPersistent)
		return tr.Make(node, data, flags)
	}
	require.NoError(tr.t, err, node)
	return created
}

// Remove deletes a node that must exist.
func (tr Tree) Remove(node string) {
	tr.t.Helper()
	require.NoError(tr.t, tr.Delete(node, -1), node)
}

// RemoveIfThere deletes a node, unless someone else has. It may be called from any goroutine.
func (tr Tree) RemoveIfThere(node string) error {
	if err := tr.Delete(node, -1); !errors.Is(err, zk.ErrNoNode) {
		return err
	}
	return nil
}
