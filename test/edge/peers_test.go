package edge

import (
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
)

// The nodes of other libraries, up to their sequence numbers.
const (
	kazooLock   = "/0f3c6a1de5b2470c9d8e7f6a5b4c3d2e__lock__"
	kazooReader = "/0f3c6a1de5b2470c9d8e7f6a5b4c3d2e__rlock__"
	leaderLatch = "/_c_0f3c6a1d-e5b2-470c-9d8e-7f6a5b4c3d2e-latch-"
)

func election(c *zklock.Client, path string, opts ...zklock.LockOption) zklock.Locker {
	return c.Election(path, opts...)
}

// eachBlindPeer runs a test for each lock with each peer that would not wait for it.
func eachBlindPeer(t *testing.T, test func(e *testbed.Env, newLock testbed.NewLocker, peer, remedy string)) {
	t.Parallel()
	run := func(name string, newLock testbed.NewLocker, peer, remedy string) {
		t.Run(name, func(t *testing.T) { onReal(t, func(e *testbed.Env) { test(e, newLock, peer, remedy) }) })
	}
	for _, l := range []testbed.LockType{testbed.Mutex, testbed.ReentrantMutex, testbed.Writer, testbed.Reader, testbed.All} {
		run(l.Name+" and kazoo's Lock", l.New, kazooLock, "WithKazoo")
		run(l.Name+" and a LeaderLatch", l.New, leaderLatch, "Election")
		if l.Mode != zklock.ModeShared {
			run(l.Name+" and kazoo's ReadLock", l.New, kazooReader, "WithKazoo")
		}
	}
	run("Mutex for kazoo and a LeaderLatch", testbed.Mutex.New.With(zklock.WithKazoo()), leaderLatch, "Election")
	run("Election and kazoo's Lock", election, kazooLock, "WithKazoo")
}

func TestPeerThatCannotSeeUsIsAnError(t *testing.T) {
	eachBlindPeer(t, func(e *testbed.Env, newLock testbed.NewLocker, peer, remedy string) {
		node, lock := e.Tree.Make(e.Path+peer, "", zk.FlagEphemeralSequential), newLock(e.Client(), e.Path)
		e.ErrorContains(e.Refused(e.Ctx, lock.TryLock, zklock.ErrIncompatible), remedy)
		e.ErrorContains(e.Refused(e.Ctx, lock.Lock, zklock.ErrIncompatible), remedy)
		e.AwaitNoTickets()
		e.Tree.Remove(node)
		e.Free(lock)
	})
}

// Such a peer holds the lock as soon as it arrives, although its node is behind ours.
func TestPeerThatCannotSeeUsIsAnErrorFromBehindToo(t *testing.T) {
	eachBlindPeer(t, func(e *testbed.Env, newLock testbed.NewLocker, peer, remedy string) {
		c := e.Client()
		var ahead *zklock.Hold
		if _, isElection := newLock(c, e.Path).(*zklock.Election); isElection {
			ahead = e.Lock(e.Client().Election(e.Path))
		} else {
			ahead = e.Lock(e.Client().Mutex(e.Path))
		}
		waiter := e.Enqueue(c, newLock, "waiter")
		e.Tree.Make(e.Path+peer, "", zk.FlagEphemeralSequential)
		e.NoError(ahead.Unlock())
		waiter.FailsWith(zklock.ErrIncompatible)
		e.ErrorContains(waiter.Err, remedy)
	})
}

func TestPeerThatSeesUsIsWaitedFor(t *testing.T) {
	t.Parallel()
	for name, pair := range map[string]struct {
		lock testbed.NewLocker
		peer string
	}{
		"kazoo's Lock":     {testbed.Mutex.New.With(zklock.WithKazoo()), kazooLock},
		"kazoo's ReadLock": {testbed.Writer.New.With(zklock.WithKazoo()), kazooReader},
		"a LeaderLatch":    {election, leaderLatch},
	} {
		t.Run(name, func(t *testing.T) {
			onReal(t, func(e *testbed.Env) {
				node := e.Tree.Make(e.Path+pair.peer, "", zk.FlagEphemeralSequential)
				waiter := e.Enqueue(e.Client(), pair.lock, "waiter")
				e.StillWaiting(waiter)
				e.Tree.Remove(node)
				waiter.Pass()
			})
		})
	}
}

func TestOurOwnNodeForKazooIsNoPeer(t *testing.T) {
	onReal(t, func(e *testbed.Env) {
		hold := e.Lock(e.Client().Mutex(e.Path, zklock.WithKazoo()))
		waiter := e.Enqueue(e.Client(), testbed.Mutex.New, "waiter")
		e.StillWaiting(waiter)
		e.NoError(hold.Unlock())
		waiter.Pass()
	})
}
