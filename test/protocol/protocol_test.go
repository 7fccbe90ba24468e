package protocol

// Each check here runs on a real ZooKeeper too, which is what shows that its expectations are right.

import (
	"context"
	"io"
	"log"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock/internal/memzk"
	"github.com/zklock/zklock/zklocktest"
)

var open = zk.WorldACL(zk.PermAll)

// A client is a connection that a test can cut, and keep from coming back.
type client struct {
	*zk.Conn
	mu      sync.Mutex
	current net.Conn
	allowed chan struct{} // closed while it may dial
}

func connect(t *testing.T, address string, timeout time.Duration, dial func() (net.Conn, error)) *client {
	t.Helper()
	c := &client{allowed: make(chan struct{})}
	close(c.allowed)
	dialer := func(string, string, time.Duration) (net.Conn, error) {
		c.mu.Lock()
		allowed := c.allowed
		c.mu.Unlock()
		<-allowed
		conn, err := dial()
		c.mu.Lock()
		defer c.mu.Unlock()
		c.current = conn
		return conn, err
	}
	var err error
	c.Conn, _, err = zk.Connect([]string{address}, timeout, zk.WithDialer(dialer), zk.WithLogger(log.New(io.Discard, "", 0)))
	require.NoError(t, err)
	t.Cleanup(c.Close)
	_, err = c.Sync("/")
	require.NoError(t, err)
	return c
}

func (c *client) cut() (heal func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	allowed := make(chan struct{})
	c.allowed = allowed
	_ = c.current.Close()
	return sync.OnceFunc(func() { close(allowed) })
}

func connectToFake(t *testing.T, server *memzk.Server, timeout time.Duration) *client {
	t.Helper()
	// The address is never dialled. It is numeric so that nothing is looked up either.
	return connect(t, "127.0.0.1:2181", timeout, func() (net.Conn, error) { return server.Dial(context.Background()) })
}

func TestProtocol(t *testing.T) {
	t.Run("fake", func(t *testing.T) {
		server := memzk.New()
		t.Cleanup(server.Close)
		checkProtocol(t, func(t *testing.T) *client { return connectToFake(t, server, 30*time.Second) })
	})
	t.Run("real", func(t *testing.T) {
		address := zklocktest.Start(t).Servers()
		dial := func() (net.Conn, error) { return new(net.Dialer).DialContext(context.Background(), "tcp", address) }
		checkProtocol(t, func(t *testing.T) *client { return connect(t, address, 30*time.Second, dial) })
	})
}

// checkProtocol gives each check two clients and an empty directory.
func checkProtocol(t *testing.T, connect func(*testing.T) *client) {
	for name, check := range map[string]func(t *testing.T, a, b *client, dir string){
		"SequenceNumbersAndStats":    checkSequenceNumbersAndStats,
		"FailedMultiChangesNothing":  checkFailedMultiChangesNothing,
		"MultiSharesOneZxid":         checkMultiSharesOneZxid,
		"ContainerInAMulti":          checkContainerInAMulti,
		"WatchesFire":                checkWatchesFire,
		"WatchesSurviveReconnecting": checkWatchesSurviveReconnecting,
	} {
		t.Run(name, func(t *testing.T) {
			a := connect(t)
			check(t, a, connect(t), create(t, a, "/"+name, zk.FlagPersistent))
		})
	}
}

func create(t *testing.T, c *client, path string, flags int32) string {
	t.Helper()
	created, err := c.Create(path, []byte("data"), flags, open)
	require.NoError(t, err)
	return created
}

func stat(t *testing.T, c *client, path string) zk.Stat {
	t.Helper()
	found, stat, err := c.Exists(path)
	require.NoError(t, err)
	require.True(t, found, path)
	return *stat
}

func next(t *testing.T, events <-chan zk.Event) zk.EventType {
	t.Helper()
	select {
	case event := <-events:
		return event.Type
	case <-time.After(time.Minute):
		require.FailNow(t, "the watch did not fire")
		return 0
	}
}

func watchData(t *testing.T, c *client, path string) <-chan zk.Event {
	t.Helper()
	_, _, events, err := c.GetW(path)
	require.NoError(t, err)
	return events
}

func watchChildren(t *testing.T, c *client, path string) <-chan zk.Event {
	t.Helper()
	_, _, events, err := c.ChildrenW(path)
	require.NoError(t, err)
	return events
}

func watchCreation(t *testing.T, c *client, path string) <-chan zk.Event {
	t.Helper()
	_, _, events, err := c.ExistsW(path)
	require.NoError(t, err)
	return events
}

func checkSequenceNumbersAndStats(t *testing.T, a, _ *client, dir string) {
	first := create(t, a, dir+"/n-", zk.FlagEphemeralSequential)
	assert.Equal(t, dir+"/n-0000000000", first)
	node := stat(t, a, first)
	assert.Equal(t, a.SessionID(), node.EphemeralOwner)
	assert.EqualValues(t, len("data"), node.DataLength)
	assert.Equal(t, node.Czxid, stat(t, a, dir).Pzxid)

	changed, err := a.Set(first, nil, 0)
	require.NoError(t, err)
	assert.EqualValues(t, 1, changed.Version)
	assert.Greater(t, changed.Mzxid, node.Czxid)
	assert.Equal(t, node.Czxid, stat(t, a, dir).Pzxid)

	require.NoError(t, a.Delete(first, 1))
	assert.Greater(t, stat(t, a, dir).Pzxid, changed.Mzxid)
	create(t, a, dir+"/plain", zk.FlagPersistent)
	assert.Equal(t, dir+"/n-0000000002", create(t, a, dir+"/n-", zk.FlagSequence), "creates count, deletes do not")
	parent := stat(t, a, dir)
	assert.Equal(t, [2]int32{4, 2}, [2]int32{parent.Cversion, parent.NumChildren})
}

func checkFailedMultiChangesNothing(t *testing.T, a, _ *client, dir string) {
	kept := create(t, a, dir+"/kept", zk.FlagEphemeral)
	doomed := create(t, a, dir+"/doomed", zk.FlagPersistent)
	before := []zk.Stat{stat(t, a, dir), stat(t, a, kept), stat(t, a, doomed)}
	events := watchChildren(t, a, dir)
	for failing, want := range map[any]error{
		&zk.CreateRequest{Path: kept, Acl: open}:            zk.ErrNodeExists,
		&zk.CreateRequest{Path: kept + "/child", Acl: open}: zk.ErrNoChildrenForEphemerals,
		&zk.CreateRequest{Path: dir + "/no/dir", Acl: open}: zk.ErrNoNode,
		&zk.CreateRequest{Path: dir + "/🔒", Acl: open}:      zk.ErrBadArguments,
		&zk.DeleteRequest{Path: dir, Version: -1}:           zk.ErrNotEmpty,
		&zk.DeleteRequest{Path: doomed, Version: -1}:        zk.ErrNoNode,
		&zk.SetDataRequest{Path: kept, Version: 0}:          zk.ErrBadVersion,
		&zk.CheckVersionRequest{Path: kept, Version: 0}:     zk.ErrBadVersion,
		&zk.CheckVersionRequest{Path: doomed, Version: -1}:  zk.ErrNoNode,
	} {
		results, err := a.Multi(
			&zk.CreateRequest{Path: dir + "/n-", Acl: open, Flags: zk.FlagSequence},
			&zk.SetDataRequest{Path: kept, Data: []byte("changed"), Version: -1},
			&zk.DeleteRequest{Path: doomed, Version: -1},
			failing,
			&zk.CheckVersionRequest{Path: dir, Version: -1},
		)
		require.ErrorIs(t, err, want, "%+v", failing)
		require.Len(t, results, 5)
		assert.Equal(t, []zk.MultiResponse{{}, {}, {}, {Error: want}}, results[:4])
		require.EqualError(t, results[4].Error, "unknown error: -2", "a runtime inconsistency")
		after := []zk.Stat{stat(t, a, dir), stat(t, a, kept), stat(t, a, doomed)}
		assert.Equal(t, before, after)
	}
	assert.Empty(t, events)
	assert.Equal(t, dir+"/n-0000000002", create(t, a, dir+"/n-", zk.FlagSequence))
}

func checkMultiSharesOneZxid(t *testing.T, a, _ *client, dir string) {
	node := &zk.CreateRequest{Path: dir + "/sub/n-", Acl: open, Flags: zk.FlagEphemeralSequential}
	results, err := a.Multi(&zk.CreateRequest{Path: dir + "/sub", Acl: open}, node, node)
	require.NoError(t, err)
	assert.Equal(t, []zk.MultiResponse{{String: dir + "/sub"}, {String: node.Path + "0000000000"}, {String: node.Path + "0000000001"}}, results)
	assert.Equal(t, stat(t, a, dir+"/sub").Czxid, stat(t, a, results[2].String).Czxid)
}

func checkContainerInAMulti(t *testing.T, a, _ *client, dir string) {
	_, err := a.Multi(&zk.CreateRequest{Path: dir + "/box", Acl: open, Flags: zk.FlagContainer})
	require.ErrorIs(t, err, zk.ErrAPIError, "go-zookeeper cannot read the result")
	assert.Zero(t, stat(t, a, dir+"/box").EphemeralOwner)
}

func checkWatchesFire(t *testing.T, a, b *client, dir string) {
	node := dir + "/node"
	children, creation := watchChildren(t, a, dir), watchCreation(t, a, node)
	create(t, b, node, zk.FlagEphemeral)
	assert.Equal(t, zk.EventNodeChildrenChanged, next(t, children))
	assert.Equal(t, zk.EventNodeCreated, next(t, creation))

	children, data := watchChildren(t, a, dir), watchData(t, a, node)
	_, err := b.Set(node, nil, -1)
	require.NoError(t, err)
	stat(t, a, dir)
	assert.Len(t, data, 1, "a notification comes before any reply that could show the change")
	assert.Equal(t, zk.EventNodeDataChanged, next(t, data))
	assert.Empty(t, children)

	data, below := watchData(t, a, node), watchChildren(t, a, node)
	b.Close()
	assert.Equal(t, zk.EventNodeDeleted, next(t, data))
	assert.Equal(t, zk.EventNodeDeleted, next(t, below))
	assert.Equal(t, zk.EventNodeChildrenChanged, next(t, children))
}

func checkWatchesSurviveReconnecting(t *testing.T, a, b *client, dir string) {
	own := create(t, a, dir+"/own", zk.FlagEphemeral)
	changed, deleted := create(t, b, dir+"/changed", zk.FlagPersistent), create(t, b, dir+"/deleted", zk.FlagPersistent)
	watches := map[zk.EventType]<-chan zk.Event{
		zk.EventNodeDataChanged:     watchData(t, a, changed),
		zk.EventNodeDeleted:         watchData(t, a, deleted),
		zk.EventNodeCreated:         watchCreation(t, a, dir+"/new"),
		zk.EventNodeChildrenChanged: watchChildren(t, a, dir),
	}
	untouched := watchData(t, a, own)

	heal := a.cut()
	defer heal()
	_, err := b.Multi(&zk.SetDataRequest{Path: changed, Version: -1}, &zk.DeleteRequest{Path: deleted, Version: -1},
		&zk.CreateRequest{Path: dir + "/new", Acl: open})
	require.NoError(t, err)
	heal()

	for want, events := range watches {
		assert.Equal(t, want, next(t, events))
	}
	assert.Equal(t, a.SessionID(), stat(t, a, own).EphemeralOwner)
	assert.Empty(t, untouched)
	require.NoError(t, b.Delete(own, -1))
	assert.Equal(t, zk.EventNodeDeleted, next(t, untouched))
}
