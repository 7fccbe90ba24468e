//go:build unix

package cli

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock/zklocktest"
)

const (
	// shortSession is short enough to wait out, and long enough for a busy machine to keep.
	shortSession = " --session-timeout 6s "
	// stubborn is a script that reports TERM and carries on.
	stubborn = `trap "echo told" TERM; echo group $$; while :; do sleep 0.05; done`
	// leavesAStraggler is a script that dies of TERM, and whose child outlives it until it reads a line.
	leavesAStraggler = `trap "echo told; exit 3" TERM; exec 3<&0; (trap "" TERM; echo group $$; read line <&3) & wait`
)

func TestCutOffCommandIsDeadBeforeARivalEnters(t *testing.T) {
	f := newFixture(t)
	link := f.newLink()
	p := f.start("run --servers "+link.Servers()+shortSession+"PATH -- sh -c", stubborn)
	group := p.expectGroup()
	link.Stall(zklocktest.BothWays)

	f.holdAs("rival")
	requireGone(t, group)
	p.expect("told")
	assert.Contains(t, p.exits(75).stderr.String(), "lost")
}

// The session survives here, so only zklock's own restraint keeps the rival out.
func TestLostLockIsKeptUntilTheGroupIsDead(t *testing.T) {
	f := newFixture(t)
	link := f.newLink()
	p := f.start("run --servers "+link.Servers()+shortSession+"PATH -- sh -c", leavesAStraggler)
	group := p.expectGroup()
	link.Stall(zklocktest.BothWays)
	p.expect("told")
	link.Heal()

	f.holdAs("rival")
	requireGone(t, group)
	p.exits(75)
}

func TestLossOutranksTheCommandsSuccess(t *testing.T) {
	f := newFixture(t)
	p := f.start("run PATH -- sh -c", `trap "exit 0" TERM; echo in; while :; do sleep 0.05; done`)
	p.expect("in")
	f.start("break --yes PATH").exits(0)
	p.exits(75)
}

func TestTermKeepsTheLockUntilTheGroupEnds(t *testing.T) {
	for name, tell := range map[string]func(*fixture, *process){
		"forwarded": func(_ *fixture, p *process) { p.signal(syscall.SIGTERM) },
		"revoked":   func(f *fixture, _ *process) { f.start("revoke PATH").exits(0) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			p := f.start("run"+shortSession+"PATH -- sh -c", leavesAStraggler)
			group := p.expectGroup()
			tell(f, p)
			p.expect("told")

			f.start("run -w 0.6 PATH -- true").exits(1) // twice as long as KILL would take
			require.NoError(t, syscall.Kill(-group, 0))
			p.send("\n")
			p.exits(3)
			assert.Empty(t, f.contenders())
		})
	}
}

func TestRevocationEndsAnOrdinaryCommand(t *testing.T) {
	f := newFixture(t)
	p := f.start("run --owner nightly PATH -- sh -c", "echo in; exec sleep 600")
	p.expect("in")
	assert.Contains(t, f.start("revoke PATH").exits(0).stderr.String(), "nightly")
	assert.Contains(t, p.exits(128+15).stderr.String(), "revoked")
	assert.Contains(t, f.start("revoke PATH").exits(0).stderr.String(), "nobody holds")
}

func TestUnreachableServer(t *testing.T) {
	f := newFixture(t)
	link := f.newLink()
	link.Stall(zklocktest.BothWays)
	for _, line := range []string{
		"run --connect-timeout 200ms -n -E 9 PATH -- echo ran",
		"run --connect-timeout 1h -w 0.1 PATH -- echo ran",
		"ls --connect-timeout 200ms PATH",
	} {
		p := f.start("--servers " + link.Servers() + " " + line).exits(69)
		assert.Contains(t, p.stderr.String(), link.Servers())
		assert.Empty(t, p.stdout.String())
	}
}
