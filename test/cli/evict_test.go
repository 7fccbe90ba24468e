//go:build unix

package cli

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
	"github.com/zklock/zklock/zklocktest"
)

const question = `(?s).*\[y/N\] `

func TestBreakAsksFirst(t *testing.T) {
	f := newFixture(t)
	held := f.holdAs("stuck")
	for _, answer := range []string{"n\n", "\n", "yesterday\n", "\x04"} {
		p := startOnTerminal(t, f.command("break PATH"))
		p.expect("stuck" + question)
		p.send(answer)
		p.exits(1)
		require.Len(t, f.contenders(), 1)
	}
	p := startOnTerminal(t, f.command("break PATH"))
	p.expect("stuck" + question)
	p.send(" Yes\n")
	p.exits(0)
	assert.Empty(t, f.contenders())
	assert.ErrorIs(t, held.Unlock(), zklock.ErrLost)
}

func TestBreakAsksAgainIfTheHolderChanged(t *testing.T) {
	f := newFixture(t)
	first := f.holdAs("worker")
	p := startOnTerminal(t, f.command("break PATH"))
	p.expect("worker" + question)
	require.NoError(t, first.Unlock())
	second := f.holdAs("worker")

	p.send("y\n")
	p.expect("(?s)have changed.*worker" + question)
	p.send("n\n")
	p.exits(1)
	assert.NoError(t, second.Unlock())
}

func TestBreakLetsTheWaiterIn(t *testing.T) {
	f := newFixture(t)
	f.holdAs("stuck")
	waiter := f.start("run --owner next PATH -- true")
	f.awaitWaiter()
	shown := f.start("break --yes PATH").exits(0).stderr.String()
	assert.Contains(t, shown, "stuck")
	assert.NotContains(t, shown, "next")
	waiter.exits(0)
	assert.Contains(t, f.start("break --yes PATH").exits(0).stderr.String(), "nobody holds")
}

func TestBreakSparesAHolderThatArrivesAtTheLastMoment(t *testing.T) {
	f := newFixture(t)
	first := f.holdAs("first")
	link := f.newLink()
	listings := 0
	removal := link.Trap(zklocktest.HoldBack, func(r zklocktest.Request) bool {
		if r.Has(zklocktest.OpChildren) && r.Ops[0].Path == f.path {
			listings++
		}
		return listings > 1 || r.Has(zklocktest.OpDelete) // whichever comes first after the holder was shown
	})
	p := f.start("break --yes --servers " + link.Servers() + " PATH")
	select {
	case <-removal.Sprung():
	case <-p.ended:
		require.FailNow(t, "break sent no delete", "%s", p)
	}
	require.NoError(t, first.Unlock())
	second := f.holdAs("second")
	removal.Release()
	p.exits(0)
	assert.NoError(t, second.Unlock())
}

func TestOneHolderCanBePicked(t *testing.T) {
	for name, flag := range map[string]func(f *fixture, stuck zklock.Contender) string{
		"owner": func(*fixture, zklock.Contender) string { return "--owner stuck" },
		"session": func(f *fixture, _ zklock.Contender) string {
			return "--session " + f.start("ls PATH").expect(`(0x\w+) +\d+ +stuck`)
		},
		"decimal session": func(_ *fixture, c zklock.Contender) string { return fmt.Sprint("--session ", c.SessionID) },
		"node": func(f *fixture, _ zklock.Contender) string {
			return "--node " + f.start("ls PATH").expect(`(\d+) +stuck`)
		},
		"node's path": func(_ *fixture, c zklock.Contender) string { return "--node " + c.Node },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			healthy := f.hold(f.client.Semaphore(f.path, 3, zklock.WithOwner("healthy")))
			stuck := f.hold(connect(t).Semaphore(f.path, 3, zklock.WithOwner("stuck"), zklock.WithPermits(2)))
			pick := flag(f, f.contenders()[1])

			assert.NotContains(t, f.start("revoke PATH "+pick).exits(0).stderr.String(), "healthy")
			testbed.Receive(t, stuck.Revoked(), "the revocation")
			f.start("ls PATH").exits(0).expect(`holding +permit:1/3 .*healthy\n.*holding,revoked .*stuck\n`)
			f.start("break -y PATH " + pick).exits(0).expectMessage("removed 1 holder ")
			testbed.RequireLost(t, stuck)
			f.start("break -y PATH " + pick).exits(1).expectMessage("no holder of .* matches")
			f.start("run -n --limit 3 --permits 2 PATH true").exits(0)
			assert.False(t, testbed.Closed(healthy.Revoked()))
			assert.NoError(t, healthy.Unlock())
		})
	}
}
