package fault

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
	"github.com/zklock/zklock/zklocktest"
)

// sharedServers start when a test first needs them, and stop after the last.
type sharedServers struct {
	option   zklocktest.Option
	once     sync.Once
	ensemble *zklocktest.Ensemble
	err      error
}

var (
	oneServer    = sharedServers{option: zklocktest.WithWornCounter(wornDirs()...)}
	threeServers = sharedServers{option: zklocktest.WithServers(3)}
	ensembleTurn sync.Mutex
)

func (s *sharedServers) get(t *testing.T) *zklocktest.Ensemble {
	t.Helper()
	if testing.Short() {
		t.Skip("needs a ZooKeeper server, which -short rules out")
	}
	s.once.Do(func() {
		s.ensemble, s.err = zklocktest.Launch(context.Background(), s.option,
			// No test crashes the machine, and a busy disk would be a fault of its own.
			zklocktest.WithConfig("forceSync", "no"),
			zklocktest.WithConfig("clientPortListenBacklog", "1024"))
	})
	require.NoError(t, s.err)
	return s.ensemble
}

func (s *sharedServers) close() error {
	if s.ensemble == nil {
		return nil
	}
	return s.ensemble.Close()
}

// An ensemble is the three servers, in one test's sole use.
type ensemble struct {
	*zklocktest.Ensemble
	leader    int
	followers [2]int
}

// takeEnsemble waits for its turn, and until a write succeeds through each server.
func takeEnsemble(t *testing.T) ensemble {
	t.Helper()
	e := ensemble{Ensemble: threeServers.get(t)}
	ensembleTurn.Lock()
	t.Cleanup(ensembleTurn.Unlock)
	t.Cleanup(e.Heal)
	e.requireServing(t)
	var err error
	e.leader, err = e.Leader()
	require.NoError(t, err)
	e.followers = [2]int{(e.leader + 1) % 3, (e.leader + 2) % 3}
	return e
}

func (e ensemble) requireServing(t *testing.T) {
	t.Helper()
	for i := range e.Size() {
		p := connect(t, e.Addr(i), longTimeout)
		p.ping(t)
		require.NoError(t, p.Close())
	}
}

func newLink(t *testing.T, e *zklocktest.Ensemble) *zklocktest.Link {
	t.Helper()
	link, err := e.NewLink()
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, link.Close()) })
	return link
}

// The rest of this file is about the standalone server.

func standaloneTree(t *testing.T) testbed.Tree {
	t.Helper()
	return testbed.Real(oneServer.get(t).Addr(0)).Tree(t)
}

// direct returns a client that no fault touches.
func direct(t *testing.T, opts ...zklock.Option) *party {
	t.Helper()
	return connect(t, oneServer.get(t).Servers(), longTimeout, opts...)
}

// linked returns a client and the link that carries its traffic alone.
func linked(t *testing.T, timeout time.Duration, opts ...zklock.Option) (*party, *zklocktest.Link) {
	t.Helper()
	link := newLink(t, oneServer.get(t))
	return connect(t, link.Servers(), timeout, opts...), link
}

// eachArena runs a parallel test with an arena per lock type, all at once.
func eachArena(t *testing.T, test func(t *testing.T, a *arena)) {
	t.Helper()
	t.Parallel()
	tree := standaloneTree(t)
	testbed.Each(t, testbed.LockTypes, func(t *testing.T, kind testbed.LockType) { test(t, newArena(t, tree, kind)) })
}
