//go:build unix

package cli

import (
	"fmt"
	"os"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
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

	assert.Equal(t, "zklock: the command was killed by KILL\n", f.start("run PATH sh -c", "kill -KILL $$").exits(128+9).stderr.String())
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
		"-s": ran, "--shared -n": ran, "-sw0": ran, "-x -s": ran, "-s -w 0.000001": ran, "-s -w 1e30": ran, "-w 50ms": 1, "-s -w 1h30m": ran,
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
	assert.Contains(t, p.stderr.String(), "is locked: held by rival (exclusive)")
	assert.Contains(t, f.start("run --verbose -n PATH true").exits(1).stderr.String(), "is locked: held by rival (exclusive)")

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
	assert.Contains(t, f.start("run --min-hold 1h PATH no-such-command").exits(127).stderr.String(), "not found in $PATH")
	f.start("run PATH ./no-such-command").exits(127)
	f.start("run PATH", writeFile(t, "true")).exits(126)
	f.start("run PATH", t.TempDir()).exits(126)
	p := f.script(`printf '#!/bin/sh\r\ntrue\r\n' >job; chmod +x job; zklock run $P ./job`).exits(127)
	assert.Contains(t, p.stderr.String(), "Windows line ending")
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

func TestAllAfterThePathIsTheCommand(t *testing.T) {
	f := newFixture(t)
	for _, args := range []string{"-h", "--help", "--version", "-n -w 5 --servers nowhere", "a -- b", "help"} {
		p := f.start("run PATH sh -c", `echo "$@"; exit 7`, "sh", args).exits(7)
		assert.Equal(t, args+"\n", p.stdout.String())
		assert.Equal(t, "x "+args+"\n", f.start("run PATH echo x "+args).exits(0).stdout.String())
	}
}

func TestCommandIsLookedUpUnderTheLock(t *testing.T) {
	f := newFixture(t)
	held := f.holdAs("installer")
	job := t.TempDir() + "/job"
	p := f.start("run PATH", job)
	f.awaitWaiter()
	start(t, command(t, "sh", "-c", `echo 'exit 7' >"$0"; chmod +x "$0"`, job)).exits(0)
	require.NoError(t, held.Unlock())
	p.exits(7)
}

func TestWriterHasTheNodeOfCuratorsReadWriteLock(t *testing.T) {
	f := newFixture(t)
	reader := f.hold(f.client.RWMutex(f.path).RLocker())
	f.start("run --writer -n PATH true").exits(1)
	require.NoError(t, reader.Unlock())
	p := f.start("run --writer PATH sh -c", "echo in; read line")
	p.expect("in")
	assert.Contains(t, f.contenders()[0].Node, "__WRIT__")
	f.start("run -s -n PATH true").exits(1)
	f.start("run -x -n PATH true").exits(1)
}

func TestRunTakesSeveralPermits(t *testing.T) {
	f := newFixture(t)
	f.start("run --limit 4 --permits 3 PATH sh -c", "echo in; read line").expect("in")
	f.start("ls PATH").exits(0).expect(`OWNER\n\S+ +holding +permit:3/4 .*\n$`)
	f.start("run --limit 4 --permits 2 -n PATH true").exits(1)
	f.start("run --limit 4 -n PATH true").exits(0)
}

func TestSharedLimit(t *testing.T) {
	f := newFixture(t)
	const run = "run --limit-path PATH-limit "
	assert.Contains(t, f.start("limit PATH-limit").exits(66).stderr.String(), "no limit is set")
	assert.Contains(t, f.start(run+"PATH true").exits(66).stderr.String(), "zklock limit "+f.path+"-limit N")

	f.start(run+"--limit 1 PATH sh -c", "echo in; read line").expect("in")
	assert.Equal(t, "1\n", f.start("limit PATH-limit").exits(0).stdout.String())
	f.start(run + "--limit 5 -n PATH true").exits(1)
	waiter := f.start(run + "PATH true")
	f.awaitWaiter()
	f.start("limit PATH-limit 2").exits(0)
	waiter.exits(0)

	f.start("limit PATH-limit 0").exits(0)
	f.start(run + "-n PATH-other true").exits(1)
	paused := f.start(run + "--verbose PATH-other true")
	paused.expectMessage("held by nobody; number 1 in line")
	f.start("limit PATH-limit 1").exits(0)
	paused.exits(0)

	f.tree().Make(f.path+"-text", "three", 0)
	f.start("limit PATH-text").exits(78)
	f.start("run --limit-path PATH-text PATH true").exits(78)
}

func TestPeerThatCannotSeeTheLockIsNamed(t *testing.T) {
	f := newFixture(t)
	f.tree().Make(f.path+"/0a1b2c3d000040008000a1b2c3d4e5f6__lock__", "kazoo", zk.FlagEphemeral|zk.FlagSequence)
	f.start("run -n -E 0 PATH true").exits(78).expectMessage("use --kazoo")
	f.start("run -n --kazoo PATH true").exits(1)
}
