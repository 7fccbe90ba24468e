package zklock_test

import (
	"fmt"
	"os"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
)

func TestOwnerIsHostAndProcessByDefault(t *testing.T) {
	onFake(t, func(e *testbed.Env) {
		host, err := os.Hostname()
		e.NoError(err)
		c := e.Client()
		e.Lock(c.Mutex(e.Path))
		e.Contains(e.Line(c)[0], host)
		e.Contains(e.Line(c)[0], strconv.Itoa(os.Getpid()))
	})
}

func TestEmptyOwnerIsNotNullData(t *testing.T) {
	onReal(t, func(e *testbed.Env) {
		e.Lock(e.Client().Mutex(e.Path, zklock.WithOwner("")))
		data, _, err := e.Tree.Get(e.Tree.Ephemerals(e.Path)[0])
		e.NoError(err)
		e.NotNil(data)
	})
}

func TestWindowOfZeroGivesEveryCallAZnode(t *testing.T) {
	onFake(t, func(e *testbed.Env) {
		c := e.Client(zklock.WithFairnessWindow(0))
		e.Within(0, func() { arrive(e, c.Mutex(e.Path), 10, 0) })
		e.Len(e.Tree.Ephemerals(e.Path), 10)
	})
}

func TestGatheredCallGetsItsZnodeWithinHalfAWindow(t *testing.T) {
	onFake(t, func(e *testbed.Env) {
		c := e.Client()
		e.Lock(c.Mutex(e.Path))
		time.Sleep(testbed.DefaultWindow)
		arrive(e, c.Mutex(e.Path), 1, testbed.DefaultWindow/2)
		synctest.Wait()
		e.Len(e.Tree.Ephemerals(e.Path), 2)
	})
}

func TestLingeringLocksAgainWithoutARequest(t *testing.T) {
	onFake(t, func(e *testbed.Env) {
		const linger = 300 * time.Millisecond
		for i, newLocker := range []testbed.NewLocker{mutex, reentrant, writer, reader} {
			c, path := e.Client(), fmt.Sprint(e.Path, i)
			l := newLocker(c, path, zklock.WithLinger(linger))
			e.NoError(e.Lock(l).Unlock())
			time.Sleep(testbed.AWhile)
			before := e.Requests(c)
			for range 5 { // Longer in all than the linger, which each Unlock starts anew.
				e.NoError(e.Lock(l).Unlock())
				time.Sleep(linger / 2)
			}
			e.Equal(before, e.Requests(c))
			e.Len(e.Tree.Ephemerals(path), 1)
			time.Sleep(linger / 2)
			synctest.Wait()
			e.Empty(e.Tree.Ephemerals(path))
		}
	})
}

func TestLingeringEndsAsSoonAsAnotherCallQueues(t *testing.T) {
	onBoth(t, func(e *testbed.Env) {
		a := e.Client()
		lingering := a.Mutex(e.Path, zklock.WithLinger(time.Hour), zklock.WithOwner("lingerer"))
		for _, next := range []zklock.Locker{e.Client().Mutex(e.Path), a.Mutex(e.Path), reader(a, e.Path), allOfTwo(a, e.Path)} {
			h := e.Lock(lingering)
			e.NoError(h.Unlock())
			e.Equal([]string{"lingerer holds"}, e.Line(a))
			e.Within(testbed.Promptly, func() {
				successor := e.Lock(next)
				e.Greater(successor.Token(), h.Token())
				e.NoError(successor.Unlock())
			})
		}
	})
}

func TestLingeringEndsOnRevokeBreakAndClose(t *testing.T) {
	onBoth(t, func(e *testbed.Env) {
		c := e.Client()
		l := c.Mutex(e.Path, zklock.WithLinger(time.Hour))
		e.NoError(e.Lock(l).Unlock())
		e.NoError(c.Revoke(e.Ctx, e.Path))
		e.AwaitNoTickets()

		e.NoError(e.Lock(l).Unlock())
		e.NoError(c.Break(e.Ctx, e.Path))
		rival := e.Lock(e.Client().Mutex(e.Path))
		if e.Virtual {
			time.Sleep(testbed.Promptly)
			e.Busy(l)
			e.NoError(rival.Unlock())
			e.NoError(e.Lock(l).Unlock())
		} else {
			e.NoError(rival.Unlock())
		}
		e.Within(testbed.Promptly, func() { e.NoError(c.Close()) })
		e.Empty(e.Tree.Ephemerals(e.Root))
	})
}

func TestAllAndSemaphoreNeverLinger(t *testing.T) {
	onBoth(t, func(e *testbed.Env) {
		for _, newLocker := range []testbed.NewLocker{allOfTwo, testbed.SemaphoreOf(2)} {
			e.NoError(e.Lock(newLocker(e.Client(), e.Path, zklock.WithLinger(time.Hour))).Unlock())
			e.Empty(e.Tree.Ephemerals(e.Root))
		}
	})
}

func TestAWaiterGetsPastItsClientsUndeletableNode(t *testing.T) {
	onReal(t, func(e *testbed.Env) {
		c := e.Client(zklock.WithACL(zklock.ACL{Scheme: "world", ID: "anyone", Perms: zklock.PermRead | zklock.PermCreate}))
		h := e.Lock(c.Mutex(e.Path))
		w := e.Enqueue(c, mutex, "on a ticket of its own")
		e.ErrorIs(h.Unlock(), zklock.ErrPermission)
		e.ErrorIs(w.Granted().Unlock(), zklock.ErrPermission)
		e.NoError(c.Close())
	})
}
