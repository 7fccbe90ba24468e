package zklock_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/zklock/zklock"
)

func TestAllIgnoresOrderAndDuplicates(t *testing.T) {
	onBoth(t, func(e *env) {
		x, y := e.root+"/x", e.root+"/y"
		paths := []string{y, x, y}
		l := e.client().All(paths)
		e.Equal([]string{y, x, y}, paths, "the caller's slice must not change")
		paths[0], paths[2] = "not a path", "not a path"

		h, other := e.lock(l), e.client()
		e.Len(e.tickets(e.root), 2)
		e.busy(other.Mutex(x))
		e.busy(other.Mutex(y))
		e.NoError(h.Unlock())
		e.free(other.All([]string{x, y}))
	})
}

func TestAllRefusesBadLists(t *testing.T) {
	onFake(t, func(e *env) {
		c := e.client()
		_, err := c.All(nil).Lock(e.ctx)
		e.Error(err)
		e.Regexp("empty|no paths|at least one", err.Error())
		_ = e.refusedUnsent(c, c.All([]string{e.path, "relative"}), zklock.ErrInvalidPath)
		_ = e.refusedUnsent(c, c.All(e.manyPaths(zklock.MaxAllPaths+1)), zklock.ErrTooLarge)
	})
}

func (e *env) manyPaths(n int) []string {
	paths := make([]string, n)
	for i := range paths {
		paths[i] = fmt.Sprint(e.path, i)
	}
	return paths
}

func TestAllTakesEveryPathOrNone(t *testing.T) {
	onBoth(t, func(e *env) {
		a, b, paths := e.client(), e.client(), e.manyPaths(3)
		for _, taken := range paths {
			h := e.lock(b.Mutex(taken))
			e.busy(a.All(paths))
			e.NoError(h.Unlock())
			e.awaitNoTickets()
		}
	})
}

func TestAllInOppositeOrdersBothProgress(t *testing.T) {
	onBoth(t, func(e *env) {
		x, y := e.root+"/x", e.root+"/y"
		clients, r := []client{e.client(), e.client()}, &room{t: e.t}
		e.together(4, func(i int) error {
			l := clients[i/2].All([][]string{{x, y}, {y, x}}[i%2])
			for range 20 {
				if err := zklock.Do(e.ctx, l, r.visit(zklock.ModeExclusive, aMoment)); err != nil {
					return err
				}
			}
			return nil
		})
	})
}

func TestCancelledAllFreesThePathItHad(t *testing.T) {
	onBoth(t, func(e *env) {
		x, y := e.root+"/a", e.path
		a, b := e.client(), e.client()
		e.lock(b.Mutex(y))
		w := e.start(e.ctx, a.All([]string{x, y}, zklock.WithOwner("all")))
		e.awaitOwner(b, "all")
		e.busy(b.Mutex(x))
		w.giveUp()
		e.lock(b.Mutex(x))
	})
}

func TestWaiterAfterAllGetsAGreaterToken(t *testing.T) {
	onBoth(t, func(e *env) {
		// The waiter queues for the first path while All still waits for the second, whose token
		// will be the greater.
		first, second := e.root+"/a", e.path
		c := e.client(zklock.WithFairnessWindow(aWhile * 4))
		blocker := e.lock(e.client().Mutex(second))
		all := e.start(e.ctx, c.All([]string{first, second}, zklock.WithOwner("same")))
		e.awaitOwner(c, "same")
		w := e.start(e.ctx, c.Mutex(first, zklock.WithOwner("same")))
		e.stillWaiting(all, w)
		e.NoError(blocker.Unlock())
		e.enterInOrder(all, w)
		e.Greater(all.hold.Token(), blocker.Token())
		e.Greater(w.hold.Token(), all.hold.Token())
	})
}

func TestAllFencesEachOfItsPaths(t *testing.T) {
	onBoth(t, func(e *env) {
		clients, paths := []client{e.client(), e.client()}, e.manyPaths(2)
		rooms := []*room{{t: e.t}, {t: e.t}}
		visitBoth := func(ctx context.Context, token int64) error {
			return errors.Join(rooms[0].visit(zklock.ModeExclusive, aMoment)(ctx, token), rooms[1].visit(zklock.ModeExclusive, aMoment)(ctx, token))
		}
		e.together(12, func(i int) error {
			c := clients[i%2]
			l, visit := c.All(paths), visitBoth
			if single := i % 3; single < len(paths) {
				l, visit = c.Mutex(paths[single]), rooms[single].visit(zklock.ModeExclusive, aMoment)
			}
			for range 10 {
				if err := zklock.Do(e.ctx, l, visit); err != nil {
					return err
				}
			}
			return nil
		})
	})
}

func TestAllIsRevokedAndLostWithAnyPath(t *testing.T) {
	onBoth(t, func(e *env) {
		c, paths := e.client(), e.manyPaths(3)
		for _, path := range paths {
			h := e.lock(c.All(paths))
			e.NoError(c.Revoke(e.ctx, path))
			e.await(h.Revoked(), "the revocation")
			e.NoError(c.Break(e.ctx, path))
			e.lost(h)
			e.ErrorIs(h.Unlock(), zklock.ErrLost)
			e.awaitNoTickets()
		}
	})
}

func TestAllIsNotGrantedOnAPathThatItLostWhileWaiting(t *testing.T) {
	onBoth(t, func(e *env) {
		first, b := e.root+"/a", e.client()
		blocker := e.lock(b.Mutex(e.path))
		w := e.start(e.ctx, e.client().All([]string{first, e.path}, zklock.WithOwner("all")))
		e.awaitOwner(b, "all")
		thief := e.start(e.ctx, b.Mutex(first))
		e.NoError(b.Break(e.ctx, first))
		thief.granted()
		e.eventually(func() error { // All hears of it, and goes back to the first path.
			if contenders, err := b.Contenders(e.ctx, first); len(contenders) < 2 {
				return errors.Join(err, errors.New("All has not queued again"))
			}
			return nil
		})
		e.NoError(blocker.Unlock())
		e.stillWaiting(w)
		e.NoError(thief.hold.Unlock())
		e.Greater(w.granted().Token(), thief.hold.Token())
	})
}
