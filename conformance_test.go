package zklock_test

// The conformance suite: what every Locker does. This file has exclusion, order and tokens; the
// other conformance_*_test.go files have the rest.

import (
	"context"
	"errors"
	"fmt"
	"path"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zklock/zklock"
)

// contend takes k's lock on two rounds in three, and its rival on the third.
func (e *env) contend(k kind, r *room, own, rival zklock.Locker, first, rounds int, stay func()) error {
	for round := first; round < first+rounds; round++ {
		l, mode := own, k.mode
		if round%3 == 2 {
			l, mode = rival, k.rivalMode()
		}
		if err := zklock.Do(e.ctx, l, r.visit(mode, stay)); err != nil {
			return err
		}
	}
	return nil
}

func TestConformanceClientsExcludeEachOther(t *testing.T) {
	conform(t, func(e *env, k kind) {
		clients, r := []client{e.client(), e.client(), e.client()}, &room{t: e.t}
		e.together(9, func(i int) error {
			c := clients[i/3]
			return e.contend(k, r, k.locker(c, e.path), k.rival(c, e.path), i, 4, aMoment)
		})
	})
}

func TestConformanceGoroutinesExcludeEachOther(t *testing.T) {
	conform(t, func(e *env, k kind) {
		c, r := e.client(), &room{t: e.t}
		own, rival := k.locker(c, e.path), k.rival(c, e.path)
		e.together(50, func(i int) error { return e.contend(k, r, own, rival, i, 1, aMoment) })
		e.together(50, func(i int) error {
			return e.contend(k, r, k.locker(c, e.path), k.rival(c, e.path), i, 1, aMoment)
		})
	})
}

// queueBehindHolder requires that waiters, the lock and its rival by turns, enter as they came.
func (e *env) queueBehindHolder(k kind, clientFor func() client) {
	h := e.lock(k.rival(e.client(), e.path))
	var waiters []*waiter
	for i, l := range []lockerFunc{k.locker, k.rival, k.locker, k.rival} {
		waiters = append(waiters, e.enqueue(clientFor(), l, fmt.Sprint("waiter ", i)))
	}
	e.stillWaiting(waiters...)
	e.NoError(h.Unlock())
	e.enterInOrder(waiters...)
}

func TestConformanceOrderAcrossClients(t *testing.T) {
	conform(t, func(e *env, k kind) { e.queueBehindHolder(k, func() client { return e.client() }) })
}

func TestConformanceOrderWithinClient(t *testing.T) {
	conform(t, func(e *env, k kind) {
		c := e.client()
		e.queueBehindHolder(k, func() client { return c })
	})
}

func TestConformanceLateCallDoesNotRideOldTicket(t *testing.T) {
	conform(t, func(e *env, k kind) {
		a, b := e.client(), e.client()
		h := e.lock(k.rival(e.client(), e.path))
		first := e.enqueue(a, k.locker, "a")
		second := e.enqueue(b, k.rival, "b")
		time.Sleep(2 * defaultWindow) // Order across clients is promised only beyond the window.
		third := e.start(e.ctx, k.locker(a, e.path, zklock.WithOwner("a")))
		e.stillWaiting(first, second, third)
		e.NoError(h.Unlock())
		e.enterInOrder(first, second, third)
	})
}

func TestConformanceBusyClientStarvesNobody(t *testing.T) {
	conform(t, func(e *env, k kind) {
		busy, other := k.locker(e.client(), e.path), k.rival(e.client(), e.path)
		var served atomic.Bool
		var visits atomic.Int64
		const hammers = 4
		e.together(hammers+1, func(i int) error {
			if i == hammers {
				defer served.Store(true)
				for visits.Load() < 2*hammers && e.ctx.Err() == nil {
					aMoment()
				}
				ctx, cancel := context.WithTimeout(e.ctx, patience)
				defer cancel()
				return zklock.Do(ctx, other, func(context.Context, int64) error { return nil })
			}
			for !served.Load() {
				err := zklock.Do(e.ctx, busy, func(context.Context, int64) error {
					visits.Add(1)
					time.Sleep(time.Duration(i+1) * time.Millisecond)
					return nil
				})
				if err != nil {
					return err
				}
			}
			return nil
		})
	})
}

func TestConformanceReleaseWakesNoHerd(t *testing.T) {
	conform(t, func(e *env, k kind) {
		h := e.lock(k.locker(e.client(), e.path))
		var clients []client
		var waiters []*waiter
		for i := range 4 {
			clients = append(clients, e.client())
			waiters = append(waiters, e.enqueue(clients[i], k.rival, fmt.Sprint("waiter ", i)))
		}
		e.stillWaiting(waiters...)
		e.NoError(h.Unlock())
		waiters[0].granted()
		// The second waiter is left out: on a semaphore it moves up to the gate.
		for _, c := range clients[2:] {
			e.NoError(c.Ping(e.ctx), "the reply follows any notification")
			e.Zero(c.link.notifications.Load())
		}
	})
}

// foreignPrefix is the start of the name that Curator gives a holder of k's lock with that id.
func (k kind) foreignPrefix(dir, id string) string {
	if k.mode == zklock.ModePermit {
		return dir + "/leases/_c_" + id + "-lease-"
	}
	return dir + "/_c_" + id + "-lock-"
}

func TestConformanceOrderIsBySequenceNotName(t *testing.T) {
	conform(t, func(e *env, k kind) {
		c := e.client()
		holder := e.create(k.foreignPrefix(e.path, "ffffffff-ffff-ffff-ffff-ffffffffffff"), "", zk.FlagEphemeralSequential)
		e.busy(k.locker(c, e.path))
		w := e.enqueue(c, k.locker, "ours")
		e.stillWaiting(w)
		e.remove(holder)
		w.granted()

		if k.mode != zklock.ModePermit { // Curator's lease does not say which limit it goes by.
			e.create(k.foreignPrefix(e.path, "00000000-0000-0000-0000-000000000000"), "newcomer", zk.FlagEphemeralSequential)
			e.awaitLine(c, "ours holds", "newcomer waits")
		}
	})
}

func TestConformanceIgnoresUnrelatedChildren(t *testing.T) {
	conform(t, func(e *env, k kind) {
		dirs := []string{e.path}
		if k.mode == zklock.ModePermit {
			dirs = append(dirs, e.path+"/locks")
		}
		var unrelated []string
		for _, dir := range dirs {
			for _, name := range []string{"config", "lock-", "lock-x", "_c_notes", "0000000000", "库存", "sub/_c_1-lock-0000000000"} {
				unrelated = append(unrelated, e.create(path.Join(dir, name), "", zk.FlagPersistent))
			}
			unrelated = append(unrelated, e.create(dir+"/member-", "", zk.FlagEphemeralSequential))
		}
		a, b := e.client(), e.client()
		h := e.held(k.locker(a, e.path, zklock.WithOwner("a")).TryLock(e.ctx))
		w := e.enqueue(b, k.rival, "b")
		e.awaitLine(a, "a holds", "b waits")
		e.NoError(h.Unlock())
		w.granted()
		e.NoError(a.Break(e.ctx, e.path))
		e.lost(w.hold)
		e.ErrorIs(w.hold.Unlock(), zklock.ErrLost)
		e.NoError(errors.Join(a.Close(), b.Close()))
		e.Subset(e.nodes(e.path), unrelated)
	})
}

func TestConformanceTokensRiseAcrossDirectoryRecreation(t *testing.T) {
	conform(t, func(e *env, k kind) {
		r := &room{t: e.t}
		for range 3 {
			c := e.client()
			e.NoError(e.contend(k, r, k.locker(c, e.path), k.rival(c, e.path), 0, 3, runtime.Gosched))
			e.NoError(c.Close())
			for _, left := range slices.Backward(e.nodes(e.path)) {
				e.remove(left)
			}
		}
	})
}

func TestConformanceLeavesNoDirectories(t *testing.T) {
	conform(t, func(e *env, k kind) {
		a, b := e.client(), e.client()
		e.create(e.root, "", zk.FlagPersistent)
		e.path = e.root + "/deep/down/lock"
		h := e.lock(k.locker(a, e.path))
		e.busy(k.rival(b, e.path))
		e.enqueue(b, k.rival, "b").giveUp()
		e.NoError(h.Unlock())
		if k.kazoo {
			e.awaitNoTickets()
			e.NoError(errors.Join(a.Close(), b.Close()))
			e.Equal([]string{e.path}, e.nodes(e.path), "kazoo needs the directory to stay")
			return
		}
		e.awaitNone(e.nodes, e.root+"/deep")
		e.Equal([]string{e.root}, e.nodes(e.root), "a directory that someone else made must stay")
	})
}
