package edge

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
	"github.com/zklock/zklock/internal/testbed/proxy"
)

func TestDirectorysDataIsNotReadForEachCall(t *testing.T) {
	const dataBytes = 900 << 10
	for name, test := range map[string]struct {
		calls int
		path  func(dir string, i int) string
	}{
		"the locks' parent":      {2000, func(dir string, i int) string { return fmt.Sprint(dir, "/", i) }},
		"the locks' grandparent": {2000, func(dir string, i int) string { return fmt.Sprint(dir, "/", i, "/lock") }},
		"the lock's own":         {200, func(dir string, _ int) string { return dir }},
	} {
		t.Run(name, func(t *testing.T) {
			realServer(t).Play(t, false, func(e *testbed.Env) {
				e.NoError(standalone.Create(e.Path, make([]byte, dataBytes)))
				c := e.Client(zklock.WithFairnessWindow(0))
				link, budget := e.Link(c), 2*dataBytes+test.calls*(4<<10)
				ctx, abort := context.WithCancel(e.Ctx)
				defer abort()
				link.Intercept(func(*proxy.Message) {
					if link.Counts().BytesToClient > budget { // before the server runs out of memory
						abort()
						link.Cut()
					}
				})
				var failed atomic.Int64
				testbed.Together(t, test.calls, func(i int) error {
					if testbed.Pass(ctx, c.Mutex(test.path(e.Path, i))) != nil {
						failed.Add(1)
					}
					return nil
				})
				e.NoError(c.Close()) // which removes the directories
				e.Less(link.Counts().BytesToClient, budget)
				e.Zero(failed.Load())
			})
		})
	}
}

// A server keeps each reply in memory until the client has read it.
func TestUnansweredReadsAreBounded(t *testing.T) {
	unanswered := func(calls int) (reads int64) {
		onFake(t, func(e *testbed.Env) {
			c := e.Client()
			var sent atomic.Int64
			e.Link(c).Stall(proxy.ToClient)
			e.Link(c).Intercept(func(m *proxy.Message) { sent.Add(int64(len(m.Ops))) })
			time.AfterFunc(time.Second, func() {
				reads = sent.Load()
				e.Link(c).Heal()
			})
			testbed.Together(e.T, calls, func(i int) error {
				if i%2 == 0 {
					return testbed.Pass(e.Ctx, c.Mutex(fmt.Sprint(e.Path, i)))
				}
				_, err := c.Contenders(e.Ctx, fmt.Sprint(e.Path, i))
				return err
			})
			synctest.Wait()
		})
		return reads
	}
	if few, many := unanswered(3_000), unanswered(9_000); many > few*3/2 {
		t.Errorf("%d operations were unanswered with 3,000 calls, and %d with 9,000", few, many)
	}
}

func TestHeartbeatsDoNotQueueBehindACrowd(t *testing.T) {
	onFake(t, func(e *testbed.Env) {
		const calls, timeout, perByte = 6000, 4 * time.Second, 3 * time.Microsecond
		c := e.Client(zklock.WithSessionTimeout(timeout))
		unrelated := e.Lock(c.Mutex(e.Root + "/unrelated"))
		// Only replies are narrow, so that the crowd's backlog can be seen at the client alone.
		e.Link(c).Intercept(func(m *proxy.Message) {
			if m.Direction == proxy.ToClient {
				m.Delay(time.Duration(len(m.Frame)) * perByte)
			}
		})
		began := time.Now()
		testbed.Together(e.T, calls, func(i int) error { return testbed.Pass(e.Ctx, c.Mutex(fmt.Sprint(e.Path, "/", i))) })
		e.NoError(unrelated.Unlock())
		e.Greater(time.Since(began), timeout, "the crowd was too quick to show anything")
	})
}

func TestTryLocksAtOnceGetEveryFreePermit(t *testing.T) {
	for name, test := range map[string]struct {
		clients, limit, calls int
		shared                bool
	}{
		"one client":              {clients: 1, limit: 1000, calls: 1000},
		"four clients":            {clients: 4, limit: 1000, calls: 1000},
		"more calls than permits": {clients: 4, limit: 1000, calls: 1200},
		"a shared limit":          {clients: 4, limit: 200, calls: 200, shared: true}, // these pass the gate one by one
	} {
		t.Run(name, func(t *testing.T) {
			realServer(t).Play(t, false, func(e *testbed.Env) {
				var semaphores []*zklock.Semaphore
				for range test.clients {
					if c := e.Server.Connect(t); test.shared {
						semaphores = append(semaphores, c.SharedSemaphore(e.Path, e.Root+"/limit", test.limit))
					} else {
						semaphores = append(semaphores, c.Semaphore(e.Path, test.limit))
					}
				}
				holds := make(chan *zklock.Hold, test.calls)
				testbed.Together(t, test.calls, func(i int) error {
					hold, err := semaphores[i%test.clients].TryLock(e.Ctx)
					if err == nil {
						holds <- hold
					} else if !errors.Is(err, zklock.ErrLocked) {
						return err
					}
					return nil
				})
				granted := len(holds)
				testbed.Together(t, granted, func(int) error { return (<-holds).Unlock() })
				e.Equal(test.limit, granted)
			})
		})
	}
}

// A depthGauge is a context that answers a look-up with how many calls deep it came.
type depthGauge struct{ context.Context }

type depthKey struct{}

func (g depthGauge) Value(key any) any {
	if key != (depthKey{}) {
		return g.Context.Value(key)
	}
	return runtime.Callers(0, make([]uintptr, 1<<16))
}

func TestLockingHandOverHandKeepsNothingOfEndedHolds(t *testing.T) {
	realServer(t).Play(t, false, func(e *testbed.Env) {
		const steps, early = 10_000, 1_000
		c := e.Server.Connect(t)
		// A ring of lingering locks spares the round trips, which are not what grows.
		link := func(i int) *zklock.Mutex {
			return c.Mutex(e.Path+strings.Repeat("x", i%3), zklock.WithLinger(time.Second))
		}
		hold, err := link(0).Lock(depthGauge{e.Ctx})
		e.NoError(err)
		var (
			ended       weak.Pointer[zklock.Hold]
			earlyHeap   int
			earlyLookUp any
		)
		for i := 1; i <= steps; i++ {
			next, err := link(i).Lock(hold.Context())
			e.NoError(err)
			e.NoError(hold.Unlock())
			if hold = next; i == early {
				ended, earlyHeap, earlyLookUp = weak.Make(hold), liveHeap(), hold.Context().Value(depthKey{})
			}
		}
		e.Less((liveHeap()-earlyHeap)/(steps-early), 100, "bytes kept for each step")
		e.Nil(ended.Value(), "an ended hold is still reachable")
		e.NotNil(earlyLookUp, "the first context's values are gone")
		e.Equal(earlyLookUp, hold.Context().Value(depthKey{}), "the depth of a look-up")
		_ = e.Refused(hold.Context(), link(steps).Lock, zklock.ErrDeadlock)
		e.NoError(hold.Unlock())
	})
}
