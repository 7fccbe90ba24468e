package zklock_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/zklock/zklock"
)

// line describes the contenders for e.path.
func (e *env) line(c client) []string {
	e.t.Helper()
	contenders, err := c.Contenders(e.ctx, e.path)
	e.NoError(err)
	var line []string
	for _, contender := range contenders {
		state := " waits"
		if contender.Holding {
			state = " holds"
		}
		if contender.Revoked {
			state += ", revoked"
		}
		line = append(line, contender.Owner+state)
	}
	return line
}

// awaitLine waits because a semaphore's line is read from two directories, and settles only after
// the grant.
func (e *env) awaitLine(c client, want ...string) {
	e.t.Helper()
	e.eventually(func() error {
		if line := e.line(c); !slices.Equal(line, want) {
			return fmt.Errorf("the line is %.100q, want %.100q", line, want)
		}
		return nil
	})
}

func TestConformanceContenders(t *testing.T) {
	conform(t, func(e *env, k kind) {
		operator := e.client()
		e.Empty(e.line(operator))
		began := time.Now()
		h := e.lock(k.locker(e.client(), e.path, zklock.WithOwner("库存 a")))
		second := e.enqueue(e.client(), k.rival, "b")
		e.enqueue(e.client(), k.locker, "c")
		e.awaitLine(operator, "库存 a holds", "b waits", "c waits")

		contenders, err := operator.Contenders(e.ctx, e.path)
		e.NoError(err)
		for i, mode := range []zklock.Mode{k.mode, k.rivalMode(), k.mode} {
			e.Equal(mode, contenders[i].Mode)
			e.WithinRange(contenders[i].Since, began.Add(-time.Second), time.Now().Add(time.Second))
		}
		e.Contains(e.tickets(e.path), contenders[0].Node)

		locks, err := operator.Locks(e.ctx, e.path)
		e.NoError(err)
		e.Equal([]string{e.path}, locks)

		e.NoError(h.Unlock())
		second.granted()
		e.awaitLine(operator, "b holds", "c waits")
	})
}

func TestConformanceRevoke(t *testing.T) {
	conform(t, func(e *env, k kind) {
		operator := e.client()
		h := e.lock(k.locker(e.client(), e.path))
		w := e.enqueue(e.client(), k.rival, "waiter")
		e.NoError(operator.Revoke(e.ctx, e.path))
		e.within(promptly, func() { e.await(h.Revoked(), "the revocation") })

		e.stillWaiting(w)
		e.NoError(h.Context().Err(), "a revocation only asks")
		e.awaitLine(operator, " holds, revoked", "waiter waits") // The request replaces the owner.

		e.NoError(h.Unlock())
		next := w.granted()
		time.Sleep(aWhile)
		e.False(isClosed(next.Revoked()), "only holders are asked")
	})
}

func TestConformanceRevokedTicketServesNobodyFurther(t *testing.T) {
	conform(t, func(e *env, k kind) {
		// So wide a window would let the second call use the first one's ticket.
		c := e.client(append([]zklock.Option{zklock.WithFairnessWindow(time.Second)}, k.options...)...)
		l := k.locker(c, e.path)
		h := e.lock(l)
		e.NoError(c.Revoke(e.ctx, e.path))
		e.await(h.Revoked(), "the revocation")
		w := e.start(e.ctx, l)
		time.Sleep(aWhile)
		e.NoError(h.Unlock())
		next := w.granted()
		time.Sleep(aWhile)
		e.False(isClosed(next.Revoked()))
	})
}

func TestConformanceBreak(t *testing.T) {
	conform(t, func(e *env, k kind) {
		operator, a := e.client(), e.client()
		h := e.lock(k.locker(a, e.path))
		second := e.enqueue(a, k.rival, "second")
		third := e.enqueue(e.client(), k.rival, "third")
		e.NoError(operator.Break(e.ctx, e.path))
		e.within(promptly, func() { e.lost(h) })
		// An All that has lost one path keeps its others until it is unlocked.
		e.ErrorIs(h.Unlock(), zklock.ErrLost)
		next := second.granted()
		e.stillWaiting(third)
		e.NoError(next.Unlock())
		third.granted()
	})
}

func TestConformanceDoEndsOnRevocation(t *testing.T) {
	conform(t, func(e *env, k kind) {
		c := e.client()
		e.NoError(zklock.Do(e.ctx, k.locker(c, e.path), func(ctx context.Context, _ int64) error {
			e.NoError(c.Revoke(e.ctx, e.path))
			e.await(ctx.Done(), "fn's context to end")
			e.NotErrorIs(context.Cause(ctx), zklock.ErrLost)
			return nil
		}))
	})
}
