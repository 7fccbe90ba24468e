package zklock_test

import (
	"context"
	"testing"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
)

func TestLeaderIsTheFirstCandidate(t *testing.T) {
	onBoth(t, func(e *testbed.Env) {
		c := e.Client()
		follower := e.Client().Election(e.Path)
		requireLeader := func(want string) {
			leader, err := follower.Leader(e.Ctx)
			e.NoError(err)
			e.Equal(want, leader.Owner)
		}
		_, err := follower.Leader(e.Ctx)
		e.ErrorIs(err, zklock.ErrNoLeader)

		first := e.Lock(c.Election(e.Path, zklock.WithOwner("first")))
		second := e.Enqueue(c, testbed.Election.New, "second")
		e.NoError(c.Ping(e.Ctx))
		requireLeader("first")
		e.NoError(first.Unlock())
		second.Granted()
		requireLeader("second")
		second.Pass()
		_, err = follower.Leader(e.Ctx)
		e.ErrorIs(err, zklock.ErrNoLeader)
	})
}

func TestEachCandidateHasANodeOfItsOwn(t *testing.T) {
	onFake(t, func(e *testbed.Env) {
		candidates := arrive(e, e.Client().Election(e.Path), 5, 0)
		e.StillWaiting(candidates[1:]...)
		e.Len(e.Tree.Ephemerals(e.Path), len(candidates))
		e.EnterInOrder(candidates...)
	})
}

func TestLeadCampaignsAgainAfterALossAndARevocation(t *testing.T) {
	onBoth(t, func(e *testbed.Env) {
		c := e.Client()
		var tokens []int64
		err := zklock.Lead(e.Ctx, c.Election(e.Path), func(ctx context.Context, token int64) error {
			want := zklock.ErrLost
			switch tokens = append(tokens, token); len(tokens) {
			case 1:
				e.Expire(c)
			case 2:
				e.NoError(c.Revoke(e.Ctx, e.Path))
				want = zklock.ErrRevoked
			default:
				return errWork
			}
			testbed.Receive(e.T, ctx.Done(), "the term to end")
			e.ErrorIs(context.Cause(ctx), want)
			return ctx.Err()
		})
		e.ErrorIs(err, errWork)
		e.Len(tokens, 3)
		e.IsIncreasing(tokens)
	})
}

func TestShutdownMakesALeaderStepDown(t *testing.T) {
	onBoth(t, func(e *testbed.Env) {
		c := e.Client()
		term := e.Lock(c.Election(e.Path))
		successor := e.Enqueue(e.Client(), testbed.Election.New, "successor")
		done := make(chan error, 1)
		go func() { done <- c.Shutdown(e.Ctx) }()
		e.Within(testbed.Promptly, func() { testbed.Receive(e.T, term.Revoked(), "the revocation") })
		e.StillWaiting(successor)
		e.NoError(term.Unlock())
		e.NoError(<-done)
		successor.Granted()
	})
}
