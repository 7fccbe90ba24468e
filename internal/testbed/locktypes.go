package testbed

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/zklock/zklock"
)

// A NewLocker makes a lock of one type.
type NewLocker func(c *zklock.Client, path string, opts ...zklock.LockOption) zklock.Locker

// With returns a NewLocker that applies extra before the caller's options.
func (f NewLocker) With(extra ...zklock.LockOption) NewLocker {
	return func(c *zklock.Client, path string, opts ...zklock.LockOption) zklock.Locker {
		return f(c, path, slices.Concat(extra, opts)...)
	}
}

// A LockType is one row of the table that tests run through.
type LockType struct {
	Name      string
	Kind      zklock.Kind
	Mode      zklock.Mode
	New       NewLocker
	CanLinger bool // WithLinger has an effect
	Permits   int  // how many a hold takes, if Mode is ModePermit
}

// The lock types. Each semaphore has room for one hold.
var (
	Mutex = LockType{Name: "Mutex", Kind: zklock.KindMutex, Mode: zklock.ModeExclusive, CanLinger: true,
		New: locker((*zklock.Client).Mutex)}
	ReentrantMutex = LockType{Name: "ReentrantMutex", Kind: zklock.KindReentrantMutex, Mode: zklock.ModeExclusive, CanLinger: true,
		New: locker((*zklock.Client).ReentrantMutex)}
	Writer = LockType{Name: "Writer", Kind: zklock.KindRWMutex, Mode: zklock.ModeExclusive, CanLinger: true,
		New: locker((*zklock.Client).RWMutex)}
	Reader = LockType{Name: "Reader", Kind: zklock.KindRWMutex, Mode: zklock.ModeShared, CanLinger: true,
		New: func(c *zklock.Client, path string, opts ...zklock.LockOption) zklock.Locker {
			return c.RWMutex(path, opts...).RLocker()
		}}
	Semaphore = LockType{Name: "Semaphore", Kind: zklock.KindSemaphore, Mode: zklock.ModePermit, Permits: 1,
		New: SemaphoreOf(1)}
	// WeightedSemaphore leaves one permit over, which must be of no use to the next call.
	WeightedSemaphore = LockType{Name: "WeightedSemaphore", Kind: zklock.KindSemaphore, Mode: zklock.ModePermit, Permits: 2,
		New: SemaphoreOf(3).With(zklock.WithPermits(2))}
	SharedSemaphore = LockType{Name: "SharedSemaphore", Kind: zklock.KindSemaphore, Mode: zklock.ModePermit, Permits: 1,
		New: func(c *zklock.Client, path string, opts ...zklock.LockOption) zklock.Locker {
			return c.SharedSemaphore(path, LimitPath(path), 1, opts...)
		}}
	Election = LockType{Name: "Election", Kind: zklock.KindElection, Mode: zklock.ModeExclusive,
		New: locker((*zklock.Client).Election)}
	All = LockType{Name: "All", Kind: zklock.KindAll, Mode: zklock.ModeExclusive,
		New: func(c *zklock.Client, path string, opts ...zklock.LockOption) zklock.Locker {
			return c.All([]string{secondPath(path), path}, opts...)
		}}

	// LockTypes has them all.
	LockTypes = []LockType{Mutex, ReentrantMutex, Writer, Reader, Semaphore, WeightedSemaphore, SharedSemaphore, Election, All}
)

func locker[L zklock.Locker](method func(*zklock.Client, string, ...zklock.LockOption) L) NewLocker {
	return func(c *zklock.Client, path string, opts ...zklock.LockOption) zklock.Locker {
		return method(c, path, opts...)
	}
}

// SemaphoreOf makes semaphores with a fixed limit.
func SemaphoreOf(limit int) NewLocker {
	return func(c *zklock.Client, path string, opts ...zklock.LockOption) zklock.Locker {
		return c.Semaphore(path, limit, opts...)
	}
}

// LimitPath is where the table's SharedSemaphore on path keeps its limit. That node stays, so it is
// outside every test's directory, and it is valid even if path is not.
func LimitPath(path string) string {
	sum := sha256.Sum256([]byte(path))
	return fmt.Sprintf("/limit-%x", sum[:8])
}

// secondPath sorts after path.
func secondPath(path string) string { return path + "-too" }

// Rival returns a lock that excludes both l's and its own like.
func (l LockType) Rival(c *zklock.Client, path string, opts ...zklock.LockOption) zklock.Locker {
	if l.Mode == zklock.ModeShared {
		return Writer.New(c, path, opts...)
	}
	return l.New(c, path, opts...)
}

// RivalMode returns the mode of Rival's lock.
func (l LockType) RivalMode() zklock.Mode {
	if l.Mode == zklock.ModeShared {
		return zklock.ModeExclusive
	}
	return l.Mode
}

// Fences reports whether a hold's token is above those of the earlier holds that it excludes.
func (l LockType) Fences() bool { return l.Mode != zklock.ModePermit }

// Paths returns what a lock made for path locks, sorted.
func (l LockType) Paths(path string) []string {
	if l.Kind == zklock.KindAll {
		return []string{path, secondPath(path)}
	}
	return []string{path}
}

// Dirs returns the directory of each node that one hold has.
func (l LockType) Dirs(path string) []string {
	if l.Mode == zklock.ModePermit {
		return slices.Repeat([]string{path + "/leases"}, l.Permits)
	}
	return l.Paths(path)
}

// Each runs a subtest for each lock type, all at once whatever -parallel allows, and waits for them.
func Each(t *testing.T, types []LockType, test func(*testing.T, LockType)) {
	t.Helper()
	var running sync.WaitGroup
	for _, l := range types {
		running.Go(func() { t.Run(l.Name, func(t *testing.T) { test(t, l) }) })
	}
	running.Wait()
}
