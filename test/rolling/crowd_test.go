package rolling

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
	"github.com/zklock/zklock/test/rolling/agent"
	"github.com/zklock/zklock/zklocktest"
)

// A room is what a lock guards.
type room struct {
	limit int

	mu     sync.Mutex
	inside int
	token  int64
}

func (r *room) enter(permits int, token int64) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.inside += permits; r.inside > r.limit {
		return fmt.Errorf("%d permits of %d are in use", r.inside, r.limit)
	}
	if r.limit == 1 && token <= r.token {
		return fmt.Errorf("token %d came after %d", token, r.token)
	}
	r.token = token
	return nil
}

func (r *room) leave(permits int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.inside -= permits
}

// visit passes through the room under the service's lock. It stays for a round trip
// to the servers, so that a holder who should not be there would be met.
func (s service) visit(r *room, request agent.Request) error {
	var grant agent.Grant
	if err := s.rpc.Call("Agent.Lock", request, &grant); err != nil || grant.Hold == 0 {
		return errors.Join(fmt.Errorf("%s was refused: %+v", s.name, grant), err)
	}
	err := errors.Join(r.enter(1, grant.Token), s.rpc.Call("Agent.Contenders", "/nothing", new([]agent.Contender)))
	r.leave(1)
	return errors.Join(err, s.rpc.Call("Agent.Unlock", grant.Hold, new(bool)))
}

// crowd repeats visit on n goroutines, until the first failure or until it is stopped.
func crowd(t *testing.T, n int, visit func(i int) error) (visits *atomic.Int64, stop func()) {
	visits = new(atomic.Int64)
	var stopped atomic.Bool
	var running sync.WaitGroup
	for i := range n {
		running.Go(func() {
			for !stopped.Load() && !t.Failed() && assert.NoError(t, visit(i)) {
				visits.Add(1)
			}
		})
	}
	stop = func() {
		stopped.Store(true)
		running.Wait()
	}
	return visits, stop
}

// sale starts a visit every millisecond, however many are waiting, until it is stopped.
// Each gives up after a second.
func sale(t *testing.T, visit func(ctx context.Context, i int) error) (visits *atomic.Int64, stop func()) {
	visits = new(atomic.Int64)
	var buyers sync.WaitGroup
	var next int
	arrivals := time.Tick(time.Millisecond)
	_, stopArrivals := crowd(t, 1, func(int) error {
		<-arrivals
		next++
		i := next
		buyers.Go(func() {
			ctx, cancel := context.WithTimeout(context.Background(), time.Second)
			defer cancel()
			if err := visit(ctx, i); !errors.Is(err, context.DeadlineExceeded) && assert.NoError(t, err) {
				visits.Add(1)
			}
		})
		return nil
	})
	return visits, func() {
		stopArrivals()
		buyers.Wait()
	}
}

func TestTheReleaseGetsItsTurnsInAJammedLine(t *testing.T) {
	for kind, newLocker := range map[agent.Type]testbed.NewLocker{
		agent.Mutex: testbed.Mutex.New, agent.Writer: testbed.Writer.New, agent.Semaphore: testbed.SemaphoreOf(2),
		agent.All: func(c *zklock.Client, path string, opts ...zklock.LockOption) zklock.Locker {
			return c.All([]string{path, testbed.NewPath()}, opts...) // the item, and the buyer's own key
		},
	} {
		t.Run(string(kind), func(t *testing.T) {
			released := startReleased(t)
			request, r := released.request(kind, testbed.NewPath()), &room{limit: 1}
			if kind == agent.Semaphore {
				request.Limit, r.limit = 2, 2
			}
			link, err := ensemble.NewLink()
			require.NoError(t, err)
			var tickets atomic.Int64
			link.Observe(func(sent zklocktest.Request) {
				for _, op := range sent.Ops {
					if op.Kind == zklocktest.OpCreate && strings.HasPrefix(op.Path, request.Path+"/") {
						tickets.Add(1)
					}
				}
			})
			far, err := zklocktest.NewDelay(link.Servers(), 10*time.Millisecond) // so that hand-overs cannot keep up
			require.NoError(t, err)
			t.Cleanup(func() { far.Close() })
			client := testbed.Real(far.Addr()).Connect(t)

			// Calls with different owners share a ticket only in a jam.
			current, stop := sale(t, func(ctx context.Context, i int) error {
				lock := newLocker(client, request.Path, zklock.WithOwner(fmt.Sprint("buyer-", i)))
				return zklock.Do(ctx, lock, func(_ context.Context, token int64) error {
					defer r.leave(1)
					return r.enter(1, token)
				})
			})
			defer stop()
			old, stopOld := crowd(t, 3, func(int) error { return released.visit(r, request) })
			defer stopOld()
			testbed.Await(t, "a jam", func() bool {
				if current.Load() < 100 {
					return t.Failed()
				}
				return current.Swap(0) > 4*tickets.Swap(0)
			})
			before := old.Load()
			testbed.Await(t, "the release's turns", func() bool { return t.Failed() || old.Load() > before+30 })
		})
	}
}

func TestWeightedHoldsAndTheReleaseStayWithinTheLimit(t *testing.T) {
	released, client, path, r := startReleased(t), connect(t), testbed.NewPath(), &room{limit: 4}
	current, stop := crowd(t, 4, func(i int) error {
		permits := i + 1
		return zklock.Do(context.Background(), client.Semaphore(path, r.limit, zklock.WithPermits(permits)), func(ctx context.Context, token int64) error {
			defer r.leave(permits)
			return errors.Join(r.enter(permits, token), client.Ping(ctx))
		})
	})
	defer stop()
	old, stopOld := crowd(t, 4, func(int) error { return released.visit(r, permitOf(r.limit, path)) })
	defer stopOld()
	testbed.Await(t, "turns for both", func() bool { return t.Failed() || min(current.Load(), old.Load()) > 100 })
}
