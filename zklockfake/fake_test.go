package zklockfake_test

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/zklockfake"
)

func onBothClocks(t *testing.T, test func(*testing.T)) {
	t.Run("real time", test)
	t.Run("synctest", func(t *testing.T) { synctest.Test(t, test) })
}

func mustLock(t *testing.T, l zklock.Locker) *zklock.Hold {
	t.Helper()
	held, err := l.Lock(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { _ = held.Unlock() })
	return held
}

func TestFakeClientsShareLocksAndFakesDoNot(t *testing.T) {
	onBothClocks(t, func(t *testing.T) {
		fake := zklockfake.New(t)
		held := mustLock(t, fake.Client().Mutex("/stock"))
		mustLock(t, zklockfake.New(t).Client().Mutex("/stock"))

		dialled, err := zklock.Connect(t.Context(), "anywhere.invalid", zklock.WithDialer(fake.Dial))
		require.NoError(t, err)
		t.Cleanup(func() { _ = dialled.Close() })
		_, err = dialled.Mutex("/stock").TryLock(t.Context())
		require.ErrorIs(t, err, zklock.ErrLocked)
		require.NoError(t, held.Unlock())
		assert.Greater(t, mustLock(t, dialled.Mutex("/stock")).Token(), held.Token())
	})
}

func TestFakeLoseHasToldEveryHolderWhenItReturns(t *testing.T) {
	onBothClocks(t, func(t *testing.T) {
		fake := zklockfake.New(t)
		a, b := fake.Client(), fake.Client()
		bystander := mustLock(t, a.Mutex("/other"))
		for path, lockers := range map[string][]zklock.Locker{
			"/mutex": {a.Mutex("/mutex")},
			"/kazoo": {a.Mutex("/kazoo", zklock.WithKazoo())},
			"/read":  {a.RWMutex("/read").RLocker(), a.RWMutex("/read").RLocker(), b.RWMutex("/read").RLocker()},
			"/pool":  {a.Semaphore("/pool", 2), b.Semaphore("/pool", 2)},
			"/y":     {a.All([]string{"/x", "/y"})},
		} {
			var holds []*zklock.Hold
			for _, l := range lockers {
				holds = append(holds, mustLock(t, l))
			}
			fake.Lose(path)
			for _, held := range holds {
				require.ErrorIs(t, context.Cause(held.Context()), zklock.ErrLost, path)
				require.ErrorIs(t, held.Unlock(), zklock.ErrLost, path)
			}
			mustLock(t, lockers[0])
		}
		assert.NoError(t, bystander.Err())
	})
}

func TestFakeLoseFromInsideNestedHolds(t *testing.T) {
	onBothClocks(t, func(t *testing.T) {
		fake := zklockfake.New(t)
		lock := fake.Client().ReentrantMutex("/stock")
		outer := mustLock(t, lock)
		err := zklock.Do(outer.Context(), lock, func(ctx context.Context, _ int64) error {
			fake.Lose("/stock")
			return ctx.Err()
		})
		require.ErrorIs(t, err, zklock.ErrLost)
		assert.ErrorIs(t, context.Cause(outer.Context()), zklock.ErrLost)
	})
}

// errorRecorder keeps the failures that are reported to it.
type errorRecorder struct {
	testing.TB
	errors []string
}

func (r *errorRecorder) Errorf(format string, args ...any) {
	r.errors = append(r.errors, fmt.Sprintf(format, args...))
}

func TestFakeLoseFailsTheTestOnAWrongPath(t *testing.T) {
	recorder := &errorRecorder{TB: t}
	fake := zklockfake.New(recorder)
	fake.Lose("/free")
	fake.Lose("relative")
	require.Len(t, recorder.errors, 2)
	assert.Contains(t, recorder.errors[0], "nobody holds")
	assert.Contains(t, recorder.errors[1], "invalid path")
}

func TestFakeShortOutageCostsNoLock(t *testing.T) {
	onBothClocks(t, func(t *testing.T) {
		fake := zklockfake.New(t)
		client := fake.Client()
		held := mustLock(t, client.Mutex("/stock"))

		fake.SetReachable(false)
		_, err := client.Mutex("/other").TryLock(t.Context())
		require.ErrorIs(t, err, zklock.ErrUnavailable)

		fake.SetReachable(true)
		require.NoError(t, client.Ping(t.Context()))
		assert.NoError(t, held.Unlock())
	})
}

func TestFakeLongOutageEndsHoldsAndThenSessions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fake := zklockfake.New(t)
		client := fake.Client()
		held := mustLock(t, client.Mutex("/stock"))

		fake.SetReachable(false)
		time.Sleep(client.SessionTimeout() / 2)
		synctest.Wait()
		require.ErrorIs(t, context.Cause(held.Context()), zklock.ErrLost)

		time.Sleep(client.SessionTimeout())
		fake.SetReachable(true)
		_, err := fake.Client().Mutex("/stock", zklock.WithMaxWait(0)).Lock(t.Context())
		require.NoError(t, err, "the node goes with its session, although its hold was never unlocked")
		mustLock(t, client.Mutex("/other"))
	})
}

func TestFakeTokensDoNotSurviveAJSONNumber(t *testing.T) {
	mutex := zklockfake.New(t).Client().Mutex("/stock")
	for range 10 {
		held := mustLock(t, mutex)
		require.Greater(t, held.Token(), int64(1)<<53)
		var number any
		require.NoError(t, json.Unmarshal(fmt.Append(nil, held.Token()), &number))
		passedOn, err := json.Marshal(number)
		require.NoError(t, err)
		assert.NotEqual(t, fmt.Sprint(held.Token()), string(passedOn))
		require.NoError(t, held.Unlock())
	}
}

func TestFakeCutsOffOneClient(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fake := zklockfake.New(t)
		a, b := fake.Client(), fake.Client()
		held, bystander := mustLock(t, a.Mutex("/stock")), mustLock(t, b.Mutex("/other"))

		fake.SetClientReachable(a, false)
		mustLock(t, b.Mutex("/stock"))
		require.ErrorIs(t, context.Cause(held.Context()), zklock.ErrLost)
		require.NoError(t, bystander.Err())

		fake.SetClientReachable(a, true)
		mustLock(t, a.Mutex("/third"))
	})
}

func TestFakeClientIsReachableOnlyWhileBothSettingsAllow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fake := zklockfake.New(t)
		a, b := fake.Client(), fake.Client()
		fake.SetClientReachable(a, false)
		fake.SetReachable(false)
		fake.SetClientReachable(b, true)
		require.ErrorIs(t, b.Ping(t.Context()), zklock.ErrUnavailable)

		fake.SetReachable(true)
		require.NoError(t, b.Ping(t.Context()))
		require.ErrorIs(t, a.Ping(t.Context()), zklock.ErrUnavailable)
	})
}

func TestFakeCrashLeavesTheLockTakenForASessionTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fake := zklockfake.New(t)
		a, b := fake.Client(), fake.Client()
		held, bystander := mustLock(t, a.Mutex("/stock")), mustLock(t, b.Mutex("/other"))

		crashed := time.Now()
		fake.Crash(a)
		require.ErrorIs(t, context.Cause(held.Context()), zklock.ErrLost)
		fake.SetClientReachable(a, true)
		require.ErrorIs(t, held.Unlock(), zklock.ErrLost)
		_, err := a.Mutex("/third").Lock(t.Context())
		require.ErrorIs(t, err, zklock.ErrClosed)

		mustLock(t, b.Mutex("/stock"))
		assert.InEpsilon(t, b.SessionTimeout(), time.Since(crashed), 0.05)
		assert.NoError(t, bystander.Err())
	})
}

func TestFakeCrashFromInsideAHold(t *testing.T) {
	onBothClocks(t, func(t *testing.T) {
		fake := zklockfake.New(t)
		client := fake.Client()
		err := zklock.Do(t.Context(), client.Mutex("/stock"), func(ctx context.Context, _ int64) error {
			fake.Crash(client)
			return ctx.Err()
		})
		require.ErrorIs(t, err, zklock.ErrLost)
	})
}

func TestFakeFailsTheTestOnAnotherFakesClient(t *testing.T) {
	recorder := &errorRecorder{TB: t}
	fake, stranger := zklockfake.New(recorder), zklockfake.New(t).Client()
	fake.SetClientReachable(stranger, false)
	fake.Crash(stranger)
	require.Len(t, recorder.errors, 2)
	assert.Contains(t, recorder.errors[0], "not from this fake's Client method")
	assert.NoError(t, stranger.Ping(t.Context()))
}
