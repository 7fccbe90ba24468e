package sasl

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
	"github.com/zklock/zklock/zklocktest"
)

// shortSession is for tests that wait for a session to expire.
const shortSession = 6 * time.Second

// reconnect breaks c's connection, and requires that it makes another that works.
func reconnect(t *testing.T, c *zklock.Client, link *zklocktest.Link) {
	t.Helper()
	link.Drop()
	passes(t, c)
}

func TestEveryLockTypeExcludes(t *testing.T) {
	eachMechanism(t, func(t *testing.T, m *mechanism) {
		first, second := m.connect(t, m.as(t, "shop")), m.connect(t, m.as(t, "shop"))
		testbed.Each(t, testbed.LockTypes, func(t *testing.T, kind testbed.LockType) {
			path := testbed.NewPath()
			hold := testbed.Lock(t, kind.New(first, path))
			_, err := kind.Rival(second, path).TryLock(t.Context())
			require.ErrorIs(t, err, zklock.ErrLocked)
			waiter := testbed.Start(t.Context(), t, kind.Rival(second, path).Lock)
			require.NoError(t, hold.Unlock())
			waiter.Pass()
		})
	})
}

func TestAReconnectAuthenticatesBeforeAnythingElse(t *testing.T) {
	eachMechanism(t, func(t *testing.T, m *mechanism) {
		c, link := m.linked(t, m.as(t, "shop"))
		hold := testbed.Lock(t, c.Mutex(testbed.NewPath()))

		var mu sync.Mutex
		var isAuth []bool
		link.Cut()
		waiter := testbed.Start(t.Context(), t, c.Mutex(testbed.NewPath()).Lock)
		link.Observe(func(r zklocktest.Request) {
			mu.Lock()
			defer mu.Unlock()
			isAuth = append(isAuth, r.Has(zklocktest.OpAuth))
		})
		link.Heal()
		waiter.Pass()
		require.NoError(t, hold.Unlock())

		mu.Lock()
		defer mu.Unlock()
		steps := map[*mechanism]int{digest: 2, kerberos: 3}[m]
		assert.Equal(t, steps, slices.Index(isAuth, false), "%v", isAuth)
	})
}

func TestANewSessionAuthenticatesAfterExpiry(t *testing.T) {
	eachMechanism(t, func(t *testing.T, m *mechanism) {
		c, link := m.linked(t, m.as(t, "shop"))
		lock := c.Mutex(testbed.NewPath())
		hold := testbed.Lock(t, lock)
		require.NoError(t, link.Expire())
		testbed.RequireLost(t, hold)
		require.ErrorIs(t, hold.Unlock(), zklock.ErrLost)

		next := testbed.Lock(t, lock)
		assert.Greater(t, next.Token(), hold.Token())
		require.NoError(t, next.Unlock())
	})
}

// Each handshake renews a session, even if SASL then fails. A client that went on
// trying would block the others for ever with a lock that it knows to be lost.
func TestAClientRefusedOnAReconnectLetsItsSessionDie(t *testing.T) {
	t.Parallel()
	eachMechanism(t, func(t *testing.T, m *mechanism) {
		right, wrong := m.right(t), m.wrong(t)
		var revoked atomic.Bool
		c, link := m.linked(t, zklock.WithSessionTimeout(shortSession),
			zklock.WithSASL(startFunc(func(ctx context.Context, host string) (zklock.SASLExchange, error) {
				if revoked.Load() {
					return wrong.Start(ctx, host)
				}
				return right.Start(ctx, host)
			})))
		path := testbed.NewPath()
		hold := testbed.Lock(t, c.Mutex(path))
		rival := testbed.Start(t.Context(), t, m.connect(t, m.as(t, "shop")).Mutex(path).Lock)

		revoked.Store(true)
		link.Drop()
		testbed.RequireLost(t, hold)
		require.ErrorIs(t, context.Cause(hold.Context()), zklock.ErrPermission)
		// Calls that keep coming must not keep the old session alive either.
		testbed.Await(t, "the lock comes free", func() bool {
			require.ErrorIs(t, c.Ping(t.Context()), zklock.ErrPermission)
			select {
			case <-rival.Done:
				return true
			case <-time.After(shortSession / 10):
				return false
			}
		})
		rival.Pass()
		require.ErrorIs(t, hold.Unlock(), zklock.ErrLost)

		revoked.Store(false)
		require.NoError(t, testbed.Pass(t.Context(), c.Mutex(path)))
	})
}

func TestPasswordsOfAnyAlphabet(t *testing.T) {
	for user := range passwords {
		t.Run(user, func(t *testing.T) { passes(t, digest.connect(t, digest.as(t, user))) })
	}
}
