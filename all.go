package zklock

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/zklock/zklock/internal/queue"
	"github.com/zklock/zklock/internal/znode"
)

// All returns a lock that holds every one of paths as a [Mutex] would, or none.
// Order and duplicates do not matter: it takes the paths in sorted order, so it
// never deadlocks with another All. Its hold is lost, or revoked, when any path
// is, and its token fences each of them.
//
// All does no I/O; Lock reports a bad argument, such as an empty list.
func (c *Client) All(paths []string, opts ...LockOption) Locker {
	paths = slices.Compact(slices.Sorted(slices.Values(paths)))
	l := c.newLock(KindAll, znode.Mutex, paths, opts)
	// A later hold on a shared ticket would have a token below this one's.
	l.spec.Solo, l.spec.Linger = true, 0
	if len(paths) == 0 {
		l.err = fmt.Errorf("%w: All was given an empty list", ErrInvalidPath)
	} else if len(paths) > MaxAllPaths {
		l.err = fmt.Errorf("%w: All was given %d paths, the limit is %d", ErrTooLarge, len(paths), MaxAllPaths)
	}
	return &all{l}
}

type all struct{ lock lock }

func (a *all) Lock(ctx context.Context) (*Hold, error)    { return a.lock.acquire(ctx, a.lock.maxWait) }
func (a *all) TryLock(ctx context.Context) (*Hold, error) { return a.lock.acquire(ctx, 0) }

// takeAll starts again if a path is lost before it has the last one.
func (l *lock) takeAll(ctx context.Context, giveUp time.Time) (*Hold, error) {
	for {
		j := newJointTenure()
		err := j.take(ctx, l, giveUp)
		if err == nil && j.err() == nil {
			// Every node outlived the last listing, so each path's next token is greater.
			return newHold(l, &j.tenure), nil
		}
		interrupted := j.held.Err() != nil && ctx.Err() == nil
		queue.GiveBack(j.calls)
		if err != nil && !interrupted {
			return nil, err
		}
	}
}

// A jointTenure is lost, or revoked, with any of its calls.
type jointTenure struct {
	tenure
	lose   context.CancelCauseFunc
	revoke context.CancelFunc
}

func newJointTenure() *jointTenure {
	j := new(jointTenure)
	j.held, j.lose = context.WithCancelCause(context.Background())
	j.revoked, j.revoke = context.WithCancel(context.Background())
	return j
}

// take stops early if a path that it has is lost, since a lost hold keeps its
// node and would block that path for nothing.
func (j *jointTenure) take(ctx context.Context, l *lock, giveUp time.Time) error {
	waiting, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(j.held, stop)()
	for _, dir := range l.dirs {
		call, err := l.client.queue.Acquire(waiting, dir, l.spec, giveUp)
		if err != nil {
			return err
		}
		j.calls, j.token = append(j.calls, call), max(j.token, call.Token())
		context.AfterFunc(call.Held(), func() { j.lose(context.Cause(call.Held())) })
		context.AfterFunc(call.Revoked(), j.revoke)
	}
	return nil
}
