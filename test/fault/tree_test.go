package fault

import (
	"errors"
	"path"
	"testing"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/require"
)

// A tree is a server's znodes as seen past the library, by a plain client.
type tree struct{ conn *zk.Conn }

type silent struct{}

func (silent) Printf(string, ...any) {}

func openTree(t *testing.T, address string) tree {
	t.Helper()
	conn, events, err := zk.Connect([]string{address}, longTimeout, zk.WithLogger(silent{}))
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	for receive(t, events, "a session").State != zk.StateHasSession { //nolint:revive // the condition does the work
	}
	return tree{conn}
}

// walk visits root and all below it, children first.
func (tr tree) walk(t *testing.T, root string, visit func(path string, stat *zk.Stat)) {
	t.Helper()
	children, stat, err := tr.conn.Children(root)
	if errors.Is(err, zk.ErrNoNode) {
		return
	}
	require.NoError(t, err)
	for _, child := range children {
		tr.walk(t, path.Join(root, child), visit)
	}
	visit(root, stat)
}

// nodes returns the ephemeral nodes below root, by session.
func (tr tree) nodes(t *testing.T, root string) map[int64][]string {
	t.Helper()
	bySession := map[int64][]string{}
	tr.walk(t, root, func(path string, stat *zk.Stat) {
		if stat.EphemeralOwner != 0 {
			bySession[stat.EphemeralOwner] = append(bySession[stat.EphemeralOwner], path)
		}
	})
	return bySession
}

func (tr tree) exists(t *testing.T, path string) bool {
	t.Helper()
	found, _, err := tr.conn.Exists(path)
	require.NoError(t, err)
	return found
}

// remove deletes a node, unless someone else has.
func (tr tree) remove(path string) error {
	if err := tr.conn.Delete(path, -1); !errors.Is(err, zk.ErrNoNode) {
		return err
	}
	return nil
}
