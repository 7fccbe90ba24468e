package fault

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
)

// A duel is a holder and the rival that waits for it.
type duel struct {
	*arena
	hold  *zklock.Hold
	rival *testbed.Waiter
}

func (a *arena) duel(holder, rival *party) duel {
	a.t.Helper()
	hold := a.lock(holder).Granted()
	return duel{a, hold, a.queued(rival, a.challenge(rival))}
}

// duels starts one duel per lock type, so that one fault meets them all.
func duels(t *testing.T, tree testbed.Tree, holder, rival *party) (started []duel) {
	t.Helper()
	for _, kind := range testbed.LockTypes {
		started = append(started, newArena(t, tree, kind).duel(holder, rival))
	}
	for _, d := range started {
		require.NoError(t, d.hold.Err(), "%s was lost before any fault", d.kind.Name)
	}
	return started
}

// requireToldFirst waits until each rival is in, after its holder was told.
func requireToldFirst(t *testing.T, duels ...duel) {
	t.Helper()
	for _, d := range duels {
		d.rival.Pass()
		testbed.RequireLost(t, d.hold)
	}
	var unlocking sync.WaitGroup // each may take most of a second
	errs := make([]error, len(duels))
	for i, d := range duels {
		unlocking.Go(func() { errs[i] = d.hold.Unlock() })
	}
	unlocking.Wait()
	for i, d := range duels {
		require.ErrorIs(t, errs[i], zklock.ErrLost, d.kind.Name)
	}
}
