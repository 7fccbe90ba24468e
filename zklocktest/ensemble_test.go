package zklocktest_test

import (
	"context"
	"fmt"
	"math"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/zklocktest"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m,
		// testcontainers-go keeps its connections to Docker for the life of the process.
		goleak.IgnoreAnyFunction("net/http.(*persistConn).readLoop"), goleak.IgnoreAnyFunction("net/http.(*persistConn).writeLoop"))
}

const (
	serverWait = time.Minute
	serverPoll = 20 * time.Millisecond
)

func connectTo(t *testing.T, servers string, opts ...zklock.Option) *zklock.Client {
	t.Helper()
	client, err := zklock.Connect(t.Context(), servers, opts...)
	require.NoError(t, err)
	t.Cleanup(func() { client.Close() })
	return client
}

func pingFor(t *testing.T, client *zklock.Client, d time.Duration) error {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	defer cancel()
	return client.Ping(ctx)
}

func TestAServerKeepsItsDataAndPortsThroughFaults(t *testing.T) {
	t.Parallel()
	e := zklocktest.Start(t, zklocktest.WithMutualTLS(), zklocktest.WithWornCounter("/old/worn"))
	if backend := os.Getenv("ZKLOCKTEST_BACKEND"); backend != "" {
		require.EqualValues(t, backend, e.Backend())
	}
	client := connectTo(t, e.TLS().Servers, zklock.WithTLS(e.TLS().Config))
	require.NoError(t, e.Create("/kept/node", []byte("data")))

	var last []string
	for range 8 {
		require.NoError(t, zklock.Do(t.Context(), client.Mutex("/old/worn"), func(context.Context, int64) (err error) {
			last, err = e.Children("/old/worn")
			return err
		}))
	}
	require.Len(t, last, 1)
	assert.Contains(t, last[0], fmt.Sprint("lock-", math.MaxInt32))

	require.NoError(t, e.Pause(0))
	require.ErrorIs(t, pingFor(t, client, 300*time.Millisecond), zklock.ErrUnavailable)
	require.NoError(t, e.Resume(0))
	require.NoError(t, pingFor(t, client, serverWait))

	require.NoError(t, e.Kill(0))
	require.ErrorIs(t, pingFor(t, client, 300*time.Millisecond), zklock.ErrUnavailable)
	require.NoError(t, e.Restart(0))
	require.NoError(t, pingFor(t, client, serverWait))
	data, err := e.Get("/kept/node")
	require.NoError(t, err)
	assert.Equal(t, "data", string(data))
}

func TestAnEnsembleCanBePartitioned(t *testing.T) {
	t.Parallel()
	e := zklocktest.Start(t, zklocktest.WithServers(3))
	leader, err := e.Leader()
	require.NoError(t, err)
	follower, other := (leader+1)%3, (leader+2)%3
	onFollower, onLeader := connectTo(t, e.Addr(follower)), connectTo(t, e.Addr(leader))

	for _, partition := range []func(){func() { e.Isolate(follower) }, func() { e.StallBetween(follower, leader) }} {
		partition()
		require.ErrorIs(t, pingFor(t, onFollower, 300*time.Millisecond), zklock.ErrUnavailable)
		require.NoError(t, pingFor(t, onLeader, serverWait))
		e.Heal()
		require.NoError(t, pingFor(t, onFollower, serverWait))
	}

	e.CutBetween(leader, follower)
	e.CutBetween(leader, other)
	require.Eventually(t, func() bool {
		now, err := e.Leader()
		return err == nil && now != leader
	}, serverWait, serverPoll)
	e.Heal()
	require.NoError(t, pingFor(t, onLeader, serverWait))
}

func TestALinkFailsTheChosenRequest(t *testing.T) {
	t.Parallel()
	e := zklocktest.Start(t)
	for action, nodesMeanwhile := range map[zklocktest.Action]int{zklocktest.CutBefore: 0, zklocktest.CutAfter: 1, zklocktest.HoldBack: 0} {
		link, err := e.NewLink()
		require.NoError(t, err)
		dir := fmt.Sprint("/trap", action)
		lock := connectTo(t, link.Servers()).Mutex(dir)
		require.Equal(t, 0, link.Server())

		trap := link.Trap(action, func(r zklocktest.Request) bool { return r.Has(zklocktest.OpCreate) })
		holds := make(chan *zklock.Hold)
		go func() {
			held, err := lock.Lock(t.Context())
			assert.NoError(t, err)
			holds <- held
		}()
		<-trap.Sprung()
		nodes, err := e.Children(dir)
		require.NoError(t, err)
		assert.Len(t, nodes, nodesMeanwhile)

		assert.False(t, trap.Release())
		link.Heal()
		held := <-holds
		require.NotNil(t, held)
		require.NoError(t, link.Expire())
		<-held.Context().Done()
		require.ErrorIs(t, held.Unlock(), zklock.ErrLost)
	}
}

func TestARequestLeftOverFromACutConnectionSpringsNoTrap(t *testing.T) {
	t.Parallel()
	link, err := zklocktest.Start(t).NewLink()
	require.NoError(t, err)
	client := connectTo(t, link.Servers())
	arrived, proceed := make(chan struct{}), make(chan struct{})
	link.Observe(func(zklocktest.Request) {
		link.Observe(nil)
		close(arrived)
		<-proceed
	})
	require.Error(t, pingFor(t, client, 100*time.Millisecond))
	<-arrived

	link.Cut()
	trap := link.Trap(zklocktest.CutAfter, func(zklocktest.Request) bool { return true })
	close(proceed)
	require.NoError(t, link.Close()) // waits for the request to be dealt with
	assert.True(t, trap.Release())
}

func TestLaunchSaysWhatToInstall(t *testing.T) {
	t.Setenv("ZOOKEEPER_HOME", t.TempDir())
	_, err := zklocktest.Launch(t.Context(), zklocktest.WithBackend(zklocktest.Local))
	require.ErrorContains(t, err, "apt-get install zookeeper")

	_, err = zklocktest.Launch(t.Context(), zklocktest.WithBackend("docker"))
	require.ErrorContains(t, err, `neither "containers" nor "local"`)
}
