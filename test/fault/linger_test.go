package fault

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
	"github.com/zklock/zklock/zklocktest"
)

var lingering = zklock.WithLinger(time.Hour)

// eachLingerer runs test with a client that lingers on the arena and has just
// fallen silent, so that it cannot hear of a rival.
func eachLingerer(t *testing.T, test func(t *testing.T, a *arena, p *party, link *zklocktest.Link)) {
	t.Helper()
	t.Parallel()
	tree := standaloneTree(t)
	testbed.Each(t, slices.DeleteFunc(slices.Clone(testbed.LockTypes), func(kind testbed.LockType) bool { return !kind.CanLinger }), func(t *testing.T, kind testbed.LockType) {
		a := newArena(t, tree, kind)
		// Without a window, only lingering lets two calls share a node.
		p, link := linked(t, shortTimeout, zklock.WithFairnessWindow(0))
		var nodes []string
		testbed.Await(t, "a second hold on the same node", func() bool {
			earlier := nodes
			hold := a.lock(p, lingering).Granted()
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
		hold := a.lock(p, lingering).Granted()
		requireToldFirst(t, duel{a, hold, a.challenge(direct(t))})
	})
}

func TestLingererUnderACutGrantsNothingOnceARivalIsIn(t *testing.T) {
	eachLingerer(t, func(t *testing.T, a *arena, p *party, link *zklocktest.Link) {
		hold := a.challenge(direct(t)).Granted()
		_, err := a.kind.New(p.Client, a.path, lingering).TryLock(t.Context())
		require.ErrorIs(t, err, zklock.ErrUnavailable)

		again := a.lock(p, lingering)
		link.Heal()
		a.queued(p, again)
		require.NoError(t, hold.Unlock())
		again.Pass()
	})
}
