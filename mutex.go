package zklock

import (
	"context"

	"github.com/zklock/zklock/internal/queue"
	"github.com/zklock/zklock/internal/znode"
)

// A Mutex names an exclusive lock. It is a writer to an [RWMutex] on the same
// path. It is not reentrant: Lock under a context that holds the path returns
// [ErrDeadlock].
type Mutex struct{ lock lock }

// Mutex returns the mutex at path. It does no I/O, so it is cheap to call for
// each use; Lock reports a bad argument.
func (c *Client) Mutex(path string, opts ...LockOption) *Mutex {
	return &Mutex{c.newLock(KindMutex, znode.Mutex, []string{path}, opts)}
}

// Lock waits for the mutex: see [Locker].
func (m *Mutex) Lock(ctx context.Context) (*Hold, error) { return m.lock.lock(ctx, m) }

// TryLock takes the mutex if it is free: see [Locker].
func (m *Mutex) TryLock(ctx context.Context) (*Hold, error) { return m.lock.tryLock(ctx, m) }

// take follows ZooKeeper's recipe: create a sequential node in the lock's directory,
// list the directory, order the nodes, and watch the predecessor until there is none.
// ticket.awaitTurn in package queue carries it out, by the rule znode.Exclusion.
func (m *Mutex) take(ctx context.Context, deadline queue.Deadline) (*Hold, error) {
	if err := m.lock.refuseReentry(ctx); err != nil {
		return nil, err
	}
	return m.lock.queueUp(ctx, deadline)
}
