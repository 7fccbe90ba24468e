package zklock_test

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
	"github.com/zklock/zklock/internal/testbed/conformance"
	"github.com/zklock/zklock/internal/testbed/proxy"
	"github.com/zklock/zklock/internal/wire"
)

func TestSessionTimeout(t *testing.T) {
	onFake(t, func(e *testbed.Env) {
		e.Equal(30*time.Second, e.Client().SessionTimeout())
		e.Equal(7*time.Second, e.Client(zklock.WithSessionTimeout(7*time.Second)).SessionTimeout())
	})
}

func TestChrootNamesTheSameLockAsTheFullPath(t *testing.T) {
	onBoth(t, func(e *testbed.Env) {
		rooted, err := zklock.Connect(e.Ctx, e.Server.Address+e.Root, zklock.WithDialer(e.Server.Dial))
		e.NoError(err)
		e.T.Cleanup(func() { _ = rooted.Close() })
		e.Lock(rooted.Mutex("/lock"))
		e.Busy(e.Client().Mutex(e.Path))
		locks, err := rooted.Locks(e.Ctx, "/")
		e.NoError(err)
		e.Equal([]string{"/lock"}, locks)
	})
}

func TestCloseRemovesTheClientsDirectories(t *testing.T) {
	// Close spends only a moment on this, which a loaded real server may not answer in.
	onFake(t, func(e *testbed.Env) {
		c := e.Client()
		for i, newLocker := range []testbed.NewLocker{mutex, reader, testbed.SemaphoreOf(2), allOfTwo} {
			e.NoError(e.Lock(newLocker(c, fmt.Sprint(e.Path, i, "/key"))).Unlock())
		}
		e.NoError(c.Close())
		e.Empty(e.Tree.Nodes(e.Root))
	})
}

func TestCloseGivesUpOnAHolderAfterItsGrace(t *testing.T) {
	onBoth(t, func(e *testbed.Env) {
		c := e.Client()
		h := e.Lock(c.Mutex(e.Path))
		w := e.Enqueue(e.Client(), mutex, "waiter")
		start := time.Now()
		e.Within(conformance.CloseGrace+testbed.Promptly, func() {
			testbed.Together(e.T, 3, func(int) error { return c.Close() })
			w.Granted()
		})
		e.GreaterOrEqual(time.Since(start), conformance.CloseGrace)
		err := h.Unlock()
		e.ErrorIs(err, zklock.ErrLost)
		e.ErrorIs(err, zklock.ErrClosed)
	})
}

func TestShutdownCancelsHoldsWhenItsContextEnds(t *testing.T) {
	onBoth(t, func(e *testbed.Env) {
		c := e.Client()
		h := e.Lock(c.Mutex(e.Path))
		context.AfterFunc(h.Context(), func() { _ = h.Unlock() })
		ctx, cancel := context.WithTimeout(e.Ctx, testbed.AWhile)
		defer cancel()
		e.Within(testbed.AWhile+testbed.Promptly, func() { e.ErrorIs(c.Shutdown(ctx), context.DeadlineExceeded) })
		e.ErrorIs(context.Cause(h.Context()), zklock.ErrLost)
		e.ErrorIs(context.Cause(h.Context()), zklock.ErrClosed)
		e.Free(e.Client().Mutex(e.Path))
	})
}

func TestShutdownLetsAHolderReenter(t *testing.T) {
	onBoth(t, func(e *testbed.Env) {
		c := e.Client()
		rm := c.ReentrantMutex(e.Path)
		h := e.Lock(rm)
		w := e.Enqueue(c, mutex, "waiter")
		done := make(chan error, 1)
		go func() { done <- c.Shutdown(e.Ctx) }()
		w.FailsWith(zklock.ErrClosed)
		e.NoError(errors.Join(e.Held(rm.Lock(h.Context())).Unlock(), h.Unlock(), <-done))
	})
}

func TestInputAtTheLimitsWorks(t *testing.T) {
	onBoth(t, func(e *testbed.Env) {
		c := e.Client()
		owner := strings.Repeat("o", zklock.MaxOwnerBytes)
		for i, newLocker := range []testbed.NewLocker{mutex, testbed.SemaphoreOf(1)} {
			dir := fmt.Sprint(e.Root, "/", i)
			for _, e.Path = range []string{
				dir + strings.Repeat("x", zklock.MaxPathBytes-len(dir)),
				dir + strings.Repeat("/x", zklock.MaxPathDepth-2),
			} {
				h := e.Lock(newLocker(c, e.Path, zklock.WithOwner(owner)))
				e.AwaitLine(c, owner+" holds")
				e.NoError(h.Unlock())
			}
		}
	})
}

func TestAllOfTheMostPathsWorks(t *testing.T) {
	onFake(t, func(e *testbed.Env) {
		// Together the owners are far more than one request may carry.
		owner := zklock.WithOwner(strings.Repeat("o", zklock.MaxOwnerBytes))
		h := e.Lock(e.Client().All(manyPaths(e, zklock.MaxAllPaths), owner))
		e.Len(e.Tree.Ephemerals(e.Root), zklock.MaxAllPaths)
		e.NoError(h.Unlock())
	})
}

func TestNodeBudgetIsSpreadOverSessionsAndThenRefused(t *testing.T) {
	onFake(t, func(e *testbed.Env) {
		c := e.Client()
		dir := e.Root + "/" + strings.Repeat("x", zklock.MaxPathBytes-100)
		lock := func(i int) zklock.Locker { return c.Mutex(fmt.Sprint(dir, "/", i)) }
		var holds []*zklock.Hold
		for {
			h, err := lock(len(holds)).Lock(e.Ctx)
			if errors.Is(err, zklock.ErrTooLarge) {
				break
			}
			holds = append(holds, e.Held(h, err))
			e.Less(len(holds)*len(dir), zklock.MaxNodeBytes)
		}
		e.Greater(len(holds)*zklock.MaxPathBytes, zklock.MaxNodeBytes*9/10)

		bytesOf := map[int64]int{}
		for i := range holds {
			for session, nodes := range e.Tree.BySession(fmt.Sprint(dir, "/", i)) {
				bytesOf[session] += len(nodes) * len(dir)
			}
		}
		for _, bytes := range bytesOf {
			e.LessOrEqual(bytes, 512<<10)
		}

		e.NoError(holds[0].Unlock())
		e.Lock(lock(0))
		for _, h := range holds[1:] {
			e.NoError(h.Err())
		}
	})
}

// From 3.8.4 and 3.9.2 on, exists needs READ.
func TestAnUnreadableRootShortensNoLease(t *testing.T) {
	onFake(t, func(e *testbed.Env) {
		c := e.Client()
		e.Link(c).Intercept(func(m *proxy.Message) {
			if m.Code == wire.OpExists && m.Ops[0].Path == "/" {
				m.Refuse(wire.NoAuth)
			}
		})
		time.Sleep(c.SessionTimeout() * 5 / 6)
		h := e.Held(c.Mutex(e.Path).TryLock(e.Ctx))
		time.Sleep(2 * c.SessionTimeout())
		e.NoError(h.Unlock())
	})
}

// goroutinesInBubble counts those in the caller's synctest bubble, once all wait, by their outermost
// function that is not the standard library's.
func goroutinesInBubble() map[string]int {
	synctest.Wait()
	buffer := make([]byte, 4<<20)
	stacks := string(buffer[:runtime.Stack(buffer, true)])
	bubble := regexp.MustCompile(`synctest bubble \d+\]`).FindString(stacks) // The caller comes first.
	outermost := regexp.MustCompile(`(?s)^.*\n(github\.com/[^\n]*)\(`)
	counts := map[string]int{}
	for stack := range strings.SplitSeq(stacks, "\n\n") {
		if !strings.Contains(stack, bubble) {
			continue
		}
		name := "the standard library"
		if match := outermost.FindStringSubmatch(stack); match != nil {
			name = match[1]
		}
		counts[name]++
	}
	return counts
}

// It takes the stacks of the whole process, so it runs alone.
func TestCancelledCallsLeaveNoGoroutinesWhenTheirSharedReadIsCutOff(t *testing.T) {
	for range 20 { // the scheduler decides who sees the cut first
		playOnFake(t, cancelCallsInAnOutage)
	}
}

func cancelCallsInAnOutage(e *testbed.Env) {
	c := e.Client()
	link := e.Link(c)
	crowd := func(round int) {
		ctx := testbed.Context(e.T, time.Second)
		testbed.Together(e.T, 60, func(i int) error {
			if err := testbed.Pass(ctx, c.Mutex(fmt.Sprint(e.Root, "-", round, "-", i))); !errors.Is(err, context.DeadlineExceeded) {
				return err
			}
			return nil
		})
	}
	atRest := func() map[string]int {
		link.Heal()
		e.NoError(c.Ping(e.Ctx))
		time.Sleep(5 * time.Second) // Idle directories go.
		return goroutinesInBubble()
	}
	crowd(0) // starts whatever a client starts on first use
	idle := atRest()
	e.NotEmpty(idle)
	link.Cut()
	time.Sleep(time.Second)
	idleInAnOutage := goroutinesInBubble()
	atRest()

	// cutAtASharedRead runs crowds until one has reads that travel together. lone gets the other listings.
	round := 0
	cutAtASharedRead := func(lone func(*proxy.Message)) {
		var cut atomic.Bool
		link.Intercept(func(m *proxy.Message) {
			if m.Code == wire.OpMultiRead && len(m.Ops) > 1 && !cut.Swap(true) {
				link.Cut()
			} else if m.Has(wire.OpGetChildren) && strings.HasPrefix(m.Ops[0].Path, e.Root) && !cut.Load() {
				lone(m)
			}
		})
		for !cut.Load() {
			round++
			e.Less(round, 100, "no reads travelled together")
			e.NoError(c.Ping(e.Ctx)) // A lease has a goroutine, and must not run out meanwhile.
			crowd(round)
		}
		time.Sleep(time.Second)
	}

	// With no listing answered, no call gets as far as a write, so there is nothing to clean up after it.
	cutAtASharedRead(func(m *proxy.Message) { m.Refuse(wire.Throttled) })
	e.Equal(idleInAnOutage, goroutinesInBubble())
	e.Equal(idle, atRest())

	// These leave nodes, and writes in doubt, which have to be looked after until the outage ends.
	cutAtASharedRead(func(*proxy.Message) {})
	e.Equal(idle, atRest())
}
