package main

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock/examples/internal/sqlite"
	"github.com/zklock/zklock/zklockfake"
)

func newStore(t *testing.T, tasks int) (s store, path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "tasks.db")
	db, err := sqlite.Open(t.Context(), path, schema)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	s = store{db}
	require.NoError(t, s.add(t.Context(), tasks))
	return s, path
}

func TestAssign(t *testing.T) {
	s, _ := newStore(t, 4)
	assign := func(token int64, alive ...string) []assignment {
		assigned, err := s.assign(t.Context(), token, alive)
		require.NoError(t, err)
		return assigned
	}
	assert.Equal(t, []assignment{{1, "a"}, {2, "b"}}, assign(5, "a", "b"))
	assert.Empty(t, assign(5, "a", "b"), "both are busy")
	assert.Equal(t, []assignment{{1, "c"}}, assign(6, "b", "c"), "c inherits from a")

	_, err := s.assign(t.Context(), 5, []string{"d"})
	require.ErrorIs(t, err, errStale, "a deposed scheduler is refused")
}

func TestStaleWorkerIsRefused(t *testing.T) {
	s, _ := newStore(t, 1)
	_, err := s.begin(t.Context(), 6, 1)
	require.NoError(t, err)
	require.ErrorIs(t, s.pay(t.Context(), 5, 1, "paused"), errStale)
	require.ErrorIs(t, s.finish(t.Context(), 5, 1), errStale)
	require.ErrorContains(t, s.audit(t.Context()), "without effect: 1")
}

func TestTaskPaidButNotFinishedIsNotPaidAgain(t *testing.T) {
	s, _ := newStore(t, 1)
	require.NoError(t, s.pay(t.Context(), 1, 1, "crashed"))

	node{name: "successor", locks: zklockfake.New(t).Client(), store: s}.run(t.Context())

	left, err := s.unfinished(t.Context())
	require.NoError(t, err)
	assert.Zero(t, left)
	require.NoError(t, s.audit(t.Context()))
}

func TestAuditSeesARepeatedEffect(t *testing.T) {
	s, _ := newStore(t, 1)
	_, err := s.db.ExecContext(t.Context(), `INSERT INTO payments VALUES (1, 'a'), (1, 'b')`)
	require.NoError(t, err)
	require.ErrorContains(t, s.audit(t.Context()), "more than one: 1")
}
