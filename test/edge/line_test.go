package edge

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"golang.org/x/sync/errgroup"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
	"github.com/zklock/zklock/internal/testbed/proxy"
)

func liveHeap() int {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// A crowd is waiters that have a znode each.
type crowd struct {
	clients int
	// oneByOne has each waiter arrive when the last has its znode, and otherwise all come at once.
	oneByOne bool
	lock     func(i int) testbed.NewLocker
	holder   testbed.LockType
}

// The costs of a line, in bytes for each waiter.
type costs struct{ joining, heap, reconnecting, draining int }

// readBudget is far above what a waiter needs. It stops a line whose costs are quadratic before that
// takes the server or the machine down.
const readBudget = 20 << 10

func TestCostsOfALineAreInProportionToItsLength(t *testing.T) {
	only := func(l testbed.LockType) func(int) testbed.NewLocker {
		return func(int) testbed.NewLocker { return l.New }
	}
	alternate := func(i int) testbed.NewLocker { return []testbed.NewLocker{testbed.Reader.New, testbed.Writer.New}[i%2] }
	for name, c := range map[string]crowd{
		"readers and writers":     {clients: 1, lock: alternate, holder: testbed.Writer},
		"readers":                 {clients: 1, lock: only(testbed.Reader), holder: testbed.Writer},
		"a semaphore's waiters":   {clients: 1, lock: only(testbed.Semaphore), holder: testbed.Semaphore},
		"two clients interleaved": {clients: 2, oneByOne: true, lock: only(testbed.Mutex), holder: testbed.Mutex},
	} {
		t.Run(name, func(t *testing.T) {
			var short, long costs
			realServer(t).Play(t, false, func(e *testbed.Env) { short = c.queue(e, 1_000) })
			realServer(t).Play(t, false, func(e *testbed.Env) { long = c.queue(e, 10_000) })
			t.Logf("bytes for each of 1,000 waiters: %+v; of 10,000: %+v", short, long)
			// Quadratic costs would be ten times as high. The slack is for those that are next to nothing.
			const factor, slack = 2, 200
			assert.Less(t, long.joining, factor*short.joining+slack, "read while joining")
			assert.Less(t, long.heap, factor*short.heap+slack, "heap")
			assert.Less(t, long.reconnecting, factor*short.reconnecting+slack, "read after a cut")
			assert.Less(t, long.draining, factor*short.draining+slack, "read while draining")
		})
	}
}

// queue puts n waiters behind a holder, cuts their connections once, and lets them through.
func (c crowd) queue(e *testbed.Env, n int) (each costs) {
	e.T.Helper()
	ctx, abort := context.WithCancelCause(e.Ctx)
	defer abort(nil)
	link, server := e.Server.Proxy(e.T)
	var nodes atomic.Int64
	created := make(chan struct{}, n)
	link.Intercept(func(m *proxy.Message) {
		if link.Counts().BytesToClient > n*readBudget {
			abort(fmt.Errorf("%d waiters have read over %d bytes each", n, readBudget))
		}
		if m.Request != nil && matcher(createsNode).at(e.Path).in(m.Request) && nodes.Add(1) <= int64(n) {
			created <- struct{}{}
		}
	})
	timeout := zklock.WithSessionTimeout(20 * time.Second)
	other := e.Server.Connect(e.T, timeout)
	holder, unrelated := e.Lock(c.holder.New(other, e.Path)), []*zklock.Hold{e.Lock(other.Mutex(e.Root + "/other"))}
	var fleet []*zklock.Client
	for i := range c.clients {
		// Without a window every call has a znode, however the line is loaded.
		fleet = append(fleet, server.Connect(e.T, timeout, zklock.WithFairnessWindow(0)))
		unrelated = append(unrelated, e.Lock(fleet[i].Mutex(fmt.Sprint(e.Root, "/own", i))))
	}

	// settle returns what each waiter has read since the last time, once only heartbeats are left.
	read := 0
	settle := func() int {
		for requests := -1; ; time.Sleep(5 * testbed.AWhile) {
			for _, client := range fleet {
				e.NoError(client.Ping(e.Ctx))
			}
			e.NoError(context.Cause(ctx))
			counts := link.Counts()
			if counts.Requests-counts.Heartbeats == requests {
				defer func() { read = counts.BytesToClient }()
				return (counts.BytesToClient - read) / n
			}
			requests = counts.Requests - counts.Heartbeats
		}
	}

	heap := liveHeap()
	var waiters errgroup.Group
	defer func() {
		abort(nil)
		_ = waiters.Wait() // only a test that has failed still has any
	}()
	for i := range n {
		waiters.Go(func() error {
			return testbed.Pass(ctx, c.lock(i)(fleet[i%c.clients], e.Path, zklock.WithOwner(fmt.Sprint(i))))
		})
		if c.oneByOne {
			e.NoError(context.Cause(ctx))
			testbed.Receive(e.T, created, "the waiter's znode")
		}
	}
	testbed.Await(e.T, "a znode for each waiter", func() bool {
		e.NoError(context.Cause(ctx))
		_, stat, err := e.Tree.Exists(c.holder.Dirs(e.Path)[0])
		e.NoError(err)
		return int(stat.NumChildren) > n
	})
	each.joining, each.heap = settle(), (liveHeap()-heap)/n

	link.Drop()
	each.reconnecting = settle()

	e.NoError(holder.Unlock())
	err := waiters.Wait()
	e.NoError(errors.Join(context.Cause(ctx), err))
	each.draining = settle()
	for _, hold := range unrelated {
		e.NoError(hold.Unlock(), "an unrelated hold")
	}
	return each
}
