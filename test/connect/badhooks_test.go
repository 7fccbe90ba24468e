package connect

import (
	"context"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
)

// A misdeed is what a bad hook does. One that blocks does so until pardon is closed.
type misdeed func(victim *zklock.Hold, pardon <-chan struct{})

// A trap makes one hook commit a misdeed, for the calls whose context carries the trap.
type trap struct {
	hook   string
	commit func(victim *zklock.Hold)
	victim *zklock.Hold
	armed  chan struct{} // closed once victim is set
	sprung chan struct{}
}

type trapKey struct{}

func spring(ctx context.Context, hook string) {
	if tr, ok := ctx.Value(trapKey{}).(*trap); ok && tr.hook == hook {
		tr.spring()
	}
}

func (tr *trap) spring() {
	<-tr.armed
	select {
	case tr.sprung <- struct{}{}:
	default:
	}
	tr.commit(tr.victim)
}

func (tr *trap) arm(victim *zklock.Hold) {
	tr.victim = victim
	close(tr.armed)
}

func trappedHooks(connection *trap) zklock.Option {
	return zklock.WithObserver(zklock.Observer{
		Waiting: func(ctx context.Context, _ zklock.LockInfo) context.Context {
			spring(ctx, "Waiting")
			return ctx
		},
		Granted: func(ctx context.Context, _ zklock.LockInfo, _ time.Duration, _ int64) context.Context {
			spring(ctx, "Granted")
			return ctx
		},
		GaveUp:   func(ctx context.Context, _ zklock.LockInfo, _ time.Duration, _ error) { spring(ctx, "GaveUp") },
		Lost:     func(ctx context.Context, _ zklock.LockInfo, _ error) { spring(ctx, "Lost") },
		Released: func(ctx context.Context, _ zklock.LockInfo, _ time.Duration, _ error) { spring(ctx, "Released") },
		Connection: func(e zklock.ConnectionEvent) {
			if e.State == zklock.StateDisconnected {
				connection.spring()
			}
		},
	})
}

type trappedLog struct{ slog.Handler }

func (trappedLog) Enabled(context.Context, slog.Level) bool { return true }

func (trappedLog) Handle(ctx context.Context, _ slog.Record) error {
	spring(ctx, "log")
	return nil
}

func TestBadHooksHarmNoOtherLock(t *testing.T) {
	needServer(t)
	operator := connect(t, address)
	var running sync.WaitGroup
	for name, commit := range map[string]misdeed{
		"block":  func(_ *zklock.Hold, pardon <-chan struct{}) { <-pardon },
		"panic":  func(*zklock.Hold, <-chan struct{}) { panic("a bad hook") },
		"unlock": func(victim *zklock.Hold, _ <-chan struct{}) { _ = victim.Unlock() },
	} {
		running.Go(func() {
			t.Run(name, func(t *testing.T) {
				testbed.Each(t, testbed.LockTypes, func(t *testing.T, l testbed.LockType) { testBadHooks(t, l, commit, operator) })
			})
		})
	}
	running.Wait()
}

// testBadHooks has every hook and the log handler of one client misbehave, while a bystander holds.
func testBadHooks(t *testing.T, l testbed.LockType, commit misdeed, operator *zklock.Client) {
	pardoned, pardon := context.WithCancel(t.Context())
	defer pardon()
	traps := map[string]*trap{}
	for _, hook := range []string{"Waiting", "Granted", "GaveUp", "Released", "Lost", "log", "Connection"} {
		traps[hook] = &trap{
			hook: hook, commit: func(victim *zklock.Hold) { commit(victim, pardoned.Done()) },
			armed: make(chan struct{}), sprung: make(chan struct{}, 1),
		}
	}
	trapped := func(hook string) context.Context { return context.WithValue(t.Context(), trapKey{}, traps[hook]) }

	link := newLink(t)
	client := connect(t, link.Servers(), zklock.WithSessionTimeout(10*time.Second),
		trappedHooks(traps["Connection"]), zklock.WithLogger(slog.New(trappedLog{slog.DiscardHandler})))
	bystanderPath := testbed.NewPath()
	bystander := testbed.Lock(t, l.New(client, bystanderPath))

	// These hooks have no hold of their own, so each gets a spare one as its victim.
	for _, hook := range []string{"Waiting", "Granted", "GaveUp", "Connection"} {
		traps[hook].arm(testbed.Lock(t, l.New(client, testbed.NewPath())))
	}
	var calls sync.WaitGroup
	for _, hook := range []string{"Waiting", "Granted"} {
		calls.Go(func() {
			if held, err := l.New(client, testbed.NewPath()).Lock(trapped(hook)); assert.NoError(t, err, hook) {
				assert.NoError(t, held.Unlock(), hook)
			}
		})
	}
	calls.Go(func() {
		_, err := l.Rival(client, bystanderPath).TryLock(trapped("GaveUp"))
		assert.ErrorIs(t, err, zklock.ErrLocked)
	})
	for _, hook := range []string{"Waiting", "Granted", "GaveUp"} {
		testbed.Receive(t, traps[hook].sprung, "the hook")
	}

	// The victim of these is the very hold that they report on.
	for _, hook := range []string{"Released", "Lost", "log"} {
		path := testbed.NewPath()
		held, err := l.New(client, path).Lock(trapped(hook))
		require.NoError(t, err)
		traps[hook].arm(held)
		if hook == "Released" {
			calls.Go(func() { assert.NoError(t, held.Unlock()) })
		} else {
			require.NoError(t, operator.Break(t.Context(), path))
		}
		testbed.Receive(t, traps[hook].sprung, "the hook")
	}

	link.Drop()
	testbed.Receive(t, traps["Connection"].sprung, "the hook")

	// A lease that is not renewed runs out within half a session timeout.
	select {
	case <-bystander.Context().Done():
		require.FailNow(t, "the bystander lost its lock", context.Cause(bystander.Context()))
	case <-time.After(client.SessionTimeout() * 5 / 8):
	}
	require.NoError(t, testbed.Lock(t, l.New(client, testbed.NewPath())).Unlock())
	require.NoError(t, bystander.Unlock())
	require.NoError(t, testbed.Lock(t, l.Rival(operator, bystanderPath)).Unlock())

	pardon()
	calls.Wait()
	for _, tr := range traps {
		_ = tr.victim.Unlock() // Some are lost and some unlocked already.
	}
	require.NoError(t, client.Shutdown(testbed.Context(t, testbed.Patience)), "a hold was left behind")
}
