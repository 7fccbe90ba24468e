// Package zklockfake is an in-memory ZooKeeper for the unit tests of code that uses zklock.
package zklockfake

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"testing"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/memzk"
)

// fakeAddress is only a label: the fake's dialer ignores it.
const fakeAddress = "zklockfake.invalid:2181"

// A Fake is an in-memory ZooKeeper for unit tests, which needs neither Docker nor Java. Its clients
// are ordinary [zklock.Client]s: only the server and the network beneath them are replaced.
//
// It grants any session timeout, accepts any credentials, enforces no ACL and does not speak TLS.
// Its tokens are above 2^53, as an old ensemble's can be, so a 32-bit column or a JSON number spoils them.
// Its methods are safe for concurrent use.
type Fake struct {
	t      testing.TB
	server *memzk.Server
	holds  liveHolds

	mu          sync.Mutex // guards these fields and the links
	unreachable bool
	dialed      *link // of all who use Dial
	links       map[*zklock.Client]*link
}

// New starts an empty fake that stops when the test ends. To use it under [testing/synctest],
// where timeouts take no real time, call New inside the bubble with the bubble's t.
func New(t testing.TB) *Fake {
	f := &Fake{t: t, server: memzk.New(), dialed: &link{}, links: map[*zklock.Client]*link{}}
	t.Cleanup(f.server.Close)
	return f
}

// Client returns a new client with a session of its own, and closes it when the test ends. It fails
// the test if it cannot connect, so call it from the test's goroutine while the fake is reachable.
func (f *Fake) Client(opts ...zklock.Option) *zklock.Client {
	f.t.Helper()
	l := &link{}
	dial := func(context.Context, string, string) (net.Conn, error) { return f.dial(l) }
	own := []zklock.Option{zklock.WithDialer(dial), zklock.WithObserver(f.holds.observer(l))}
	client, err := zklock.Connect(context.Background(), fakeAddress, slices.Concat(own, opts)...)
	if err != nil {
		f.t.Fatalf("zklockfake: connect to the fake: %v", err)
	}
	f.t.Cleanup(func() { _ = client.Close() })
	f.mu.Lock()
	defer f.mu.Unlock()
	f.links[client] = l
	return client
}

// Dial connects to the fake, whatever the address. Pass it to [zklock.WithDialer] when the code
// under test calls [zklock.Connect] itself.
func (f *Fake) Dial(_ context.Context, _, _ string) (net.Conn, error) { return f.dial(f.dialed) }

// Lose takes the lock at path from its holders, as [zklock.Client.Break] does, and the next waiter
// gets it. When Lose returns, every hold that a client from [Fake.Client] had on path has ended:
// its context is done and its Err is [zklock.ErrLost], unless it was unlocked first.
//
// Lose may be called from any goroutine, a holder's too. It marks the test as failed if nobody
// holds the lock.
func (f *Fake) Lose(path string) {
	f.t.Helper()
	holds := f.holds.where(func(h *liveHold) bool { return slices.Contains(h.paths, path) })
	if err := f.breakLock(path); err != nil {
		f.t.Errorf("zklockfake: lose %q: %v", path, err)
		return
	}
	for _, hold := range holds {
		<-hold.ended
	}
}

// breakLock acts as an operator would, over a connection that SetReachable does not touch.
func (f *Fake) breakLock(path string) error {
	ctx := context.Background()
	dial := func(context.Context, string, string) (net.Conn, error) { return f.server.Dial(ctx) }
	operator, err := zklock.Connect(ctx, fakeAddress, zklock.WithDialer(dial))
	if err != nil {
		return err
	}
	defer func() { _ = operator.Close() }()
	contenders, err := operator.Contenders(ctx, path)
	if err != nil {
		return err
	}
	if len(contenders) == 0 {
		return errors.New("nobody holds the lock")
	}
	return operator.Break(ctx, path)
}
