package leader

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
)

// A term is one call of the function given to Lead.
type term struct {
	ctx   context.Context
	token int64
}

// A campaign is a call of Lead whose function runs until its context ends.
type campaign struct {
	e      *env
	terms  chan term
	result <-chan error
	cancel context.CancelFunc
}

// lead starts a campaign. Its function returns what outcome makes of the ended context.
func lead(e *env, l zklock.Locker, outcome func(context.Context) error) *campaign {
	c := &campaign{e: e, terms: make(chan term, 100)}
	c.result, c.cancel = background(e, func(ctx context.Context) error {
		return zklock.Lead(ctx, l, func(ctx context.Context, token int64) error {
			c.terms <- term{ctx, token}
			<-ctx.Done()
			return outcome(ctx)
		})
	})
	return c
}

func (c *campaign) next() term {
	c.e.T.Helper()
	select {
	case next := <-c.terms:
		return next
	case err := <-c.result:
		c.e.FailNow("Lead returned", "%v", err)
	case <-c.e.Ctx.Done():
		c.e.FailNow("no further term began")
	}
	panic("unreachable")
}

func (c *campaign) ended() error {
	c.e.T.Helper()
	return testbed.Receive(c.e.T, c.result, "Lead to return")
}

// outcomes are what functions return when they are told to stop.
var outcomes = map[string]func(context.Context) error{
	"the context's error": context.Context.Err,
	"nil":                 func(context.Context) error { return nil },
	"an error of its own": func(context.Context) error { return errors.New("query interrupted") },
}

func TestLeadCampaignsAgain(t *testing.T) {
	for name, depose := range map[string]struct {
		do    func(*env, *zklock.Client)
		cause error
	}{
		"revoked": {func(e *env, c *zklock.Client) { e.NoError(c.Revoke(e.Ctx, e.Path)) }, zklock.ErrRevoked},
		"broken":  {func(e *env, c *zklock.Client) { e.NoError(c.Break(e.Ctx, e.Path)) }, zklock.ErrLost},
		"expired": {(*env).Expire, zklock.ErrLost},
	} {
		for returned, outcome := range outcomes {
			t.Run(name+" and returning "+returned, func(t *testing.T) {
				onBoth(t, func(e *env) {
					c := e.Client()
					campaign := lead(e, c.Election(e.Path, zklock.WithOwner("a")), outcome)
					first := campaign.next()
					rival := e.Enqueue(e.Client(), election, "b")

					depose.do(e, c)
					between := rival.Granted()
					e.AwaitLine(c, "b holds", "a waits")
					e.ErrorIs(context.Cause(first.ctx), depose.cause)
					e.NoError(between.Unlock())

					second := campaign.next()
					e.NoError(second.ctx.Err())
					e.Greater(second.token, between.Token())
				})
			})
		}
	}
}

func TestLeadCampaignsAgainWhenItsFunctionHeedsTheHold(t *testing.T) {
	onBoth(t, func(e *env) {
		c, terms := e.Client(), 0
		e.NoError(zklock.Lead(e.Ctx, c.Election(e.Path), func(ctx context.Context, _ int64) error {
			if terms++; terms < 100 {
				background(e, func(ctx context.Context) error { return c.Revoke(ctx, e.Path) })
				<-zklock.HoldFrom(ctx).Revoked()
			}
			return nil
		}))
		e.GreaterOrEqual(terms, 100)
	})
}

func TestLeadOutlastsAnOutage(t *testing.T) {
	onBoth(t, func(e *env) {
		c := e.Client(shortSession)
		campaign := lead(e, c.Election(e.Path), context.Context.Err)
		first := campaign.next()

		e.Link(c).Cut()
		e.NoError(e.Lock(e.Client().Election(e.Path)).Unlock())
		e.ErrorIs(context.Cause(first.ctx), zklock.ErrLost)
		e.Link(c).Heal()
		e.Greater(campaign.next().token, first.token)
	})
}

func TestLeadReturnsWhenItsFunctionDoes(t *testing.T) {
	onBoth(t, func(e *env) {
		lock := e.Client().Election(e.Path)
		// The last two are from some other lock that the function took.
		for _, want := range []error{nil, errors.New("disk full"), fmt.Errorf("inner: %w", zklock.ErrLost), zklock.ErrRevoked} {
			terms := 0
			err := zklock.Lead(e.Ctx, lock, func(context.Context, int64) error {
				if terms++; terms > 1 {
					return nil
				}
				return want
			})
			e.Equal(1, terms, "after %v", want)
			e.ErrorIs(err, want)
			e.Free(lock)
		}
	})
}

func TestLeadResignsWhenItsFunctionPanics(t *testing.T) {
	onBoth(t, func(e *env) {
		lock := e.Client().Election(e.Path)
		e.PanicsWithValue("bug", func() {
			_ = zklock.Lead(e.Ctx, lock, func(context.Context, int64) error { panic("bug") })
		})
		e.Free(lock)
	})
}

func TestLeadEndsWithItsContext(t *testing.T) {
	onBoth(t, func(e *env) {
		c := e.Client()
		leader := lead(e, c.Election(e.Path), context.Context.Err)
		leader.next()
		follower := lead(e, c.Election(e.Path, zklock.WithOwner("follower")), context.Context.Err)
		e.AwaitOwner(c, "follower")

		for _, campaign := range []*campaign{follower, leader} {
			campaign.cancel()
			e.Within(testbed.Promptly, func() { e.ErrorIs(campaign.ended(), context.Canceled) })
			e.Empty(campaign.terms)
		}
		e.AwaitNoTickets()
	})
}

func TestLeadReturnsAnErrorThatWaitingCannotMend(t *testing.T) {
	onBoth(t, func(e *env) {
		e.ErrorIs(lead(e, e.Client().Election("relative"), context.Context.Err).ended(), zklock.ErrInvalidPath)
	})
}

func TestLeadEndsWhenItsClientCloses(t *testing.T) {
	for returned, outcome := range outcomes {
		t.Run("returning "+returned, func(t *testing.T) {
			onBoth(t, func(e *env) {
				c := e.Client()
				campaign := lead(e, c.Election(e.Path), outcome)
				campaign.next()
				e.Within(testbed.Promptly, func() { e.NoError(c.Close()) })
				e.ErrorIs(campaign.ended(), zklock.ErrClosed)
			})
		})
	}
}

func TestLeadStepsDownAtOnceOnShutdown(t *testing.T) {
	onEachLockType(t, func(e *env, lockType testbed.LockType) {
		c := e.Client()
		campaign := lead(e, lockType.New(c, e.Path), context.Context.Err)
		term := campaign.next()
		successor := e.Enqueue(e.Client(), lockType.Rival, "successor")

		e.Within(testbed.Promptly, func() {
			e.NoError(c.Shutdown(e.Ctx))
			successor.Granted()
		})
		e.ErrorIs(context.Cause(term.ctx), zklock.ErrRevoked)
		err := campaign.ended()
		e.ErrorIs(err, zklock.ErrClosed)
		e.NotErrorIs(err, zklock.ErrLost)
	})
}

func TestShutdownDoesNotRevokeTheLocksThatALeaderTakes(t *testing.T) {
	onBoth(t, func(e *env) {
		c := e.Client()
		term := lead(e, c.Election(e.Path), context.Context.Err).next()
		job := e.Held(c.Mutex(e.Root + "/job").Lock(term.ctx))

		shutdown, _ := background(e, c.Shutdown)
		testbed.Receive(e.T, term.ctx.Done(), "the term to end")
		quiet(e, job.Revoked(), "revocation")
		e.NoError(job.Unlock())
		e.NoError(testbed.Receive(e.T, shutdown, "Shutdown"))
	})
}

func TestSuccessorWaitsForADeposedLeadersFunction(t *testing.T) {
	onFakeClock(t, func(e *env) {
		const windingDown = 5 * time.Second
		c := e.Client()
		campaign := lead(e, c.Election(e.Path), func(context.Context) error {
			time.Sleep(windingDown)
			return nil
		})
		campaign.next()
		successor := e.Enqueue(e.Client(), election, "successor")

		e.NoError(c.Revoke(e.Ctx, e.Path))
		synctest.Sleep(windingDown - time.Second)
		e.StillWaiting(successor)
		successor.Granted()
	})
}
