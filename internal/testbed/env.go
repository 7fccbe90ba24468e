package testbed

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed/proxy"
)

const (
	// AWhile is how long a test watches for something that must not happen.
	AWhile = 60 * time.Millisecond
	// Promptly is the promised limit for a cancelled Lock to return and a broken hold to end.
	Promptly = 100 * time.Millisecond
	// DefaultWindow is the fairness window of a client without that option.
	DefaultWindow = 20 * time.Millisecond
)

// An Env is one test's share of a server: a directory, clients, and a view of the znodes. Its methods
// fail the test on an error, and belong on the test's goroutine.
type Env struct {
	*require.Assertions
	T      *testing.T
	Ctx    context.Context
	Server Server
	Tree   Tree
	Root   string
	Path   string // a lock's path under Root

	// Virtual is set inside a synctest bubble, whose clock moves only when every goroutine waits. Time
	// limits are exact there, and are not checked elsewhere, where they would measure the load.
	Virtual bool
	Options []zklock.Option // for every client

	links   map[*zklock.Client]*proxy.Proxy
	holds   []*zklock.Hold
	waiters []*Waiter
}

// Play runs test in a directory of its own. Afterwards it releases what is still held, and checks that
// no client has left a node behind.
func (s Server) Play(t *testing.T, virtual bool, test func(*Env)) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 3*Patience)
	root := NewPath()
	e := &Env{
		Assertions: require.New(t), T: t, Ctx: ctx, Server: s, Root: root, Path: root + "/lock", Virtual: virtual,
		Tree: s.Tree(t), links: map[*zklock.Client]*proxy.Proxy{},
	}
	defer func() {
		cancel()
		for _, w := range e.waiters {
			w.Cancel()
		}
		for _, w := range e.waiters {
			if w.Result() == nil {
				e.holds = append(e.holds, w.Hold)
			}
		}
		for _, h := range e.holds {
			_ = h.Unlock() // Some are lost, and most are unlocked already.
		}
		if !t.Failed() {
			e.AwaitNoTickets()
		}
	}()
	test(e)
}

// Client returns a new client, which talks through a proxy of its own.
func (e *Env) Client(opts ...zklock.Option) *zklock.Client {
	e.T.Helper()
	c, link := e.Server.Proxied(e.T, slices.Concat(e.Options, opts)...)
	e.links[c] = link
	return c
}

// Link returns c's proxy.
func (e *Env) Link(c *zklock.Client) *proxy.Proxy { return e.links[c] }

// Expire ends c's sessions from outside.
func (e *Env) Expire(c *zklock.Client) {
	e.T.Helper()
	e.NoError(e.Link(c).EndSessions(e.Ctx))
}

// Held requires that a lock was granted.
func (e *Env) Held(h *zklock.Hold, err error) *zklock.Hold {
	e.T.Helper()
	e.NoError(err)
	e.holds = append(e.holds, h)
	return h
}

// Lock waits for l.
func (e *Env) Lock(l zklock.Locker) *zklock.Hold {
	e.T.Helper()
	return e.Held(l.Lock(e.Ctx))
}

// Refused requires that an attempt to lock fails with want, and returns its error.
func (e *Env) Refused(ctx context.Context, lock func(context.Context) (*zklock.Hold, error), want error) error {
	e.T.Helper()
	h, err := lock(ctx)
	e.ErrorIs(err, want)
	e.Nil(h)
	return err
}

// RefusedUnsent requires that l fails with want before c sends a request, and returns its error.
func (e *Env) RefusedUnsent(c *zklock.Client, l zklock.Locker, want error) error {
	e.T.Helper()
	before := e.Requests(c)
	_ = e.Refused(e.Ctx, l.TryLock, want)
	err := e.Refused(e.Ctx, l.Lock, want)
	e.Equal(before, e.Requests(c), "a request was sent")
	return err
}

// Requests returns how many c has sent, other than heartbeats.
func (e *Env) Requests(c *zklock.Client) int {
	counts := e.Link(c).Counts()
	return counts.Requests - counts.Heartbeats
}

// Busy requires that l cannot be taken without waiting.
func (e *Env) Busy(l zklock.Locker) {
	e.T.Helper()
	_ = e.Refused(e.Ctx, l.TryLock, zklock.ErrLocked)
}

// Free requires that l can be taken without waiting.
func (e *Env) Free(l zklock.Locker) {
	e.T.Helper()
	e.NoError(e.Held(l.TryLock(e.Ctx)).Unlock())
}

// Within runs fn and, in virtual time, requires that it took no longer than limit.
func (e *Env) Within(limit time.Duration, fn func()) {
	e.T.Helper()
	start := time.Now()
	fn()
	if e.Virtual {
		e.LessOrEqual(time.Since(start), limit)
	}
}

// Start calls l's Lock in the background.
func (e *Env) Start(ctx context.Context, l zklock.Locker) *Waiter {
	w := Start(ctx, e.T, l.Lock)
	e.waiters = append(e.waiters, w)
	return w
}

// Enqueue starts a waiter with a znode of its own, and returns once that is in Path's line.
func (e *Env) Enqueue(c *zklock.Client, newLocker NewLocker, owner string) *Waiter {
	e.T.Helper()
	w := e.Start(e.Ctx, newLocker(c, e.Path, zklock.WithOwner(owner)))
	e.AwaitOwner(c, owner)
	return w
}

// GiveUp cancels w, and requires that it returns promptly.
func (e *Env) GiveUp(w *Waiter) {
	e.T.Helper()
	w.Cancel()
	e.Within(Promptly, func() { w.FailsWith(context.Canceled) })
}

// StillWaiting requires that none of the waiters returns for a while.
func (e *Env) StillWaiting(waiters ...*Waiter) {
	e.T.Helper()
	StaysOut(e.T, AWhile, waiters...)
}

// EnterInOrder requires that the waiters are granted one by one, in the order given.
func (e *Env) EnterInOrder(waiters ...*Waiter) {
	e.T.Helper()
	for i, w := range waiters {
		h := w.Granted()
		for _, later := range waiters[i+1:] {
			e.False(Closed(later.Done), "a later waiter entered beside waiter %d", i)
		}
		e.NoError(h.Unlock())
	}
}

// AwaitOwner waits until owner is among Path's contenders.
func (e *Env) AwaitOwner(c *zklock.Client, owner string) {
	e.T.Helper()
	Eventually(e.T, func() error {
		contenders, err := c.Contenders(e.Ctx, e.Path)
		if slices.ContainsFunc(contenders, func(c zklock.Contender) bool { return c.Owner == owner }) {
			return nil
		}
		return errors.Join(err, fmt.Errorf("%s is not among %+v", owner, contenders))
	})
}

// Line describes Path's contenders, as in "a holds, revoked" and "b waits".
func (e *Env) Line(c *zklock.Client) []string {
	e.T.Helper()
	contenders, err := c.Contenders(e.Ctx, e.Path)
	e.NoError(err)
	return Describe(contenders)
}

// Describe puts contenders as [Env.Line] does.
func Describe(contenders []zklock.Contender) (line []string) {
	for _, contender := range contenders {
		state := " waits"
		if contender.Holding {
			state = " holds"
		}
		if contender.Revoked {
			state += ", revoked"
		}
		line = append(line, contender.Owner+state)
	}
	return line
}

// AwaitLine waits for a Line. A semaphore's is read from two directories, and settles only after the grant.
func (e *Env) AwaitLine(c *zklock.Client, want ...string) {
	e.T.Helper()
	Eventually(e.T, func() error {
		if line := e.Line(c); !slices.Equal(line, want) {
			return fmt.Errorf("the line is %.100q, want %.100q", line, want)
		}
		return nil
	})
}

// Watch follows Path through c's Watch. Each call of sees reads on until that yields this Line.
func (e *Env) Watch(c *zklock.Client) (sees func(want ...string)) {
	next, stop := iter.Pull2(c.Watch(e.Ctx, e.Path))
	e.T.Cleanup(stop)
	return func(want ...string) {
		e.T.Helper()
		for last := []string(nil); ; {
			contenders, err, ok := next()
			e.True(ok && err == nil, "Watch ended with %v after %q, want %q", err, last, want)
			if last = Describe(contenders); slices.Equal(last, want) {
				return
			}
		}
	}
}

// AwaitNone waits until list, which is one of Tree's methods, finds nothing below dir.
func (e *Env) AwaitNone(list func(roots ...string) []string, dir string) {
	e.T.Helper()
	Eventually(e.T, func() error {
		if left := list(dir); len(left) > 0 {
			return fmt.Errorf("left behind: %q", left)
		}
		return nil
	})
}

// AwaitNoTickets waits until no client has a node below Root.
func (e *Env) AwaitNoTickets() {
	e.T.Helper()
	e.AwaitNone(e.Tree.Ephemerals, e.Root)
}
