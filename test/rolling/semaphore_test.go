package rolling

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
	"github.com/zklock/zklock/test/rolling/agent"
)

func permitOf(limit int, path string) agent.Request {
	return agent.Request{Type: agent.Semaphore, Path: path, Limit: limit, Owner: "service"}
}

func TestTheVersionsShareASemaphoresLimit(t *testing.T) {
	bothWays(t, func(t *testing.T, first, second service) {
		path := testbed.NewPath()
		permit := permitOf(3, path)
		oldest := first.lock(t, permit)
		require.True(t, second.try(t, permitOf(4, path)).LimitMismatch)
		second.lock(t, permit)
		first.lock(t, permit)
		require.True(t, first.try(t, permit).Locked)
		require.True(t, second.try(t, permit).Locked)

		first.unlock(t, oldest)
		second.lock(t, permit)
		require.True(t, first.try(t, permit).Locked)
	})
}

func TestTheReleaseCountsEveryPermitOfAWeightedHold(t *testing.T) {
	t.Parallel()
	released, path := startReleased(t), testbed.NewPath()
	three, one := connect(t).Semaphore(path, 4, zklock.WithPermits(3)), permitOf(4, path)

	heavy := testbed.Lock(t, three)
	light := []agent.Grant{released.lock(t, one)}
	require.True(t, released.try(t, one).Locked)
	released.call[bool](t, "Revoke", path)
	testbed.Receive(t, heavy.Revoked(), "the revocation")
	require.NoError(t, heavy.Unlock())

	light = append(light, released.lock(t, one))
	_, err := three.TryLock(t.Context())
	require.ErrorIs(t, err, zklock.ErrLocked, "two permits are free")
	waiter := testbed.Start(t.Context(), t, three.Lock)
	released.unlock(t, light[0])
	heavy = waiter.Granted()
	require.True(t, released.try(t, one).Locked)
	require.NoError(t, heavy.Unlock())
}
