package zklock_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zklock/zklock"
)

func TestSessionTimeout(t *testing.T) {
	onFake(t, func(e *env) {
		e.Equal(30*time.Second, e.client().SessionTimeout())
		e.Equal(7*time.Second, e.client(zklock.WithSessionTimeout(7*time.Second)).SessionTimeout())
	})
}

func TestChrootNamesTheSameLockAsTheFullPath(t *testing.T) {
	onBoth(t, func(e *env) {
		rooted, err := zklock.Connect(e.ctx, e.address+e.root, zklock.WithDialer(e.dial))
		e.NoError(err)
		e.t.Cleanup(func() { _ = rooted.Close() })
		e.lock(rooted.Mutex("/lock"))
		e.busy(e.client().Mutex(e.path))
		locks, err := rooted.Locks(e.ctx, "/")
		e.NoError(err)
		e.Equal([]string{"/lock"}, locks)
	})
}

func TestCloseRemovesTheClientsDirectories(t *testing.T) {
	// Close spends only a moment on this, which a loaded real server may not answer in.
	onFake(t, func(e *env) {
		c := e.client()
		for i, newLocker := range []lockerFunc{mutex, reader, semaphoreOf(2), allOfTwo} {
			e.NoError(e.lock(newLocker(c, fmt.Sprint(e.path, i, "/key"))).Unlock())
		}
		e.NoError(c.Close())
		e.Empty(e.nodes(e.root))
	})
}

func TestCloseGivesUpOnAHolderAfterItsGrace(t *testing.T) {
	onBoth(t, func(e *env) {
		c := e.client()
		h := e.lock(c.Mutex(e.path))
		w := e.enqueue(e.client(), mutex, "waiter")
		start := time.Now()
		e.within(closeGrace+promptly, func() {
			e.together(3, func(int) error { return c.Close() })
			w.granted()
		})
		e.GreaterOrEqual(time.Since(start), closeGrace)
		err := h.Unlock()
		e.ErrorIs(err, zklock.ErrLost)
		e.ErrorIs(err, zklock.ErrClosed)
	})
}

func TestShutdownCancelsHoldsWhenItsContextEnds(t *testing.T) {
	onBoth(t, func(e *env) {
		c := e.client()
		h := e.lock(c.Mutex(e.path))
		context.AfterFunc(h.Context(), func() { _ = h.Unlock() })
		ctx, cancel := context.WithTimeout(e.ctx, aWhile)
		defer cancel()
		e.within(aWhile+promptly, func() { e.ErrorIs(c.Shutdown(ctx), context.DeadlineExceeded) })
		e.ErrorIs(context.Cause(h.Context()), zklock.ErrLost)
		e.ErrorIs(context.Cause(h.Context()), zklock.ErrClosed)
		e.free(e.client().Mutex(e.path))
	})
}

func TestShutdownLetsAHolderReenter(t *testing.T) {
	onBoth(t, func(e *env) {
		c := e.client()
		rm := c.ReentrantMutex(e.path)
		h := e.lock(rm)
		w := e.enqueue(c, mutex, "waiter")
		done := make(chan error, 1)
		go func() { done <- c.Shutdown(e.ctx) }()
		w.failsWith(zklock.ErrClosed)
		e.NoError(errors.Join(e.held(rm.Lock(h.Context())).Unlock(), h.Unlock(), <-done))
	})
}

func TestInputAtTheLimitsWorks(t *testing.T) {
	onBoth(t, func(e *env) {
		c := e.client()
		owner := strings.Repeat("o", zklock.MaxOwnerBytes)
		for i, newLocker := range []lockerFunc{mutex, semaphoreOf(1)} {
			dir := fmt.Sprint(e.root, "/", i)
			for _, e.path = range []string{
				dir + strings.Repeat("x", zklock.MaxPathBytes-len(dir)),
				dir + strings.Repeat("/x", zklock.MaxPathDepth-2),
			} {
				h := e.lock(newLocker(c, e.path, zklock.WithOwner(owner)))
				e.awaitLine(c, owner+" holds")
				e.NoError(h.Unlock())
			}
		}
	})
}

func TestAllOfTheMostPathsWorks(t *testing.T) {
	onFake(t, func(e *env) {
		// Together the owners are far more than one request may carry.
		owner := zklock.WithOwner(strings.Repeat("o", zklock.MaxOwnerBytes))
		h := e.lock(e.client().All(e.manyPaths(zklock.MaxAllPaths), owner))
		e.Len(e.tickets(e.root), zklock.MaxAllPaths)
		e.NoError(h.Unlock())
	})
}

func TestNodeBudgetIsSpreadOverSessionsAndThenRefused(t *testing.T) {
	onFake(t, func(e *env) {
		c := e.client()
		dir := e.root + "/" + strings.Repeat("x", zklock.MaxPathBytes-100)
		lock := func(i int) zklock.Locker { return c.Mutex(fmt.Sprint(dir, "/", i)) }
		var holds []*zklock.Hold
		for {
			h, err := lock(len(holds)).Lock(e.ctx)
			if errors.Is(err, zklock.ErrTooLarge) {
				break
			}
			holds = append(holds, e.held(h, err))
			e.Less(len(holds)*len(dir), zklock.MaxNodeBytes)
		}
		e.Greater(len(holds)*zklock.MaxPathBytes, zklock.MaxNodeBytes*9/10)

		bytesOf := map[int64]int{}
		for i := range holds {
			e.walk(fmt.Sprint(dir, "/", i), func(s *zk.Stat) bool {
				bytesOf[s.EphemeralOwner] += len(dir)
				return false
			})
		}
		delete(bytesOf, 0)
		for _, bytes := range bytesOf {
			e.LessOrEqual(bytes, 512<<10)
		}

		e.NoError(holds[0].Unlock())
		e.lock(lock(0))
		for _, h := range holds[1:] {
			e.NoError(h.Err())
		}
	})
}
