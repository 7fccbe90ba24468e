//go:build unix

package cli

import (
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock/internal/testbed"
)

func TestMinHoldRunsAShortJobOnce(t *testing.T) {
	f := newFixture(t)
	first := f.start("run -n --min-hold 1h PATH sh -c", "echo group $$; exit 7")
	awaitGone(t, first.expectGroup())
	for range 2 {
		assert.Empty(t, f.start("run -n -E 0 --min-hold 1h PATH echo ran").exits(0).stdout.String())
	}
	first.signal(syscall.SIGTERM)
	first.exits(7)
	assert.Empty(t, f.contenders())
}

func TestMinHoldEnds(t *testing.T) {
	f := newFixture(t)
	began := time.Now()
	assert.Empty(t, f.start("run --min-hold 1.5 PATH true").exits(0).stderr.String())
	assert.GreaterOrEqual(t, time.Since(began), 1500*time.Millisecond)
	assert.Empty(t, f.contenders())
}

func TestMinHoldGivesWay(t *testing.T) {
	f := newFixture(t)
	for _, line := range []string{"revoke PATH", "break -y PATH"} {
		p := f.start("run --min-hold 1h PATH sh -c", "echo group $$; exit 7")
		awaitGone(t, p.expectGroup())
		f.start(line).exits(0)
		assert.Contains(t, p.exits(7).stderr.String(), "--min-hold", "the work was done under the lock")
	}
	p := f.start("run --min-hold 1h PATH sh -c", "echo in; exec sleep 600")
	p.expect("in")
	p.signal(syscall.SIGTERM)
	p.exits(128 + 15)
}

func TestMaxHoldEndsAHungJob(t *testing.T) {
	f := newFixture(t)
	began := time.Now()
	p := f.start("run --max-hold 2s"+shortSession+"PATH sh -c", stubborn)
	group := p.expectGroup()
	f.holdAs("next")
	requireGone(t, group)
	assert.GreaterOrEqual(t, time.Since(began), 2*time.Second)
	p.expect("told")
	assert.Regexp(t, "(?s)--max-hold of 2s.*killed by KILL", p.exits(124).stderr.String())
}

func TestMaxHoldDoesNotCountTheWait(t *testing.T) {
	f := newFixture(t)
	held := f.holdAs("rival")
	p := f.start("run --max-hold 3 PATH true")
	f.awaitWaiter()
	f.start("run -w 3 PATH true").exits(1)
	require.NoError(t, held.Unlock())
	p.exits(0)
}

func awaitGone(t *testing.T, group int) {
	t.Helper()
	testbed.Await(t, "the command's end", func() bool { return syscall.Kill(-group, 0) != nil })
}
