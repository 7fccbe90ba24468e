package fault

import (
	"context"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
)

// requireLost waits for the end of hold's context and checks its cause.
func requireLost(t *testing.T, hold *zklock.Hold) {
	t.Helper()
	receive(t, hold.Context().Done(), "the holder to be told")
	require.ErrorIs(t, context.Cause(hold.Context()), zklock.ErrLost)
	require.ErrorIs(t, hold.Err(), zklock.ErrLost)
}

// A duel is a holder and the rival that waits for it.
type duel struct {
	*arena
	hold  *zklock.Hold
	rival *attempt
}

func (a *arena) duel(holder, rival *party) duel {
	a.t.Helper()
	hold := a.lock(holder).granted()
	return duel{a, hold, a.queued(rival, a.challenge(rival))}
}

// duels starts one duel per lock type, so that one fault meets them all.
func duels(t *testing.T, tree tree, holder, rival *party) (started []duel) {
	t.Helper()
	for _, kind := range lockTypes {
		started = append(started, newArena(t, tree, kind).duel(holder, rival))
	}
	for _, d := range started {
		require.NoError(t, d.hold.Err(), "%s was lost before any fault", d.kind.name)
	}
	return started
}

// requireToldFirst waits until each rival is in, after its holder was told.
func requireToldFirst(t *testing.T, duels ...duel) {
	t.Helper()
	for _, d := range duels {
		d.rival.pass()
		requireLost(t, d.hold)
	}
	var unlocking sync.WaitGroup // each may take most of a second
	errs := make([]error, len(duels))
	for i, d := range duels {
		unlocking.Go(func() { errs[i] = d.hold.Unlock() })
	}
	unlocking.Wait()
	for i, d := range duels {
		require.ErrorIs(t, errs[i], zklock.ErrLost, d.kind.name)
	}
}
