package conformance

import (
	"context"
	"errors"
	"fmt"
	"path"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
)

// contend takes k's lock on two rounds in three, and its rival on the third.
func contend(e *testbed.Env, k kind, r *testbed.Room, own, rival zklock.Locker, first, rounds int, stay func()) error {
	for round := first; round < first+rounds; round++ {
		l, mode := own, k.Mode
		if round%3 == 2 {
			l, mode = rival, k.RivalMode()
		}
		if err := zklock.Do(e.Ctx, l, r.Visit(mode, stay)); err != nil {
			return err
		}
	}
	return nil
}

func clientsExcludeEachOther(e *testbed.Env, k kind) {
	clients, r := []*zklock.Client{e.Client(), e.Client(), e.Client()}, &testbed.Room{T: e.T}
	testbed.Together(e.T, 9, func(i int) error {
		c := clients[i/3]
		return contend(e, k, r, k.New(c, e.Path), k.Rival(c, e.Path), i, 4, testbed.AMoment)
	})
}

func goroutinesExcludeEachOther(e *testbed.Env, k kind) {
	c, r := e.Client(), &testbed.Room{T: e.T}
	own, rival := k.New(c, e.Path), k.Rival(c, e.Path)
	testbed.Together(e.T, 50, func(i int) error { return contend(e, k, r, own, rival, i, 1, testbed.AMoment) })
	testbed.Together(e.T, 50, func(i int) error {
		return contend(e, k, r, k.New(c, e.Path), k.Rival(c, e.Path), i, 1, testbed.AMoment)
	})
}

// queueBehindHolder requires that waiters, the lock and its rival by turns, enter as they came.
func queueBehindHolder(e *testbed.Env, k kind, clientFor func() *zklock.Client) {
	h := e.Lock(k.Rival(e.Client(), e.Path))
	var waiters []*testbed.Waiter
	for i, l := range []testbed.NewLocker{k.New, k.Rival, k.New, k.Rival} {
		waiters = append(waiters, e.Enqueue(clientFor(), l, fmt.Sprint("waiter ", i)))
	}
	e.StillWaiting(waiters...)
	e.NoError(h.Unlock())
	e.EnterInOrder(waiters...)
}

func orderAcrossClients(e *testbed.Env, k kind) {
	queueBehindHolder(e, k, func() *zklock.Client { return e.Client() })
}

func orderWithinClient(e *testbed.Env, k kind) {
	c := e.Client()
	queueBehindHolder(e, k, func() *zklock.Client { return c })
}

func lateCallDoesNotRideOldTicket(e *testbed.Env, k kind) {
	a, b := e.Client(), e.Client()
	h := e.Lock(k.Rival(e.Client(), e.Path))
	first := e.Enqueue(a, k.New, "a")
	second := e.Enqueue(b, k.Rival, "b")
	time.Sleep(2 * testbed.DefaultWindow) // Order across clients is promised only beyond the window.
	third := e.Start(e.Ctx, k.New(a, e.Path, zklock.WithOwner("a")))
	e.StillWaiting(first, second, third)
	e.NoError(h.Unlock())
	e.EnterInOrder(first, second, third)
}

func busyClientStarvesNobody(e *testbed.Env, k kind) {
	busy, other := k.New(e.Client(), e.Path), k.Rival(e.Client(), e.Path)
	var served atomic.Bool
	var visits atomic.Int64
	const hammers = 4
	testbed.Together(e.T, hammers+1, func(i int) error {
		if i == hammers {
			defer served.Store(true)
			for visits.Load() < 2*hammers && e.Ctx.Err() == nil {
				testbed.AMoment()
			}
			ctx, cancel := context.WithTimeout(e.Ctx, testbed.Patience)
			defer cancel()
			return zklock.Do(ctx, other, func(context.Context, int64) error { return nil })
		}
		for !served.Load() {
			err := zklock.Do(e.Ctx, busy, func(context.Context, int64) error {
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
}

func releaseWakesNoHerd(e *testbed.Env, k kind) {
	h := e.Lock(k.New(e.Client(), e.Path))
	var clients []*zklock.Client
	var waiters []*testbed.Waiter
	for i := range 4 {
		clients = append(clients, e.Client())
		waiters = append(waiters, e.Enqueue(clients[i], k.Rival, fmt.Sprint("waiter ", i)))
	}
	e.StillWaiting(waiters...)
	e.NoError(h.Unlock())
	waiters[0].Granted()
	// The second waiter is left out: on a semaphore it moves up to the gate.
	for _, c := range clients[2:] {
		e.NoError(c.Ping(e.Ctx), "the reply follows any notification")
		e.Zero(e.Link(c).Counts().Notifications)
	}
}

// foreignPrefix is the start of the name that Curator gives a holder of k's lock with that id.
func (k kind) foreignPrefix(dir, id string) string {
	switch k.Kind {
	case zklock.KindSemaphore:
		return dir + "/leases/_c_" + id + "-lease-"
	case zklock.KindElection:
		return dir + "/_c_" + id + "-latch-"
	default:
		return dir + "/_c_" + id + "-lock-"
	}
}

func orderIsBySequenceNotName(e *testbed.Env, k kind) {
	c := e.Client()
	var holder string
	for i := range max(1, k.Permits) {
		holder = e.Tree.Make(k.foreignPrefix(e.Path, fmt.Sprint("ffffffff-ffff-ffff-ffff-fffffffffff", i)), "", zk.FlagEphemeralSequential)
	}
	e.Busy(k.New(c, e.Path))
	w := e.Enqueue(c, k.New, "ours")
	e.StillWaiting(w)
	e.Tree.Remove(holder)
	w.Granted()

	if k.Mode != zklock.ModePermit { // Curator's lease does not say which limit it goes by.
		e.Tree.Make(k.foreignPrefix(e.Path, "00000000-0000-0000-0000-000000000000"), "newcomer", zk.FlagEphemeralSequential)
		e.AwaitLine(c, "ours holds", "newcomer waits")
	}
}

func ignoresUnrelatedChildren(e *testbed.Env, k kind) {
	dirs := []string{e.Path}
	if k.Mode == zklock.ModePermit {
		dirs = append(dirs, e.Path+"/locks")
	}
	var unrelated []string
	for _, dir := range dirs {
		for _, name := range []string{"config", "lock-", "lock-x", "_c_notes", "0000000000", "库存", "sub/_c_1-lock-0000000000"} {
			unrelated = append(unrelated, e.Tree.Make(path.Join(dir, name), "", zk.FlagPersistent))
		}
		unrelated = append(unrelated, e.Tree.Make(dir+"/member-", "", zk.FlagEphemeralSequential))
	}
	a, b := e.Client(), e.Client()
	h := e.Held(k.New(a, e.Path, zklock.WithOwner("a")).TryLock(e.Ctx))
	w := e.Enqueue(b, k.Rival, "b")
	e.AwaitLine(a, "a holds", "b waits")
	e.NoError(h.Unlock())
	w.Granted()
	e.NoError(a.Break(e.Ctx, e.Path))
	testbed.RequireLost(e.T, w.Hold)
	e.ErrorIs(w.Hold.Unlock(), zklock.ErrLost)
	e.NoError(errors.Join(a.Close(), b.Close()))
	e.Subset(e.Tree.Nodes(e.Path), unrelated)
}

func tokensRiseAcrossDirectoryRecreation(e *testbed.Env, k kind) {
	r := &testbed.Room{T: e.T}
	for range 3 {
		c := e.Client()
		e.NoError(contend(e, k, r, k.New(c, e.Path), k.Rival(c, e.Path), 0, 3, runtime.Gosched))
		e.NoError(c.Close())
		for _, left := range slices.Backward(e.Tree.Nodes(e.Path)) {
			e.Tree.Remove(left)
		}
	}
}

func leavesNoDirectories(e *testbed.Env, k kind) {
	a, b := e.Client(), e.Client()
	e.Tree.Make(e.Root, "", zk.FlagPersistent)
	e.Path = e.Root + "/deep/down/lock"
	h := e.Lock(k.New(a, e.Path))
	e.Busy(k.Rival(b, e.Path))
	e.GiveUp(e.Enqueue(b, k.Rival, "b"))
	e.NoError(h.Unlock())
	if k.kazoo {
		e.AwaitNoTickets()
		e.NoError(errors.Join(a.Close(), b.Close()))
		e.Equal([]string{e.Path}, e.Tree.Nodes(e.Path), "kazoo needs the directory to stay")
		return
	}
	e.AwaitNone(e.Tree.Nodes, e.Root+"/deep")
	e.Equal([]string{e.Root}, e.Tree.Nodes(e.Root), "a directory that someone else made must stay")
}
