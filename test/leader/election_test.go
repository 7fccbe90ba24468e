package leader

import (
	"path"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
	"github.com/zklock/zklock/internal/testbed/proxy"
)

func TestCandidatesLeadInOrderWithRisingTokens(t *testing.T) {
	onBoth(t, func(e *env) {
		follower := e.Client().Election(e.Path)
		_, err := follower.Leader(e.Ctx)
		e.ErrorIs(err, zklock.ErrNoLeader)
		e.False(e.Tree.Has(e.Root), "asking who leads made a node")

		names := []string{"a", "b", "c"}
		var candidates []*testbed.Waiter
		for _, name := range names {
			candidates = append(candidates, e.Enqueue(e.Client(), election, name))
		}
		var token int64
		for i, candidate := range candidates {
			held := candidate.Granted()
			e.Greater(held.Token(), token)
			token = held.Token()
			e.StillWaiting(candidates[i+1:]...)
			e.Busy(follower)

			leader, err := follower.Leader(e.Ctx)
			e.NoError(err)
			e.Equal(names[i], leader.Owner)
			e.True(leader.Holding)
			e.Equal([]string{leader.Node}, e.Tree.BySession(e.Path)[leader.SessionID])
			e.NoError(held.Unlock())
		}
		_, err = follower.Leader(e.Ctx)
		e.ErrorIs(err, zklock.ErrNoLeader)
	})
}

func TestEachCandidateHasALatchNodeOfItsOwn(t *testing.T) {
	onBoth(t, func(e *env) {
		const candidates = 5
		c := e.Client(zklock.WithFairnessWindow(time.Hour))
		held := e.Lock(e.Client().Election(e.Path))
		for range candidates {
			e.Start(e.Ctx, c.Election(e.Path))
		}
		testbed.Await(e.T, "a node for each candidate", func() bool { return len(contenders(e, c)) == 1+candidates })
		for _, node := range e.Tree.Ephemerals(e.Path) {
			e.Regexp(`^_c_[0-9a-f-]{36}-latch-\d{10}$`, path.Base(node))
		}
		e.NoError(held.Err())
	})
}

func TestLeaderWhoResignsLeavesNoNode(t *testing.T) {
	onBoth(t, func(e *env) {
		lock := e.Client().Election(e.Path, zklock.WithLinger(time.Hour))
		e.NoError(e.Lock(lock).Unlock())
		_, err := lock.Leader(e.Ctx)
		e.ErrorIs(err, zklock.ErrNoLeader)
	})
}

func TestLeaderNamesTheCauseOfAFailure(t *testing.T) {
	onFakeClock(t, func(e *env) {
		c := e.Client()
		_, err := c.Election("relative").Leader(e.Ctx)
		e.ErrorIs(err, zklock.ErrInvalidPath)

		e.Link(c).Cut()
		_, err = c.Election(e.Path).Leader(e.Ctx)
		e.ErrorIs(err, zklock.ErrUnavailable)
		e.NotErrorIs(err, zklock.ErrNoLeader)
	})
}

func TestCutOffLeaderIsToldBeforeItsSuccessorStarts(t *testing.T) {
	onBoth(t, func(e *env) {
		a := e.Client(shortSession)
		held := e.Lock(a.Election(e.Path))
		successor := e.Enqueue(e.Client(), election, "b")

		e.Link(a).Stall(proxy.BothWays)
		defer e.Link(a).Heal()
		next := successor.Granted()
		e.True(testbed.Closed(held.Context().Done()), "two leaders")
		testbed.RequireLost(e.T, held)
		e.Greater(next.Token(), held.Token())
	})
}

// The resignation and its notice take one round trip, and the successor's listing another. Curator's
// LeaderLatch needs both too.
func TestHandOverTakesTwoRoundTrips(t *testing.T) {
	onFakeClock(t, func(e *env) {
		const roundTrip = 10 * time.Millisecond
		a, b := e.Client(), e.Client()
		held := e.Lock(a.Election(e.Path))
		successor := e.Enqueue(b, election, "b")
		synctest.Sleep(time.Second)
		e.Link(a).SetLatency(roundTrip / 2)
		e.Link(b).SetLatency(roundTrip / 2)
		e.Within(2*roundTrip, func() {
			e.NoError(held.Unlock())
			successor.Granted()
		})
	})
}

func TestShutdownAsksOnlyLeadersToStepDown(t *testing.T) {
	onBoth(t, func(e *env) {
		c := e.Client()
		leader, worker := e.Lock(c.Election(e.Path)), e.Lock(c.Mutex(e.Root+"/job"))
		own := e.Enqueue(c, election, "own")
		successor := e.Enqueue(e.Client(), election, "successor")

		shutdown, _ := background(e, c.Shutdown)
		e.Within(0, func() { testbed.Receive(e.T, leader.Revoked(), "the revocation") })
		own.FailsWith(zklock.ErrClosed)
		e.StillWaiting(successor)
		e.NoError(leader.Unlock(), "stepping down is no loss")
		successor.Granted()

		e.False(testbed.Closed(worker.Revoked()))
		e.NoError(worker.Unlock())
		e.NoError(testbed.Receive(e.T, shutdown, "Shutdown"))
	})
}
