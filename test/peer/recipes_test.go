package peer

import (
	"context"
	"strconv"
	"testing"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
)

// What each library writes into its nodes.
const (
	ourOwner     = "shop (Go)"
	curatorOwner = "billing (Java)"
	kazooOwner   = "reports (Python) 库存"
	zkLockOwner  = "legacy (Go)"
)

// A lock is one contender from any library. It is used by one goroutine at a time.
type lock interface {
	// acquire waits for the lock. Only zklock gives up when ctx ends.
	acquire(ctx context.Context) error
	release() error
}

// A recipe is a kind of lock from any library.
type recipe struct {
	name   string
	shared bool
	// open makes a contender for path. Recipes for several paths take items(path).
	open func(t *testing.T, path string) lock
}

var (
	mutex          = ofType(testbed.Mutex)
	reentrantMutex = ofType(testbed.ReentrantMutex)
	writer         = ofType(testbed.Writer)
	reader         = ofType(testbed.Reader)
	all            = ofType(testbed.All)
	election       = ofType(testbed.Election)

	mutexWithKazoo          = withKazoo(testbed.Mutex)
	reentrantMutexWithKazoo = withKazoo(testbed.ReentrantMutex)
	writerWithKazoo         = withKazoo(testbed.Writer)
	readerWithKazoo         = withKazoo(testbed.Reader)
	allWithKazoo            = withKazoo(testbed.All)

	curatorLatch          = driven(&curator, "LeaderLatch", "latch")
	curatorSelector       = driven(&curator, "LeaderSelector", "selector")
	curatorMutex          = driven(&curator, "InterProcessMutex", "mutex")
	curatorWriter         = driven(&curator, "Curator.writeLock", "write")
	curatorReader         = shared(driven(&curator, "Curator.readLock", "read"))
	curatorSemaphoreMutex = driven(&curator, "InterProcessSemaphoreMutex", "semaphore-mutex")
	curatorMultiLock      = recipe{name: "InterProcessMultiLock", open: func(t *testing.T, path string) lock {
		return openHandle(t, curator, "multi", items(path)...)
	}}

	kazooLock      = driven(&kazoo, "kazoo.Lock", "Lock")
	kazooWriter    = driven(&kazoo, "kazoo.WriteLock", "WriteLock")
	kazooReader    = shared(driven(&kazoo, "kazoo.ReadLock", "ReadLock"))
	kazooSemaphore = driven(&kazoo, "kazoo.Semaphore", "Semaphore")

	zkLock = recipe{name: "zk.Lock", open: func(t *testing.T, path string) lock {
		return goZooKeeperLock{zk.NewLock(server.Tree(t).Conn, path, zk.WorldACL(zk.PermAll))}
	}}
)

// items returns, sorted, the paths that the recipes for several paths lock.
func items(path string) []string { return testbed.All.Paths(path) }

// onLastItem moves r to the last of the paths that the recipes for several paths lock.
func onLastItem(r recipe) recipe {
	open := r.open
	r.open = func(t *testing.T, path string) lock { return open(t, items(path)[1]) }
	return r
}

func shared(r recipe) recipe {
	r.shared = true
	return r
}

func semaphore(limit int, opts ...zklock.LockOption) recipe {
	return ours("Semaphore", testbed.SemaphoreOf(limit).With(opts...))
}

func limitPath(path string) string { return path + "-limit" }

func sharedSemaphore(initial int, opts ...zklock.LockOption) recipe {
	return ours("SharedSemaphore", func(c *zklock.Client, path string, own ...zklock.LockOption) zklock.Locker {
		return c.SharedSemaphore(path, limitPath(path), initial, append(own, opts...)...)
	})
}

func curatorSemaphore(limit int) recipe { return curatorPermits(limit, 1) }

// curatorPermits takes qty leases in one call.
func curatorPermits(limit, qty int) recipe {
	return recipe{name: "InterProcessSemaphoreV2", open: func(t *testing.T, path string) lock {
		return openHandle(t, curator, "semaphore", path, strconv.Itoa(limit), strconv.Itoa(qty))
	}}
}

func curatorSharedSemaphore(initial int) recipe {
	return recipe{name: "InterProcessSemaphoreV2+SharedCount", open: func(t *testing.T, path string) lock {
		return openHandle(t, curator, "shared-semaphore", path, limitPath(path), strconv.Itoa(initial))
	}}
}

// driven takes the address of a driver's variable, which is set only once the tests run.
func driven(d **driver, name, kind string) recipe {
	return recipe{name: name, open: func(t *testing.T, path string) lock { return openHandle(t, *d, kind, path) }}
}

func openHandle(t *testing.T, d *driver, kind string, args ...string) handle {
	t.Helper()
	h := d.newHandle()
	require.NoError(t, h.call(append([]string{"open", kind}, args...)...))
	return h
}

func ofType(l testbed.LockType, opts ...zklock.LockOption) recipe {
	r := ours(l.Name, l.New.With(opts...))
	r.shared = l.Mode == zklock.ModeShared
	return r
}

func withKazoo(l testbed.LockType, opts ...zklock.LockOption) recipe {
	l.Name += "+WithKazoo"
	return ofType(l, append(opts, zklock.WithKazoo())...)
}

func ours(name string, newLocker testbed.NewLocker) recipe {
	return recipe{name: name, open: func(_ *testing.T, path string) lock {
		return &ourLock{locker: newLocker(client, path, zklock.WithOwner(ourOwner))}
	}}
}

// elsewhere gives each contender a client of its own, as separate processes have.
func elsewhere(newLocker testbed.NewLocker) recipe {
	return recipe{name: "another process", open: func(t *testing.T, path string) lock {
		return &ourLock{locker: newLocker(server.Connect(t), path)}
	}}
}

type ourLock struct {
	locker zklock.Locker
	hold   *zklock.Hold
}

func (l *ourLock) acquire(ctx context.Context) (err error) {
	l.hold, err = l.locker.Lock(ctx)
	return err
}

func (l *ourLock) release() error { return l.hold.Unlock() }

type goZooKeeperLock struct{ *zk.Lock }

func (l goZooKeeperLock) acquire(context.Context) error { return l.LockWithData([]byte(zkLockOwner)) }
func (l goZooKeeperLock) release() error                { return l.Unlock() }

// requeueing makes a kazoo lock give up its place and queue again every so often.
type requeueing struct{ handle }

func (l requeueing) acquire(context.Context) error { return l.call("acquire-requeueing") }
