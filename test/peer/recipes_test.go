package peer

import (
	"context"
	"strconv"
	"testing"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
)

// What each peer writes into its nodes.
const (
	curatorOwner = "billing (Java)"
	kazooOwner   = "reports (Python) 库存"
	zkLockOwner  = "legacy (Go)"
)

// A lock is one contender from any library. It is used by one goroutine at a time.
type lock interface {
	acquire() error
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
	mutex          = ours("Mutex", func(c *zklock.Client, path string) zklock.Locker { return c.Mutex(path) })
	reentrantMutex = ours("ReentrantMutex", func(c *zklock.Client, path string) zklock.Locker { return c.ReentrantMutex(path) })
	writer         = ours("RWMutex.Lock", func(c *zklock.Client, path string) zklock.Locker { return c.RWMutex(path) })
	reader         = shared(ours("RWMutex.RLock", func(c *zklock.Client, path string) zklock.Locker { return c.RWMutex(path).RLocker() }))
	all            = ours("All", func(c *zklock.Client, path string) zklock.Locker { return c.All(items(path)) })

	mutexWithKazoo = ours("Mutex+WithKazoo", func(c *zklock.Client, path string) zklock.Locker {
		return c.Mutex(path, zklock.WithKazoo())
	})
	reentrantMutexWithKazoo = ours("ReentrantMutex+WithKazoo", func(c *zklock.Client, path string) zklock.Locker {
		return c.ReentrantMutex(path, zklock.WithKazoo())
	})
	writerWithKazoo = ours("RWMutex.Lock+WithKazoo", func(c *zklock.Client, path string) zklock.Locker {
		return c.RWMutex(path, zklock.WithKazoo())
	})
	readerWithKazoo = shared(ours("RWMutex.RLock+WithKazoo", func(c *zklock.Client, path string) zklock.Locker {
		return c.RWMutex(path, zklock.WithKazoo()).RLocker()
	}))
	allWithKazoo = ours("All+WithKazoo", func(c *zklock.Client, path string) zklock.Locker {
		return c.All(items(path), zklock.WithKazoo())
	})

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

	zkLock = recipe{name: "zk.Lock", open: func(_ *testing.T, path string) lock {
		return goZooKeeperLock{zk.NewLock(conn, path, zk.WorldACL(zk.PermAll))}
	}}
)

// items returns, sorted, the paths that the recipes for several paths lock.
func items(dir string) []string { return []string{dir + "/a", dir + "/b"} }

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

func semaphore(limit int) recipe {
	return ours("Semaphore", func(c *zklock.Client, path string) zklock.Locker { return c.Semaphore(path, limit) })
}

func curatorSemaphore(limit int) recipe {
	return recipe{name: "InterProcessSemaphoreV2", open: func(t *testing.T, path string) lock {
		return openHandle(t, curator, "semaphore", path, strconv.Itoa(limit))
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

func ours(name string, locker func(*zklock.Client, string) zklock.Locker) recipe {
	return recipe{name: name, open: func(t *testing.T, path string) lock {
		return &ourLock{ctx: t.Context(), locker: locker(client, path)}
	}}
}

type ourLock struct {
	ctx    context.Context // ends a wait
	locker zklock.Locker
	hold   *zklock.Hold
}

func (l *ourLock) acquire() (err error) {
	l.hold, err = l.locker.Lock(l.ctx)
	return err
}

func (l *ourLock) release() error { return l.hold.Unlock() }

type goZooKeeperLock struct{ *zk.Lock }

func (l goZooKeeperLock) acquire() error { return l.LockWithData([]byte(zkLockOwner)) }
func (l goZooKeeperLock) release() error { return l.Unlock() }

// requeueing makes a kazoo lock give up its place and queue again every so often.
type requeueing struct{ handle }

func (l requeueing) acquire() error { return l.call("acquire-requeueing") }
