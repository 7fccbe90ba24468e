//go:build unix

package cli

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// offline runs zklock with no server in its environment. Leading NAME=value words are added to that.
func offline(t *testing.T, line string) *process {
	t.Helper()
	cmd := command(t, "env", strings.Fields(line)...)
	cmd.Env = append(cmd.Env, "ZKLOCK_SERVERS=")
	return start(t, cmd)
}

func TestUsageErrorsNameTheirCause(t *testing.T) {
	t.Parallel()
	// Settings that are checked after the servers' presence get a list that cannot be dialled.
	const ls = "zklock ls /a --servers , "
	for line, cause := range map[string]string{
		"zklock run /a -- true":                          "ZKLOCK_SERVERS",
		"zklock ls /a":                                   "--servers",
		"zklock revoke /a":                               "no servers",
		"zklock break --yes /a":                          "no servers",
		"zklock break /a":                                "--yes",
		"zklock frob":                                    "unknown command",
		"zklock ls":                                      "one PATH",
		"zklock":                                         "expected a command",
		"zklock -- run /a true":                          "expected a command",
		"zklock run":                                     "PATH COMMAND",
		"zklock run /a":                                  "PATH COMMAND",
		"zklock run /a --":                               "PATH COMMAND",
		"zklock run /a -h":                               "before PATH",
		"zklock run /a -n -- true":                       "before PATH",
		"zklock run /a --password=hunter2 true":          "before PATH",
		"zklock run /a -c echo hello":                    "in quotes",
		"zklock run -F /a true":                          "not supported",
		"zklock run -w 1d /a true":                       "1m30s",
		"zklock run -w 0,5 /a true":                      "0.5",
		"zklock run --min-hold -1s /a true":              "1m30s",
		"zklock run --max-hold 0 /a true":                "positive",
		"zklock run --min-hold 90 --max-hold 1m /a true": "1m30s is longer than --max-hold 1m0s",
		"zklock run --permits 2 /a true":                 "needs --limit",
		"zklock run --permits 3 --limit 2 /a true":       "more than --limit",
		"zklock run --limit-path /n --writer /a true":    "do not go with",
		"zklock run --limit-path= /a true":               "empty",
		"zklock break -y --owner= /a":                    "empty",
		"zklock revoke --session 1000a /a":               "0x",
		"zklock limit /n three":                          "whole number",
		"zklock ls /":                                    "ls -r /",
		ls + "--sasl plain":                              "digest-md5 or kerberos",
		ls + "--sasl digest-md5":                         "needs --user",
		ls + "--sasl digest-md5 --keytab /dev/null":      "for Kerberos",
		ls + "--sasl kerberos --user u":                  "kinit",
		ls + "--tls-ca ~/ca.pem":                         "only a shell expands",
		"ZKLOCK_TLS=maybe " + ls:                         "true or false",
		"ZKLOCK_USER=u ZKLOCK_PASSWORD='hunter2' " + ls:  "in quotes",
		"ZKLOCK_PASSWORD_FILE=hunter2 " + ls:             "no such file",
		"ZKLOCK_TLS_CERT=-----BEGIN-hunter2 " + ls:       "not its contents",
		"zklock run -w -1 /a -- true":                    "number of seconds",
		"zklock run -w nan /a -- true":                   "number of seconds",
		"zklock run -E 256 /a -- true":                   "0 to 255",
		"zklock run --limit 0 /a -- true":                "from 1 to",
		"zklock run --limit 2 -s /a -- true":             "limit",
		"zklock run --shared=false /a -- true":           "no value",
		"zklock ls --password=hunter2 /a":                "unknown flag",
		ls:                                               "connect string",
		ls + "--user shop:hunter2":                       "name alone",
		ls + "--user shop":                               "needs a password",
		"ZKLOCK_PASSWORD=hunter2 " + ls:                  "needs a user",
		ls + "--user u --password-file /dev/null":        "is empty",
		ls + "--tls-ca /dev/null":                        "no PEM certificate",
		ls + "--tls-key /dev/null":                       "needs --tls-cert",
		ls + "--session-timeout 0":                       "positive",
		"ZKLOCK_SESSION_TIMEOUT=thirty " + ls:            "ZKLOCK_SESSION_TIMEOUT",
	} {
		p := offline(t, line).exits(64)
		assert.Contains(t, p.stderr.String(), cause, line)
		assert.NotContains(t, p.stderr.String(), "hunter2", line)
		assert.Empty(t, p.stdout.String(), line)
	}
}

func TestHelpAndCompletion(t *testing.T) {
	t.Parallel()
	for line, text := range map[string]string{
		"zklock --help":              "revoke",
		"zklock help run":            "--conflict-exit-code CODE",
		"zklock completion bash":     "__start_zklock",
		"zklock __complete br":       "break",
		"zklock __complete run --no": "--nonblock",
	} {
		assert.Contains(t, offline(t, line).exits(0).stdout.String(), text, line)
	}
}

func TestBuildsForOtherSystems(t *testing.T) {
	for _, target := range [][]string{{"GOOS=darwin", "GOARCH=arm64"}, {"GOOS=windows", "GOARCH=amd64"}} {
		build := exec.CommandContext(t.Context(), "go", "build", "-o", os.DevNull, "./cmd/zklock")
		build.Dir = checkout
		build.Env = append(append(build.Environ(), "CGO_ENABLED=0"), target...)
		out, err := build.CombinedOutput()
		require.NoError(t, err, "%s: %s", target, out)
	}
}
