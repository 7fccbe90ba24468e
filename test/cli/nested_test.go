//go:build unix

package cli

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRunUnderItsOwnLockSaysSo(t *testing.T) {
	f := newFixture(t)
	f.start("limit PATH-limit 1").exits(0)
	for _, line := range []string{
		"run PATH -- zklock run PATH -- echo ran",
		"run PATH zklock run -n -E 0 PATH echo ran",
		"run PATH zklock run -s -w 1h PATH echo ran",
		"run -s PATH zklock run --writer PATH echo ran",
		"run --owner same PATH zklock run --owner same PATH echo ran",
		"run PATH zklock run PATH-between zklock run PATH echo ran",
		"run PATH/x zklock run --servers zk://" + server.Servers() + "PATH/ /x echo ran",
		"run --limit 2 PATH zklock run --limit 2 PATH zklock run --limit 2 PATH echo ran",
		"run --limit 3 --permits 2 PATH zklock run --limit 3 --permits 2 PATH echo ran",
		"run --limit-path PATH-limit PATH zklock run --limit-path PATH-limit PATH echo ran",
	} {
		p := f.start(line).exits(70)
		assert.Contains(t, p.stderr.String(), "own parent", line)
		assert.Empty(t, p.stdout.String(), line)
	}
}

func TestRunUnderALockThatLeavesRoom(t *testing.T) {
	f := newFixture(t)
	for _, line := range []string{
		"run PATH zklock run PATH-other echo ran",
		"run -s PATH zklock run -s PATH echo ran",
		"run --limit 2 PATH zklock run --limit 2 PATH echo ran",
	} {
		f.start(line).exits(0).expect("ran")
	}

	other := f.hold(f.client.Semaphore(f.path, 2))
	p := f.start("run --limit 2 PATH zklock run --verbose --limit 2 PATH echo ran")
	p.expectMessage("number 1 in line")
	require.NoError(t, other.Unlock())
	p.exits(0).expect("ran")
}

func TestRunThatOutlivesItsParentWaits(t *testing.T) {
	f := newFixture(t)
	p := f.script(`exec 3<&0; zklock run --owner same $P sh -c '(read line <&3; zklock run $P echo ran) &'; echo parent ended`)
	p.expect("parent ended")
	held := f.holdAs("same")
	p.send("\n")
	f.awaitWaiter()
	require.NoError(t, held.Unlock())
	p.expect("ran")
}
