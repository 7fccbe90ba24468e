package connect

import (
	"context"
	"fmt"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
)

// routeOnly leads the given addresses to the test's server, and others nowhere.
func routeOnly(t *testing.T, known ...string) zklock.Option {
	return zklock.WithDialer(func(ctx context.Context, network, to string) (net.Conn, error) {
		if !slices.Contains(known, to) {
			t.Errorf("dialled %q, not one of %q", to, known)
			return nil, net.ErrClosed
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	})
}

func TestPastedConnectStrings(t *testing.T) {
	needServer(t)
	direct := connect(t, address)
	two := []string{"zk1.test:2181", "zk2.test:2181"}
	for _, tt := range []struct {
		text    string
		servers []string
		chroot  string
	}{
		{"zk1.test:2181,zk2.test:2181", two, ""},
		{" zk1.test:2181 , zk2.test:2181 ", two, ""},
		{"zk1.test:2181,zk2.test:2181,", two, ""},
		{"zk1.test:2181,\r\nzk2.test:2181\n", two, ""},
		{`"zk1.test:2181,zk2.test:2181"`, two, ""},
		{"zk1.test,zk2.test", two, ""},
		{"zk://zk1.test:2181,zk2.test:2181", two, ""},
		{"zk1.test:2181,zk2.test:2181/", two, ""},
		{"[::1]:2182", []string{"[::1]:2182"}, ""},
		{"[::1]", []string{"[::1]:2181"}, ""},
		{"zk1.test:2181,zk2.test:2181/kafka", two, "/kafka"},
		{"zk://zk1.test, zk2.test/apps/shop/\n", two, "/apps/shop"},
	} {
		t.Run(tt.text, func(t *testing.T) {
			path := testbed.NewPath()
			held := testbed.Lock(t, connect(t, tt.text, routeOnly(t, tt.servers...)).Mutex(path))
			_, err := direct.Mutex(tt.chroot + path).TryLock(t.Context())
			require.ErrorIs(t, err, zklock.ErrLocked)
			require.NoError(t, held.Unlock())
		})
	}
}

func TestBadConnectStringsNameTheCause(t *testing.T) {
	t.Parallel()
	for text, cause := range map[string]string{
		",":                         "no server",
		"zk1.test:http":             "port",
		"zk1.test:99999":            "port",
		"https://zk1.test:2181":     "scheme",
		"zk1.test/a,zk2.test/a":     "chroot",
		"zk1.test/a//b":             "chroot",
		"zk1.test:2181;zk2.test:21": "commas",
		"shop:hunter2@zk1.test":     "WithDigestAuth",
	} {
		err := connectError(t, testbed.Patience, text, routeOnly(t))
		require.ErrorContains(t, err, cause)
		require.NotErrorIs(t, err, zklock.ErrUnavailable)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestChroot(t *testing.T) {
	needServer(t)
	direct := connect(t, address)
	testbed.Each(t, testbed.LockTypes, func(t *testing.T, l testbed.LockType) {
		chroot, path := testbed.NewPath()+"/shop", testbed.NewPath()
		inside := connect(t, address+chroot)
		held := testbed.Lock(t, l.New(inside, path))

		_, err := l.Rival(direct, chroot+path).TryLock(t.Context())
		require.ErrorIs(t, err, zklock.ErrLocked)
		require.NoError(t, testbed.Lock(t, l.Rival(direct, path)).Unlock())

		locks, err := inside.Locks(t.Context(), "/")
		require.NoError(t, err)
		assert.Equal(t, l.Paths(path), locks)
		contenders, err := inside.Contenders(t.Context(), path)
		require.NoError(t, err)
		assert.Len(t, contenders, 1)

		require.NoError(t, inside.Revoke(t.Context(), path))
		testbed.Receive(t, held.Revoked(), "the revocation")
		require.NoError(t, inside.Break(t.Context(), path))
		testbed.Receive(t, held.Context().Done(), "the loss")
		require.ErrorIs(t, held.Unlock(), zklock.ErrLost)
	})
}

func TestChrootMadeByAnOperatorOutlivesTheClient(t *testing.T) {
	needServer(t)
	chroot := testbed.NewPath()
	require.NoError(t, server.Create(chroot, nil))

	client := connect(t, address+chroot)
	require.NoError(t, testbed.Lock(t, client.Mutex("/locks/stock")).Unlock())
	require.NoError(t, client.Close())

	children, _, err := testbed.Real(address).Tree(t).Children(chroot)
	require.NoError(t, err)
	assert.Empty(t, children)
}

func TestConnectGivesEachServersReason(t *testing.T) {
	needServer(t)
	silent, refusing := deadAddresses(t)
	servers := fmt.Sprintf("%s,%s,%s,unknown.test:2181", silent, refusing, secureAt("127.0.0.1"))

	requireRefusal(t, fmt.Sprintf(`\n%s: .*timeout.*\n%s: .*refused\n%s: .*certificate.*\nunknown.test:2181: .*no such host`,
		silent, refusing, secureAt("127.0.0.1")), servers, zklock.WithTLS(trustingNobody()))
}

func TestConnectWithoutADeadlineGivesUp(t *testing.T) {
	t.Parallel()
	_, refusing := deadAddresses(t)
	_, err := zklock.Connect(t.Context(), refusing, zklock.WithSessionTimeout(time.Second))
	require.ErrorIs(t, err, zklock.ErrUnavailable)
	require.ErrorContains(t, err, "refused")
}
