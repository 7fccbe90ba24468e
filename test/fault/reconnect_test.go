package fault

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
)

// Its chief judge is the race detector.
func TestReconnectsWithWatchesAndRequestsInFlight(t *testing.T) {
	const reconnects = 500
	tree, other := standaloneTree(t), direct(t)
	p, link := linked(t, longTimeout)
	held := append(duels(t, tree, p, other), duels(t, tree, other, p)...)

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var workers errgroup.Group
	var busy []*arena
	for _, kind := range testbed.LockTypes {
		a := newArena(t, tree, kind)
		busy = append(busy, a)
		for _, l := range []zklock.Locker{kind.New(p.Client, a.path), kind.Rival(p.Client, a.path)} {
			workers.Go(func() error {
				for {
					hold, err := l.Lock(ctx)
					if errors.Is(err, context.Canceled) {
						return nil
					}
					if err == nil {
						err = errors.Join(a.admit(hold), hold.Unlock())
					}
					if err != nil {
						return err
					}
				}
			})
		}
	}
	for done := range int64(reconnects) {
		link.Drop()
		testbed.Await(t, "the client to see the cut", func() bool { return p.disconnects.Load() > done })
		p.ping(t)
	}
	stop()
	require.NoError(t, workers.Wait())

	require.Zero(t, p.expiries.Load())
	for _, d := range held {
		require.NoError(t, d.hold.Unlock(), d.kind.Name)
		d.rival.Pass()
	}
	for _, a := range busy {
		require.NotEmpty(t, a.holds, "%s was never granted", a.kind.Name)
		a.awaitEmpty()
	}
}
