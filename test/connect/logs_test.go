package connect

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
)

func TestLogsAreQuietWhenAllIsWell(t *testing.T) {
	needServer(t)
	var logs logBook
	client, other := connect(t, address, logs.option()), connect(t, address, logs.option())

	testbed.Each(t, testbed.LockTypes, func(t *testing.T, l testbed.LockType) {
		path := testbed.NewPath()
		held := testbed.Lock(t, l.New(client, path))
		_, err := l.Rival(other, path).TryLock(t.Context())
		require.ErrorIs(t, err, zklock.ErrLocked)
		require.NoError(t, held.Unlock())
		require.NoError(t, testbed.Lock(t, l.Rival(other, path)).Unlock())
	})
	require.NoError(t, client.Ping(t.Context()))
	require.NoError(t, client.Shutdown(t.Context()))
	require.NoError(t, other.Close())
	assert.Empty(t, logs.String())
}

func TestLogsNameALostLock(t *testing.T) {
	needServer(t)
	operator := connect(t, address)
	testbed.Each(t, testbed.LockTypes, func(t *testing.T, l testbed.LockType) {
		var logs logBook
		path := testbed.NewPath()
		held := testbed.Lock(t, l.New(connect(t, address, logs.option()), path))

		require.NoError(t, operator.Break(t.Context(), path))
		logs.await(t, "level=ERROR .*lock lost.*"+path+".* kind="+string(l.Kind)+" error=.*removed")
		require.ErrorIs(t, held.Unlock(), zklock.ErrLost)
	})
}

func TestLogsNameTheServerOfABrokenConnection(t *testing.T) {
	needServer(t)
	var logs logBook
	link := newLink(t)
	connect(t, link.Servers(), logs.option())
	where := " server=" + regexp.QuoteMeta(link.Servers())

	link.Cut()
	logs.await(t, "level=WARN .*disconnected.*"+where+".* error=")
	link.Heal()
	logs.await(t, "level=INFO .*reconnected.*"+where)
}
