package zklock_test

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
	"github.com/zklock/zklock/internal/testbed/proxy"
	"github.com/zklock/zklock/internal/wire"
)

func TestWatchGoesOnThroughAnOutageAndExpiry(t *testing.T) {
	onBoth(t, func(e *testbed.Env) {
		c, other := e.Client(), e.Client()
		sees := e.Watch(c)
		sees()
		e.Link(c).Cut()
		h := e.Lock(other.Mutex(e.Path, zklock.WithOwner("a")))
		e.Link(c).Heal()
		sees("a holds")
		e.Expire(c)
		e.NoError(h.Unlock())
		sees()
		e.Lock(other.Mutex(e.Path, zklock.WithOwner("b")))
		sees("b holds")
	})
}

func TestWatchGivesASlowReaderTheNewest(t *testing.T) {
	onFake(t, func(e *testbed.Env) {
		c, round := e.Client(), 0
		for contenders, err := range e.Client().Watch(e.Ctx, e.Path) {
			e.NoError(err)
			if round++; round == 2 {
				e.Equal([]string{"last holds"}, testbed.Describe(contenders))
				break
			}
			for range 3 {
				h := e.Lock(c.Mutex(e.Path, zklock.WithOwner("missed")))
				time.Sleep(time.Second)
				e.NoError(h.Unlock())
			}
			e.Lock(c.Mutex(e.Path, zklock.WithOwner("last")))
			time.Sleep(time.Second)
		}
		e.Equal(2, round)
	})
}

func TestWatchReadsANodeOnceAndDoesNotPoll(t *testing.T) {
	onFake(t, func(e *testbed.Env) {
		c := e.Client()
		first := e.Tree.Make(e.Path+"/lock-", "0", zk.FlagEphemeralSequential)
		var reads atomic.Int64
		e.Link(c).Intercept(func(m *proxy.Message) {
			if slices.ContainsFunc(m.Ops, func(op wire.Op) bool { return op.Code == wire.OpGetData && op.Path == first }) {
				reads.Add(1)
			}
		})
		var newest atomic.Int64
		go func() {
			for contenders, err := range c.Watch(e.Ctx, e.Path) {
				if err == nil {
					newest.Store(int64(len(contenders)))
				}
			}
		}()
		for i := range 5 {
			e.Tree.Make(e.Path+"/lock-", fmt.Sprint(i+1), zk.FlagEphemeralSequential)
			time.Sleep(time.Second)
			e.EqualValues(i+2, newest.Load())
		}
		e.EqualValues(1, reads.Load())
		before := e.Requests(c)
		time.Sleep(time.Minute)
		e.Equal(before, e.Requests(c))
	})
}

// It takes the stacks of the whole process, so it runs alone.
func TestWatchLeavesNoGoroutineWhenItsLoopEnds(t *testing.T) {
	playOnFake(t, func(e *testbed.Env) {
		c := e.Client()
		e.Lock(c.Mutex(e.Path))
		e.Line(c)
		time.Sleep(time.Minute)
		before := goroutinesInBubble()
		for _, err := range c.Watch(e.Ctx, e.Path) {
			e.NoError(err)
			break
		}
		e.Equal(before, goroutinesInBubble())
	})
}

func TestWatchEndsWithAnError(t *testing.T) {
	onFake(t, func(e *testbed.Env) {
		c := e.Client()
		lastError := func(path string, meanwhile func()) (last error) {
			for _, last = range c.Watch(e.Ctx, path) {
				meanwhile()
			}
			return last
		}
		e.ErrorIs(lastError("relative", func() {}), zklock.ErrInvalidPath)
		e.ErrorIs(lastError(e.Path, func() { e.NoError(c.Close()) }), zklock.ErrClosed)
	})
}
