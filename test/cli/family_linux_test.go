package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock/internal/testbed"
	"github.com/zklock/zklock/zklocktest"
)

// escapes are scripts that run $WORK outside the command's process group.
var escapes = map[string]string{
	"timeout":   `timeout 600 sh -c "$WORK"; :`,
	"setsid":    `setsid -w sh -c "$WORK"; :`,
	"daemon":    `(setsid env -i sh -c "$WORK" &); sleep 600`,
	"shell job": `bash -c 'set -m; sh -c "$WORK" & wait'; :`,
	"nested":    `zklock run "$ZKLOCK_PATH-inner" sh -c "$WORK"; :`,
}

const (
	deafWork  = `trap "" TERM HUP; echo group $$; exec sleep 600`
	plainWork = `echo group $$; exec sleep 600`
)

func requireDead(t *testing.T, pid int) {
	t.Helper()
	require.ErrorIs(t, syscall.Kill(pid, 0), syscall.ESRCH, "the work goes on")
}

// stateOf returns a process's state as ps shows it, or "" if there is no such process.
func stateOf(pid int) string {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	_, fields, _ := strings.CutLast(string(stat), ") ")
	state, _, _ := strings.Cut(fields, " ")
	return state
}

func TestEveryDescendantIsDeadBeforeARivalEnters(t *testing.T) {
	for name, script := range escapes {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			link := f.newLink()
			p := f.startWith([]string{"WORK=" + deafWork}, "run --servers "+link.Servers()+shortSession+"PATH sh -c", script)
			work := p.expectGroup()
			link.Stall(zklocktest.BothWays)
			f.holdAs("rival")
			requireDead(t, work)
			p.exits(75)
		})
	}
}

func TestEveryDescendantEndsWithTheCommand(t *testing.T) {
	for name, end := range map[string]func(*fixture, *process, int){
		"TERM to zklock": func(_ *fixture, p *process, _ int) { p.signal(syscall.SIGTERM) },
		"HUP to zklock":  func(_ *fixture, p *process, _ int) { p.signal(syscall.SIGHUP) },
		"revoked":        func(f *fixture, _ *process, _ int) { f.start("revoke PATH").exits(0) },
		"command killed": func(f *fixture, _ *process, pid int) { require.NoError(f.t, syscall.Kill(pid, syscall.SIGKILL)) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			for _, script := range escapes {
				p := f.startWith([]string{"WORK=" + plainWork}, "run PATH sh -c", "echo group $$; "+script)
				command, work := p.expectGroup(), p.expectGroup()
				end(f, p, command)
				held := f.holdAs("next")
				requireDead(t, work)
				require.NoError(t, held.Unlock())
				assert.Greater(t, p.status(), 128)
			}
		})
	}
}

func TestEveryDescendantDiesWithZklock(t *testing.T) {
	f := newFixture(t)
	for name, script := range escapes {
		p := f.startWith([]string{"WORK=" + deafWork}, "run -s PATH sh -c", script)
		work := p.expectGroup()
		require.NoError(t, syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL))
		assert.Equal(t, -1, p.status(), name) // the output has ended too
		requireDead(t, work)
	}
}

func TestGroupDiesWithZklockAndItsKeeper(t *testing.T) {
	f := newFixture(t)
	p := f.start("run PATH -- sh -c", `trap "" TERM HUP IO USR1; sleep 600 & trap "echo forwarded" USR1; echo keeper $PPID; wait; wait`)
	keeper, err := strconv.Atoi(p.expect(`keeper (\d+)\n`))
	require.NoError(t, err)
	p.signal(syscall.SIGUSR1) // once it forwards signals, zklock has finished starting the command
	p.expect("forwarded")
	require.NoError(t, syscall.Kill(keeper, syscall.SIGSTOP))
	p.signal(syscall.SIGSTOP)
	require.NoError(t, syscall.Kill(keeper, syscall.SIGKILL))
	p.signal(syscall.SIGKILL)
	assert.Equal(t, -1, p.status(), "the output ends only when sh and sleep are both dead")
}

func TestLockIsFreeIfTheKeeperIsKilled(t *testing.T) {
	f := newFixture(t)
	p := f.start("run"+longSession+"PATH sh -c", `trap 'kill -KILL $PPID' USR1; echo in; while :; do sleep 0.05; done`)
	p.expect("in")
	p.signal(syscall.SIGUSR1)
	p.exits(128 + 9)
	assert.Empty(t, f.contenders())
}

func TestProcessesThatKeepForkingAreKilled(t *testing.T) {
	f := newFixture(t)
	// Each hop is a new process in a new session, and the last one is a long way off.
	hop := `trap "" TERM; [ $1 = 0 ] && echo in; [ $1 = 20000 ] && echo finished || setsid sh -c "$0" "$0" $(($1+1)) &`
	p := f.start("run"+shortSession+"PATH sh -c", `sh -c "$0" "$0" 0; sleep 600`, hop)
	p.expect("in")
	f.start("break -y PATH").exits(0)
	assert.NotContains(t, p.exits(75).stdout.String(), "finished")
}

func TestProcessesOfTheCallerAreSpared(t *testing.T) {
	f := newFixture(t)
	p := f.script(`exec 3<&0; (read line <&3; echo spared) & exec zklock run $P sh -c 'echo in; exec sleep 600'`)
	p.expect("in")
	f.start("break -y PATH").exits(0)
	p.expectMessage("lost")
	p.send("\n")
	p.expect("spared")
}

func TestCtrlZStopsEveryDescendant(t *testing.T) {
	f := newFixture(t)
	p := f.shell(`setsid sh -c '`+plainWork+`' & read line; kill $!`, `zklock run $P sh -c "$S"`)
	work := p.expectGroup()
	p.send(ctrlZ)
	p.expect("Stopped")
	testbed.Await(t, "the work to stop", func() bool { return stateOf(work) == "T" })
	p.send("fg\n")
	testbed.Await(t, "the work to go on", func() bool { return stateOf(work) == "S" })
}

func TestUpgradeDuringTheWait(t *testing.T) {
	f := newFixture(t)
	held := f.holdAs("upgrade")
	installed := filepath.Join(t.TempDir(), "zklock")
	p := f.script(`cp "$(command -v zklock)" "$Z"; exec "$Z" run $P sh -c 'exit 7'`, "Z="+installed)
	f.awaitWaiter()
	require.NoError(t, os.Remove(installed))
	require.NoError(t, held.Unlock())
	p.exits(7)
}
