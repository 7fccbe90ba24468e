package fault

import (
	"sync"
	"testing"

	"github.com/zklock/zklock"
)

type newLocker func(c *zklock.Client, path string, opts ...zklock.LockOption) zklock.Locker

// A lockType is one row of the table that every test runs through.
type lockType struct {
	name    string
	subject newLocker
	// rival excludes subject and itself.
	rival newLocker
	// dirs are the directories, relative to the path, in which a holder has a node.
	dirs    []string
	fences  bool
	lingers bool
}

var lockTypes = []lockType{
	{name: "Mutex", subject: mutex, rival: mutex, dirs: []string{""}, fences: true, lingers: true},
	{name: "ReentrantMutex", subject: reentrant, rival: reentrant, dirs: []string{""}, fences: true, lingers: true},
	{name: "Writer", subject: writer, rival: writer, dirs: []string{""}, fences: true, lingers: true},
	{name: "Reader", subject: reader, rival: writer, dirs: []string{""}, fences: true, lingers: true},
	semaphoreType,
	{name: "All", subject: all, rival: all, dirs: []string{"/a", "/b"}, fences: true},
}

var semaphoreType = lockType{name: "Semaphore", subject: semaphore, rival: semaphore, dirs: []string{"/leases"}}

func mutex(c *zklock.Client, path string, opts ...zklock.LockOption) zklock.Locker {
	return c.Mutex(path, opts...)
}

func reentrant(c *zklock.Client, path string, opts ...zklock.LockOption) zklock.Locker {
	return c.ReentrantMutex(path, opts...)
}

func writer(c *zklock.Client, path string, opts ...zklock.LockOption) zklock.Locker {
	return c.RWMutex(path, opts...)
}

func reader(c *zklock.Client, path string, opts ...zklock.LockOption) zklock.Locker {
	return c.RWMutex(path, opts...).RLocker()
}

func semaphore(c *zklock.Client, path string, opts ...zklock.LockOption) zklock.Locker {
	return c.Semaphore(path, 1, opts...)
}

func all(c *zklock.Client, path string, opts ...zklock.LockOption) zklock.Locker {
	return c.All([]string{path + "/a", path + "/b"}, opts...)
}

// eachType runs a subtest per lock type, all at once, and waits for them.
func eachType(t *testing.T, test func(t *testing.T, kind lockType)) {
	t.Helper()
	eachOf(t, lockTypes, test)
}

func eachOf(t *testing.T, kinds []lockType, test func(t *testing.T, kind lockType)) {
	t.Helper()
	var running sync.WaitGroup
	for _, kind := range kinds {
		running.Go(func() { t.Run(kind.name, func(t *testing.T) { test(t, kind) }) })
	}
	running.Wait()
}
