//go:build unix

package cli

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
)

func TestCredentialsCloseALockToOthers(t *testing.T) {
	f := newFixture(t)
	file := filepath.Join(t.TempDir(), "password")
	require.NoError(t, os.WriteFile(file, []byte("open sesame\n"), 0o600))
	holder := f.start("run --owner insider --user shop --password-file", file, f.path, "sh", "-c", "echo in; read line")
	holder.expect("in")

	f.start("ls PATH").exits(77)
	wrong := f.startWith([]string{"ZKLOCK_USER=shop", "ZKLOCK_PASSWORD=hunter2"}, "ls PATH").exits(77)
	assert.NotContains(t, wrong.stderr.String(), "hunter2")
	holder.send("\n")
	holder.exits(0)
}

// closeToOthers holds the fixture's lock as the user shop.
func (f *fixture) closeToOthers() {
	f.hold(connect(f.t, zklock.WithDigestAuth("shop", "open sesame")).Mutex(f.path, zklock.WithOwner("insider")))
}

func TestPasswordFilesAsPeopleSaveThem(t *testing.T) {
	f := newFixture(t)
	f.closeToOthers()
	for _, text := range []string{"open sesame", "\ufeffopen sesame\r\n", "\nopen sesame\n  \n", utf16("open sesame\r\n")} {
		f.start("ls --user shop PATH --password-file", writeFile(t, text)).exits(0).expect("insider")
	}
	f.script(`echo open sesame | zklock ls --user shop --password-file /dev/stdin $P`).exits(0).expect("insider")
	for text, cause := range map[string]string{
		"shop\nopen sesame\n": "several lines", "open sesame \r\n": "space", "\topen sesame": "space", "open sesame\u200b": "invisible",
		"open sesame\x1a": "control", "open sesame\xe9": "UTF-8", utf16("open sesame")[2:]: "UTF-8",
	} {
		message := f.start("ls --user shop PATH --password-file", writeFile(t, text)).exits(64).stderr.String()
		assert.Contains(t, message, cause, "%q", text)
		assert.NotContains(t, message, "sesame")
	}
}

func TestVariablesAsPeopleSetThem(t *testing.T) {
	f := newFixture(t)
	f.closeToOthers()
	for _, env := range [][]string{
		{"ZKLOCK_USER=shop\r", "ZKLOCK_PASSWORD=open sesame\r", "ZKLOCK_SERVERS=" + server.Servers() + "\r", "ZKLOCK_TLS=false\r"},
		{`ZKLOCK_USER="shop"`, "ZKLOCK_PASSWORD=open sesame\n", "ZKLOCK_SESSION_TIMEOUT='1m30s'", "ZKLOCK_TLS=No"},
		{"ZKLOCK_USER=\ufeff shop ", "ZKLOCK_PASSWORD_FILE=" + writeFile(t, "open sesame") + " ", "ZKLOCK_CONNECT_TIMEOUT=90"},
	} {
		f.startWith(env, "ls PATH").exits(0).expect("insider")
	}
}

func TestPasswordIsNotPassedOn(t *testing.T) {
	f := newFixture(t)
	env := []string{"ZKLOCK_USER=shop", "ZKLOCK_PASSWORD=open sesame"}
	seen := f.startWith(env, "run PATH env").exits(0).stdout.String()
	assert.Contains(t, seen, "ZKLOCK_USER=shop")
	assert.NotContains(t, seen, "sesame")

	const nested = "run PATH zklock run PATH-inner true"
	assert.Contains(t, f.startWith(env, nested).exits(64).stderr.String(), "use ZKLOCK_PASSWORD_FILE")
	f.startWith([]string{"ZKLOCK_USER=shop", "ZKLOCK_PASSWORD_FILE=" + writeFile(t, "open sesame")}, nested).exits(0)
}

// utf16 returns ASCII text as Windows PowerShell saves it.
func utf16(text string) string {
	encoded := []byte{0xff, 0xfe}
	for _, b := range []byte(text) {
		encoded = append(encoded, b, 0)
	}
	return string(encoded)
}
