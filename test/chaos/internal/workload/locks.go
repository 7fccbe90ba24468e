package workload

import (
	"context"
	"time"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/test/chaos/internal/history"
)

// lock is one way to acquire keys, with what the history must say about it.
type lock struct {
	kind    string
	mode    history.Mode
	permits int
	limit   int
	owner   string
	keys    []string
	acquire func(context.Context) (*zklock.Hold, error)
	try     func(context.Context) (*zklock.Hold, error)
}

func describe(kind string, mode history.Mode, locker zklock.Locker, keys ...string) lock {
	return lock{kind: kind, mode: mode, keys: keys, acquire: locker.Lock, try: locker.TryLock}
}

func mutex(c *zklock.Client, key string, opts ...zklock.LockOption) lock {
	return describe("mutex", history.Exclusive, c.Mutex(key, opts...), key)
}

func lingering(c *zklock.Client, key string) lock {
	return describe("linger", history.Exclusive, c.Mutex(key, zklock.WithLinger(500*time.Millisecond)), key)
}

func reentrant(c *zklock.Client, key string) lock {
	return describe("reentrant", history.Exclusive, c.ReentrantMutex(key), key)
}

func writer(c *zklock.Client, key string) lock {
	return describe("writer", history.Exclusive, c.RWMutex(key), key)
}

func reader(c *zklock.Client, key string) lock {
	return describe("reader", history.Shared, c.RWMutex(key).RLocker(), key)
}

func all(c *zklock.Client, keys ...string) lock {
	return describe("all", history.Exclusive, c.All(keys), keys...)
}

func semaphore(c *zklock.Client, key string, limit int) lock {
	l := describe("semaphore", history.Permit, c.Semaphore(key, limit), key)
	l.permits, l.limit = 1, limit
	return l
}

func weighted(c *zklock.Client, permits int) lock {
	l := describe("weighted", history.Permit, c.Semaphore(weightedSemaphore, weightedLimit, zklock.WithPermits(permits)), weightedSemaphore)
	l.permits, l.limit = permits, weightedLimit
	return l
}

func moving(c *zklock.Client, permits int) lock {
	shared := c.SharedSemaphore(movingSemaphore, LimitPath, GreatestLimit, zklock.WithPermits(permits))
	l := describe("moving-limit", history.Permit, shared, movingSemaphore)
	l.permits = permits
	return l
}

// queueLocks returns every kind of lock that can share a key.
func queueLocks(c *zklock.Client, key string) []lock {
	return []lock{mutex(c, key), lingering(c, key), reentrant(c, key), writer(c, key), reader(c, key), all(c, key)}
}

func (l lock) trying() lock {
	l.acquire = l.try
	return l
}

// within cancels each wait after d.
func (l lock) within(d time.Duration) lock {
	acquire := l.acquire
	l.acquire = func(ctx context.Context) (*zklock.Hold, error) {
		ctx, cancel := context.WithTimeout(ctx, d)
		defer cancel()
		return acquire(ctx)
	}
	return l
}
