package edge

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
)

func TestAnotherToolsAddressNeverBecomesAChroot(t *testing.T) {
	t.Parallel()
	for _, written := range []string{
		"HOST/shop;HOST/shop",
		"HOST/shop;zk2/shop",
		"HOST/shop;",
		"HOST/shop|HOST/shop",
		"HOST/shop,HOST/shop",
		"HOST/shop HOST/shop",
		"HOST/shop，HOST/shop",
		"HOST/shop；HOST/shop",
		"HOST/shop、HOST/shop",
		"HOST/HOST/shop",
		"HOST/shop:2181",
		"HOST:/shop",
		"HOST/shop?timeout=5000",
		"zookeeper://HOST/shop?backup=zk2:2181",
		"HOST/shop&timeout=5000",
		"HOST/shop#primary",
		"HOST/shop;serviceDiscoveryMode=zooKeeper",
		"[HOST/shop]",
		`["HOST/shop"]`,
		`HOST/shop"]`,
		"HOST/shop}",
		`HOST/shop\n`,
		"HOST/${CHROOT}",
	} {
		t.Run(written, func(t *testing.T) {
			onReal(t, func(e *testbed.Env) {
				server := dialing(e.Server, strings.NewReplacer("HOST", "zk:2181", "/shop", e.Root).Replace(written), func() string { return e.Server.Address })
				c, err := zklock.Connect(e.Ctx, server.Address, zklock.WithDialer(server.Dial))
				if err != nil {
					e.ErrorContains(err, "connect string")
					e.Regexp(`chroot|server`, err.Error())
					return
				}
				defer c.Close()
				hold := e.Lock(c.Mutex("/lock"))
				e.NotEmpty(e.Tree.Ephemerals(e.Path), "it locks another path than a client with the plain chroot")
				e.NoError(hold.Unlock())
			})
		})
	}
}

func TestOrdinaryChrootsAreAccepted(t *testing.T) {
	onReal(t, func(e *testbed.Env) {
		for _, chroot := range []string{"/shop", "/kafka-2.8_prod/eu", "/库存", "/v1.2/2181"} {
			c := testbed.Real(e.Server.Address + e.Root + chroot).Connect(e.T)
			e.Lock(c.Mutex("/lock"))
			e.Len(e.Tree.Ephemerals(e.Root+chroot+"/lock"), 1)
		}
	})
}

func TestDigestPasswordMustBeASCIIAndNotEmpty(t *testing.T) {
	onReal(t, func(e *testbed.Env) {
		link, server := e.Server.Proxy(e.T)
		for password, cause := range map[string]string{"": "empty", "pässwört": "ASCII", "密码密码": "ASCII", "secret\xff": "ASCII"} {
			_, err := zklock.Connect(e.Ctx, server.Address, zklock.WithDialer(server.Dial), zklock.WithDigestAuth("shop", password))
			e.ErrorContains(err, cause)
			e.ErrorContains(err, "password")
			if password != "" {
				e.NotContains(err.Error(), password)
			}
		}
		e.Zero(link.Counts().Connections)

		c := server.Connect(e.T, zklock.WithDigestAuth("shop", `a b:"c"~?`))
		e.NoError(testbed.Pass(e.Ctx, c.Mutex(testbed.NewPath())))
	})
}

// That is what `defer hold.Unlock()` comes to when it stands before the check of Lock's error.
func TestUnlockOfANilHoldIsAnError(t *testing.T) {
	var hold *zklock.Hold
	require.NotPanics(t, func() { assert.ErrorContains(t, hold.Unlock(), "nil") })
}
