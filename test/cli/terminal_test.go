//go:build unix

package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	ctrlC = "\x03"
	ctrlZ = "\x1a"
	// echoLine is a script that answers one line of input.
	echoLine = `echo group $$; read line; echo "got<$line>"`
)

// shell starts an interactive bash on a terminal, with the lock's path in $P and script in $S, and types line.
func (f *fixture) shell(script, line string) *process {
	f.t.Helper()
	cmd := command(f.t, "bash", "--norc", "--noediting", "-ib")
	cmd.Env = append(cmd.Env, "PS1=prompt>", "HISTFILE=/dev/null", "P="+f.path, "S="+script)
	p := startOnTerminal(f.t, cmd)
	p.expect("prompt>")
	p.send(line + "\n")
	return p
}

// lastStatus waits for the prompt and returns the shell's $?.
func (p *process) lastStatus() string {
	p.t.Helper()
	p.expect("prompt>")
	p.send("echo status=$?\n")
	return p.expect(`status=(\d+)\s`)
}

func (p *process) answers(line string) {
	p.t.Helper()
	p.send(line + "\n")
	p.expect("got<" + line + ">")
}

func TestCommandReadsTheTerminalAndGivesItBack(t *testing.T) {
	for name, redirection := range map[string]string{"from the start": "", "on demand": "| cat"} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			script := fmt.Sprintf(`zklock run %s -- sh -c "$0" %s; eval "$0"`, f.path, redirection)
			p := startOnTerminal(t, command(t, "sh", "-c", script, echoLine))
			assert.NotEqual(t, p.cmd.Process.Pid, p.expectGroup())
			p.answers("command")
			p.answers("script")
			p.exits(0)
		})
	}
}

func TestPagerKeepsTheTerminal(t *testing.T) {
	f := newFixture(t)
	p := f.shell(echoLine, `zklock run $P -- yes | { read first; sh -c "$S" </dev/tty; }`)
	p.expectGroup()
	p.answers("pager")
	assert.Equal(t, "0", p.lastStatus())
}

func TestCtrlCEndsTheCommand(t *testing.T) {
	f := newFixture(t)
	p := startOnTerminal(t, f.command("run PATH -- sh -c", echoLine))
	p.expectGroup()
	p.send(ctrlC)
	p.exits(130)
	assert.Empty(t, f.contenders())
}

func TestCtrlCEndsACallingScript(t *testing.T) {
	for name, redirection := range map[string]string{"command has the terminal": "", "script has it": "</dev/null"} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			p := f.shell(`echo group $$; exec sleep 600`, `bash -c 'zklock run $P -- sh -c "$S" `+redirection+`; exit 9'`)
			p.expectGroup()
			p.send(ctrlC)
			assert.Equal(t, "130", p.lastStatus())
			assert.Empty(t, f.contenders())
		})
	}
}

func TestCtrlZSuspendsAndFgResumes(t *testing.T) {
	for name, line := range map[string]string{
		"alone":       `zklock run $P -- sh -c "$S"`,
		"in a script": `sh -c 'zklock run $P -- sh -c "$S"; exit $?'`,
		"in a pipe":   `zklock run $P -- sh -c "$S" | cat`,
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			p := f.shell(`echo group $$; while read line; do echo "got<$line>"; done`, line)
			p.expectGroup()
			for range 2 {
				p.answers("running")
				p.send(ctrlZ)
				p.expect(`Stopped`)
				p.expect(`prompt>`)
				assert.Len(t, f.contenders(), 1)
				p.send("fg\n")
				p.expect(`zklock run`)
			}
			p.answers("resumed")
			p.send("\x04")
			assert.Equal(t, "0", p.lastStatus())
		})
	}
}

func TestBackgroundJobStopsForInput(t *testing.T) {
	f := newFixture(t)
	p := f.shell(echoLine, `zklock run $P -- sh -c "$S" &`)
	p.expect("Stopped")
	p.send("fg\n")
	p.expect(`fg\s+zklock run`)
	p.answers("foreground")
}

func TestCommandNeverRunsAgainIfTheLockWasLostWhileSuspended(t *testing.T) {
	f := newFixture(t)
	log := filepath.Join(t.TempDir(), "log")
	// The child would work on through Ctrl-Z and TERM.
	script := `(trap "" TSTP TERM; echo >>` + log + `; echo group $$; while :; do echo >>` + log + `; sleep 0.02; done) & wait`
	p := f.shell(script, `zklock run`+shortSession+`$P -- sh -c "$S"`)
	group := p.expectGroup()
	p.send(ctrlZ)
	p.expect("Stopped")
	p.expect("prompt>")
	before, err := os.ReadFile(log)
	require.NoError(t, err)

	f.holdAs("rival")
	p.send("fg\n")
	assert.Equal(t, "75", p.lastStatus())
	requireGone(t, group)
	after, err := os.ReadFile(log)
	require.NoError(t, err)
	assert.LessOrEqual(t, len(after), len(before)+1, "only a write under way at Ctrl-Z may finish")
}

func TestCtrlZWithoutAShellDoesNotHang(t *testing.T) {
	f := newFixture(t)
	p := startOnTerminal(t, f.command("run PATH -- sh -c", echoLine))
	p.expectGroup()
	p.send(ctrlZ)
	p.expect(`\^Z`)
	p.answers("still here")
	p.exits(0)
}

func TestKilledCommandLeavesEchoOn(t *testing.T) {
	f := newFixture(t)
	p := startOnTerminal(t, command(t, "sh", "-c", `zklock run $0 -- sh -c 'stty -echo; kill -KILL $$'; stty -a`, f.path))
	assert.Contains(t, strings.Fields(p.exits(0).stdout.String()), "echo")
}

func TestWaitShowsHolderAndPlace(t *testing.T) {
	f := newFixture(t)
	f.holdAs("db1\x1b[2J")
	ahead := f.start("run --owner twin PATH -- true")
	f.awaitWaiter()
	p := startOnTerminal(t, f.command("run --owner twin PATH -- true"))
	p.expect(`waiting for ` + f.path + `: held by db1\\x1b\[2J \(exclusive\); number 2 in line`)
	ahead.signal(os.Interrupt)
	p.expect(`number 1 in line`)
	p.send(ctrlC)
	assert.NotContains(t, p.exits(130).stdout.String(), "\x1b")
	assert.Len(t, f.contenders(), 1)
}

func TestWaitShowsASemaphoresHolders(t *testing.T) {
	f := newFixture(t)
	permits := f.client.Semaphore(f.path, 2)
	held := f.hold(permits)
	f.hold(permits)
	p := startOnTerminal(t, f.command("run --limit 2 PATH -- true"))
	p.expect(`\(permit:1/2\) and 1 more; number 1 in line`)
	require.NoError(t, held.Unlock())
	p.exits(0)
}
