package sasl

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
	"github.com/zklock/zklock/zklockkrb5"
	"github.com/zklock/zklock/zklocktest"
)

func admit(scheme string, ids ...string) zklock.Option {
	var acl []zklock.ACL
	for _, id := range ids {
		acl = append(acl, zklock.ACL{Scheme: scheme, ID: id, Perms: zklock.PermAll})
	}
	return zklock.WithACL(acl...)
}

// requireShared requires that the clients take turns at one lock.
func requireShared(t *testing.T, first, second *zklock.Client) {
	t.Helper()
	path := testbed.NewPath() + "/shared"
	for range 2 {
		hold := testbed.Lock(t, first.Mutex(path))
		_, err := second.Mutex(path).TryLock(t.Context())
		require.ErrorIs(t, err, zklock.ErrLocked)
		waiter := testbed.Start(t.Context(), t, second.Mutex(path).Lock)
		require.NoError(t, hold.Unlock())
		waiter.Pass()
		first, second = second, first
	}
}

// requireClosed requires that a lock of the owner is out of the stranger's reach.
func requireClosed(t *testing.T, owner, stranger *zklock.Client) {
	t.Helper()
	path := testbed.NewPath()
	hold := testbed.Lock(t, owner.Mutex(path))
	testbed.Eventually(t, func() error { return stranger.Ping(t.Context()) }) // its server has seen the lock
	_, err := stranger.Mutex(path).TryLock(t.Context())
	require.ErrorIs(t, err, zklock.ErrPermission)
	_, err = stranger.Contenders(t.Context(), path)
	require.ErrorIs(t, err, zklock.ErrPermission)
	require.NoError(t, hold.Unlock())
}

func TestPrincipalsShareALockOnlyThroughAnACL(t *testing.T) {
	eachMechanism(t, func(t *testing.T, m *mechanism) {
		shop, billing := m.as(t, "shop"), m.as(t, "billing")
		requireClosed(t, m.connect(t, shop), m.connect(t, billing))
		both := admit("sasl", m.id("shop"), m.id("billing"))
		requireShared(t, m.connect(t, shop, both), m.connect(t, billing, both))
	})
}

func TestHostsOfOneServiceAreStrangersUnlessTheServerStripsTheHost(t *testing.T) {
	t.Parallel()
	app1 := withKerberos(t, zklockkrb5.Config{Keytab: keytab(t, "shop/app1")})
	app2 := withKerberos(t, zklockkrb5.Config{Keytab: keytab(t, "shop/app2")})
	requireClosed(t, kerberos.connect(t, app1), kerberos.connect(t, app2))
	both := admit("sasl", kerberos.id("shop/app1"), kerberos.id("shop/app2"))
	requireShared(t, kerberos.connect(t, app1, both), kerberos.connect(t, app2, both))

	stripping := testbed.Real(zklocktest.Start(t, kerberos.offer(), zklocktest.WithConfig("kerberos.removeHostFromPrincipal", "true")).Servers())
	requireShared(t, stripping.Connect(t, app1), stripping.Connect(t, app2))
}

func TestCertificatesShareALockThroughAnACL(t *testing.T) {
	t.Parallel()
	certificates, trusted := map[string]tls.Certificate{}, ""
	for _, name := range []string{"shop", "billing", "guest"} {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		require.NoError(t, err)
		template := &x509.Certificate{
			Subject:   pkix.Name{CommonName: name, Organization: []string{"Example"}},
			NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		}
		der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
		require.NoError(t, err)
		certificates[name] = tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}
		trusted += string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	}
	e := zklocktest.Start(t, zklocktest.WithBackend(zklocktest.Local), // a container could not read the trust store
		zklocktest.WithMutualTLS(), zklocktest.WithConfig("ssl.trustStore.location", writeFile(t, trusted)),
		digest.offer(), zklocktest.WithSASLDigest("billing", passwords["billing"]), zklocktest.WithOptionalSASL())
	as := func(name string, opts ...zklock.Option) *zklock.Client {
		config := e.TLS().Config.Clone()
		config.Certificates = []tls.Certificate{certificates[name]}
		return testbed.Real(e.TLS().Servers).Connect(t, append(opts, zklock.WithTLS(config))...)
	}

	requireShared(t, as("shop"), as("guest")) // a certificate alone closes nothing
	requireClosed(t, as("shop", admit("auth", "")), as("billing"))
	both := admit("x509", "CN=shop,O=Example", "CN=billing,O=Example")
	requireShared(t, as("shop", both), as("billing", both))
	requireClosed(t, as("shop", both), as("guest", both))
	// The default ACL of a SASL client admits its certificate too.
	requireShared(t, as("guest", digest.as(t, "shop")), as("guest", digest.as(t, "billing")))
}
