package sasl

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
	"github.com/zklock/zklock/zklockkrb5"
	"github.com/zklock/zklock/zklocktest"
)

// newPrincipal returns a name that no other test uses.
func newPrincipal() string { return "user-" + rand.Text() }

func cache(t *testing.T, principal string) string {
	t.Helper()
	path, err := kdc.Cache(principal, time.Hour)
	require.NoError(t, err)
	return path
}

// confWith returns a krb5.conf whose settings override the KDC's own.
func confWith(t *testing.T, settings string) string {
	return writeFile(t, settings+"\ninclude "+kdc.Krb5Conf())
}

// confFor returns a krb5.conf with these KDCs.
func confFor(t *testing.T, addrs ...string) string {
	return writeFile(t, fmt.Sprintf("[libdefaults]\ndns_lookup_kdc = false\n[realms]\n%s = {\nkdc = %s\n}\n", zklocktest.Realm, strings.Join(addrs, "\nkdc = ")))
}

// requireIdentity requires that the servers take a client with config for principal.
func requireIdentity(t *testing.T, principal string, config zklockkrb5.Config) {
	t.Helper()
	passes(t, kerberos.connect(t, withKerberos(t, config), admit("sasl", principal)))
}

func TestTheUsualVariables(t *testing.T) {
	shop, billing := kerberos.id("shop"), kerberos.id("billing")
	shopCache := cache(t, "shop")
	collection := t.TempDir()
	require.NoError(t, os.Symlink(shopCache, filepath.Join(collection, "tkt1")))
	require.NoError(t, os.WriteFile(filepath.Join(collection, "primary"), []byte("tkt1\n"), 0o600))

	t.Setenv("KRB5CCNAME", "")
	t.Setenv("KRB5_CONFIG", confWith(t, "[libdefaults]\ndefault_ccache_name = DIR:"+collection))
	requireIdentity(t, shop, zklockkrb5.Config{})
	t.Setenv("KRB5CCNAME", "FILE:"+cache(t, "billing"))
	requireIdentity(t, billing, zklockkrb5.Config{})
	t.Setenv("KRB5_CLIENT_KTNAME", keytab(t, "shop/app1"))
	requireIdentity(t, kerberos.id("shop/app1"), zklockkrb5.Config{})
	requireIdentity(t, shop, zklockkrb5.Config{Cache: shopCache})
	requireIdentity(t, billing, zklockkrb5.Config{Keytab: keytab(t, "billing")})

	_, err := zklockkrb5.New(zklockkrb5.Config{Cache: shopCache, Principal: "billing"})
	require.ErrorIs(t, err, zklock.ErrPermission)
	assert.ErrorContains(t, err, "is for "+shop)
}

func TestTheFilesThatDistributionsShip(t *testing.T) {
	t.Chdir("../../internal/krb5conf") // where the includes start from
	for _, name := range []string{"debian.conf", "redhat.conf"} {
		list := "testdata/" + name + string(os.PathListSeparator) + kdc.Krb5Conf()
		requireIdentity(t, kerberos.id("shop"), zklockkrb5.Config{Keytab: keytab(t, "shop"), Krb5Conf: list})
	}
}

func TestEachKindOfKey(t *testing.T) {
	for _, cipher := range []string{"aes256-cts", "aes128-cts", "aes256-sha2", "aes128-sha2"} {
		t.Run(cipher, func(t *testing.T) {
			conf := confWith(t, "[libdefaults]\npermitted_enctypes = "+cipher)
			requireIdentity(t, kerberos.id("shop"), zklockkrb5.Config{Keytab: keytab(t, "shop"), Krb5Conf: conf})
		})
	}
}

func TestAPrincipalOfATrustedRealm(t *testing.T) {
	guest := "guest@" + otherRealm
	requireIdentity(t, guest, zklockkrb5.Config{Keytab: keytab(t, guest), Service: "zookeeper@" + zklocktest.Realm})
	conf := confWith(t, "[domain_realm]\n127.0.0.1 = "+zklocktest.Realm)
	requireIdentity(t, guest, zklockkrb5.Config{Cache: cache(t, guest), Krb5Conf: conf})
}

func TestTheServicesName(t *testing.T) {
	t.Parallel()
	jaas := fmt.Sprintf(`Server { com.sun.security.auth.module.Krb5LoginModule required isInitiator=false
		storeKey=true useKeyTab=true keyTab=%q principal="zookeeper/localhost"; };`, keytab(t, "zookeeper/localhost"))
	named := zklocktest.Start(t, kerberos.offer(), zklocktest.WithBackend(zklocktest.Local), // a container could not read these files
		zklocktest.WithJVMFlags("-XX:TieredStopAtLevel=1", "-Djava.security.auth.login.config="+writeFile(t, jaas)))
	const forward, reverse = "dns_canonicalize_hostname = fallback", "dns_canonicalize_hostname = true\nrdns = true"
	shop := keytab(t, "shop")
	for _, c := range []struct {
		host, service, settings string
		found                   bool
	}{
		{"LocalHost", "", "", true},
		{"localhost", "zookeeper/_HOST@" + zklocktest.Realm, "", true},
		{plainHost, "zookeeper/localhost", "", true},
		{aliasHost, "", "", false},
		{aliasHost, "", forward, true},
		{plainHost, "", forward, false},
		{plainHost, "", reverse, true},
	} {
		option := withKerberos(t, zklockkrb5.Config{Keytab: shop, Service: c.service, Krb5Conf: confWith(t, "[libdefaults]\n"+c.settings)})
		servers := strings.ReplaceAll(named.Servers(), "127.0.0.1", c.host)
		if c.found {
			passes(t, testbed.Real(servers).Connect(t, option))
			continue
		}
		_, err := zklock.Connect(t.Context(), servers, option)
		require.ErrorIs(t, err, zklock.ErrPermission, c)
		require.ErrorContains(t, err, "zookeeper/"+c.host)
	}
}

func TestAKDCThatIsNotListed(t *testing.T) {
	shop := keytab(t, "shop")
	requireIdentity(t, kerberos.id("shop"), zklockkrb5.Config{Keytab: shop, Krb5Conf: writeFile(t, "")}) // found in DNS
	requireRefusal(t, kerberos.ensemble, "lists no KDC for the realm "+zklocktest.Realm,
		withKerberos(t, zklockkrb5.Config{Keytab: shop, Krb5Conf: writeFile(t, "[libdefaults]\ndns_lookup_kdc = false")}))
}

func TestACacheThatIsCutShortIsAnError(t *testing.T) {
	whole, err := os.ReadFile(cache(t, "shop"))
	require.NoError(t, err)
	path := writeFile(t, "")
	for size := range whole {
		require.NoError(t, os.WriteFile(path, whole[:size], 0o600))
		_, err := zklockkrb5.New(zklockkrb5.Config{Cache: path})
		require.ErrorIs(t, err, zklock.ErrPermission, size)
	}
}
