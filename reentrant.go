package zklock

import (
	"context"

	"github.com/zklock/zklock/internal/queue"
	"github.com/zklock/zklock/internal/znode"
)

// A ReentrantMutex is a [Mutex] that its holder can lock again. Go has no thread
// identity, so re-entry goes through the context: Lock under [Hold.Context]
// returns a nested hold with the same token. The lock is released with the last
// of the holds, in any order.
//
// Holds nested directly in the same one exclude each other, so goroutines that
// are fanned out under one hold still enter one at a time.
type ReentrantMutex struct{ lock lock }

// ReentrantMutex returns the reentrant mutex at path. It does no I/O; Lock
// reports a bad argument.
func (c *Client) ReentrantMutex(path string, opts ...LockOption) *ReentrantMutex {
	return &ReentrantMutex{c.newLock(KindReentrantMutex, znode.Mutex, []string{path}, opts)}
}

// Lock waits for the mutex, or re-enters it: see [Locker].
func (m *ReentrantMutex) Lock(ctx context.Context) (*Hold, error) { return m.lock.lock(ctx, m) }

// TryLock takes or re-enters the mutex if it need not wait: see [Locker].
func (m *ReentrantMutex) TryLock(ctx context.Context) (*Hold, error) { return m.lock.tryLock(ctx, m) }

func (m *ReentrantMutex) take(ctx context.Context, deadline queue.Deadline) (*Hold, error) {
	if h, err := m.lock.reenter(ctx, deadline); h != nil || err != nil {
		return h, err
	}
	return m.lock.queueUp(ctx, deadline)
}
