package zklock

import (
	"context"

	"github.com/zklock/zklock/internal/queue"
	"github.com/zklock/zklock/internal/znode"
)

// An RWMutex names a lock that many readers or one writer can hold. They enter
// in order of arrival, so nobody starves.
//
// It re-enters as a [ReentrantMutex] does. Lock under a read hold's context
// returns [ErrDeadlock]. RLock under a write hold's is allowed, and unlocking
// the write hold then is a downgrade that lets no writer in; other readers wait
// too, until the last nested hold ends.
type RWMutex struct{ write, read side }

// RWMutex returns the read-write mutex at path. It does no I/O; Lock and RLock
// report a bad argument.
func (c *Client) RWMutex(path string, opts ...LockOption) *RWMutex {
	rw := &RWMutex{write: side{c.newLock(KindRWMutex, znode.Writer, []string{path}, opts)}}
	rw.read = rw.write
	// A reader waits only for the writers ahead, and is safe under a writer's node too.
	reader := &rw.read.lock.spec
	reader.Marker, reader.Rule = znode.Reader, znode.Exclusion{Mode: znode.Shared}
	reader.Together, reader.Cover = true, znode.Writer
	return rw
}

// Lock waits for the write lock: see [Locker].
func (rw *RWMutex) Lock(ctx context.Context) (*Hold, error) { return rw.write.Lock(ctx) }

// TryLock takes the write lock if it is free: see [Locker].
func (rw *RWMutex) TryLock(ctx context.Context) (*Hold, error) { return rw.write.TryLock(ctx) }

// RLock waits for the read lock, as Lock does for the write lock.
func (rw *RWMutex) RLock(ctx context.Context) (*Hold, error) { return rw.read.Lock(ctx) }

// TryRLock takes the read lock if no writer holds it or waits for it.
func (rw *RWMutex) TryRLock(ctx context.Context) (*Hold, error) { return rw.read.TryLock(ctx) }

// RLocker returns a Locker whose Lock and TryLock are RLock and TryRLock.
func (rw *RWMutex) RLocker() Locker { return &rw.read }

// A side is the reading or the writing one of an RWMutex.
type side struct{ lock lock }

func (s *side) Lock(ctx context.Context) (*Hold, error)    { return s.lock.lock(ctx, s) }
func (s *side) TryLock(ctx context.Context) (*Hold, error) { return s.lock.tryLock(ctx, s) }

func (s *side) take(ctx context.Context, deadline queue.Deadline) (*Hold, error) {
	if h, err := s.lock.reenter(ctx, deadline); h != nil || err != nil {
		return h, err
	}
	return s.lock.queueUp(ctx, deadline)
}
