package zkconn

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPastedConnectStringsGiveTheCleanResult(t *testing.T) {
	for clean, pasted := range map[string][]string{
		"zk1:2181,zk2:2181": {
			"zk1,zk2", " zk1:2181 , zk2:2181 ", "zk1:2181,zk2:2181,", "zk1:2181,\r\n  zk2:2181\n", "zk1 zk2",
			"zk://zk1:2181,zk2:2181", "ZK://zk1,zk://zk2", "zookeeper://zk1,zk2/", `"zk1,zk2"`, "zk1,zk2,zk1:2181", "zk1,\u00a0zk2",
		},
		"zk1:2181,zk2:2182/a/b":                 {"zk1,zk2:2182/a/b/", "zk://zk1, zk2:2182/a/b\n", "zk1,zk2:2182/a/b,", "zk1,zk2:2182 /a/b"},
		"[::1]:2181,[fe80::1%eth0]:2182":        {"::1,[fe80::1%eth0]:2182", "[::1], [fe80::1%eth0]:2182"},
		"[2001:db8::1:2]:2181,127.0.0.1:2181":   {"2001:db8::1:2,127.0.0.1"},
		"zk-0.zk_hs.ns.svc.cluster.local.:2181": {"zk-0.zk_hs.ns.svc.cluster.local."},
	} {
		for _, text := range append(pasted, clean) {
			servers, chroot, err := ParseServers(text)
			require.NoError(t, err, "%q", text)
			assert.Equal(t, clean, strings.Join(servers, ",")+chroot, "%q", text)
		}
	}
}

func TestBadConnectStringsNameTheCause(t *testing.T) {
	for text, cause := range map[string]string{
		"": "no server", " ,\n": "no server", "/shop": "no server",
		"zk1:": "port", "zk1:0": "port", "zk1:65536": "port", "zk1:http": "port",
		":2181": "host name", "zk1:2181;zk2:2181": "commas", "zk1:2888:3888": "host name", "zk1: 2181": "port",
		"zk1,2181": "host name", "${ZK_HOSTS}": "host name", "[::1:2181": "host name", "10.0.0.256": "host name",
		"::1:2181": "ambiguous", "http://zk1": "scheme", "zk1/kafka,zk2/kafka": "once, after the last server",
		"zk1/a//b": "doubled slash", "zk1/..": "relative", "zk://app:hunter2@zk1": "WithDigestAuth",
		"zk:2181/shop;zk:2181/shop": "another tool", "zk/shop?timeout=5": "another tool", "zk/shop#x": "another tool",
		"zk/shop|zk2/shop": "another tool", "zk/shop:2181": "another tool", "zk/${ENV}": "another tool", "zk:2181:/hbase": "host name",
	} {
		_, _, err := ParseServers(text)
		require.ErrorContains(t, err, cause, "%q", text)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
