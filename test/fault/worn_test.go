package fault

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
)

func wornPath(kind testbed.LockType) string { return "/worn/" + kind.Name }

// wornDirs lists the directories that the server starts with a nearly spent counter in.
func wornDirs() (dirs []string) {
	for _, kind := range testbed.LockTypes {
		dirs = append(dirs, slices.Compact(kind.Dirs(wornPath(kind)))...)
		if kind.Mode == zklock.ModePermit {
			dirs = append(dirs, wornPath(kind)+"/locks")
		}
	}
	return dirs
}

func TestLockKeepsWorkingAtTheEndOfTheSequenceCounter(t *testing.T) {
	eachArena(t, func(t *testing.T, a *arena) {
		const clients, goroutines, rounds = 4, 2, 10
		a.path = wornPath(a.kind)
		ctx, cancel := context.WithTimeout(t.Context(), testbed.Patience)
		defer cancel()

		var contenders errgroup.Group
		var p *party
		for i := range clients * goroutines {
			if i%goroutines == 0 {
				p = direct(t, zklock.WithFairnessWindow(0)) // a node for every call
			}
			client, newLock := p.Client, a.kind.Rival
			if i == 0 { // one only, since readers do not exclude each other
				newLock = a.kind.New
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

		hold := a.lock(p).Granted()
		for _, node := range a.awaitOneHolder(p) {
			require.Regexp(t, `214748364\d$`, node, "the counter is not at its end")
		}
		require.NoError(t, hold.Unlock())
	})
}
