package queue

import (
	"context"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/zklock/zklock/internal/memzk"
	"github.com/zklock/zklock/internal/session"
	"github.com/zklock/zklock/internal/wire"
	"github.com/zklock/zklock/internal/znode"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	dir    = "/line"
	window = 20 * time.Millisecond
)

var exclusive = &Spec{Marker: znode.Mutex, Rule: znode.Exclusion{}}

// withTwoQueues runs test in virtual time, on two clients of one server.
func withTwoQueues(t *testing.T, test func(t *testing.T, ours, theirs *Queue)) {
	synctest.Test(t, func(t *testing.T) {
		server := memzk.New()
		defer server.Close()
		open := func() *Queue {
			pool, err := session.Open(t.Context(), session.Config{
				Servers: []string{"fake:2181"}, Timeout: time.Minute, Notify: func(session.Event) {},
				ACL:  []wire.ACL{{Perms: 31, Scheme: "world", ID: "anyone"}},
				Dial: func(context.Context, string, string) (net.Conn, error) { return server.Dial(context.Background()) },
			})
			require.NoError(t, err)
			return New(pool, Config{FairnessWindow: window})
		}
		ours, theirs := open(), open()
		defer ours.Close()
		defer theirs.Close()
		test(t, ours, theirs)
	})
}

// join returns once the call has got as far as it can, and its ticket admits no other.
func join(t *testing.T, q *Queue, dir string, spec *Spec, stance Stance) *Call {
	c, err := q.Join(dir, spec, stance)
	require.NoError(t, err)
	synctest.Sleep(2 * window)
	return c
}

func requirePhases(t *testing.T, of *Call, want ...phase) {
	t.Helper()
	synctest.Wait()
	of.line.mu.Lock()
	defer of.line.mu.Unlock()
	var phases []phase
	for _, ticket := range of.line.tickets {
		phases = append(phases, ticket.phase)
	}
	require.Equal(t, want, phases)
}

func TestOnlyTheFirstWaitingTicketContends(t *testing.T) {
	withTwoQueues(t, func(t *testing.T, ours, theirs *Queue) {
		rival := join(t, theirs, dir, exclusive, Patient)
		first, second, third := join(t, ours, dir, exclusive, Patient), join(t, ours, dir, exclusive, Patient), join(t, ours, dir, exclusive, Patient)
		requirePhases(t, first, contending, queued, queued)
		GiveBack(first)
		requirePhases(t, first, contending, queued)
		require.NoError(t, Release(rival))
		requirePhases(t, first, holding, queued)
		require.NoError(t, Release(second))
		requirePhases(t, first, holding)
		require.Greater(t, third.Token(), second.Token())
		require.NoError(t, Release(third))
		requirePhases(t, first)
	})
}

func TestAnIdleTicketLingersUntilSomeoneWaits(t *testing.T) {
	withTwoQueues(t, func(t *testing.T, ours, theirs *Queue) {
		c := join(t, ours, dir, &Spec{Marker: znode.Mutex, Rule: znode.Exclusion{}, Linger: time.Hour}, Patient)
		require.NoError(t, Release(c))
		requirePhases(t, c, lingering)
		rival := join(t, theirs, dir, exclusive, Patient)
		requirePhases(t, c)
		requirePhases(t, rival, holding)
	})
}

func TestAYieldingCallHoldsOnlyWhileNobodyWaits(t *testing.T) {
	withTwoQueues(t, func(t *testing.T, ours, theirs *Queue) {
		for _, rivals := range []*Queue{ours, theirs} {
			c := join(t, ours, dir, exclusive, Yielding)
			requirePhases(t, c, holding)
			rival := join(t, rivals, dir, exclusive, Patient)
			requirePhases(t, rival, holding)
			c.Insist()
			require.NoError(t, Release(rival))
			require.NoError(t, c.Wait(t.Context(), Deadline{}, nil))
			require.Greater(t, c.Token(), rival.Token())
			require.NoError(t, Release(c))

			synctest.Sleep(contestMemory)
			c = join(t, ours, dir, exclusive, Yielding)
			c.Insist()
			rival = join(t, rivals, dir, exclusive, Impatient)
			require.ErrorIs(t, rival.Wait(t.Context(), Deadline{}, nil), ErrLocked)
			require.NoError(t, Release(c))
		}
	})
}

func TestTokensRiseAfterOutrankUpToTheLastPosition(t *testing.T) {
	withTwoQueues(t, func(t *testing.T, ours, theirs *Queue) {
		var calls []*Call
		for range 3 {
			c, err := ours.Join(dir, exclusive, Patient)
			require.NoError(t, err)
			calls = append(calls, c)
		}
		require.NoError(t, calls[0].Wait(t.Context(), Deadline{}, nil))
		token := join(t, theirs, "/another", exclusive, Patient).Token() + maxHolds - 2
		calls[0].Outrank(token)
		for i, c := range calls[1:] {
			require.NoError(t, Release(calls[i]))
			require.NoError(t, c.Wait(t.Context(), Deadline{}, nil))
			require.Greater(t, c.Token(), token)
			token = c.Token()
		}
		require.NotSame(t, calls[1].ticket, calls[2].ticket, "the first ticket had no position left")
	})
}

func TestAGateIsUsedOnlyWhileItsDirectoryExists(t *testing.T) {
	withTwoQueues(t, func(t *testing.T, ours, theirs *Queue) {
		spec := &Spec{Marker: znode.Lease, Limit: 9, Rule: znode.Permits{Limit: 9, Want: 1}, Sharing: ShareInJam, Gate: "/gate"}
		c := join(t, ours, dir, spec, Patient)
		requirePhases(t, c, holding)
		require.NotContains(t, ours.lines, spec.Gate)

		keeper := join(t, theirs, spec.Gate, exclusive, Patient)
		second, third := join(t, ours, dir, spec, Patient), join(t, ours, dir, spec, Patient)
		requirePhases(t, c, holding, drawn, drawn)
		require.True(t, second.AtGate() && third.AtGate())
		require.NoError(t, Release(keeper))
		requirePhases(t, c, holding, holding, holding)
	})
}
