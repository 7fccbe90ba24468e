package main

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func newStore(t *testing.T, tasks int) (s store, path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "tasks.db")
	s, err := openStore(t.Context(), path, tasks)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, s.db.Close()) })
	return s, path
}

func TestDeposedSchedulerIsRefused(t *testing.T) {
	s, _ := newStore(t, 3)
	require.NoError(t, s.assign(t.Context(), 5, 2, "a"))
	require.NoError(t, s.finish(t.Context(), 1, 2))

	left, err := s.unfinished(t.Context(), 6)
	require.NoError(t, err)
	assert.Equal(t, []int{1, 3}, left)
	require.ErrorIs(t, s.assign(t.Context(), 5, 1, "a"), errStale)
}

func TestStaleWorkerIsRefused(t *testing.T) {
	s, _ := newStore(t, 1)
	_, err := s.begin(t.Context(), 6, 1)
	require.NoError(t, err)
	require.ErrorIs(t, s.pay(t.Context(), 5, 1, "paused"), errStale)
	require.ErrorIs(t, s.finish(t.Context(), 5, 1), errStale)
	require.ErrorContains(t, s.audit(t.Context()), "without effect: 1")
}

func TestAuditSeesARepeatedEffect(t *testing.T) {
	s, _ := newStore(t, 1)
	_, err := s.db.ExecContext(t.Context(), `INSERT INTO payments VALUES (1, 'a'), (1, 'b')`)
	require.NoError(t, err)
	require.ErrorContains(t, s.audit(t.Context()), "more than one: 1")
}
