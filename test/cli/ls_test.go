//go:build unix

package cli

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
	"github.com/zklock/zklock/internal/testbed/proxy"
)

func (f *fixture) listJSON(line string) (rows []map[string]any) {
	f.t.Helper()
	require.NoError(f.t, json.Unmarshal([]byte(f.start(line).exits(0).stdout.String()), &rows))
	return rows
}

func TestLsListsEveryClientsContenders(t *testing.T) {
	f := newFixture(t)
	assert.Equal(t, "[]\n", f.start("ls --json PATH").exits(0).stdout.String())

	f.holdAs("go service")
	peer := f.tree()
	for _, node := range [][2]string{
		{"_c_0a1b2c3d-0000-4000-8000-0a1b2c3d4e5f-__READ__", "curator"},
		{"0a1b2c3d000040008000a1b2c3d4e5f6__lock__", "kazoo"},
	} {
		peer.Make(f.path+"/"+node[0], node[1], zk.FlagEphemeral|zk.FlagSequence)
	}
	session := fmt.Sprintf("%#x", peer.SessionID())
	assert.Regexp(t, `^PATH +STATE +MODE +AGE +SESSION +NODE +OWNER\n`+
		f.path+` +holding +exclusive +\d+s +0x\w+ +\d+ +go service\n`+
		f.path+` +waiting +shared +\d+s +`+session+` +\d+ +curator\n`+
		f.path+` +waiting +exclusive +\d+s +`+session+` +\d+ +kazoo\n$`, f.start("ls PATH").exits(0).stdout.String())

	rows, holder := f.listJSON("ls --json PATH"), f.contenders()[0]
	require.Len(t, rows, 3)
	assert.InDelta(t, time.Since(holder.Since).Seconds(), rows[0]["age_seconds"], testbed.Patience.Seconds())
	delete(rows[0], "age_seconds")
	assert.Equal(t, map[string]any{
		"path": f.path, "node": holder.Node, "owner": "go service", "mode": "exclusive", "session": fmt.Sprintf("%#x", holder.SessionID),
		"holding": true, "revoked": false, "since": holder.Since.UTC().Format(time.RFC3339Nano),
	}, rows[0])
}

func TestLsWalksATree(t *testing.T) {
	f := newFixture(t)
	f.hold(f.client.Semaphore(f.path+"/b/deep", 3))
	f.hold(f.client.Mutex(f.path + "/a"))
	assert.Empty(t, f.listJSON("ls --json PATH"))
	assert.Regexp(t, `OWNER\n`+f.path+`/a +holding +exclusive .*\n`+f.path+`/b/deep +holding +permit:1/3 .*\n$`,
		f.start("ls -r PATH").exits(0).stdout.String())
}

func TestOwnerStaysText(t *testing.T) {
	f := newFixture(t)
	const owner = "库存 \x1b]0;title\a\r\n\t\x7f\u009b\u202e\U000e0001%s"
	f.holdAs(owner)
	table := f.start("ls PATH").exits(0).stdout.String()
	assert.True(t, strings.HasSuffix(table, `  库存 \x1b]0;title\a\r\n\t\x7f\u009b\u202e\U000e0001%s`+"\n"), "%q", table)
	assert.Regexp(t, `^[ -~库存]+\n$`, f.start("ls --json PATH").exits(0).stdout.String())
	assert.Equal(t, owner, f.listJSON("ls --json PATH")[0]["owner"])
	assert.Regexp(t, `^[ -~库存\n]+$`, f.start("break --yes PATH").exits(0).stderr.String())
}

func TestWatchPrintsEachChange(t *testing.T) {
	f := newFixture(t)
	table, lines := f.start("ls --watch PATH"), f.start("ls --watch --json -r PATH")
	table.expect(`OWNER\n\n`)
	lines.expect(`^\[\]\n`)
	held := f.holdAs("newcomer")
	table.expect(`holding .*newcomer\n`)
	lines.expect(`^\[.*newcomer.*\]\n`)
	f.start("revoke PATH").exits(0)
	table.expect(`holding,revoked`)
	require.NoError(t, held.Unlock())
	table.expect(`OWNER\n\n`)
	table.signal(os.Interrupt)
	table.exits(130)
}

func TestLsSaysWhyItIsEmpty(t *testing.T) {
	f := newFixture(t)
	f.tree().Make(f.path+"/free", "", 0)
	f.hold(f.client.Mutex(f.path + "/taken"))
	for line, note := range map[string]string{
		"ls PATH/free":      "nobody holds " + f.path + "/free\n",
		"ls -r PATH/free":   "or a lock below it",
		"ls PATH/typo":      "does not exist",
		"ls -r PATH/typo":   "does not exist",
		"revoke PATH/typo":  "does not exist",
		"ls --json PATH":    "1 lock below it",
		"break --yes PATH":  "1 lock below it",
		"ls --json -r PATH": "",
	} {
		message := f.start(line).exits(0).stderr.String()
		assert.Contains(t, message, note, line)
		assert.Equal(t, note == "", message == "", line)
	}
}

func TestLsShowsAnElection(t *testing.T) {
	f := newFixture(t)
	f.hold(f.client.Election(f.path, zklock.WithOwner("first")))
	testbed.Start(t.Context(), t, connect(t).Election(f.path, zklock.WithOwner("second")).Lock)
	f.awaitWaiter()
	f.start("ls -r PATH").exits(0).expect(`leading +election .* first\n.* waiting +election .* second\n$`)
	assert.Equal(t, "election", f.listJSON("ls --json PATH")[0]["mode"])
}

func TestLsGoesOnPastWhatItMayNotRead(t *testing.T) {
	f := newFixture(t)
	f.hold(f.client.Mutex(f.path+"/a", zklock.WithOwner("open")))
	f.tree().Make(f.path+"/b", "", 0)
	insider := connect(t, zklock.WithDigestAuth("shop", "secret"))
	f.hold(insider.Mutex(f.path + "/b"))
	f.hold(insider.Mutex(f.path + "/c"))
	f.hold(f.client.Mutex(f.path+"/d", zklock.WithOwner("open")))

	p := f.start("ls -r PATH").exits(0)
	p.expect(`/a +holding .* open\n.*/b +holding +exclusive .* \(unreadable\)\n.*/d +holding .* open\n$`)
	p.expectMessage("/b has contenders .* permission denied")
	assert.Equal(t, true, f.listJSON("ls -r --json PATH")[1]["unreadable"])
	f.start("ls -r --watch PATH").expect(`\(unreadable\)\n.*/d +holding`)
}

// proxied returns a proxy for the server, and the flag that leads through it.
func (f *fixture) proxied() (p *proxy.Proxy, flag string) {
	listener, err := net.Listen("tcp", loopback+":0")
	require.NoError(f.t, err)
	p = proxy.New(nil)
	p.Serve(listener, server.Servers())
	f.t.Cleanup(func() {
		assert.NoError(f.t, listener.Close())
		p.Close()
	})
	return p, " --servers " + listener.Addr().String() + " "
}

func TestLsOfManyLocksTakesFewRoundTrips(t *testing.T) {
	f := newFixture(t)
	const locks = 2000
	tree := f.tree()
	tree.Make(f.path, "", 0)
	testbed.Together(t, locks/100, func(batch int) error {
		var creates []any
		for i := range 100 {
			dir := fmt.Sprintf("%s/%d-%d", f.path, batch, i)
			creates = append(creates, &zk.CreateRequest{Path: dir, Acl: zk.WorldACL(zk.PermAll)},
				&zk.CreateRequest{Path: dir + "/lock-", Acl: zk.WorldACL(zk.PermAll), Flags: zk.FlagEphemeral | zk.FlagSequence})
		}
		_, err := tree.Multi(creates...)
		return err
	})

	// A reply that takes a while leaves time to send all that does not depend on it. So the longest
	// chain of requests, each sent after the reply to the one before, counts the round trips.
	p, through := f.proxied()
	p.SetLatency(100 * time.Millisecond)
	var mu sync.Mutex
	var answered int
	depth := map[int32]int{}
	p.Intercept(func(m *proxy.Message) {
		mu.Lock()
		defer mu.Unlock()
		switch {
		case m.Handshake || m.Xid <= 0:
		case m.IsRequest():
			depth[m.Xid] = answered + 1
		default:
			answered = max(answered, depth[m.Xid])
		}
	})
	require.Len(t, f.listJSON("ls -r --json"+through+"PATH"), locks)
	mu.Lock()
	defer mu.Unlock()
	assert.Less(t, answered, locks/20)
	t.Log(answered, "round trips")
}

func TestWatchIsToldOfChanges(t *testing.T) {
	f := newFixture(t)
	held := f.holdAs("first")
	p, through := f.proxied()
	var reads atomic.Int64
	p.Intercept(func(m *proxy.Message) {
		if m.Lists(f.path) {
			reads.Add(1)
		}
	})
	ls := f.start("ls --watch --session-timeout 8" + through + "PATH")
	ls.expect("first\n")
	before, beats := reads.Load(), p.Counts().Heartbeats
	testbed.Await(t, "some heartbeats", func() bool { return p.Counts().Heartbeats > beats+3 })
	assert.Equal(t, before, reads.Load(), "it polls")

	p.Cut()
	ls.expectMessage("may be out of date")
	require.NoError(t, p.EndSessions(t.Context()))
	require.NoError(t, held.Unlock())
	f.holdAs("second")
	p.Heal()
	ls.expect("second\n")
	ls.expectMessage("connected again")
}
