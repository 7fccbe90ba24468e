package zklockkrb5

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"
	"weak"

	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
)

// These tests need no KDC. Those that do are in test/sasl.

const secretKey = "0123456789abcdef"

func write(t *testing.T, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return path
}

// isolate keeps the machine's Kerberos out of the test.
func isolate(t *testing.T) {
	t.Setenv("KRB5_CONFIG", write(t, []byte("[libdefaults]\ndefault_realm = HOME.TEST\ndns_lookup_kdc = false")))
	t.Setenv("KRB5CCNAME", filepath.Join(t.TempDir(), "absent"))
	t.Setenv("KRB5_CLIENT_KTNAME", "")
}

func keytabOf(t *testing.T, cipher int32, owners ...principal) []byte {
	t.Helper()
	table := keytab.New()
	for i, owner := range owners {
		require.NoError(t, table.AddEntry(owner.name, owner.realm, "password", time.Now(), 1, cipher))
		table.Entries[i].Key.KeyValue = []byte(secretKey)
	}
	content, err := table.Marshal()
	require.NoError(t, err)
	return content
}

func TestTheClientIsChosenFromTheKeytab(t *testing.T) {
	isolate(t)
	path := write(t, keytabOf(t, etypeID.AES128_CTS_HMAC_SHA1_96,
		principal{"shop/app1", "AWAY.TEST"}, principal{"shop", "AWAY.TEST"}, principal{"shop", "HOME.TEST"}))
	for given, want := range map[string]string{
		"": "shop/app1@AWAY.TEST", "shop/app1": "shop/app1@AWAY.TEST", "shop": "shop@HOME.TEST", "shop@AWAY.TEST": "shop@AWAY.TEST",
	} {
		made, err := New(Config{Keytab: "FILE:" + path, Principal: given})
		require.NoError(t, err)
		m, _ := made.(*mechanism)
		assert.Equal(t, want, m.client.String())
	}
}

func TestNewNamesWhatIsWrong(t *testing.T) {
	isolate(t)
	shop := principal{"shop", "HOME.TEST"}
	good := write(t, keytabOf(t, etypeID.AES128_CTS_HMAC_SHA1_96, shop))
	for _, c := range []struct {
		config  Config
		want    string
		refusal bool
	}{
		{Config{}, "run kinit", true},
		{Config{Cache: "KEYRING:persistent:1000"}, "set KRB5CCNAME to FILE:", true},
		{Config{Cache: "KCM:"}, "set KRB5CCNAME to FILE:", true},
		{Config{Cache: good}, "another kind of file", true},
		{Config{Cache: write(t, nil)}, "damaged", true},
		{Config{Keytab: good + ".absent"}, good + ".absent", true},
		{Config{Keytab: good, Principal: "shop@home.test"}, "[shop@HOME.TEST], and none for shop@home.test", true},
		{Config{Keytab: write(t, keytabOf(t, etypeID.RC4_HMAC, shop))}, "no AES key", true},
		{Config{Keytab: good, Cache: good}, "not both", false},
		{Config{Keytab: good, Principal: "shop@"}, "is not NAME", false},
		{Config{Keytab: good, Service: "zookeeper/"}, "is not NAME", false},
		{Config{Keytab: good, Krb5Conf: good + ".absent"}, "does not exist", false},
		{Config{Keytab: good, Krb5Conf: good}, "not UTF-8", false},
	} {
		_, err := New(c.config)
		require.ErrorContains(t, err, c.want)
		assert.NotContains(t, err.Error(), secretKey)
		if c.refusal {
			require.ErrorIs(t, err, zklock.ErrPermission)
		} else {
			require.NotErrorIs(t, err, zklock.ErrPermission)
		}
	}
}

func TestAKeytabThatIsCutShortKeepsItsKeysOutOfTheError(t *testing.T) {
	isolate(t)
	whole := keytabOf(t, etypeID.AES128_CTS_HMAC_SHA1_96, principal{"first", "HOME.TEST"}, principal{"last", "HOME.TEST"})
	path := write(t, nil)
	for size := range whole {
		require.NoError(t, os.WriteFile(path, whole[:size], 0o600))
		_, err := New(Config{Keytab: path, Principal: "last"})
		require.ErrorIs(t, err, zklock.ErrPermission, size)
		require.NotContains(t, err.Error(), secretKey)
	}
}

func TestRenewalEndsWithTheLastReference(t *testing.T) {
	m := &mechanism{}
	m.scheduleRenewal(&ticket{end: time.Now().Add(time.Hour)})
	ref := weak.Make(m)
	runtime.GC()
	assert.Nil(t, ref.Value())
}
