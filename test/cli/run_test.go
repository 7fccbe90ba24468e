//go:build unix

package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
)

func TestRunKeepsStreamsArgumentsAndStatus(t *testing.T) {
	f := newFixture(t)
	p := f.start("run PATH -- sh -c", `read line; printf '%s|' "$line" "$@"; echo oops >&2; exit 7`, "sh", "$HOME; *", "-n", "--", "")
	p.send("input\n")
	p.exits(7)
	assert.Equal(t, "input|$HOME; *|-n|--||", p.stdout.String())
	assert.Equal(t, "oops\n", p.stderr.String())
	assert.Empty(t, f.contenders())

	f.start("run PATH -- sh -c", "kill -KILL $$").exits(128 + 9)
}

func TestRunHoldsTheLockAndPassesItsToken(t *testing.T) {
	f := newFixture(t)
	before := f.holdAs("before")
	p := f.start("run PATH -- sh -c", `echo "$ZKLOCK_PATH $ZKLOCK_TOKEN"; read line`)
	f.awaitWaiter()
	assert.Empty(t, p.stdout.String())
	require.NoError(t, before.Unlock())

	token, err := strconv.ParseInt(p.expect(f.path+` (\d+)\n`), 10, 64)
	require.NoError(t, err)
	_, err = f.client.Mutex(f.path).TryLock(t.Context())
	require.ErrorIs(t, err, zklock.ErrLocked)
	assert.Regexp(t, fmt.Sprintf(`^sh on .+, pid %d$`, p.cmd.Process.Pid), f.contenders()[0].Owner)
	p.send("\n")
	assert.Empty(t, p.exits(0).stderr.String(), "a wait is silent without a terminal")
	assert.Greater(t, token, before.Token())
	assert.Less(t, token, f.holdAs("after").Token())
}

func TestRunTakesFlocksFlags(t *testing.T) {
	f := newFixture(t)
	f.hold(f.client.RWMutex(f.path).RLocker())
	const ran = 42
	for flags, status := range map[string]int{ // as util-linux flock 2.38 exits beside a shared holder
		"-n": 1, "--nb": 1, "--nonblock": 1, "--nonblocking": 1,
		"-w 0": 1, "-w .05": 1, "-w5e-2": 1, "--wait 0.05": 1, "--timeout=0.05": 1,
		"-n -w 1000": 1, "-w 1000 -n": 1,
		"-n -E 9": 9, "-w 0.05 -E 010": 10, "-n --conflict-exit-code 0": 0,
		"-s": ran, "--shared -n": ran, "-sw0": ran, "-x -s": ran, "-s -w 0.000001": ran, "-s -w 1e30": ran,
		"-s -xn": 1, "-s -en": 1, "-s --exclusive -n": 1,
	} {
		p := f.start("run "+flags+" PATH -- sh -c", fmt.Sprint("exit ", ran)).exits(status)
		assert.Empty(t, p.stderr.String(), flags)
	}
	assert.Len(t, f.contenders(), 1)
}

func TestRunWaitsAsLongAsAsked(t *testing.T) {
	f := newFixture(t)
	held := f.holdAs("rival")
	began := time.Now()
	p := f.start("run --verbose -w 0.5 PATH -- true").exits(1)
	assert.GreaterOrEqual(t, time.Since(began), 500*time.Millisecond)
	assert.Contains(t, p.stderr.String(), "locked")

	p = f.start("run --verbose -w 600 PATH -- true")
	f.awaitWaiter()
	require.NoError(t, held.Unlock())
	assert.Contains(t, p.exits(0).stderr.String(), "got "+f.path)
}

// However short the wait, a free lock is granted, as by flock.
func TestRunGetsAFreeLockWithAnyTimeout(t *testing.T) {
	f := newFixture(t)
	for wait := time.Millisecond; wait < 200*time.Millisecond; wait *= 2 {
		f.start(fmt.Sprintf("run -w %f PATH -- true", wait.Seconds())).exits(0)
	}
}

func TestRunWithALimit(t *testing.T) {
	f := newFixture(t)
	f.hold(f.client.Semaphore(f.path, 2))
	second := f.start("run --limit 2 -n PATH -- sh -c", "echo in; read line")
	second.expect("in")
	f.start("run --limit 2 -n PATH -- true").exits(1)
	f.start("run --limit 3 -n PATH -- true").exits(78)
	second.send("\n")
	second.exits(0)
	f.start("run --limit 2 -n PATH -- true").exits(0)
}

func TestRunReleasesTheLockIfTheCommandCannotStart(t *testing.T) {
	f := newFixture(t)
	script := filepath.Join(t.TempDir(), "needs-a-shell")
	start(t, command(t, "sh", "-c", `echo true > "$0"; chmod +x "$0"`, script)).exits(0)
	f.start("run PATH --", script).exits(126)
	assert.Empty(t, f.contenders())
}

func TestBadPathIsAUsageError(t *testing.T) {
	f := newFixture(t)
	for _, line := range []string{"run relative -- true", "ls /a//b", "ls -r /a/", "revoke /a/../b", "break -y /a\x1b"} {
		p := f.start(line).exits(64)
		assert.Contains(t, p.stderr.String(), "invalid")
		assert.NotContains(t, p.stderr.String(), "\x1b")
	}
}

func TestSignalsReachTheWholeGroup(t *testing.T) {
	f := newFixture(t)
	names := map[string]os.Signal{
		"HUP": syscall.SIGHUP, "INT": syscall.SIGINT, "QUIT": syscall.SIGQUIT, "USR1": syscall.SIGUSR1,
		"USR2": syscall.SIGUSR2, "ALRM": syscall.SIGALRM, "WINCH": syscall.SIGWINCH, "TERM": syscall.SIGTERM,
	}
	for name, sig := range names {
		grandchild := fmt.Sprintf(`ulimit -c 0; trap "exit 5" %s; echo ready; while :; do sleep 0.05; done`, name)
		p := f.start("run PATH -- sh -c", fmt.Sprintf(`trap : %s; sh -c '%s'; exit $?`, name, grandchild))
		p.expect("ready")
		p.signal(sig)
		p.exits(5)
	}
}

func TestIgnoredHangupStaysIgnored(t *testing.T) {
	f := newFixture(t)
	start(t, command(t, "nohup", "zklock", "run", f.path, "--", "sh", "-c", "kill -HUP $PPID $$; exit 3")).exits(3)
}

func TestSignalEndsTheWaitAndLeavesNothing(t *testing.T) {
	f := newFixture(t)
	f.holdAs("rival")
	p := f.start("run PATH -- echo ran")
	f.awaitWaiter()
	p.signal(syscall.SIGTERM)
	assert.Empty(t, p.exits(128+15).stdout.String())
	assert.Len(t, f.contenders(), 1)
}

func TestBackgroundProcessSurvivesANormalEnd(t *testing.T) {
	f := newFixture(t)
	p := f.start("run PATH -- sh -c", "(while kill -0 $PPID 2>&-; do sleep 0.02; done; echo survived) & echo started")
	p.expect("survived")
	assert.Empty(t, p.exits(0).stderr.String())
	assert.Empty(t, f.contenders())
}

func TestCredentialsCloseALockToOthers(t *testing.T) {
	f := newFixture(t)
	path := "/private" + strings.ReplaceAll(f.path, "/", "-") // its missing ancestors would be private too
	file := filepath.Join(t.TempDir(), "password")
	require.NoError(t, os.WriteFile(file, []byte("open sesame\n"), 0o600))
	holder := f.start("run --owner insider --user shop --password-file", file, path, "--", "sh", "-c", "echo in; read line")
	holder.expect("in")

	f.start("ls", path).exits(77)
	ls := func(password string) *process {
		return start(t, command(t, "env", "ZKLOCK_USER=shop", "ZKLOCK_PASSWORD="+password, "zklock", "ls", path))
	}
	assert.NotContains(t, ls("hunter2").exits(77).stderr.String(), "hunter2")
	ls("open sesame").exits(0).expect("insider")
	for text, status := range map[string]int{"\ufeffopen sesame\r\n": 0, "\xff\xfeo\x00p\x00": 64, "shop\nopen sesame\n": 64} {
		require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
		f.start("ls --user shop --password-file", file, path).exits(status)
	}
	holder.send("\n")
	holder.exits(0)
}

func TestMutualTLS(t *testing.T) {
	f := newFixture(t)
	secure := server.TLS()
	run := func(env ...string) *process {
		cmd := f.command("run --servers " + secure.Servers + " PATH -- echo ran")
		cmd.Env = append(cmd.Env, env...)
		return start(t, cmd)
	}
	identity := []string{"ZKLOCK_TLS_CERT=" + secure.CertFile, "ZKLOCK_TLS_KEY=" + secure.KeyFile}
	run(append(identity, "ZKLOCK_TLS_CA="+secure.CAFile)...).exits(0).expect("ran")
	assert.Contains(t, run(identity...).exits(69).stderr.String(), "certificate")
	run("ZKLOCK_TLS_CA="+secure.CAFile, "ZKLOCK_CONNECT_TIMEOUT=500ms").exits(69)
}
