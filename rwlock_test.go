package zklock_test

import (
	"testing"
	"time"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
	"github.com/zklock/zklock/internal/testbed/proxy"
)

func TestReadersShareAndExcludeEveryWriter(t *testing.T) {
	onBoth(t, func(e *testbed.Env) {
		a, b := e.Client(), e.Client()
		readers := []*zklock.Hold{
			e.Held(a.RWMutex(e.Path).RLock(e.Ctx)),
			e.Held(a.RWMutex(e.Path).TryRLock(e.Ctx)),
			e.Held(b.RWMutex(e.Path).TryRLock(e.Ctx)),
		}
		for _, h := range readers {
			for _, l := range []testbed.NewLocker{writer, mutex, reentrant, allOfTwo} {
				e.Busy(l(a, e.Path))
				e.Busy(l(b, e.Path))
			}
			e.NoError(h.Unlock())
		}
		e.Free(b.RWMutex(e.Path))
	})
}

func TestExclusiveLocksOfAllTypesExcludeEachOther(t *testing.T) {
	onBoth(t, func(e *testbed.Env) {
		a, b := e.Client(), e.Client()
		var token int64
		for _, holder := range []testbed.NewLocker{mutex, reentrant, writer, allOfTwo} {
			h := e.Lock(holder(a, e.Path))
			e.Greater(h.Token(), token)
			token = h.Token()
			for _, l := range []testbed.NewLocker{mutex, reentrant, writer, reader, allOfTwo} {
				e.Busy(l(a, e.Path))
				e.Busy(l(b, e.Path))
			}
			e.NoError(h.Unlock())
		}
	})
}

func TestReaderThenWriterEnterInArrivalOrder(t *testing.T) {
	onBoth(t, func(e *testbed.Env) {
		same := e.Client()
		for _, clientFor := range []func() *zklock.Client{func() *zklock.Client { return e.Client() }, func() *zklock.Client { return same }} {
			h := e.Lock(writer(clientFor(), e.Path))
			first := e.Enqueue(clientFor(), reader, "first reader")
			second := e.Enqueue(clientFor(), reader, "second reader")
			w := e.Enqueue(clientFor(), writer, "writer")
			late := e.Enqueue(clientFor(), reader, "late reader")
			e.NoError(h.Unlock())

			first.Granted()
			second.Granted()
			e.Equal([]string{"first reader holds", "second reader holds", "writer waits", "late reader waits"}, e.Line(same))
			e.Busy(reader(same, e.Path))
			e.NoError(second.Hold.Unlock())
			e.StillWaiting(w, late)
			e.NoError(first.Hold.Unlock())
			e.EnterInOrder(w, late)
		}
	})
}

func TestDowngradeLetsNoWriterIn(t *testing.T) {
	onBoth(t, func(e *testbed.Env) {
		a := e.Client()
		rw := a.RWMutex(e.Path)
		for _, b := range []*zklock.Client{e.Client(), a} {
			write := e.Lock(rw)
			w := e.Enqueue(b, writer, "writer")
			read := e.Held(rw.RLock(write.Context()))
			e.Equal(write.Token(), read.Token())
			e.NoError(write.Unlock())
			e.StillWaiting(w)
			e.NoError(read.Context().Err())
			_ = e.Refused(read.Context(), rw.Lock, zklock.ErrDeadlock)
			e.NoError(read.Unlock())
			e.NoError(w.Granted().Unlock())
		}
	})
}

func TestReadUnderReadGoesAheadOfAWaitingWriter(t *testing.T) {
	onBoth(t, func(e *testbed.Env) {
		rw := e.Client().RWMutex(e.Path)
		outer := e.Held(rw.RLock(e.Ctx))
		w := e.Enqueue(e.Client(), writer, "writer")
		nested := []*zklock.Hold{e.Held(rw.RLock(outer.Context())), e.Held(rw.TryRLock(outer.Context()))}
		e.NoError(outer.Unlock())
		for _, h := range nested {
			e.StillWaiting(w)
			e.Equal(outer.Token(), h.Token())
			e.NoError(h.Unlock())
		}
		w.Granted()
	})
}

func TestWriteUnderReadIsADeadlock(t *testing.T) {
	onBoth(t, func(e *testbed.Env) {
		c := e.Client()
		rw := c.RWMutex(e.Path)
		read := e.Held(rw.RLock(e.Ctx))
		_ = e.Refused(read.Context(), rw.Lock, zklock.ErrDeadlock)
		_ = e.Refused(read.Context(), rw.TryLock, zklock.ErrDeadlock)
		_ = e.Refused(read.Context(), c.ReentrantMutex(e.Path).Lock, zklock.ErrDeadlock)
		e.NoError(read.Unlock())
	})
}

func TestRevokeAndBreakReachEveryReader(t *testing.T) {
	onBoth(t, func(e *testbed.Env) {
		a, b := e.Client(), e.Client()
		readers := []*zklock.Hold{e.Lock(reader(a, e.Path)), e.Lock(reader(a, e.Path)), e.Lock(reader(b, e.Path))}
		w := e.Enqueue(e.Client(), writer, "writer")
		e.NoError(a.Revoke(e.Ctx, e.Path))
		for _, h := range readers {
			testbed.Receive(e.T, h.Revoked(), "a reader's revocation")
		}
		e.NoError(a.Break(e.Ctx, e.Path))
		for _, h := range readers {
			testbed.RequireLost(e.T, h)
		}
		e.NoError(w.Granted().Err())
	})
}

func TestReadersOfOneClientShareATicket(t *testing.T) {
	onFake(t, func(e *testbed.Env) {
		for _, w := range arrive(e, reader(e.Client(), e.Path), 20, 0) {
			w.Granted()
		}
		e.Len(e.Tree.Ephemerals(e.Path), 1)
	})
}

func TestWriterFencesMoreReadersThanATicketServes(t *testing.T) {
	onBoth(t, func(e *testbed.Env) {
		c, r := e.Client(zklock.WithFairnessWindow(time.Second)), &testbed.Room{T: e.T}
		e.NoError(zklock.Do(e.Ctx, writer(c, e.Path), r.Visit(zklock.ModeExclusive, testbed.AMoment)))
		testbed.Together(e.T, 2500, func(int) error {
			return zklock.Do(e.Ctx, reader(c, e.Path), r.Visit(zklock.ModeShared, testbed.AMoment))
		})
		e.NoError(zklock.Do(e.Ctx, writer(e.Client(), e.Path), r.Visit(zklock.ModeExclusive, testbed.AMoment)))
	})
}

func TestTryRLockDoesNotTrustAnOldListing(t *testing.T) {
	onFake(t, func(e *testbed.Env) {
		c := e.Client()
		write := e.Lock(writer(e.Client(), e.Path))
		waiter := e.Start(e.Ctx, reader(c, e.Path))
		e.StillWaiting(waiter)

		listing, release := e.Link(c).HoldBack(func(m *proxy.Message) bool { return m.Lists(e.Path) })
		e.NoError(write.Unlock())
		testbed.Receive(e.T, listing, "the waiter's listing")
		time.AfterFunc(testbed.AWhile, release)
		e.Free(reader(c, e.Path))
		waiter.Pass()
	})
}
