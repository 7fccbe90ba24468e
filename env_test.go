package zklock_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"path"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/zklockfake"
)

const (
	// patience bounds the wait for something that must happen. Only a failing test uses it up.
	patience = time.Minute
	// aWhile is how long a test watches for something that must not happen.
	aWhile = 60 * time.Millisecond
	// promptly is the promised limit for a cancelled Lock to return and a broken hold to end.
	promptly      = 100 * time.Millisecond
	defaultWindow = 20 * time.Millisecond
)

var rootsUsed atomic.Int64

// An env is one test's share of a server: a directory, clients, and a view of the znodes. When the
// test ends it releases what is still held, and checks that no client has left a node behind.
type env struct {
	*require.Assertions
	t    *testing.T
	ctx  context.Context
	root string
	path string // a lock's path under root

	// virtual is set on the fake, whose clock moves only when every goroutine waits. Time limits
	// are exact there, and are not checked on the real server, where they would measure the load.
	virtual bool
	address string
	dial    dialFunc
	connect func(opts ...zklock.Option) *zklock.Client
	options []zklock.Option // for every client

	peer    *zk.Conn // plays the operator and other lock libraries
	holds   []*zklock.Hold
	waiters sync.WaitGroup
}

// onBoth runs a test on the real server and on the fake.
func onBoth(t *testing.T, test func(*env)) {
	t.Parallel()
	t.Run("real", func(t *testing.T) { onReal(t, test) })
	t.Run("fake", func(t *testing.T) { onFake(t, test) })
}

func onReal(t *testing.T, test func(*env)) {
	if testing.Short() {
		t.Skip("needs a ZooKeeper server")
	}
	t.Parallel()
	e := &env{t: t, address: serverAddress, dial: new(net.Dialer).DialContext}
	e.connect = func(opts ...zklock.Option) *zklock.Client {
		c, err := zklock.Connect(e.ctx, e.address, opts...)
		e.NoError(err)
		t.Cleanup(func() { _ = c.Close() })
		return c
	}
	e.run(test)
}

func onFake(t *testing.T, test func(*env)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		fake := zklockfake.New(t)
		// The address is never dialled. It is numeric so that nothing is looked up either.
		e := &env{t: t, virtual: true, address: "127.0.0.1:2181", dial: fake.Dial, connect: fake.Client}
		e.run(test)
	})
}

func (e *env) run(test func(*env)) {
	e.Assertions = require.New(e.t)
	e.root = fmt.Sprintf("/test-%d", rootsUsed.Add(1))
	e.path = e.root + "/lock"
	ctx, cancel := context.WithTimeout(e.t.Context(), 3*patience)
	defer cancel()
	e.ctx = ctx

	const bufferBytes = 256 << 10
	peer, _, err := zk.Connect([]string{e.address}, 30*time.Second,
		zk.WithDialer(func(network, address string, _ time.Duration) (net.Conn, error) {
			return e.dial(context.Background(), network, address)
		}),
		zk.WithLogger(log.New(io.Discard, "", 0)), zk.WithMaxBufferSize(bufferBytes), zk.WithMaxConnBufferSize(bufferBytes))
	e.NoError(err)
	defer peer.Close()
	e.peer = peer

	defer func() {
		cancel()
		e.waiters.Wait()
		for _, h := range e.holds {
			_ = h.Unlock()
		}
		if !e.t.Failed() {
			e.awaitNoTickets()
		}
	}()
	test(e)
}

// A client is a zklock.Client with the link that it talks through.
type client struct {
	*zklock.Client
	link *link
}

func (e *env) client(opts ...zklock.Option) client {
	l := newLink(e.dial)
	e.t.Cleanup(l.close)
	return client{e.connect(slices.Concat(e.options, opts, []zklock.Option{zklock.WithDialer(l.dial)})...), l}
}

func (e *env) expire(c client) {
	e.t.Helper()
	e.NoError(c.link.endSession(e.ctx, e.address))
}

// held requires that a lock was granted.
func (e *env) held(h *zklock.Hold, err error) *zklock.Hold {
	e.t.Helper()
	e.NoError(err)
	e.holds = append(e.holds, h)
	return h
}

func (e *env) lock(l zklock.Locker) *zklock.Hold {
	e.t.Helper()
	return e.held(l.Lock(e.ctx))
}

// refused requires that an attempt to lock fails with want, and returns its error.
func (e *env) refused(ctx context.Context, lock func(context.Context) (*zklock.Hold, error), want error) error {
	e.t.Helper()
	h, err := lock(ctx)
	e.ErrorIs(err, want)
	e.Nil(h)
	return err
}

func (e *env) busy(l zklock.Locker) {
	e.t.Helper()
	_ = e.refused(e.ctx, l.TryLock, zklock.ErrLocked)
}

// free requires that l can be taken without waiting.
func (e *env) free(l zklock.Locker) {
	e.t.Helper()
	e.NoError(e.held(l.TryLock(e.ctx)).Unlock())
}

// lost waits for h to end, and requires that it ended by loss.
func (e *env) lost(h *zklock.Hold) {
	e.t.Helper()
	e.await(h.Context().Done(), "the hold to end")
	e.ErrorIs(context.Cause(h.Context()), zklock.ErrLost)
	e.ErrorIs(h.Err(), zklock.ErrLost)
}

func (e *env) await(done <-chan struct{}, what string) {
	e.t.Helper()
	select {
	case <-done:
	case <-time.After(patience):
		e.FailNow("gave up waiting for " + what)
	}
}

// eventually polls until check returns nil, and fails with its last error if it never does.
func (e *env) eventually(check func() error) {
	e.t.Helper()
	deadline := time.Now().Add(patience)
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		e.False(time.Now().After(deadline), "gave up waiting: %v", err)
		time.Sleep(pause)
	}
}

// within runs fn and, on the fake, requires that it took no longer than limit.
func (e *env) within(limit time.Duration, fn func()) {
	e.t.Helper()
	start := time.Now()
	fn()
	if e.virtual {
		e.LessOrEqual(time.Since(start), limit)
	}
}

// together runs fn on n goroutines and requires that none returns an error.
func (e *env) together(n int, fn func(i int) error) {
	e.t.Helper()
	var wg sync.WaitGroup
	errs := make([]error, n)
	for i := range n {
		wg.Go(func() { errs[i] = fn(i) })
	}
	wg.Wait()
	e.NoError(errors.Join(errs...))
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// A waiter is a call to Lock on a goroutine of its own.
type waiter struct {
	e      *env
	cancel context.CancelFunc
	done   chan struct{}
	hold   *zklock.Hold
	err    error
}

func (e *env) start(ctx context.Context, l zklock.Locker) *waiter {
	ctx, cancel := context.WithCancel(ctx)
	w := &waiter{e: e, cancel: cancel, done: make(chan struct{})}
	e.waiters.Go(func() {
		defer cancel()
		stop := context.AfterFunc(e.ctx, cancel)
		defer stop()
		w.hold, w.err = l.Lock(ctx)
		close(w.done)
		<-e.ctx.Done()
		if w.err == nil {
			_ = w.hold.Unlock()
		}
	})
	return w
}

// enqueue starts a waiter with a znode of its own, and returns once that is in e.path's queue.
func (e *env) enqueue(c client, newLocker lockerFunc, owner string) *waiter {
	e.t.Helper()
	w := e.start(e.ctx, newLocker(c, e.path, zklock.WithOwner(owner)))
	e.awaitOwner(c, owner)
	return w
}

func (e *env) awaitOwner(c client, owner string) {
	e.t.Helper()
	e.eventually(func() error {
		contenders, err := c.Contenders(e.ctx, e.path)
		if slices.ContainsFunc(contenders, func(c zklock.Contender) bool { return c.Owner == owner }) {
			return nil
		}
		return errors.Join(err, fmt.Errorf("%s is not among %+v", owner, contenders))
	})
}

func (w *waiter) granted() *zklock.Hold {
	w.e.t.Helper()
	w.e.await(w.done, "Lock to succeed")
	w.e.NoError(w.err)
	return w.hold
}

func (w *waiter) failsWith(want error) {
	w.e.t.Helper()
	w.e.await(w.done, "Lock to fail")
	w.e.ErrorIs(w.err, want)
	w.e.Nil(w.hold)
}

func (w *waiter) giveUp() {
	w.e.t.Helper()
	w.cancel()
	w.e.within(promptly, func() { w.failsWith(context.Canceled) })
}

func (e *env) stillWaiting(waiters ...*waiter) {
	e.t.Helper()
	time.Sleep(aWhile)
	for i, w := range waiters {
		if isClosed(w.done) {
			e.FailNow("Lock returned too early", "waiter %d, error %v", i, w.err)
		}
	}
}

// enterInOrder requires that the waiters are granted one by one, in the order given.
func (e *env) enterInOrder(waiters ...*waiter) {
	e.t.Helper()
	for i, w := range waiters {
		h := w.granted()
		for _, later := range waiters[i+1:] {
			e.False(isClosed(later.done), "a later waiter entered beside waiter %d", i)
		}
		e.NoError(h.Unlock())
	}
}

// create makes a node for the peer, and any missing parents as persistent nodes.
func (e *env) create(name, data string, flags int32) string {
	e.t.Helper()
	created, err := e.peer.Create(name, []byte(data), flags, zk.WorldACL(zk.PermAll))
	if errors.Is(err, zk.ErrNoNode) {
		e.create(path.Dir(name), "", zk.FlagPersistent)
		return e.create(name, data, flags)
	}
	e.NoError(err)
	return created
}

func (e *env) remove(name string) {
	e.t.Helper()
	e.NoError(e.peer.Delete(name, -1))
}

// walk returns the nodes at and below dir that match.
func (e *env) walk(dir string, match func(*zk.Stat) bool) []string {
	e.t.Helper()
	children, stat, err := e.peer.Children(dir)
	if errors.Is(err, zk.ErrNoNode) {
		return nil
	}
	e.NoError(err)
	var found []string
	if match(stat) {
		found = append(found, dir)
	}
	for _, child := range children {
		found = append(found, e.walk(dir+"/"+child, match)...)
	}
	return found
}

// tickets returns the ephemeral nodes below dir that are not the peer's.
func (e *env) tickets(dir string) []string {
	e.t.Helper()
	return e.walk(dir, func(s *zk.Stat) bool { return s.EphemeralOwner != 0 && s.EphemeralOwner != e.peer.SessionID() })
}

func (e *env) nodes(dir string) []string {
	e.t.Helper()
	return e.walk(dir, func(*zk.Stat) bool { return true })
}

func (e *env) awaitNone(list func(dir string) []string, dir string) {
	e.t.Helper()
	e.eventually(func() error {
		if left := list(dir); len(left) > 0 {
			return fmt.Errorf("left behind: %q", left)
		}
		return nil
	})
}

func (e *env) awaitNoTickets() {
	e.t.Helper()
	e.awaitNone(e.tickets, e.root)
}

// A room is the section that a lock guards. It fails the test when holders that exclude each other
// are inside together, or a token is not above those that it must fence.
type room struct {
	t *testing.T

	mu                   sync.Mutex
	writers, readers     int
	greatest, lastWriter int64
}

// visit is a function for zklock.Do.
func (r *room) visit(mode zklock.Mode, stay func()) func(context.Context, int64) error {
	return func(_ context.Context, token int64) error {
		inside := &r.writers
		r.mu.Lock()
		assert.Zero(r.t, r.writers, "entered beside an exclusive holder")
		switch mode {
		case zklock.ModeShared:
			inside = &r.readers
			assert.Greater(r.t, token, r.lastWriter, "a reader's token")
		case zklock.ModeExclusive:
			assert.Zero(r.t, r.readers, "a writer entered beside a reader")
			assert.Greater(r.t, token, r.greatest, "an exclusive token")
			r.lastWriter = token
		case zklock.ModePermit: // A permit's token fences nothing.
		}
		r.greatest = max(r.greatest, token)
		*inside++
		r.mu.Unlock()

		stay()

		r.mu.Lock()
		defer r.mu.Unlock()
		*inside--
		return nil
	}
}

func aMoment() { time.Sleep(100 * time.Microsecond) }
