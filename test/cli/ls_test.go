//go:build unix

package cli

import (
	"encoding/json"
	"io"
	"log"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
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
	peer, _, err := zk.Connect([]string{server.Servers()}, 30*time.Second, zk.WithLogger(log.New(io.Discard, "", 0)))
	require.NoError(t, err)
	defer peer.Close()
	for _, node := range [][2]string{
		{"_c_0a1b2c3d-0000-4000-8000-0a1b2c3d4e5f-__READ__", "curator"},
		{"0a1b2c3d000040008000a1b2c3d4e5f6__lock__", "kazoo"},
	} {
		_, err := peer.Create(f.path+"/"+node[0], []byte(node[1]), zk.FlagEphemeral|zk.FlagSequence, zk.WorldACL(zk.PermAll))
		require.NoError(t, err)
	}
	assert.Regexp(t, `^PATH +STATE +MODE +AGE +OWNER\n`+
		f.path+` +holding +exclusive +\d+s +go service\n`+
		f.path+` +waiting +shared +\d+s +curator\n`+
		f.path+` +waiting +exclusive +\d+s +kazoo\n$`, f.start("ls PATH").exits(0).stdout.String())

	rows, holder := f.listJSON("ls --json PATH"), f.contenders()[0]
	require.Len(t, rows, 3)
	assert.InDelta(t, time.Since(holder.Since).Seconds(), rows[0]["age_seconds"], patience.Seconds())
	delete(rows[0], "age_seconds")
	assert.Equal(t, map[string]any{
		"path": f.path, "node": holder.Node, "owner": "go service", "mode": "exclusive",
		"holding": true, "revoked": false, "since": holder.Since.UTC().Format(time.RFC3339Nano),
	}, rows[0])
}

func TestLsWalksATree(t *testing.T) {
	f := newFixture(t)
	f.hold(f.client.Semaphore(f.path+"/b/deep", 3))
	f.hold(f.client.Mutex(f.path + "/a"))
	assert.Empty(t, f.listJSON("ls --json PATH"))
	assert.Regexp(t, `OWNER\n`+f.path+`/a +holding +exclusive .*\n`+f.path+`/b/deep +holding +permit .*\n$`,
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

func TestBytesThatAreNotTextAreEscaped(t *testing.T) {
	assert.Equal(t, `a\x9b\xff"`+"\ufffd", printable("a\x9b\xff\"\ufffd"))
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
