//go:build unix

package cli

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock/zklocktest"
)

// withOwnServer returns a fixture without a client, for a test that starts a server of its own.
func withOwnServer(t *testing.T) *fixture {
	t.Helper()
	parallel(t)
	return &fixture{t: t, path: "/lock"}
}

func TestSASLDigest(t *testing.T) {
	f := withOwnServer(t)
	const password = "sésame ouvre-toi"
	ensemble := zklocktest.Start(t, zklocktest.WithSASLDigest("shop", password))
	servers := "ZKLOCK_SERVERS=" + ensemble.Servers()
	as := func(password string) []string {
		return []string{servers, "ZKLOCK_SASL=DIGEST-MD5", "ZKLOCK_USER=shop", "ZKLOCK_PASSWORD=" + password}
	}

	holder := f.startWith(as(password), "run --owner insider PATH sh -c", "env; echo in; read line")
	holder.expect(`(?m)^in$`)
	assert.NotContains(t, holder.stdout.String(), "ouvre")
	f.startWith(as(password), "run -n PATH true").exits(1)
	f.startWith([]string{servers}, "ls PATH --sasl digest-md5 --user shop --password-file", writeFile(t, "\ufeff"+password+"\r\n")).
		exits(0).expect("insider")

	assert.NotContains(t, f.startWith(as("hunter2"), "run -n -E 0 PATH true").exits(77).stderr.String(), "hunter2")
	f.startWith([]string{servers}, "ls PATH").exits(77).expectMessage("--sasl")
	holder.send("\n")
	holder.exits(0)
}

func TestKerberos(t *testing.T) {
	f := withOwnServer(t)
	kdc := zklocktest.StartKDC(t)
	ensemble := zklocktest.Start(t, zklocktest.WithKerberos(kdc), zklocktest.WithTLS())
	keytab, err := kdc.Keytab("shop")
	require.NoError(t, err)
	cache, err := kdc.Cache("shop", time.Hour)
	require.NoError(t, err)
	base := []string{"ZKLOCK_SERVERS=" + ensemble.Servers(), "KRB5_CONFIG=" + kdc.Krb5Conf(), "KRB5CCNAME=" + t.TempDir() + "/none"}
	with := func(env ...string) []string { return slices.Concat(base, env) }

	holder := f.startWith(base, "run --owner insider --keytab", keytab, f.path, "sh", "-c", "echo in; read line")
	holder.expect("in")
	for _, env := range [][]string{
		{"ZKLOCK_SASL=kerberos", "KRB5CCNAME=" + cache},
		{"ZKLOCK_SASL=GSSAPI", "KRB5_CLIENT_KTNAME=" + keytab},
		{"ZKLOCK_KEYTAB=" + keytab, "ZKLOCK_PRINCIPAL=shop@" + zklocktest.Realm},
		{
			"ZKLOCK_KEYTAB=" + keytab, "ZKLOCK_SERVICE_PRINCIPAL=" + zklocktest.ServicePrincipal,
			"ZKLOCK_SERVERS=" + ensemble.TLS().Servers, "ZKLOCK_TLS_CA=" + ensemble.TLS().CAFile,
		},
	} {
		f.startWith(with(env...), "ls PATH").exits(0).expect("insider")
	}
	f.startWith(base, "ls PATH --sasl kerberos").exits(77).expectMessage("kinit")
	f.startWith(base, "ls PATH --principal nobody --keytab", keytab).exits(77).expectMessage("nobody")
	f.startWith(base, "ls PATH --service-principal nothing --keytab", keytab).exits(77).expectMessage("nothing")

	require.NoError(t, kdc.Pause())
	f.startWith(base, "ls PATH --connect-timeout 1 --keytab", keytab).exits(69).expectMessage("KDC")
	require.NoError(t, kdc.Resume())
	holder.send("\n")
	holder.exits(0)
}
