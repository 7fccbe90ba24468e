package leader

import (
	"context"
	"iter"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-zookeeper/zk"
	"go.uber.org/goleak"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/memzk"
	"github.com/zklock/zklock/internal/testbed"
	"github.com/zklock/zklock/internal/testbed/proxy"
	"github.com/zklock/zklock/internal/wire"
)

// busyPause is the longest that Watch rests between readings of a line that keeps changing.
const busyPause = 500 * time.Millisecond

// A watcher is a loop over Watch that the test steps through.
type watcher struct {
	e    *env
	pull func() ([]zklock.Contender, error, bool)
	stop func()
}

func watch(e *env, c *zklock.Client) watcher {
	pull, stop := iter.Pull2(c.Watch(e.Ctx, e.Path))
	e.T.Cleanup(stop)
	return watcher{e, pull, stop}
}

func (w watcher) next() []zklock.Contender {
	w.e.T.Helper()
	line, err, ok := w.pull()
	w.e.NoError(err)
	w.e.True(ok, "the loop has ended")
	return line
}

// sees steps on until the line is as described.
func (w watcher) sees(want ...string) (line []zklock.Contender) {
	w.e.T.Helper()
	w.e.Within(busyPause, func() { line = w.seesInTheEnd(want...) })
	return line
}

func (w watcher) seesInTheEnd(want ...string) []zklock.Contender {
	w.e.T.Helper()
	var seen [][]string
	for {
		line, err, ok := w.pull()
		w.e.True(ok && err == nil, "want %q, saw %q and then %v", want, seen, err)
		if seen = append(seen, testbed.Describe(line)); slices.Equal(seen[len(seen)-1], want) {
			return line
		}
	}
}

func TestWatchFollowsALock(t *testing.T) {
	onEachLockType(t, func(e *env, lockType testbed.LockType) {
		c := e.Client()
		w := watch(e, c)
		e.Empty(w.next())
		e.False(e.Tree.Has(e.Root), "watching made a node")

		held := e.Lock(lockType.New(e.Client(), e.Path, zklock.WithOwner("a")))
		w.sees("a holds")
		b, quitter := e.Enqueue(e.Client(), lockType.Rival, "b"), e.Enqueue(e.Client(), lockType.Rival, "c")
		w.sees("a holds", "b waits", "c waits")
		e.GiveUp(quitter)
		e.Equal(w.sees("a holds", "b waits"), contenders(e, c))

		e.NoError(c.Revoke(e.Ctx, e.Path))
		w.sees("a holds, revoked", "b waits")
		e.NoError(held.Unlock())
		w.sees("b holds")
		e.NoError(c.Revoke(e.Ctx, e.Path))
		w.sees("b holds, revoked")
		b.Pass()
		w.sees()
	})
}

func TestWatchFollowsPeersNodes(t *testing.T) {
	const id = "_c_0b9cbd54-5f0e-4b5e-9d0c-1d1f0e6b7a11-"
	t.Parallel()
	for name, mode := range map[string]zklock.Mode{
		id + "lock-": zklock.ModeExclusive, id + "latch-": zklock.ModeExclusive,
		id + "__WRIT__": zklock.ModeExclusive, id + "__READ__": zklock.ModeShared,
		"leases/" + id + "lease-": zklock.ModePermit,
		"0b9cbd545f0e__lock__":    zklock.ModeExclusive, "0b9cbd545f0e__rlock__": zklock.ModeShared,
	} {
		t.Run(strings.ReplaceAll(name, id, ""), func(t *testing.T) {
			onBoth(t, func(e *env) {
				w := watch(e, e.Client())
				e.Empty(w.next())
				node := e.Tree.Make(e.Path+"/"+name, "peer", zk.FlagEphemeralSequential)
				peer := w.sees("peer holds")[0]
				e.Equal(node, peer.Node)
				e.Equal(mode, peer.Mode)
				e.Equal(e.Tree.SessionID(), peer.SessionID)
				e.Zero(peer.Limit)
				e.Tree.Remove(node)
				w.sees()
			})
		})
	}
}

func TestWatchOutlivesTheLocksDirectory(t *testing.T) {
	onBoth(t, func(e *env) {
		w := watch(e, e.Client())
		// Each new directory counts from 0, so only the owner tells these nodes apart.
		for _, owner := range []string{"a", "b", "c"} {
			node := e.Tree.Make(e.Path+"/lock-", owner, zk.FlagEphemeralSequential)
			w.sees(owner + " holds")
			e.Tree.Remove(node)
			w.sees()
			e.Tree.Remove(e.Path)
			e.Tree.Remove(e.Root)
		}
	})
}

func TestWatchBelowAChroot(t *testing.T) {
	onBoth(t, func(e *env) {
		jailed := e.Server
		jailed.Address += e.Root
		e.Lock(e.Client().Mutex(e.Path))
		for line, err := range jailed.Connect(e.T).Watch(e.Ctx, "/lock") {
			e.NoError(err)
			e.Len(line, 1)
			e.Contains(e.Tree.Ephemerals(e.Path), e.Root+line[0].Node)
			return
		}
		e.FailNow("the loop did not run")
	})
}

func TestWatchCatchesUpAfterAFault(t *testing.T) {
	for name, fault := range map[string]func(*env, *zklock.Client){
		"a cut":  func(e *env, c *zklock.Client) { e.Link(c).Cut() },
		"expiry": func(e *env, c *zklock.Client) { e.Link(c).Cut(); e.Expire(c) },
		"a long outage": func(e *env, c *zklock.Client) {
			e.Lock(c.Mutex(e.Root + "/canary"))
			e.Link(c).Stall(proxy.BothWays)
			e.AwaitNone(e.Tree.Ephemerals, e.Root+"/canary")
		},
	} {
		t.Run(name, func(t *testing.T) {
			onBoth(t, func(e *env) {
				c, other := e.Client(shortSession), e.Client()
				held := e.Lock(other.Election(e.Path, zklock.WithOwner("a")))
				b := e.Enqueue(other, election, "b")
				w := watch(e, c)
				w.sees("a holds", "b waits")

				fault(e, c)
				e.NoError(held.Unlock())
				b.Granted()
				e.Link(c).Heal()
				w.seesInTheEnd("b holds")

				e.NoError(other.Revoke(e.Ctx, e.Path))
				w.sees("b holds, revoked")
				b.Pass()
				w.sees()
			})
		})
	}
}

func TestWatchSeesARevocationMadeDuringAnOutage(t *testing.T) {
	onBoth(t, func(e *env) {
		c, other := e.Client(), e.Client()
		e.Lock(other.Election(e.Path, zklock.WithOwner("a")))
		w := watch(e, c)
		w.sees("a holds")
		e.Link(c).Cut()
		e.NoError(other.Revoke(e.Ctx, e.Path))
		e.AwaitLine(other, "a holds, revoked")
		e.Link(c).Heal()
		w.seesInTheEnd("a holds, revoked")
	})
}

func TestWatchThatBeginsInAnOutageWaitsItOut(t *testing.T) {
	onFakeClock(t, func(e *env) {
		c := e.Client()
		e.Lock(e.Client().Mutex(e.Path, zklock.WithOwner("a")))
		e.Link(c).Cut()
		time.AfterFunc(3*c.SessionTimeout(), e.Link(c).Heal)
		e.Equal([]string{"a holds"}, testbed.Describe(watch(e, c).next()))
	})
}

func TestWatchIsSilentWhileNothingChanges(t *testing.T) {
	onFakeClock(t, func(e *env) {
		c := e.Client()
		e.Lock(e.Client().Mutex(e.Path))
		var yields atomic.Int64
		background(e, func(ctx context.Context) error {
			for _, err := range c.Watch(ctx, e.Path) {
				if err != nil {
					return err
				}
				yields.Add(1)
			}
			return nil
		})
		synctest.Wait()
		before := e.Requests(c)
		synctest.Sleep(time.Minute)
		e.Equal(before, e.Requests(c), "Watch polls")

		e.Tree.Make(e.Path+"/notes", "no contender", zk.FlagPersistent)
		e.Link(c).Drop()
		synctest.Sleep(time.Minute)
		e.EqualValues(1, yields.Load())
	})
}

func TestWatchIsPromptWithAQuietLockAndSparesABusyOne(t *testing.T) {
	onFakeClock(t, func(e *env) {
		c, lock := e.Client(), e.Client().Mutex(e.Path, zklock.WithOwner("a"))
		w := watch(e, c)
		w.sees()
		before := e.Requests(c)
		for range 1000 {
			held := e.Lock(lock)
			time.Sleep(5 * time.Millisecond)
			e.NoError(held.Unlock())
		}
		e.Less(e.Requests(c)-before, 50, "requests for 2,000 changes in 5 s")

		synctest.Sleep(10 * time.Second)
		e.Lock(lock)
		e.Within(0, func() { w.sees("a holds") })
	})
}

func TestSlowReaderGetsTheNewestAndDelaysNobody(t *testing.T) {
	onFakeClock(t, func(e *env) {
		c := e.Client()
		slow, quick := watch(e, c), watch(e, c)
		e.Empty(slow.next())
		for i := range 50 {
			held := e.Lock(c.Mutex(e.Path, zklock.WithOwner(strconv.Itoa(i))))
			quick.sees(strconv.Itoa(i) + " holds")
			e.NoError(held.Unlock())
		}
		e.Lock(c.Mutex(e.Path, zklock.WithOwner("last")))
		synctest.Sleep(busyPause)
		e.Equal([]string{"last holds"}, testbed.Describe(slow.next()))
	})
}

func TestReaderMayChangeWhatItGets(t *testing.T) {
	onBoth(t, func(e *env) {
		c := e.Client()
		e.Lock(c.Mutex(e.Path, zklock.WithOwner("a")))
		first := watch(e, c)
		first.next()[0].Owner = "scribbled"
		e.Equal("a", watch(e, c).next()[0].Owner)
		e.Enqueue(c, testbed.Mutex.New, "b")
		first.sees("a holds", "b waits")
	})
}

func TestWatchReadsEachNodesDataOnce(t *testing.T) {
	onBoth(t, func(e *env) {
		c, other := e.Client(), e.Client()
		var mu sync.Mutex
		reads := map[string]int{}
		e.Link(c).Intercept(func(m *proxy.Message) {
			mu.Lock()
			defer mu.Unlock()
			for _, op := range m.Ops {
				if m.IsRequest() && op.Code == wire.OpGetData && strings.HasPrefix(op.Path, e.Path+"/_c_") {
					reads[op.Path]++
				}
			}
		})
		w := watch(e, c)
		const candidates = 10
		var line []*testbed.Waiter
		awaitLength := func() {
			for len(w.next()) != len(line) {
				e.NoError(e.Ctx.Err())
			}
		}
		for i := range candidates {
			line = append(line, e.Enqueue(other, election, strconv.Itoa(i)))
			awaitLength()
		}
		for len(line) > 0 {
			line[0].Pass()
			line = line[1:]
			awaitLength()
		}

		mu.Lock()
		defer mu.Unlock()
		e.Len(reads, candidates)
		for node, count := range reads {
			e.Equal(1, count, node)
		}
	})
}

func TestAThousandWatchersCostWhatOneDoes(t *testing.T) {
	const terms = 10
	cost := func(watchers int) (watching, locking int) {
		onFakeClock(t, func(e *env) {
			c, candidate := e.Client(), e.Client()
			var leaders atomic.Int64
			for range watchers {
				background(e, func(ctx context.Context) error {
					for line, err := range c.Watch(ctx, e.Path) {
						if err != nil {
							return err
						}
						leaders.Add(int64(len(line)))
					}
					return nil
				})
			}
			synctest.Wait()
			watching, locking = -e.Requests(c), -e.Requests(candidate)
			for range terms {
				held := e.Lock(candidate.Election(e.Path))
				synctest.Sleep(time.Second)
				e.NoError(held.Unlock())
				synctest.Sleep(time.Second)
			}
			e.EqualValues(terms*watchers, leaders.Load())
			watching, locking = watching+e.Requests(c), locking+e.Requests(candidate)
		})
		return watching, locking
	}
	oneWatching, oneLocking := cost(1)
	watching, locking := cost(1000)
	// Which reads share a request depends on scheduling, so the counts differ a little.
	if watching > 2*oneWatching || locking > 2*oneLocking {
		t.Errorf("requests to watch and to lock: %d and %d with one watcher, %d and %d with 1,000", oneWatching, oneLocking, watching, locking)
	}
}

// The test is not parallel, since it looks at every goroutine.
func TestWatchLeavesNoGoroutineAndNoWatch(t *testing.T) {
	for name, end := range map[string]func(*env, *zklock.Client){
		"break": func(e *env, c *zklock.Client) {
			w := watch(e, c)
			w.next()
			w.stop()
		},
		"context": func(e *env, c *zklock.Client) {
			for _, err := range c.Watch(testbed.Context(e.T, time.Second), e.Path) {
				if err != nil {
					e.ErrorIs(err, context.DeadlineExceeded)
				}
			}
		},
		"panic": func(e *env, c *zklock.Client) {
			e.Panics(func() {
				for _, err := range c.Watch(e.Ctx, e.Path) {
					e.NoError(err)
					panic("bug")
				}
			})
		},
		"no loop": func(e *env, c *zklock.Client) { _ = c.Watch(e.Ctx, e.Path) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server := memzk.New()
				t.Cleanup(server.Close)
				dial := func(context.Context, string, string) (net.Conn, error) { return server.Dial(context.Background()) }
				testbed.InMemory(dial).Play(t, true, func(e *env) {
					c := e.Client()
					requireNoTrace := func() {
						synctest.Sleep(time.Second)
						running, watches := goleak.IgnoreCurrent(), server.Watches()
						for range 20 {
							end(e, c)
						}
						synctest.Wait()
						e.NoError(goleak.Find(running))
						e.Equal(watches, server.Watches())
					}
					requireNoTrace()
					e.Lock(e.Client().Semaphore(e.Path, 1))
					requireNoTrace()
				})
			})
		})
	}
}

func TestEndOfAWatchSparesItsClientsLocks(t *testing.T) {
	onBoth(t, func(e *env) {
		c := e.Client()
		held := e.Lock(c.Election(e.Path, zklock.WithOwner("a")))
		next := e.Enqueue(c, election, "b")
		w := watch(e, c)
		w.sees("a holds", "b waits")
		w.stop()
		e.StillWaiting(next)

		e.NoError(e.Client().Break(e.Ctx, e.Path))
		testbed.RequireLost(e.T, held)
		next.Granted()
	})
}

func TestWatchEndsWithAnErrorThatSaysWhy(t *testing.T) {
	onBoth(t, func(e *env) {
		lastError := func(lines iter.Seq2[[]zklock.Contender, error], each func()) (last error) {
			for _, err := range lines {
				e.NoError(last, "the loop went on after an error")
				last = err
				each()
			}
			return last
		}
		c := e.Client()
		e.ErrorIs(lastError(c.Watch(e.Ctx, "relative"), func() {}), zklock.ErrInvalidPath)

		ctx, cancel := context.WithCancel(e.Ctx)
		e.ErrorIs(lastError(c.Watch(ctx, e.Path), cancel), context.Canceled)

		e.ErrorIs(lastError(c.Watch(e.Ctx, e.Path), func() { e.NoError(c.Shutdown(e.Ctx)) }), zklock.ErrClosed)
		e.ErrorIs(lastError(c.Watch(e.Ctx, e.Path), func() {}), zklock.ErrClosed)
	})
}

func TestWatchReportsADirectoryThatItMayNotRead(t *testing.T) {
	onRealServer(t, func(e *env) {
		e.Lock(e.Client(zklock.WithDigestAuth("shop", "secret")).Mutex(e.Root + "-closed"))
		for _, err := range e.Client().Watch(e.Ctx, e.Root+"-closed") {
			e.ErrorIs(err, zklock.ErrPermission)
			return
		}
		e.FailNow("the loop did not run")
	})
}
