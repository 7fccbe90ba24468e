package connect

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
)

// A hookCall is the arguments of one call of a hook.
type hookCall struct {
	hook    string
	trail   string // the hooks that the context has come through
	lock    zklock.LockInfo
	elapsed time.Duration
	token   int64
	err     error
}

type trailKey struct{}

func trail(ctx context.Context) string {
	text, _ := ctx.Value(trailKey{}).(string)
	return text
}

func extendTrail(ctx context.Context, step string) context.Context {
	return context.WithValue(ctx, trailKey{}, trail(ctx)+step)
}

type hookCalls chan hookCall

func observeLocks() (hookCalls, zklock.Option) {
	calls := make(hookCalls, 100)
	return calls, zklock.WithObserver(zklock.Observer{
		Waiting: func(ctx context.Context, lock zklock.LockInfo) context.Context {
			calls <- hookCall{hook: "Waiting", trail: trail(ctx), lock: lock}
			return extendTrail(ctx, "/waiting")
		},
		GaveUp: func(ctx context.Context, lock zklock.LockInfo, waited time.Duration, err error) {
			calls <- hookCall{hook: "GaveUp", trail: trail(ctx), lock: lock, elapsed: waited, err: err}
		},
		Granted: func(ctx context.Context, lock zklock.LockInfo, waited time.Duration, token int64) context.Context {
			calls <- hookCall{hook: "Granted", trail: trail(ctx), lock: lock, elapsed: waited, token: token}
			return extendTrail(ctx, "/granted")
		},
		Lost: func(ctx context.Context, lock zklock.LockInfo, err error) {
			calls <- hookCall{hook: "Lost", trail: trail(ctx), lock: lock, err: err}
		},
		Released: func(ctx context.Context, lock zklock.LockInfo, held time.Duration, err error) {
			calls <- hookCall{hook: "Released", trail: trail(ctx), lock: lock, elapsed: held, err: err}
		},
	})
}

func (calls hookCalls) next(t *testing.T, hook, trail string, lock zklock.LockInfo) hookCall {
	t.Helper()
	call := testbed.Receive(t, calls, hook)
	require.Equal(t, hook, call.hook)
	assert.Equal(t, trail, call.trail, hook)
	assert.Equal(t, lock, call.lock, hook)
	return call
}

// observed is one lock on a client whose hooks are recorded.
type observed struct {
	hookCalls
	zklock.Locker
	path string
	info zklock.LockInfo
}

func eachObserved(t *testing.T, test func(t *testing.T, l testbed.LockType, o observed)) {
	t.Helper()
	needServer(t)
	testbed.Each(t, testbed.LockTypes, func(t *testing.T, l testbed.LockType) {
		calls, observer := observeLocks()
		client, path := connect(t, address, observer), testbed.NewPath()
		test(t, l, observed{calls, l.New(client, path), path, zklock.LockInfo{Kind: l.Kind, Mode: l.Mode, Paths: l.Paths(path)}})
		require.NoError(t, client.Close())
		assert.Empty(t, calls, "further calls")
	})
}

func TestObserverSeesAWaitAndAHold(t *testing.T) {
	const span = 30 * time.Millisecond
	eachObserved(t, func(t *testing.T, l testbed.LockType, o observed) {
		rival := testbed.Lock(t, l.Rival(connect(t, address), o.path))
		began := time.Now()
		entered := make(chan *zklock.Hold, 1)
		go func() {
			held, err := o.Lock(extendTrail(t.Context(), "caller"))
			assert.NoError(t, err)
			entered <- held
		}()
		o.next(t, "Waiting", "caller", o.info)
		time.Sleep(span)
		require.NoError(t, rival.Unlock())

		held := testbed.Receive(t, entered, "the lock")
		require.NotNil(t, held)
		granted := o.next(t, "Granted", "caller/waiting", o.info)
		assert.Equal(t, held.Token(), granted.token)
		assert.Equal(t, "caller/waiting/granted", trail(held.Context()))
		time.Sleep(span)
		require.NoError(t, held.Unlock())
		require.ErrorIs(t, held.Unlock(), zklock.ErrUnlocked)

		released := o.next(t, "Released", "caller/waiting/granted", o.info)
		require.NoError(t, released.err)
		assert.GreaterOrEqual(t, granted.elapsed, span)
		assert.GreaterOrEqual(t, released.elapsed, span)
		assert.LessOrEqual(t, granted.elapsed+released.elapsed, time.Since(began))
	})
}

func TestObserverSeesCallsThatGiveUp(t *testing.T) {
	eachObserved(t, func(t *testing.T, l testbed.LockType, o observed) {
		rival := testbed.Lock(t, l.Rival(connect(t, address), o.path))

		_, err := o.Lock(testbed.Context(t, 30*time.Millisecond))
		require.ErrorIs(t, err, context.DeadlineExceeded)
		o.next(t, "Waiting", "", o.info)
		assert.Equal(t, err, o.next(t, "GaveUp", "/waiting", o.info).err)

		o.info.Try = true
		_, err = o.TryLock(t.Context())
		require.ErrorIs(t, err, zklock.ErrLocked)
		o.next(t, "Waiting", "", o.info)
		assert.Equal(t, err, o.next(t, "GaveUp", "/waiting", o.info).err)
		require.NoError(t, rival.Unlock())
	})
}

func TestObserverSeesALoss(t *testing.T) {
	eachObserved(t, func(t *testing.T, _ testbed.LockType, o observed) {
		held := testbed.Lock(t, o)
		o.next(t, "Waiting", "", o.info)
		o.next(t, "Granted", "/waiting", o.info)

		require.NoError(t, connect(t, address).Break(t.Context(), o.path))
		require.ErrorIs(t, o.next(t, "Lost", "/waiting/granted", o.info).err, zklock.ErrLost)
		require.ErrorIs(t, held.Unlock(), zklock.ErrLost)
		require.ErrorIs(t, o.next(t, "Released", "/waiting/granted", o.info).err, zklock.ErrLost)
	})
}

func TestObserversAreChained(t *testing.T) {
	needServer(t)
	_, first := observeLocks()
	_, second := observeLocks()
	held := testbed.Lock(t, connect(t, address, first, zklock.WithObserver(zklock.Observer{}), second).Mutex(testbed.NewPath()))
	assert.Equal(t, "/waiting/waiting/granted/granted", trail(held.Context()))
	require.NoError(t, held.Unlock())
}

func TestConnectionEvents(t *testing.T) {
	needServer(t)
	link := newLink(t)
	events, observer := observeConnection()
	client := connect(t, link.Servers(), observer)
	first := events.next(t, zklock.StateConnected)
	assert.Equal(t, link.Servers(), first.Server)

	path := testbed.NewPath()
	held := testbed.Lock(t, client.Mutex(path))
	contenders, err := client.Contenders(t.Context(), path)
	require.NoError(t, err)
	require.Len(t, contenders, 1)
	_, node, err := testbed.Real(address).Tree(t).Get(contenders[0].Node)
	require.NoError(t, err)
	assert.Equal(t, node.EphemeralOwner, first.SessionID)

	link.Cut()
	broken := events.next(t, zklock.StateDisconnected)
	require.Error(t, broken.Err)
	assert.Equal(t, first.Server, broken.Server)
	link.Heal()
	assert.Equal(t, first.SessionID, events.next(t, zklock.StateReconnected).SessionID)

	link.Cut()
	events.next(t, zklock.StateDisconnected)
	require.NoError(t, link.Expire())
	link.Heal()
	assert.Equal(t, first.SessionID, events.until(t, zklock.StateExpired).SessionID)
	assert.NotEqual(t, first.SessionID, events.next(t, zklock.StateReconnected).SessionID)
	require.ErrorIs(t, held.Unlock(), zklock.ErrLost)
}
