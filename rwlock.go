package zklock

import (
	"context"

	"github.com/zklock/zklock/internal/znode"
)

// An RWMutex names a lock that many readers or one writer can hold. They enter
// in order of arrival, so nobody starves.
//
// It re-enters as a [ReentrantMutex] does. Lock under a read hold's context
// returns [ErrDeadlock]. RLock under a write hold's is allowed, and unlocking
// the write hold then is a downgrade that lets no writer in; other readers wait
// too, until the last nested hold ends.
type RWMutex struct {
	write lock
	read  reader
}

// RWMutex returns the read-write mutex at path. It does no I/O; Lock and RLock
// report a bad argument.
func (c *Client) RWMutex(path string, opts ...LockOption) *RWMutex {
	rw := &RWMutex{write: c.newLock(KindRWMutex, znode.Writer, []string{path}, opts)}
	rw.read.lock = rw.write
	rw.read.lock.spec.Marker = znode.Reader
	return rw
}

// Lock waits for the write lock: see [Locker].
func (rw *RWMutex) Lock(ctx context.Context) (*Hold, error) {
	return rw.write.acquire(ctx, rw.write.maxWait)
}

// TryLock takes the write lock if it is free: see [Locker].
func (rw *RWMutex) TryLock(ctx context.Context) (*Hold, error) { return rw.write.acquire(ctx, 0) }

// RLock waits for the read lock, as Lock does for the write lock.
func (rw *RWMutex) RLock(ctx context.Context) (*Hold, error) { return rw.read.Lock(ctx) }

// TryRLock takes the read lock if no writer holds it or waits for it.
func (rw *RWMutex) TryRLock(ctx context.Context) (*Hold, error) { return rw.read.TryLock(ctx) }

// RLocker returns a Locker whose Lock and TryLock are RLock and TryRLock.
func (rw *RWMutex) RLocker() Locker { return &rw.read }

type reader struct{ lock lock }

func (r *reader) Lock(ctx context.Context) (*Hold, error)    { return r.lock.acquire(ctx, r.lock.maxWait) }
func (r *reader) TryLock(ctx context.Context) (*Hold, error) { return r.lock.acquire(ctx, 0) }
