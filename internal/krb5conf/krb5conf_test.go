package krb5conf

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func write(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "krb5.conf")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func load(t *testing.T, list string) *Settings {
	t.Helper()
	s, err := Load(list)
	require.NoError(t, err)
	return s
}

func requireCorp(t *testing.T, s *Settings) {
	t.Helper()
	kdcs, err := s.KDCs("CORP.TEST")
	require.NoError(t, err)
	require.Equal(t, []string{"kdc1.corp.test:88", "kdc2.corp.test:750"}, kdcs)
	require.Equal(t, "CORP.TEST", s.DefaultRealm)
	require.Equal(t, []bool{true, true, false}, []bool{s.FindKDCs, s.Canonicalize, s.ReverseDNS})
}

func TestRedHatsFile(t *testing.T) {
	s := load(t, "testdata/redhat.conf")
	requireCorp(t, s)
	assert.Equal(t, "KCM:", s.DefaultCache)
	assert.Equal(t, []int32{20, 19, 18, 17}, s.Ciphers)
}

func TestDebiansFile(t *testing.T) {
	s := load(t, "testdata/debian.conf")
	requireCorp(t, s)
	assert.Equal(t, fmt.Sprint("FILE:/tmp/krb5cc_", os.Getuid()), s.DefaultCache)
	assert.Equal(t, supported, s.Ciphers)
	for host, realm := range map[string]string{
		"zk.corp.test": "CORP.TEST", "zk.eu.corp.test": "CORP.TEST", "zk.lab.corp.test": "lab.test",
		"guest.corp.test": "GUEST.TEST", "zk.guest.corp.test": "GUEST.TEST", "corp.test": "", "zk": "",
	} {
		assert.Equal(t, realm, s.RealmOf(host), host)
	}
}

func TestAFileAsPeopleSaveIt(t *testing.T) {
	content, err := os.ReadFile("testdata/debian.conf")
	require.NoError(t, err)
	text := string(content)
	for name, variant := range map[string]string{
		"Windows":           "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n"),
		"trailing comments": strings.ReplaceAll(text, "\n", " # why\n"),
		"braces below":      strings.ReplaceAll(text, "= {", "=\n{"),
		"no spaces":         strings.ReplaceAll(text, " = ", "="),
		"quotes":            strings.ReplaceAll(text, "= CORP.TEST", `= "CORP.TEST"`),
		"capitals":          strings.NewReplacer("kdc =", "KDC =", "[realms]", "[Realms]", "false", "No").Replace(text),
		"final marks":       strings.NewReplacer("}", "}*", "rdns", "rdns*", "[realms]", "[realms]*").Replace(text),
		"a heading":         "Our realm\n" + text,
	} {
		t.Run(name, func(t *testing.T) { requireCorp(t, load(t, write(t, variant))) })
	}
}

func TestTheFirstFileOfAListWins(t *testing.T) {
	list := []string{"testdata/absent", write(t, "[libdefaults]\ndefault_realm = FIRST.TEST"), "testdata/debian.conf"}
	s := load(t, strings.Join(list, string(os.PathListSeparator)))
	assert.Equal(t, "FIRST.TEST", s.DefaultRealm)
	assert.Equal(t, "CORP.TEST", s.RealmOf("zk.corp.test"))

	_, err := Load("testdata/absent")
	assert.ErrorIs(t, err, fs.ErrNotExist)
}

func TestAMistakeIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		"default_realm = A":                              ":1: expected a section",
		"[libdefaults\n":                                 ":1: expected a section",
		"[libdefaults]\ndefault_realm A":                 ":2: expected name = value",
		"[realms]\n}":                                    ":2: a } without a {",
		"[realms]\nA = {\n[domain_realm]":                ":3: a section begins before",
		"[realms]\nA = { kdc = a }":                      ":2: a { must end its line",
		"includedir testdata/absent":                     "testdata/absent",
		"\xff\xfe[\x00":                                  "not UTF-8",
		"[libdefaults]\nrdns = maybe":                    `rdns is "maybe"`,
		"[libdefaults]\npermitted_enctypes = rc4-hmac\n": "no AES type",
	} {
		_, err := Load(write(t, text))
		assert.ErrorContains(t, err, want, text)
	}
}

func TestAFileThatIncludesItself(t *testing.T) {
	path := write(t, "")
	require.NoError(t, os.WriteFile(path, []byte("include "+path), 0o600))
	_, err := Load(path)
	assert.ErrorIs(t, err, errIncludeDepth)
}

func TestKDCAddresses(t *testing.T) {
	for written, want := range map[string]string{
		"tcp/kdc.test:750": "kdc.test:750", "[::1]": "[::1]:88", "::1": "[::1]:88", "[::1]:750": "[::1]:750",
		"https://proxy.test/KdcProxy": "", "kdc.test:eighty": "", "a.test, b.test": "", ":88": "",
	} {
		kdcs, err := load(t, write(t, "[realms]\nA = {\nkdc = "+written+"\n}")).KDCs("A")
		assert.Equal(t, want, strings.Join(kdcs, ","), written)
		assert.Equal(t, want == "", err != nil, written)
	}
}

func TestCipherLists(t *testing.T) {
	assert.Equal(t, []int32{18, 20, 19}, ciphers("DEFAULT -aes128-cts +rc4"))
	assert.Equal(t, []int32{19, 18, 17, 20}, ciphers("aes128-sha2,camellia, aes"))
}
