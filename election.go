package zklock

import (
	"context"
	"errors"

	"github.com/zklock/zklock/internal/queue"
	"github.com/zklock/zklock/internal/session"
	"github.com/zklock/zklock/internal/znode"
)

// An Election names a leadership. It is a [Locker]: Lock campaigns, the hold leads, and
// Unlock resigns. It shares its path with Curator's LeaderLatch and with no lock.
//
// Each candidate has a node of its own, whose [WithOwner] text is how followers know
// the leader. [Client.Shutdown] revokes the leader's hold.
type Election struct{ lock lock }

// Election returns the election at path. It does no I/O; Lock reports a bad argument.
func (c *Client) Election(path string, opts ...LockOption) *Election {
	e := &Election{c.newLock(KindElection, znode.Latch, []string{path}, opts)}
	e.lock.spec.Sharing, e.lock.spec.Linger = queue.ShareNever, 0
	return e
}

// Lock campaigns until the caller leads: see [Locker].
func (e *Election) Lock(ctx context.Context) (*Hold, error) { return e.lock.lock(ctx, e) }

// TryLock leads if there is no other candidate: see [Locker].
func (e *Election) TryLock(ctx context.Context) (*Hold, error) { return e.lock.tryLock(ctx, e) }

func (e *Election) take(ctx context.Context, deadline queue.Deadline) (*Hold, error) {
	if err := e.lock.refuseReentry(ctx); err != nil {
		return nil, err
	}
	h, err := e.lock.queueUp(ctx, deadline)
	if err == nil {
		h.stepDownOnShutdown()
	}
	return h, err
}

// Leader returns the candidate that leads, or [ErrNoLeader]. By the time it returns,
// another may: [Client.Watch] follows the changes.
func (e *Election) Leader(ctx context.Context) (Contender, error) {
	path := e.lock.paths[0]
	candidates, err := e.lock.client.Contenders(ctx, path)
	if err != nil {
		return Contender{}, err
	}
	if len(candidates) == 0 {
		return Contender{}, about("find the leader of", path, ErrNoLeader)
	}
	return candidates[0], nil
}

// stepsDownKey marks the context with which Lead calls Lock.
type stepsDownKey struct{}

// Lead is [Do] that campaigns again after a loss or a revocation, which end fn's
// context. It returns when fn does for any other reason, when ctx ends, or when the
// client closes. [Client.Shutdown] revokes its hold, whatever the type of l.
func Lead(ctx context.Context, l Locker, fn func(ctx context.Context, token int64) error) error {
	for campaign := context.WithValue(ctx, stepsDownKey{}, true); ; {
		held, err := l.Lock(campaign)
		if err != nil {
			return err
		}
		deposed := false
		err = held.run(ctx, func(ctx context.Context, token int64) error {
			err := fn(ctx, token)
			// A function that has failed may have met the loss before its context did.
			deposed = held.revoked.Err() != nil || (ctx.Err() != nil || err != nil) && errors.Is(held.Err(), ErrLost)
			return err
		})
		// Under another hold of the same lock, each campaign would win the same one again.
		if !deposed || held.nesting.parent != nil {
			return err
		}
		if ctx.Err() != nil {
			return session.ContextError(ctx, nil)
		}
	}
}
