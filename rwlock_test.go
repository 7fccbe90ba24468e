package zklock_test

import (
	"testing"

	"github.com/zklock/zklock"
)

func TestReadersShareAndExcludeEveryWriter(t *testing.T) {
	onBoth(t, func(e *env) {
		a, b := e.client(), e.client()
		readers := []*zklock.Hold{
			e.held(a.RWMutex(e.path).RLock(e.ctx)),
			e.held(a.RWMutex(e.path).TryRLock(e.ctx)),
			e.held(b.RWMutex(e.path).TryRLock(e.ctx)),
		}
		for _, h := range readers {
			for _, l := range []lockerFunc{writer, mutex, reentrant, allOfTwo} {
				e.busy(l(a, e.path))
				e.busy(l(b, e.path))
			}
			e.NoError(h.Unlock())
		}
		e.free(b.RWMutex(e.path))
	})
}

func TestExclusiveLocksOfAllTypesExcludeEachOther(t *testing.T) {
	onBoth(t, func(e *env) {
		a, b := e.client(), e.client()
		var token int64
		for _, holder := range []lockerFunc{mutex, reentrant, writer, allOfTwo} {
			h := e.lock(holder(a, e.path))
			e.Greater(h.Token(), token)
			token = h.Token()
			for _, l := range []lockerFunc{mutex, reentrant, writer, reader, allOfTwo} {
				e.busy(l(a, e.path))
				e.busy(l(b, e.path))
			}
			e.NoError(h.Unlock())
		}
	})
}

func TestReaderThenWriterEnterInArrivalOrder(t *testing.T) {
	onBoth(t, func(e *env) {
		same := e.client()
		for _, clientFor := range []func() client{func() client { return e.client() }, func() client { return same }} {
			h := e.lock(writer(clientFor(), e.path))
			first := e.enqueue(clientFor(), reader, "first reader")
			second := e.enqueue(clientFor(), reader, "second reader")
			w := e.enqueue(clientFor(), writer, "writer")
			late := e.enqueue(clientFor(), reader, "late reader")
			e.NoError(h.Unlock())

			first.granted()
			second.granted()
			e.Equal([]string{"first reader holds", "second reader holds", "writer waits", "late reader waits"}, e.line(same))
			e.busy(reader(same, e.path))
			e.NoError(second.hold.Unlock())
			e.stillWaiting(w, late)
			e.NoError(first.hold.Unlock())
			e.enterInOrder(w, late)
		}
	})
}

func TestDowngradeLetsNoWriterIn(t *testing.T) {
	onBoth(t, func(e *env) {
		a := e.client()
		rw := a.RWMutex(e.path)
		for _, b := range []client{e.client(), a} {
			write := e.lock(rw)
			w := e.enqueue(b, writer, "writer")
			read := e.held(rw.RLock(write.Context()))
			e.Equal(write.Token(), read.Token())
			e.NoError(write.Unlock())
			e.stillWaiting(w)
			e.NoError(read.Context().Err())
			_ = e.refused(read.Context(), rw.Lock, zklock.ErrDeadlock)
			e.NoError(read.Unlock())
			e.NoError(w.granted().Unlock())
		}
	})
}

func TestReadUnderReadGoesAheadOfAWaitingWriter(t *testing.T) {
	onBoth(t, func(e *env) {
		rw := e.client().RWMutex(e.path)
		outer := e.held(rw.RLock(e.ctx))
		w := e.enqueue(e.client(), writer, "writer")
		nested := []*zklock.Hold{e.held(rw.RLock(outer.Context())), e.held(rw.TryRLock(outer.Context()))}
		e.NoError(outer.Unlock())
		for _, h := range nested {
			e.stillWaiting(w)
			e.Equal(outer.Token(), h.Token())
			e.NoError(h.Unlock())
		}
		w.granted()
	})
}

func TestWriteUnderReadIsADeadlock(t *testing.T) {
	onBoth(t, func(e *env) {
		c := e.client()
		rw := c.RWMutex(e.path)
		read := e.held(rw.RLock(e.ctx))
		_ = e.refused(read.Context(), rw.Lock, zklock.ErrDeadlock)
		_ = e.refused(read.Context(), rw.TryLock, zklock.ErrDeadlock)
		_ = e.refused(read.Context(), c.ReentrantMutex(e.path).Lock, zklock.ErrDeadlock)
		e.NoError(read.Unlock())
	})
}

func TestRevokeAndBreakReachEveryReader(t *testing.T) {
	onBoth(t, func(e *env) {
		a, b := e.client(), e.client()
		readers := []*zklock.Hold{e.lock(reader(a, e.path)), e.lock(reader(a, e.path)), e.lock(reader(b, e.path))}
		w := e.enqueue(e.client(), writer, "writer")
		e.NoError(a.Revoke(e.ctx, e.path))
		for _, h := range readers {
			e.await(h.Revoked(), "a reader's revocation")
		}
		e.NoError(a.Break(e.ctx, e.path))
		for _, h := range readers {
			e.lost(h)
		}
		e.NoError(w.granted().Err())
	})
}
