package fault

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
	"github.com/zklock/zklock/zklocktest"
)

// loseCreateReply starts p's Lock, and returns with its node in the first line made and the link cut.
func loseCreateReply(t *testing.T, a *arena, p *party, link *zklocktest.Link) *testbed.Waiter {
	t.Helper()
	trap := link.Trap(zklocktest.CutAfter, a.joinsTheLine)
	at := a.lock(p)
	testbed.Receive(t, trap.Sprung(), "the create")
	return at
}

func TestCreateWithALostReplyIsNotTrustedAfterExpiry(t *testing.T) {
	eachArena(t, func(t *testing.T, a *arena) {
		p, link := linked(t, shortTimeout)
		doubtful := loseCreateReply(t, a, p, link)
		// Elsewhere, All may have its second node already, and a shared semaphore is still at its gate.
		inFirstLine := a.tree.BySession(a.kind.Dirs(a.path)[0])[p.session.Load()]
		require.Len(t, inFirstLine, max(1, a.kind.Permits))
		hold := a.challenge(direct(t)).Granted()

		link.Heal()
		a.queued(p, doubtful)
		require.EqualValues(t, 1, p.expiries.Load())
		require.NoError(t, hold.Unlock())
		hold = doubtful.Granted()
		a.awaitOneHolder(p)
		require.NoError(t, hold.Unlock())
	})
}

func TestSecondClientDoesNotAdoptALiveSessionsNode(t *testing.T) {
	eachArena(t, func(t *testing.T, a *arena) {
		first, link := linked(t, longTimeout)
		doubtful := loseCreateReply(t, a, first, link)

		// It has the same owner, and goes looking for a node of its own too.
		second, secondLink := linked(t, longTimeout)
		trap := secondLink.Trap(zklocktest.CutBefore, creates)
		behind := a.challenge(second)
		testbed.Receive(t, trap.Sprung(), "the second create")
		secondLink.Heal()
		a.queued(second, behind)

		link.Heal()
		doubtful.Pass()
		behind.Pass()
		a.awaitEmpty()
	})
}

func TestFurtherSessionDoesNotAdoptTheFirstSessionsNode(t *testing.T) {
	eachArena(t, func(t *testing.T, a *arena) {
		// The padding leaves the first session less room than one of the arena's nodes needs.
		const sessionBytes, paddingBytes = zklock.MaxNodeBytes / 8, 3000
		a.path += strings.Repeat("x", paddingBytes+100)
		p, link := linked(t, longTimeout)
		oldSession := p.session.Load()
		old := a.challenge(p).Granted()
		oldNodes := a.awaitOneHolder(p)
		var padding []string
		for range sessionBytes / paddingBytes {
			padding = append(padding, testbed.NewPath()+strings.Repeat("x", paddingBytes))
		}
		padded, err := p.All(padding).Lock(t.Context())
		require.NoError(t, err)
		testbed.Await(t, "a further session", func() bool { return p.session.Load() != oldSession })

		doubtful := loseCreateReply(t, a, p, link)
		link.Heal()
		p.ping(t)
		bySession := a.nodes()
		require.Len(t, bySession, 2)
		require.ElementsMatch(t, oldNodes, bySession[oldSession])

		require.NoError(t, old.Unlock())
		hold := doubtful.Granted()
		require.NotEmpty(t, a.nodes())
		for _, node := range oldNodes {
			require.False(t, a.tree.Has(node))
		}
		require.NoError(t, hold.Unlock())
		require.NoError(t, padded.Unlock())
		a.awaitEmpty()
	})
}

func TestRepeatedUnlockAfterALostReplySparesTheNewHold(t *testing.T) {
	eachArena(t, func(t *testing.T, a *arena) {
		p, link := linked(t, longTimeout)
		old := a.lock(p).Granted()
		a.awaitOneHolder(p)
		trap := link.Trap(zklocktest.CutAfter, deletes)
		require.NoError(t, old.Unlock())
		testbed.Receive(t, trap.Sprung(), "the delete")

		again := a.lock(p)
		link.Heal()
		hold := again.Granted()
		nodes := a.awaitOneHolder(p)
		require.ErrorIs(t, old.Unlock(), zklock.ErrUnlocked)

		p.ping(t)
		require.ElementsMatch(t, nodes, a.nodesOf(p))
		_, err := a.kind.Rival(direct(t).Client, a.path).TryLock(t.Context())
		require.ErrorIs(t, err, zklock.ErrLocked)
		require.NoError(t, hold.Unlock())
	})
}
