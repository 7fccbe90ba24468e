package protocol

// Each check here runs on a real ZooKeeper too, which is what shows that its expectations are right.

import (
	"net"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock/internal/testbed"
	"github.com/zklock/zklock/internal/testbed/proxy"
	"github.com/zklock/zklock/internal/wire"
	"github.com/zklock/zklock/zklockfake"
	"github.com/zklock/zklock/zklocktest"
)

var open = zk.WorldACL(zk.PermAll)

// A client is a plain session behind a proxy of its own.
type client struct {
	testbed.Tree
	link   *proxy.Proxy
	server testbed.Server
}

func TestProtocol(t *testing.T) {
	t.Run("fake", func(t *testing.T) { checkProtocol(t, testbed.InMemory(zklockfake.New(t).Dial)) })
	t.Run("real", func(t *testing.T) { checkProtocol(t, testbed.Real(zklocktest.Start(t).Servers())) })
}

// checkProtocol gives each check two clients and an empty directory.
func checkProtocol(t *testing.T, server testbed.Server) {
	connect := func(t *testing.T) *client {
		link, through := server.Proxy(t)
		return &client{through.Tree(t), link, server}
	}
	for name, check := range map[string]func(t *testing.T, a, b *client, dir string){
		"SequenceNumbersAndStats":           checkSequenceNumbersAndStats,
		"FailedMultiChangesNothing":         checkFailedMultiChangesNothing,
		"MultiSharesOneZxid":                checkMultiSharesOneZxid,
		"ContainerInAMulti":                 checkContainerInAMulti,
		"WatchesFire":                       checkWatchesFire,
		"WatchesSurviveReconnecting":        checkWatchesSurviveReconnecting,
		"PlainListing":                      checkPlainListing,
		"RemoveWatches":                     checkRemoveWatches,
		"MultiRead":                         checkMultiRead,
		"DirectoryMadeAndRemovedInOneMulti": checkDirectoryMadeAndRemovedInOneMulti,
	} {
		t.Run(name, func(t *testing.T) {
			a := connect(t)
			check(t, a, connect(t), a.Make("/"+name, "data", zk.FlagPersistent))
		})
	}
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
	return testbed.Receive(t, events, "the watch").Type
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
	first := a.Make(dir+"/n-", "data", zk.FlagEphemeralSequential)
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
	a.Make(dir+"/plain", "data", zk.FlagPersistent)
	assert.Equal(t, dir+"/n-0000000002", a.Make(dir+"/n-", "data", zk.FlagSequence), "creates count, deletes do not")
	parent := stat(t, a, dir)
	assert.Equal(t, [2]int32{4, 2}, [2]int32{parent.Cversion, parent.NumChildren})
}

func checkFailedMultiChangesNothing(t *testing.T, a, _ *client, dir string) {
	kept := a.Make(dir+"/kept", "data", zk.FlagEphemeral)
	doomed := a.Make(dir+"/doomed", "data", zk.FlagPersistent)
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
	assert.Equal(t, dir+"/n-0000000002", a.Make(dir+"/n-", "data", zk.FlagSequence))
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
	b.Make(node, "data", zk.FlagEphemeral)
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
	own := a.Make(dir+"/own", "data", zk.FlagEphemeral)
	changed, deleted := b.Make(dir+"/changed", "data", zk.FlagPersistent), b.Make(dir+"/deleted", "data", zk.FlagPersistent)
	watches := map[zk.EventType]<-chan zk.Event{
		zk.EventNodeDataChanged:     watchData(t, a, changed),
		zk.EventNodeDeleted:         watchData(t, a, deleted),
		zk.EventNodeCreated:         watchCreation(t, a, dir+"/new"),
		zk.EventNodeChildrenChanged: watchChildren(t, a, dir),
	}
	untouched := watchData(t, a, own)

	a.link.Cut()
	_, err := b.Multi(&zk.SetDataRequest{Path: changed, Version: -1}, &zk.DeleteRequest{Path: deleted, Version: -1},
		&zk.CreateRequest{Path: dir + "/new", Acl: open})
	require.NoError(t, err)
	a.link.Heal()

	for want, events := range watches {
		assert.Equal(t, want, next(t, events))
	}
	assert.Equal(t, a.SessionID(), stat(t, a, own).EphemeralOwner)
	assert.Empty(t, untouched)
	require.NoError(t, b.Delete(own, -1))
	assert.Equal(t, zk.EventNodeDeleted, next(t, untouched))
}

func checkDirectoryMadeAndRemovedInOneMulti(t *testing.T, a, _ *client, dir string) {
	gate := dir + "/gate"
	probe := []any{&zk.CreateRequest{Path: gate, Acl: open}, &zk.DeleteRequest{Path: gate, Version: -1}, &zk.CheckVersionRequest{Path: "/", Version: -1}}
	_, err := a.Multi(probe...)
	require.NoError(t, err)
	assert.False(t, a.Has(gate))
	a.Make(gate, "", zk.FlagPersistent)
	_, err = a.Multi(probe...)
	require.ErrorIs(t, err, zk.ErrNodeExists)
}

// A rawSession sends the requests that go-zookeeper has no method for.
type rawSession struct {
	t    *testing.T
	conn net.Conn
}

func (c *client) raw(t *testing.T) rawSession {
	conn, err := c.server.Dial(t.Context(), "tcp", c.server.Address)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(testbed.Patience)))
	s := rawSession{t, conn}
	s.ask(wire.Record{}.Hello(wire.Hello{TimeoutMillis: 30_000, Password: make([]byte, 16)}))
	return s
}

func (s rawSession) ask(request wire.Record) *wire.Decoder {
	_, err := s.conn.Write(wire.AppendFrame(nil, request))
	require.NoError(s.t, err)
	return s.next()
}

func (s rawSession) next() *wire.Decoder {
	frame, err := wire.ReadFrame(s.conn, wire.MaxRequestBytes)
	require.NoError(s.t, err)
	return &wire.Decoder{Rest: frame}
}

func request(code wire.Opcode) wire.Record { return wire.Record{}.Int32(1).Int32(int32(code)) }

func checkPlainListing(t *testing.T, a, _ *client, dir string) {
	s, child := a.raw(t), a.Make(dir+"/child", "", zk.FlagPersistent)
	reply := s.ask(request(wire.OpGetChildren).Op(wire.Op{Code: wire.OpGetChildren, Path: dir, Watch: true}))
	header := reply.Header()
	assert.Equal(t, wire.Header{Xid: 1, Zxid: stat(t, a, child).Czxid}, header, "tokens come from this zxid")
	assert.Equal(t, []string{"child"}, reply.Texts())
	assert.Empty(t, reply.Rest)

	a.Remove(child)
	event := s.next()
	assert.EqualValues(t, wire.XidEvent, event.Header().Xid)
	assert.Equal(t, wire.Event{Kind: wire.ChildrenChanged, Path: dir}, event.Event())
}

func checkMultiRead(t *testing.T, a, _ *client, dir string) {
	s, child := a.raw(t), a.Make(dir+"/child", "data", zk.FlagPersistent)
	reads := request(wire.OpMultiRead)
	for _, op := range []wire.Op{
		{Code: wire.OpGetChildren, Path: dir}, {Code: wire.OpGetData, Path: dir + "/missing"}, {Code: wire.OpGetData, Path: child, Watch: true},
	} {
		reads = reads.MultiHeader(op.Code, -1).Op(op)
	}
	reply := s.ask(reads.MultiEnd())
	header := reply.Header()
	var results []wire.Result
	for code, more := reply.MultiHeader(); more; code, more = reply.MultiHeader() {
		results = append(results, reply.Result(code))
	}
	require.Len(t, results, 3)
	assert.Equal(t, wire.Header{Xid: 1, Zxid: results[2].Stat.Czxid}, header)
	assert.Equal(t, []wire.Result{{Names: []string{"child"}}, {Status: wire.NoNode}}, results[:2], "each read fails by itself")
	assert.Equal(t, "data", results[2].Text)

	a.Remove(child)
	assert.EqualValues(t, 1, s.ask(request(wire.OpSync).Text("/")).Header().Xid, "a multiRead sets no watch")
}

func checkRemoveWatches(t *testing.T, a, _ *client, dir string) {
	s := a.raw(t)
	do := func(op wire.Op) wire.Header { return s.ask(request(op.Code).Op(op)).Header() }
	for code, flag := range map[wire.Opcode]int32{wire.OpGetData: wire.FlagDataWatch, wire.OpGetChildren: wire.FlagChildWatch} {
		remove := wire.Op{Code: wire.OpRemoveWatches, Path: dir, Flags: flag}
		require.Equal(t, wire.OK, do(wire.Op{Code: code, Path: dir, Watch: true}).Status)
		assert.Equal(t, wire.OK, do(remove).Status)
		assert.Equal(t, wire.NoWatcher, do(remove).Status)
	}
	a.Remove(dir)
	assert.EqualValues(t, 1, do(wire.Op{Code: wire.OpSync, Path: "/"}).Xid, "a removed watch has fired")
}
