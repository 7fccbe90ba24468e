package zklock

import (
	"context"
	"fmt"
	"slices"

	"github.com/zklock/zklock/internal/queue"
	"github.com/zklock/zklock/internal/znode"
)

// All returns a lock that holds every one of paths as a [Mutex] would, or none. Order
// and duplicates do not matter: it never deadlocks with another All, or with anyone who
// takes paths in sorted order. Its hold is lost, or revoked, when any path is, and its
// token fences each of them. It is not reentrant.
//
// All does no I/O; Lock reports a bad argument, such as an empty list.
func (c *Client) All(paths []string, opts ...LockOption) Locker {
	paths = slices.Compact(slices.Sorted(slices.Values(paths)))
	l := c.newLock(KindAll, znode.Mutex, paths, opts)
	l.spec.Linger = 0
	if len(paths) == 0 {
		l.err = fmt.Errorf("%w: All was given an empty list", ErrInvalidPath)
	} else if len(paths) > MaxAllPaths {
		l.err = fmt.Errorf("%w: All was given %d paths, the limit is %d", ErrTooLarge, len(paths), MaxAllPaths)
	}
	return &all{l}
}

type all struct{ lock lock }

func (a *all) Lock(ctx context.Context) (*Hold, error)    { return a.lock.lock(ctx, a) }
func (a *all) TryLock(ctx context.Context) (*Hold, error) { return a.lock.tryLock(ctx, a) }

// take starts again if a path is lost before it has the last one.
func (a *all) take(ctx context.Context, deadline queue.Deadline) (*Hold, error) {
	if err := a.lock.refuseReentry(ctx); err != nil {
		return nil, err
	}
	for {
		j := newJointGrant(len(a.lock.paths))
		err := j.take(ctx, &a.lock, deadline)
		if err == nil && j.err() == nil {
			for _, call := range j.calls {
				call.Outrank(j.token)
			}
			return newHold(&a.lock, &j.grant), nil
		}
		interrupted := j.held.Err() != nil && ctx.Err() == nil
		queue.GiveBack(slices.DeleteFunc(j.calls, func(c *queue.Call) bool { return c == nil })...)
		if err != nil && !interrupted {
			return nil, err
		}
	}
}

// A jointGrant is lost, or revoked, with any of its calls.
type jointGrant struct {
	grant
	lose   context.CancelCauseFunc
	revoke context.CancelFunc
}

func newJointGrant(paths int) *jointGrant {
	j := &jointGrant{calls: make([]*queue.Call, paths)}
	j.held, j.lose = context.WithCancelCause(context.Background())
	j.revoked, j.revoke = context.WithCancel(context.Background())
	return j
}

// take asks for all paths at once, and waits for them in sorted order. A path that comes
// before its time is given back as soon as anyone waits for it, so nobody ever waits
// for us while we wait for an earlier path.
//
// It stops early if a path that it has is lost, since a lost hold keeps its node and
// would block that path for nothing.
func (j *jointGrant) take(ctx context.Context, l *lock, deadline queue.Deadline) (err error) {
	waiting, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(j.held, stop)()
	visit, busy := visitBusyLine(l, deadline)
	if visit != nil {
		defer func() { visit.End(err != nil) }()
		if err := j.awaitAdmission(ctx, l, visit, busy, deadline); err != nil {
			return err
		}
	}
	for i, path := range l.paths {
		err := j.join(waiting, l, i, deadline)
		if err == nil && i <= busy {
			visit.Reach(j.calls[i])
		}
		if err == nil {
			err = j.calls[i].Wait(waiting, deadline, nil)
		}
		if err != nil {
			return pathError{path, err}
		}
		call := j.calls[i]
		j.token = max(j.token, call.Token())
		j.follow(call)
	}
	return nil
}

// visitBusyLine enters the lobby of the last path that has one for now, and
// returns its index, or -1.
// A call that may not wait needs no lobby, nor does the path that it takes first.
func visitBusyLine(l *lock, deadline queue.Deadline) (*queue.Visit, int) {
	for i := len(l.paths) - 1; i > 0 && deadline.Stance() == queue.Patient; i-- {
		if visit := l.client.queue.Visit(l.dir(i)); visit != nil {
			return visit, i
		}
	}
	return nil, -1
}

// awaitAdmission keeps the call's place among its client's for the first path meanwhile.
func (j *jointGrant) awaitAdmission(ctx context.Context, l *lock, visit *queue.Visit, busy int, deadline queue.Deadline) (err error) {
	if visit.Admitted() {
		return nil
	}
	if j.calls[0], err = l.client.queue.Join(l.dir(0), &l.spec, queue.Deferred); err != nil {
		return pathError{l.paths[0], err}
	}
	if err := visit.Wait(ctx, deadline, j.calls[0]); err != nil {
		return pathError{l.paths[busy], err}
	}
	return nil
}

// join queues for the ith path, and tentatively for the later ones. An impatient call
// does not do that: two of them could each make the other fail.
func (j *jointGrant) join(ctx context.Context, l *lock, i int, deadline queue.Deadline) (err error) {
	if j.calls[i] != nil {
		if j.calls[i].Insist() { // it has to wait after all, and later ones may have yielded too
			for _, later := range j.calls[i+1:] {
				later.TryAgain()
			}
		}
		return nil
	}
	if j.calls[i], err = l.client.queue.Join(l.dir(i), &l.spec, deadline.Stance()); err != nil || i == len(j.calls)-1 {
		return err
	}
	if j.calls[i].AwaitFront(ctx, deadline); ctx.Err() != nil || deadline.Stance() != queue.Patient {
		return nil
	}
	for later := i + 1; later < len(j.calls) && err == nil; later++ {
		j.calls[later], err = l.client.queue.Join(l.dir(later), &l.spec, queue.Yielding)
	}
	return err
}

// follow lasts as long as the call's ticket.
func (j *jointGrant) follow(call *queue.Call) {
	held := call.Held()
	context.AfterFunc(held, func() { j.lose(context.Cause(held)) })
	context.AfterFunc(call.Revoked(), j.revoke)
}
