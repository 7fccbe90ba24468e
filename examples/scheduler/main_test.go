package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock/examples/internal/demotest"
)

func TestMain(m *testing.M) { demotest.Main(m, main) }

func TestCluster(t *testing.T) {
	servers := demotest.Servers(t)

	t.Run("undisturbed", func(t *testing.T) {
		p := demotest.Start(t, "-servers", servers, "-tasks", "6", "-work", "10ms")
		require.Zero(t, p.Wait())
		assert.Contains(t, p.Output(), "ok: every task took effect exactly once (6 in all)")
	})

	t.Run("a worker and the scheduler are killed", func(t *testing.T) {
		tasks, path := newStore(t, 6)
		start := func(work string) *demotest.Process {
			return demotest.Start(t, "-servers", servers, "-child-db", path, "-session-timeout", "3s", "-work", work)
		}
		// The victims' tasks take an hour, so each dies in the middle of one, holding its lock.
		scheduler := start("1h")
		scheduler.Await(`is the scheduler`)
		schedulersTask := scheduler.Await(`started (task \d+)\n`)
		worker := start("1h")
		workersTask := worker.Await(`started (task \d+)\n`)
		survivor := start("10ms")
		survivor.Await(`finished task`)

		require.NoError(t, worker.Kill())
		survivor.Await("finished " + workersTask)

		require.NoError(t, scheduler.Kill())
		survivor.Await(`is the scheduler`)
		survivor.Await("finished " + schedulersTask)

		require.Zero(t, survivor.Wait())
		require.NoError(t, tasks.audit(t.Context()))
	})
}

func TestBadFlags(t *testing.T) {
	demotest.RefusesFlags(t, map[string]string{
		"-processes 0":        "-processes must be",
		"-tasks 0":            "-tasks must be",
		"-work -1s":           "-work must not",
		"-session-timeout 0s": "-session-timeout must be",
	})
}
