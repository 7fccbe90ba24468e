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

func (l *lock) takeAll(ctx context.Context, giveUp time.Time) (*Hold, error) {
	for {
		t, err := l.tryTakeAll(ctx, giveUp)
		if err == nil && t.err() == nil {
			// Every node outlived the last listing, so each path's next token is greater.
			return newHold(l, t), nil
		}
		queue.GiveBack(t.calls)
		if err != nil && (t.held.Err() == nil || ctx.Err() != nil) {
			return nil, err
		}
	}
}

// tryTakeAll takes the paths in order. It stops early if one that it has is
// lost, since a lost hold keeps its node and would block that path for nothing.
func (l *lock) tryTakeAll(ctx context.Context, giveUp time.Time) (*tenure, error) {
	t := &tenure{calls: make([]*queue.Call, 0, len(l.dirs))}
	held, lose := context.WithCancelCause(context.Background())
	revoked, revoke := context.WithCancel(context.Background())
	t.held, t.revoked = held, revoked
	waiting, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(held, stop)()

	for _, dir := range l.dirs {
		call, err := l.client.queue.Acquire(waiting, dir, l.spec, giveUp)
		if err != nil {
			return t, err
		}
		t.calls, t.token = append(t.calls, call), max(t.token, call.Token())
		context.AfterFunc(call.Held(), func() { lose(context.Cause(call.Held())) })
		context.AfterFunc(call.Revoked(), revoke)
	}
	return t, nil
}
