package zklock

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/zklock/zklock/internal/queue"
	"github.com/zklock/zklock/internal/session"
	"github.com/zklock/zklock/internal/znode"
)

const (
	// gateTurn is how long Lock stands at the gate before it checks the limit.
	gateTurn = 50 * time.Millisecond
	// gateGrace is how long even an impatient call stands at the gate while a
	// permit is free.
	gateGrace = time.Second
)

// A Semaphore names a lock that up to limit callers can hold at once. Each Lock
// takes one permit; it is not reentrant. All clients must give the same limit,
// and one that differs from the present holders gets [ErrLimitMismatch].
//
// It has the layout of Curator's InterProcessSemaphoreV2: callers queue at a
// mutex, the gate, and the one who holds that waits for a permit. It does not
// exclude the other lock types on its path.
type Semaphore struct{ lock lock }

// Semaphore returns the semaphore at path. It does no I/O; Lock reports a bad
// argument, such as a limit below 1.
func (c *Client) Semaphore(path string, limit int, opts ...LockOption) *Semaphore {
	l := c.newLock(KindSemaphore, znode.Lease, []string{path}, opts)
	l.spec.Limit, l.spec.Solo, l.spec.Linger = limit, true, 0
	if limit < 1 {
		l.err = fmt.Errorf("zklock: a semaphore's limit must be at least 1, not %d", limit)
	} else if l.spec.Kazoo {
		l.err = errors.New("zklock: WithKazoo cannot make a semaphore exclude kazoo's, which has another layout")
	}
	return &Semaphore{l}
}

// Lock waits for a permit: see [Locker].
func (s *Semaphore) Lock(ctx context.Context) (*Hold, error) {
	return s.lock.acquire(ctx, s.lock.maxWait)
}

// TryLock takes a permit if one is free: see [Locker].
func (s *Semaphore) TryLock(ctx context.Context) (*Hold, error) { return s.lock.acquire(ctx, 0) }

// takePermit needs the gate for order only. A lease counts once fewer than limit
// are ahead of it, which is safe even if the gate has been lost meanwhile.
func (l *lock) takePermit(ctx context.Context, giveUp time.Time) (*queue.Call, error) {
	gate, err := l.enterGate(ctx, giveUp)
	if err != nil {
		return nil, err
	}
	permit, err := l.client.queue.Acquire(ctx, l.dirs[0]+"/"+znode.LeasesDir, l.spec, giveUp)
	if err != nil {
		queue.GiveBack([]*queue.Call{gate})
		return nil, err
	}
	gate.DropFor(permit)
	return permit, nil
}

func (l *lock) enterGate(ctx context.Context, giveUp time.Time) (*queue.Call, error) {
	// A caller with the wrong limit should not have to reach the front to hear it.
	waiting, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer time.AfterFunc(gateTurn, func() {
		if _, err := l.permitFree(waiting); errors.Is(err, ErrLimitMismatch) {
			cancel(err)
		}
	}).Stop()

	// Whoever holds the gate while a permit is free is only passing through, and
	// is no reason to give up.
	lastTurn := time.Now().Add(gateGrace)
	dir, spec := l.dirs[0]+"/"+znode.GateDir, queue.Spec{Marker: znode.Mutex, Owner: l.spec.Owner}
	gate, err := l.client.queue.AcquireWhile(waiting, dir, spec, giveUp, func() error {
		free, err := l.permitFree(ctx)
		if err == nil && (!free || time.Until(lastTurn) <= 0) {
			return ErrLocked
		}
		return err
	})
	if cause := context.Cause(waiting); err != nil && errors.Is(cause, ErrLimitMismatch) {
		return nil, cause
	}
	return gate, err
}

func (l *lock) permitFree(ctx context.Context) (bool, error) {
	look, cancel := context.WithTimeout(ctx, gateGrace)
	defer cancel()
	leases, err := ask(look, l.client, func(ctx context.Context, s *session.Session) ([]znode.Node, error) {
		if err := s.Sync(ctx); err != nil {
			return nil, err
		}
		return queue.Nodes(ctx, s, l.dirs[0]+"/"+znode.LeasesDir)
	})
	if err != nil && look.Err() != nil && ctx.Err() == nil {
		return false, ErrUnavailable
	}
	if err != nil {
		return false, err
	}
	return len(leases) < l.spec.Limit, queue.CheckLimit(leases, l.spec.Limit)
}
