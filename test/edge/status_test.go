package edge

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
	"github.com/zklock/zklock/internal/testbed/proxy"
	"github.com/zklock/zklock/internal/wire"
	"github.com/zklock/zklock/zklocktest"
)

// The codes of ZooKeeper's KeeperException.Code, as numbers, so that a slip in package wire shows.
var (
	// passingCodes say nothing about the request, which must be repeated.
	passingCodes = []wire.Status{-4, -7, -118, -122, -127}
	// sessionCodes may end the session, and other holds with it.
	sessionCodes = []wire.Status{-12, -112, -115, -120, -124}
	otherCodes   = []wire.Status{
		-1, -2, -3, -5, -6, -8, -13, -14,
		-100, -101, -102, -103, -108, -110, -111, -113, -114, -119, -121, -123, -125,
	}
)

// futureCode is in no release's list.
const futureCode wire.Status = -199

// A spell refuses some of a client's operations, from the first one on and for a while.
type spell struct {
	*testbed.Env
	client    *zklock.Client
	status    wire.Status
	inResults bool // and not in the header

	begun, over chan struct{}
	refusals    atomic.Int64
}

func (s *spell) cast(match matcher) {
	const length = 300 * time.Millisecond
	match = match.at(s.Path)
	begin := sync.OnceFunc(func() {
		close(s.begun)
		time.AfterFunc(length, func() { close(s.over) })
	})
	s.Link(s.client).Intercept(func(m *proxy.Message) {
		if s.inResults && m.Request != nil {
			moveStatusToResults(m, match)
		}
		if !match.in(m) || testbed.Closed(s.over) {
			return
		}
		begin()
		s.refusals.Add(1)
		for _, op := range m.Ops {
			if s.status == wire.NoNode && match(op) && deletes(op) {
				_ = s.Tree.Delete(op.Path, -1) // A server that says so is not lying.
			}
		}
		m.Refuse(s.status)
	})
}

// judge requires that the request was repeated, or that err puts the status in words.
func (s *spell) judge(err error) {
	s.T.Helper()
	if slices.Contains(passingCodes, s.status) {
		s.NoError(err, "the request was not repeated")
	} else if err != nil && s.status != futureCode {
		s.NotRegexp(`(?i)unknown (error|status|code)|zk: `, err.Error())
		s.NotErrorIs(err, context.DeadlineExceeded)
	}
}

var refusedSteps = map[string]func(*spell){
	"create": func(s *spell) {
		s.cast(createsNode)
		s.judge(testbed.Pass(testbed.Context(s.T, testbed.Patience), s.client.Mutex(s.Path)))
	},
	"listing": func(s *spell) {
		s.cast(lists)
		s.judge(testbed.Pass(testbed.Context(s.T, testbed.Patience), s.client.Mutex(s.Path)))
	},
	"delete": func(s *spell) {
		hold := s.Lock(s.client.Mutex(s.Path))
		s.cast(deletes)
		s.judge(hold.Unlock())
	},
	"waiter's watch": func(s *spell) {
		ahead := s.Tree.Make(s.Path+"/lock-", "", zk.FlagEphemeralSequential)
		s.cast(watches)
		waiter := s.Start(s.Ctx, s.client.Mutex(s.Path))
		testbed.Receive(s.T, s.begun, "the watch")
		testbed.Receive(s.T, s.over, "the refusals to end")
		s.False(testbed.Closed(waiter.Done) && waiter.Err == nil, "entered beside the holder")
		s.Tree.Remove(ahead)
		if s.judge(waiter.Result()); waiter.Err == nil {
			s.judge(waiter.Hold.Unlock())
		}
	},
	"holder's watch": func(s *spell) {
		s.cast(watches)
		hold := s.Lock(s.client.Mutex(s.Path))
		testbed.Receive(s.T, s.begun, "the watch")
		testbed.Receive(s.T, s.over, "the refusals to end")
		for _, node := range s.Tree.Ephemerals(s.Path) {
			_, _ = s.Tree.Set(node, []byte("__REVOKE__"), -1) // It is gone if the session has ended.
		}
		testbed.Await(s.T, "the holder to hear of its revocation, or of a loss", func() bool {
			return testbed.Closed(hold.Revoked()) || hold.Err() != nil
		})
		s.judge(hold.Unlock())
	},
}

func TestEveryStatusIsRepeatedOrPutInWords(t *testing.T) {
	t.Parallel()
	for name, step := range refusedSteps {
		for _, status := range slices.Concat(passingCodes, sessionCodes, otherCodes, []wire.Status{futureCode}) {
			for place, inResults := range map[string]bool{"header": false, "results": true} {
				t.Run(fmt.Sprintf("%s/%d in the %s", name, int(status), place), func(t *testing.T) {
					onReal(t, func(e *testbed.Env) {
						s := &spell{Env: e, status: status, inResults: inResults, begun: make(chan struct{}), over: make(chan struct{})}
						s.client = e.Client(zklock.WithSessionTimeout(10 * time.Second))
						s.survive(step)
					})
				})
			}
		}
	}
}

// survive requires that the refusals harm no other hold, and leave the lock free and the client working.
func (s *spell) survive(step func(*spell)) {
	s.Tree.Make(s.Path, "", zk.FlagPersistent)
	unrelated := s.Lock(s.client.Mutex(s.Root + "/unrelated"))
	step(s)
	testbed.Receive(s.T, s.over, "the refusals to end")
	if s.status != wire.NoNode && s.status != wire.NodeExists { // these say that the tree has changed, so look at once
		s.Less(s.refusals.Load(), int64(40), "the request was repeated without a pause")
	}
	if err := unrelated.Unlock(); !slices.Contains(sessionCodes, s.status) {
		s.NoError(err, "an unrelated hold")
	}
	s.AwaitNoTickets()
	s.NoError(s.Lock(s.client.Mutex(s.Path)).Unlock())
}

func TestLocksWorkOnAServerThatShedsLoad(t *testing.T) {
	t.Parallel()
	const clients, callers, enough = 6, 48, 100
	server := zklocktest.Start(t, withoutFsync, withProperties("-Dzookeeper.throttled_op_wait_time=1",
		"-Dzookeeper.request_throttle_max_requests=1", "-Dzookeeper.request_throttle_stall_time=3"))
	var fleet []*zklock.Client
	for range clients {
		fleet = append(fleet, testbed.Real(server.Servers()).Connect(t))
	}
	rooms := make([]testbed.Room, len(testbed.LockTypes))
	for i := range rooms {
		rooms[i].T = t
	}
	testbed.Await(t, "the server to refuse requests", func() bool {
		ctx := testbed.Context(t, testbed.Patience)
		testbed.Together(t, callers, func(i int) error {
			n := i % len(rooms)
			l := testbed.LockTypes[n]
			return zklock.Do(ctx, l.New(fleet[i*clients/callers], "/"+l.Name), rooms[n].Visit(l.Mode, testbed.AMoment))
		})
		refused, err := server.Metric(0, "zk_throttled_ops")
		require.NoError(t, err)
		return refused >= enough
	})
	testbed.Await(t, "every lock to be free", func() bool {
		nodes, err := server.Metric(0, "zk_ephemerals_count")
		require.NoError(t, err)
		return nodes == 0
	})
}

func TestLocalSessionsAreAnErrorThatNamesTheSetting(t *testing.T) {
	t.Parallel()
	ensemble := zklocktest.Start(t, zklocktest.WithServers(2), withoutFsync, zklocktest.WithConfig("localSessionsEnabled", "true"))
	for i := range ensemble.Size() { // the leader and its follower answer differently
		link, server := testbed.Real(ensemble.Addr(i)).Proxy(t)
		ctx := testbed.Context(t, 30*time.Second)
		const setting = "localSessionsUpgradingEnabled"
		client, err := zklock.Connect(ctx, server.Address, zklock.WithDialer(server.Dial))
		if err != nil {
			require.ErrorContains(t, err, setting)
			continue
		}
		t.Cleanup(func() { _ = client.Close() })

		began := time.Now()
		for time.Since(began) < time.Second { // as a service under load would
			for _, l := range testbed.LockTypes {
				_, tried := l.New(client, "/lock").TryLock(ctx)
				require.ErrorContains(t, tried, setting)
				err := testbed.Pass(ctx, l.New(client, "/lock"))
				require.ErrorContains(t, err, setting)
				require.NotErrorIs(t, err, context.DeadlineExceeded, "it said so only at the deadline")
			}
		}
		require.Less(t, float64(link.Counts().Connections), 10+10*time.Since(began).Seconds(), "sessions")
		require.ErrorContains(t, client.Ping(ctx), setting)
	}
}
