package main

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/zklockfake"
)

func patientContext(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

// awaitHolder returns once owner holds the lock at path.
func awaitHolder(t *testing.T, client *zklock.Client, path, owner string) {
	t.Helper()
	for line, err := range client.Watch(patientContext(t), path) {
		require.NoError(t, err, "%s never held %s", owner, path)
		if len(line) > 0 && line[0].Owner == owner {
			return
		}
	}
}

func TestTaskPaidButNotFinishedIsNotPaidAgain(t *testing.T) {
	s, _ := newStore(t, 1)
	require.NoError(t, s.pay(t.Context(), 1, 1, "crashed"))

	require.NoError(t, node{name: "successor", locks: zklockfake.New(t).Client(), store: s}.run(patientContext(t)))

	var done bool
	require.NoError(t, s.db.QueryRowContext(t.Context(), `SELECT done FROM tasks`).Scan(&done))
	assert.True(t, done)
	require.NoError(t, s.audit(t.Context()))
}

func TestCutOffSchedulerIsReplacedAndComesBack(t *testing.T) {
	s, _ := newStore(t, 3)
	fake := zklockfake.New(t)
	slow, quick := fake.Client(zklock.WithSessionTimeout(2*time.Second)), fake.Client()
	var first errgroup.Group
	first.Go(func() error {
		return node{name: "slow", locks: slow, store: s, taskTime: time.Hour}.run(patientContext(t))
	})
	awaitHolder(t, quick, taskPath(1), "slow")

	fake.SetClientReachable(slow, false)
	require.NoError(t, node{name: "quick", locks: quick, store: s}.run(patientContext(t)))
	require.NoError(t, s.audit(t.Context()))

	fake.SetClientReachable(slow, true)
	require.NoError(t, first.Wait(), "it leads again, and finds nothing to do")
}
