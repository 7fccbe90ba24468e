package leader

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
)

// onEachLockType runs test for every lock type, on both servers.
func onEachLockType(t *testing.T, test func(*env, testbed.LockType)) {
	t.Helper()
	t.Parallel()
	for _, lockType := range testbed.LockTypes {
		t.Run(lockType.Name, func(t *testing.T) { onBoth(t, func(e *env) { test(e, lockType) }) })
	}
}

func TestDoReportsARevocation(t *testing.T) {
	onEachLockType(t, func(e *env, lockType testbed.LockType) {
		lock, operator := lockType.New(e.Client(), e.Path), e.Client()
		revokedAndReturning := func(result error) error {
			return zklock.Do(e.Ctx, lock, func(ctx context.Context, _ int64) error {
				e.NoError(operator.Revoke(e.Ctx, e.Path))
				testbed.Receive(e.T, ctx.Done(), "the function's context to end")
				e.ErrorIs(context.Cause(ctx), zklock.ErrRevoked)
				return result
			})
		}
		interrupted := errors.New("interrupted")
		err := revokedAndReturning(interrupted)
		e.ErrorIs(err, interrupted)
		e.ErrorIs(err, zklock.ErrRevoked)
		e.NotErrorIs(err, zklock.ErrLost)

		e.NoError(revokedAndReturning(nil), "the work was done, under the lock")
		e.NotErrorIs(zklock.Do(e.Ctx, lock, func(context.Context, int64) error { return interrupted }), zklock.ErrRevoked)
	})
}

func TestHoldFromShowsALossThatFollowsARevocation(t *testing.T) {
	onEachLockType(t, func(e *env, lockType testbed.LockType) {
		operator := e.Client()
		err := zklock.Do(e.Ctx, lockType.New(e.Client(), e.Path), func(ctx context.Context, token int64) error {
			held := zklock.HoldFrom(ctx)
			e.Equal(token, held.Token())
			e.NoError(operator.Revoke(e.Ctx, e.Path))
			testbed.Receive(e.T, ctx.Done(), "the revocation")
			e.NoError(held.Context().Err(), "the holder may still clean up")

			e.NoError(operator.Break(e.Ctx, e.Path))
			testbed.RequireLost(e.T, held)
			return ctx.Err()
		})
		e.ErrorIs(err, zklock.ErrRevoked)
		e.ErrorIs(err, zklock.ErrLost)
	})
}

func TestHoldFromFindsTheInnermostHold(t *testing.T) {
	onFakeClock(t, func(e *env) {
		c := e.Client()
		e.Nil(zklock.HoldFrom(e.Ctx))
		outer := e.Lock(c.Election(e.Path))
		inner := e.Held(c.Mutex(e.Root + "/inner").Lock(outer.Context()))
		e.Same(outer, zklock.HoldFrom(outer.Context()))
		e.Same(inner, zklock.HoldFrom(context.WithoutCancel(inner.Context())))
	})
}

func TestRevokedHolderKeepsItsOwner(t *testing.T) {
	onEachLockType(t, func(e *env, lockType testbed.LockType) {
		operator := e.Client()
		held := e.Lock(lockType.New(e.Client(), e.Path, zklock.WithOwner("a")))
		next := e.Enqueue(e.Client(), lockType.Rival, "b")
		for range 2 {
			e.NoError(operator.Revoke(e.Ctx, e.Path))
			testbed.Receive(e.T, held.Revoked(), "the revocation")
			e.AwaitLine(operator, "a holds, revoked", "b waits")
		}
		e.NoError(held.Unlock())
		e.False(testbed.Closed(next.Granted().Revoked()))
		e.AwaitLine(operator, "b holds")
	})
}

func TestFollowersStillFindARevokedLeader(t *testing.T) {
	onBoth(t, func(e *env) {
		held := e.Lock(e.Client().Election(e.Path, zklock.WithOwner("10.0.0.1:80")))
		follower := e.Client()
		_, err := e.Tree.Set(contenders(e, follower)[0].Node, []byte("__REVOKE__"), -1) // as Curator's Revoker does
		e.NoError(err)
		testbed.Receive(e.T, held.Revoked(), "the revocation")
		testbed.Await(e.T, "the owner to be back", func() bool {
			leader, err := follower.Election(e.Path).Leader(e.Ctx)
			e.NoError(err)
			e.True(leader.Revoked)
			return leader.Owner == "10.0.0.1:80"
		})
	})
}

// records is a log handler that passes on the records with one message.
type records struct {
	slog.Handler
	message string
	found   chan slog.Record
}

func (records) Enabled(context.Context, slog.Level) bool { return true }

func (r records) Handle(_ context.Context, record slog.Record) error {
	if record.Message == r.message {
		r.found <- record.Clone()
	}
	return nil
}

func TestRevocationIsReportedOnce(t *testing.T) {
	onEachLockType(t, func(e *env, lockType testbed.LockType) {
		type key struct{}
		type report struct {
			value any
			lock  zklock.LockInfo
		}
		hooks := make(chan report, 10)
		logs := records{slog.DiscardHandler, "zklock: lock revoked", make(chan slog.Record, 10)}
		c := e.Client(zklock.WithLogger(slog.New(logs)), zklock.WithObserver(zklock.Observer{
			Granted: func(ctx context.Context, _ zklock.LockInfo, _ time.Duration, _ int64) context.Context {
				return context.WithValue(ctx, key{}, "from Granted")
			},
			Revoked: func(ctx context.Context, lock zklock.LockInfo) { hooks <- report{ctx.Value(key{}), lock} },
		}))
		lock := lockType.New(c, e.Path, zklock.WithName("nightly"))
		e.NoError(e.Lock(lock).Unlock())
		held := e.Lock(lock)
		quiet(e, hooks, "hook")

		e.NoError(c.Revoke(e.Ctx, e.Path))
		want := zklock.LockInfo{Kind: lockType.Kind, Mode: lockType.Mode, Paths: lockType.Paths(e.Path), Name: "nightly"}
		e.Equal(report{"from Granted", want}, testbed.Receive(e.T, hooks, "the hook"))
		record := testbed.Receive(e.T, logs.found, "the log line")
		e.Equal(slog.LevelWarn, record.Level)
		var attrs string
		for attr := range record.Attrs {
			attrs += attr.String() + " "
		}
		e.Contains(attrs, e.Path)
		e.Contains(attrs, "kind="+string(lockType.Kind))

		e.NoError(c.Revoke(e.Ctx, e.Path))
		quiet(e, hooks, "second hook")
		e.NoError(held.Unlock())
		quiet(e, hooks, "hook at Unlock")
		e.Empty(logs.found)
	})
}

// A function that stops the moment it is asked to races with the report.
func TestRevocationIsReportedWhenTheHolderLetsGoAtOnce(t *testing.T) {
	onBoth(t, func(e *env) {
		hooks := make(chan struct{}, 100)
		c := e.Client(zklock.WithObserver(zklock.Observer{
			Revoked: func(context.Context, zklock.LockInfo) { hooks <- struct{}{} },
		}))
		campaign := lead(e, c.Election(e.Path), context.Context.Err)
		for range 20 {
			campaign.next()
			e.NoError(c.Revoke(e.Ctx, e.Path))
			testbed.Receive(e.T, hooks, "the hook")
		}
		quiet(e, hooks, "further hook")
	})
}
