package zklock_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
)

func TestAllIgnoresOrderAndDuplicates(t *testing.T) {
	onBoth(t, func(e *testbed.Env) {
		x, y := e.Root+"/x", e.Root+"/y"
		paths := []string{y, x, y}
		l := e.Client().All(paths)
		e.Equal([]string{y, x, y}, paths, "the caller's slice must not change")
		paths[0], paths[2] = "not a path", "not a path"

		h, other := e.Lock(l), e.Client()
		e.Len(e.Tree.Ephemerals(e.Root), 2)
		e.Busy(other.Mutex(x))
		e.Busy(other.Mutex(y))
		e.NoError(h.Unlock())
		e.Free(other.All([]string{x, y}))
	})
}

func TestAllRefusesBadLists(t *testing.T) {
	onFake(t, func(e *testbed.Env) {
		c := e.Client()
		_, err := c.All(nil).Lock(e.Ctx)
		e.Error(err)
		e.Regexp("empty|no paths|at least one", err.Error())
		_ = e.RefusedUnsent(c, c.All([]string{e.Path, "relative"}), zklock.ErrInvalidPath)
		_ = e.RefusedUnsent(c, c.All(manyPaths(e, zklock.MaxAllPaths+1)), zklock.ErrTooLarge)
	})
}

func manyPaths(e *testbed.Env, n int) []string {
	paths := make([]string, n)
	for i := range paths {
		paths[i] = fmt.Sprint(e.Path, i)
	}
	return paths
}

func TestAllTakesEveryPathOrNone(t *testing.T) {
	onBoth(t, func(e *testbed.Env) {
		a, b, paths := e.Client(), e.Client(), manyPaths(e, 3)
		for _, taken := range paths {
			h := e.Lock(b.Mutex(taken))
			e.Busy(a.All(paths))
			e.NoError(h.Unlock())
			e.AwaitNoTickets()
		}
	})
}

func TestAllInOppositeOrdersBothProgress(t *testing.T) {
	onBoth(t, func(e *testbed.Env) {
		x, y := e.Root+"/x", e.Root+"/y"
		clients, r := []*zklock.Client{e.Client(), e.Client()}, &testbed.Room{T: e.T}
		testbed.Together(e.T, 4, func(i int) error {
			l := clients[i/2].All([][]string{{x, y}, {y, x}}[i%2])
			for range 20 {
				if err := zklock.Do(e.Ctx, l, r.Visit(zklock.ModeExclusive, testbed.AMoment)); err != nil {
					return err
				}
			}
			return nil
		})
	})
}

func TestCancelledAllFreesThePathItHad(t *testing.T) {
	onBoth(t, func(e *testbed.Env) {
		x, y := e.Root+"/a", e.Path
		a, b := e.Client(), e.Client()
		e.Lock(b.Mutex(y))
		w := e.Start(e.Ctx, a.All([]string{x, y}, zklock.WithOwner("all")))
		e.AwaitOwner(b, "all")
		e.Busy(b.Mutex(x))
		e.GiveUp(w)
		e.Lock(b.Mutex(x))
	})
}

func TestWaiterAfterAllGetsAGreaterToken(t *testing.T) {
	onBoth(t, func(e *testbed.Env) {
		// The waiter queues for the first path while All still waits for the second, whose token
		// will be the greater.
		first, second := e.Root+"/a", e.Path
		c := e.Client(zklock.WithFairnessWindow(testbed.AWhile * 4))
		blocker := e.Lock(e.Client().Mutex(second))
		all := e.Start(e.Ctx, c.All([]string{first, second}, zklock.WithOwner("same")))
		e.AwaitOwner(c, "same")
		w := e.Start(e.Ctx, c.Mutex(first, zklock.WithOwner("same")))
		e.StillWaiting(all, w)
		e.NoError(blocker.Unlock())
		e.EnterInOrder(all, w)
		e.Greater(all.Hold.Token(), blocker.Token())
		e.Greater(w.Hold.Token(), all.Hold.Token())
	})
}

func TestAllFencesEachOfItsPaths(t *testing.T) {
	onBoth(t, func(e *testbed.Env) {
		clients, paths := []*zklock.Client{e.Client(), e.Client()}, manyPaths(e, 2)
		rooms := []*testbed.Room{{T: e.T}, {T: e.T}}
		visitBoth := func(ctx context.Context, token int64) error {
			return errors.Join(rooms[0].Visit(zklock.ModeExclusive, testbed.AMoment)(ctx, token), rooms[1].Visit(zklock.ModeExclusive, testbed.AMoment)(ctx, token))
		}
		testbed.Together(e.T, 12, func(i int) error {
			c := clients[i%2]
			l, visit := c.All(paths), visitBoth
			if single := i % 3; single < len(paths) {
				l, visit = c.Mutex(paths[single]), rooms[single].Visit(zklock.ModeExclusive, testbed.AMoment)
			}
			for range 10 {
				if err := zklock.Do(e.Ctx, l, visit); err != nil {
					return err
				}
			}
			return nil
		})
	})
}

func TestAllIsRevokedAndLostWithAnyPath(t *testing.T) {
	onBoth(t, func(e *testbed.Env) {
		c, paths := e.Client(), manyPaths(e, 3)
		for _, path := range paths {
			h := e.Lock(c.All(paths))
			e.NoError(c.Revoke(e.Ctx, path))
			testbed.Receive(e.T, h.Revoked(), "the revocation")
			e.NoError(c.Break(e.Ctx, path))
			testbed.RequireLost(e.T, h)
			e.ErrorIs(h.Unlock(), zklock.ErrLost)
			e.AwaitNoTickets()
		}
	})
}

func TestAllIsNotGrantedOnAPathThatItLostWhileWaiting(t *testing.T) {
	onBoth(t, func(e *testbed.Env) {
		first, b := e.Root+"/a", e.Client()
		blocker := e.Lock(b.Mutex(e.Path))
		w := e.Start(e.Ctx, e.Client().All([]string{first, e.Path}, zklock.WithOwner("all")))
		e.AwaitOwner(b, "all")
		thief := e.Start(e.Ctx, b.Mutex(first))
		e.NoError(b.Break(e.Ctx, first))
		thief.Granted()
		testbed.Eventually(e.T, func() error { // All hears of it, and goes back to the first path.
			if contenders, err := b.Contenders(e.Ctx, first); len(contenders) < 2 {
				return errors.Join(err, errors.New("All has not queued again"))
			}
			return nil
		})
		e.NoError(blocker.Unlock())
		e.StillWaiting(w)
		e.NoError(thief.Hold.Unlock())
		e.Greater(w.Granted().Token(), thief.Hold.Token())
	})
}
