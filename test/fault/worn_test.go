package fault

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/zklock/zklock"
)

func wornPath(kind lockType) string { return "/worn/" + kind.name }

// wornDirs lists the directories that the server starts with a nearly spent counter in.
func wornDirs() []string {
	dirs := []string{wornPath(semaphoreType) + "/locks"}
	for _, kind := range lockTypes {
		for _, dir := range kind.dirs {
			dirs = append(dirs, wornPath(kind)+dir)
		}
	}
	return dirs
}

func TestLockKeepsWorkingAtTheEndOfTheSequenceCounter(t *testing.T) {
	eachArena(t, func(t *testing.T, a *arena) {
		const clients, goroutines, rounds = 4, 2, 10
		a.path = wornPath(a.kind)
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()

		var contenders errgroup.Group
		var p *party
		for i := range clients * goroutines {
			if i%goroutines == 0 {
				p = direct(t, zklock.WithFairnessWindow(0)) // a node for every call
			}
			client, newLock := p.Client, a.kind.rival
			if i == 0 { // one only, since readers do not exclude each other
				newLock = a.kind.subject
			}
			contenders.Go(func() error {
				for range rounds {
					hold, err := newLock(client, a.path).Lock(ctx)
					if err != nil {
						return err
					}
					// The ping keeps the hold open for a second holder to run into.
					if err := errors.Join(a.admit(hold), client.Ping(ctx), hold.Unlock()); err != nil {
						return err
					}
				}
				return nil
			})
		}
		require.NoError(t, contenders.Wait())
		a.awaitEmpty()

		hold := a.lock(p).granted()
		for _, node := range a.awaitOneHolder(p) {
			require.Regexp(t, `214748364\d$`, node, "the counter is not at its end")
		}
		require.NoError(t, hold.Unlock())
	})
}
