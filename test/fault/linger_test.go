package fault

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/zklocktest"
)

var lingering = zklock.WithLinger(time.Hour)

// eachLingerer runs test with a client that lingers on the arena and has just
// fallen silent, so that it cannot hear of a rival.
func eachLingerer(t *testing.T, test func(t *testing.T, a *arena, p *party, link *zklocktest.Link)) {
	t.Helper()
	t.Parallel()
	tree := standaloneTree(t)
	eachOf(t, slices.DeleteFunc(slices.Clone(lockTypes), func(kind lockType) bool { return !kind.lingers }), func(t *testing.T, kind lockType) {
		a := newArena(t, tree, kind)
		// Without a window, only lingering lets two calls share a node.
		p, link := linked(t, shortTimeout, zklock.WithFairnessWindow(0))
		var nodes []string
		await(t, "a second hold on the same node", func() bool {
			earlier := nodes
			hold := a.lock(p, lingering).granted()
			nodes = a.nodesOf(p)
			require.NoError(t, hold.Unlock())
			return slices.Equal(nodes, earlier)
		})
		link.Stall(zklocktest.BothWays)
		test(t, a, p, link)
	})
}

func TestLingererThatLocksAgainUnderACutIsToldFirst(t *testing.T) {
	eachLingerer(t, func(t *testing.T, a *arena, p *party, _ *zklocktest.Link) {
		hold := a.lock(p, lingering).granted()
		requireToldFirst(t, duel{a, hold, a.challenge(direct(t))})
	})
}

func TestLingererUnderACutGrantsNothingOnceARivalIsIn(t *testing.T) {
	eachLingerer(t, func(t *testing.T, a *arena, p *party, link *zklocktest.Link) {
		hold := a.challenge(direct(t)).granted()
		_, err := a.kind.subject(p.Client, a.path, lingering).TryLock(t.Context())
		require.ErrorIs(t, err, zklock.ErrUnavailable)

		again := a.lock(p, lingering)
		link.Heal()
		a.queued(p, again)
		require.NoError(t, hold.Unlock())
		again.pass()
	})
}
