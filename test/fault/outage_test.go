package fault

import (
	"context"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
	"github.com/zklock/zklock/zklocktest"
)

// eachOutage runs test for each lock type and each way for a server to go away.
// begin returns once the outage can be seen from the client.
func eachOutage(t *testing.T, test func(t *testing.T, a *arena, p *party, begin, end func())) {
	t.Helper()
	t.Parallel()
	for name, fault := range map[string]func(*zklocktest.Link){
		"Cut":    func(link *zklocktest.Link) { link.Cut() },
		"Silent": func(link *zklocktest.Link) { link.Stall(zklocktest.BothWays) },
	} {
		t.Run(name, func(t *testing.T) {
			eachArena(t, func(t *testing.T, a *arena) {
				p, link := linked(t, longTimeout)
				test(t, a, p, func() { fault(link); p.awaitOutage(t) }, func() { link.Heal() })
			})
		})
	}
}

func requireLockMeetsItsDeadline(t *testing.T, l zklock.Locker) {
	t.Helper()
	const wait = 200 * time.Millisecond
	ctx, cancel := context.WithTimeout(t.Context(), wait)
	defer cancel()
	err := testbed.Within(t, wait+promptly, func() error { _, err := l.Lock(ctx); return err })
	require.ErrorIs(t, err, context.DeadlineExceeded)
	require.ErrorIs(t, err, zklock.ErrUnavailable)
	require.Error(t, ctx.Err(), "Lock gave up early")
}

func TestLockMeetsItsDeadlineInAnOutage(t *testing.T) {
	eachOutage(t, func(t *testing.T, a *arena, p *party, begin, end func()) {
		begin()
		requireLockMeetsItsDeadline(t, a.kind.New(p.Client, a.path))
		end()
		a.lock(p).Pass()
		a.awaitEmpty()
	})
}

func TestTryLockDoesNotWaitOutAnOutage(t *testing.T) {
	eachOutage(t, func(t *testing.T, a *arena, p *party, begin, end func()) {
		const silence = time.Second // after which a server counts as out of reach
		begin()
		err := testbed.Within(t, silence+promptly, func() error {
			_, err := a.kind.New(p.Client, a.path).TryLock(t.Context())
			return err
		})
		require.ErrorIs(t, err, zklock.ErrUnavailable)
		end()
		a.lock(p).Pass()
		a.awaitEmpty()
	})
}

func TestUnlockInAnOutageReturnsWithinASecondAndFinishesLater(t *testing.T) {
	eachOutage(t, func(t *testing.T, a *arena, p *party, begin, end func()) {
		d := a.duel(p, direct(t))
		begin()
		require.NoError(t, testbed.Within(t, time.Second, d.hold.Unlock))
		require.NotEmpty(t, a.nodesOf(p), "the outage let the release through")
		end()
		d.rival.Pass()
		a.awaitEmpty()
		require.Zero(t, p.expiries.Load())
	})
}

// It counts the goroutines of the whole process, so it runs alone.
func TestCloseOnASilentServerIsPromptAndLeavesNoGoroutine(t *testing.T) {
	const unlockGrace = 2 * time.Second
	tree, other, link := standaloneTree(t), direct(t), newLink(t, oneServer.get(t))
	var held, awaited []*arena
	for _, kind := range testbed.LockTypes {
		a := newArena(t, tree, kind)
		defer unlockAll(t, []*zklock.Hold{a.challenge(other).Granted()})
		held, awaited = append(held, newArena(t, tree, kind)), append(awaited, a)
	}
	other.ping(t)
	before := goleak.IgnoreCurrent()

	p := connect(t, link.Servers(), longTimeout)
	var holds []*zklock.Hold
	var waiters []*testbed.Waiter
	for i, a := range held {
		holds, waiters = append(holds, a.lock(p).Granted()), append(waiters, awaited[i].parked(p, link))
	}
	link.Stall(zklocktest.BothWays)
	for _, kind := range testbed.LockTypes { // these have requests in flight
		waiters = append(waiters, newArena(t, tree, kind).lock(p))
	}
	p.awaitOutage(t)

	closing := make(chan error, 1)
	go func() { closing <- p.Close() }()
	for _, waiter := range waiters {
		require.ErrorIs(t, testbed.Within(t, promptly, waiter.Result), zklock.ErrClosed)
	}
	// The holders ignore the news, so Close gives them all their time.
	require.NoError(t, testbed.Within(t, unlockGrace+time.Second, func() error { return <-closing }))
	require.NoError(t, testbed.Within(t, promptly, p.Close))
	for i, hold := range holds {
		testbed.RequireLost(t, hold)
		require.ErrorIs(t, testbed.Within(t, promptly, hold.Unlock), zklock.ErrClosed)
		require.ErrorIs(t, testbed.Within(t, promptly, held[i].lock(p).Result), zklock.ErrClosed)
	}
	// The link stays stalled, since its end could free a goroutine that Close has left.
	const relay = "github.com/zklock/zklock/zklocktest.(*relay).serve"
	goleak.VerifyNone(t, before, goleak.IgnoreAnyFunction(relay), goleak.IgnoreAnyFunction(relay+".func1"))
}

func TestClientMovesOnFromAServerThatNeverAnswers(t *testing.T) {
	t.Parallel()
	const limit = 5 * time.Second
	// The system completes the connections, and nobody takes them.
	mute, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer mute.Close()
	link := newLink(t, oneServer.get(t))

	// Whichever server the client picks, its first try of each round is the mute one.
	var muted atomic.Bool
	dial := zklock.WithDialer(func(ctx context.Context, network, _ string) (net.Conn, error) {
		address := link.Addr(0)
		if !muted.Swap(true) {
			address = mute.Addr().String()
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	})
	servers := mute.Addr().String() + "," + link.Addr(0)
	require.NoError(t, testbed.Within(t, limit, func() error {
		client, err := zklock.Connect(t.Context(), servers, dial)
		if err != nil {
			return err
		}
		return client.Close()
	}))

	p := connect(t, servers, longTimeout, dial)
	held := duels(t, standaloneTree(t), p, direct(t))
	muted.Store(false)
	link.Drop()
	p.awaitDisconnect(t)
	require.NoError(t, testbed.Within(t, limit, func() error { return p.Ping(t.Context()) }))
	require.True(t, muted.Load())
	for _, d := range held {
		require.NoError(t, d.hold.Unlock())
		d.rival.Pass()
	}
}
