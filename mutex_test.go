package zklock_test

import (
	"context"
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
	"github.com/zklock/zklock/zklockfake"
)

func TestWaitsForOtherRecipesNodes(t *testing.T) {
	const curator, kazoo = "_c_0b7e5d1c-52f1-4c0e-9d53-6a1f0c9be7aa-", "0b7e5d1c52f14c0e9d536a1f0c9be7aa"
	onBoth(t, func(e *testbed.Env) {
		c := e.Client()
		for prefix, mode := range map[string]zklock.Mode{
			curator + "lock-":        zklock.ModeExclusive,
			curator + "__WRIT__":     zklock.ModeExclusive,
			curator + "__READ__":     zklock.ModeShared,
			"_c_" + kazoo + "-lock-": zklock.ModeExclusive,
			kazoo + "__lock__":       zklock.ModeExclusive,
			kazoo + "__rlock__":      zklock.ModeShared,
			"lock":                   zklock.ModeExclusive,
			"lock-":                  zklock.ModeExclusive,
			"write-":                 zklock.ModeExclusive,
			"read-":                  zklock.ModeShared,
		} {
			node := e.Tree.Make(e.Path+"/"+prefix, "theirs", zk.FlagEphemeralSequential)
			contenders, err := c.Contenders(e.Ctx, e.Path)
			e.NoError(err)
			e.Len(contenders, 1, prefix)
			e.Equal(zklock.Contender{Node: node, Owner: "theirs", Mode: mode, Since: contenders[0].Since, SessionID: e.Tree.SessionID(), Holding: true}, contenders[0])

			var opts []zklock.LockOption
			if strings.HasPrefix(prefix, kazoo) {
				_ = e.Refused(e.Ctx, c.Mutex(e.Path).Lock, zklock.ErrIncompatible)
				opts = append(opts, zklock.WithKazoo())
			}
			for _, l := range []testbed.NewLocker{mutex, reentrant, writer, allOfTwo} {
				e.Busy(l(c, e.Path, opts...))
			}
			if mode == zklock.ModeShared {
				e.Free(reader(c, e.Path, opts...))
			} else {
				e.Busy(reader(c, e.Path, opts...))
			}
			w := e.Enqueue(c, mutex.With(opts...), "ours")
			e.Tree.Remove(node)
			e.NoError(w.Granted().Unlock())
		}
	})
}

func TestCreatesTheNamesThatOtherRecipesSee(t *testing.T) {
	onBoth(t, func(e *testbed.Env) {
		c, kazoo := e.Client(), zklock.WithKazoo()
		for i, test := range []struct {
			locker testbed.NewLocker
			names  []string // below the lock's path, with U for the id and S for the sequence number
		}{
			{mutex, []string{"_c_U-lock-S"}},
			{reentrant, []string{"_c_U-lock-S"}},
			{allOfTwo, []string{"_c_U-lock-S"}},
			{writer, []string{"_c_U-__WRIT__S"}},
			{reader, []string{"_c_U-__READ__S"}},
			{testbed.SemaphoreOf(2), []string{"leases/_c_U-lease-S"}},
			{testbed.SharedSemaphore.New, []string{"leases/_c_U-lease-S"}},
			{testbed.WeightedSemaphore.New, []string{"leases/_c_U-lease-S", "leases/_c_U-lease-S"}},
			{testbed.Election.New, []string{"_c_U-latch-S"}},
			{mutex.With(kazoo), []string{"_c_U-lock-S", "_c_U__lock__S"}},
			{writer.With(kazoo), []string{"_c_U-__WRIT__S", "_c_U__lock__S"}},
			{reader.With(kazoo), []string{"_c_U-__READ__S", "_c_U__rlock__S"}},
		} {
			dir := fmt.Sprint(e.Path, i)
			e.Lock(test.locker(c, dir, zklock.WithOwner("库存")))
			testbed.Eventually(e.T, func() error { // A semaphore may still be leaving its gate.
				if nodes := e.Tree.Ephemerals(dir); len(nodes) != len(test.names) {
					return fmt.Errorf("want %q, have %q", test.names, nodes)
				}
				return nil
			})
			nodes := e.Tree.Ephemerals(dir)
			for _, name := range test.names {
				pattern := regexp.MustCompile("^" + dir + "/" + strings.NewReplacer("U", "[^/]+", "S", `\d{10}`).Replace(name) + "$")
				at := slices.IndexFunc(nodes, pattern.MatchString)
				e.GreaterOrEqual(at, 0, "no %s among %q", name, nodes)
				data, _, err := e.Tree.Get(nodes[at])
				e.NoError(err)
				e.Equal("库存", string(data))
			}
		}
	})
}

// arrive starts n waiters, each in the client's queue before the next begins. It needs the fake.
func arrive(e *testbed.Env, l zklock.Locker, n int, gap time.Duration) []*testbed.Waiter {
	waiters := make([]*testbed.Waiter, n)
	for i := range waiters {
		waiters[i] = e.Start(e.Ctx, l)
		synctest.Wait()
		time.Sleep(gap)
	}
	return waiters
}

func TestCallsThatShareTicketsKeepTheirOrder(t *testing.T) {
	onFake(t, func(e *testbed.Env) {
		h := e.Lock(e.Client().Mutex(e.Path))
		const calls = 60
		waiters := arrive(e, e.Client().Mutex(e.Path), calls, time.Millisecond)
		e.StillWaiting(waiters...)
		e.LessOrEqual(len(e.Tree.Ephemerals(e.Path)), 1+calls/5)
		e.NoError(h.Unlock())
		e.EnterInOrder(waiters...)
	})
}

func TestTokensRisePastOneTicketsCapacity(t *testing.T) {
	t.Parallel()
	for name, newLocker := range map[string]testbed.NewLocker{
		"gathered":  mutex,
		"lingering": mutex.With(zklock.WithLinger(time.Second)),
	} {
		t.Run(name, func(t *testing.T) {
			onBoth(t, func(e *testbed.Env) {
				const calls = 2500
				var begun atomic.Int64
				allBegun := make(chan struct{})
				count := zklock.WithObserver(zklock.Observer{Waiting: func(ctx context.Context, _ zklock.LockInfo) context.Context {
					if begun.Add(1) == 1+calls {
						close(allBegun)
					}
					return ctx
				}})
				// So wide a window leaves capacity as the only reason to draw another ticket.
				l, r := newLocker(e.Client(zklock.WithFairnessWindow(2*time.Second), count), e.Path), &testbed.Room{T: e.T}
				visit := r.Visit(zklock.ModeExclusive, runtime.Gosched)
				first := e.Lock(l)
				testbed.Together(e.T, 1+calls, func(i int) error {
					if i == 0 {
						<-allBegun
						return first.Unlock()
					}
					return zklock.Do(e.Ctx, l, visit)
				})
				e.NoError(zklock.Do(e.Ctx, e.Client().Mutex(e.Path), visit))
			})
		})
	}
}

func TestBrokenTicketsCallersQueueAgain(t *testing.T) {
	onFake(t, func(e *testbed.Env) {
		c := e.Client()
		waiters := arrive(e, c.Mutex(e.Path), 4, 0)
		h := waiters[0].Granted()
		e.Len(e.Tree.Ephemerals(e.Path), 1)
		rival := e.Enqueue(e.Client(), mutex, "rival")
		e.NoError(c.Break(e.Ctx, e.Path))
		testbed.RequireLost(e.T, h)
		e.ErrorIs(h.Unlock(), zklock.ErrLost)
		e.StillWaiting(waiters[1:]...)
		e.EnterInOrder(append([]*testbed.Waiter{rival}, waiters[1:]...)...)
	})
}

func TestParentsGoWhenTheServerHasRemovedTheDirectory(t *testing.T) {
	onFake(t, func(e *testbed.Env) {
		dir := e.Root + "/a/b"
		e.NoError(testbed.Pass(e.Ctx, e.Client().Mutex(dir)))
		e.Tree.Remove(dir)
		time.Sleep(2 * time.Second)
		e.Empty(e.Tree.Nodes(e.Root))
	})
}

// benchmarkPasses has goroutines on each of several clients take a lock b.N times between them. The server
// is in memory, so it times the library and the encoding, and no network or disk.
func benchmarkPasses(b *testing.B, newLocker testbed.NewLocker, clients, goroutines int) {
	server := testbed.InMemory(zklockfake.New(b).Dial)
	lockers := make([]zklock.Locker, clients)
	for i := range lockers {
		lockers[i] = newLocker(server.Connect(b), "/bench")
	}
	var passes atomic.Int64
	b.ReportAllocs()
	b.ResetTimer()
	testbed.Together(b, clients*goroutines, func(i int) error {
		for passes.Add(1) <= int64(b.N) {
			hold, err := lockers[i%clients].Lock(b.Context())
			if err != nil {
				return err
			}
			if err := hold.Unlock(); err != nil {
				return err
			}
		}
		return nil
	})
	b.StopTimer()
}

// BenchmarkHandOver is named by clients × goroutines on each.
func BenchmarkHandOver(b *testing.B) {
	for _, l := range testbed.LockTypes {
		for _, shape := range [][2]int{{1, 1}, {1, 64}, {8, 1}, {8, 8}} {
			b.Run(fmt.Sprintf("%s/%dx%d", l.Name, shape[0], shape[1]), func(b *testing.B) { benchmarkPasses(b, l.New, shape[0], shape[1]) })
		}
	}
}

// BenchmarkHandOverInACrowd shows whether a hand-over within one client gets dearer as more calls wait.
func BenchmarkHandOverInACrowd(b *testing.B) {
	for _, waiters := range []int{100, 1000, 10_000} {
		b.Run(fmt.Sprint(waiters), func(b *testing.B) { benchmarkPasses(b, mutex, 1, waiters) })
	}
}

func BenchmarkLingering(b *testing.B) {
	benchmarkPasses(b, mutex.With(zklock.WithLinger(time.Hour)), 1, 1)
}

func TestHandOverBetweenOwnTicketsTakesOneRoundTrip(t *testing.T) {
	onFake(t, func(e *testbed.Env) {
		const roundTrip = 10 * time.Millisecond
		c, held := e.Client(), e.Lock(e.Client().Mutex(e.Path))
		first := e.Start(e.Ctx, c.Mutex(e.Path, zklock.WithOwner("first")))
		e.AwaitOwner(c, "first")
		second := e.Start(e.Ctx, c.Mutex(e.Path, zklock.WithOwner("second")))
		e.AwaitOwner(c, "second")
		e.NoError(held.Unlock())
		held = first.Granted()

		e.Link(c).SetLatency(roundTrip / 2)
		e.Within(roundTrip, func() {
			e.NoError(held.Unlock())
			second.Granted()
		})
	})
}
