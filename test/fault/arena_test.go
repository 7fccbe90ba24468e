package fault

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/zklocktest"
)

// An arena is one lock and the referee of all calls on it, any two of which must
// exclude each other. At the moment a Lock returns, it checks that the context of
// every earlier hold has ended and that the token has risen.
type arena struct {
	t    *testing.T
	tree tree
	kind lockType
	path string

	mu    sync.Mutex
	holds []*zklock.Hold // whose contexts may be live
	token int64
}

var paths atomic.Int64

func newPath() string { return fmt.Sprintf("/lock%d", paths.Add(1)) }

func newArena(t *testing.T, tree tree, kind lockType) *arena {
	return &arena{t: t, tree: tree, kind: kind, path: newPath()}
}

// An attempt is a Lock that runs in the background.
type attempt struct {
	t      *testing.T
	cancel context.CancelFunc
	done   chan struct{}

	// Final once done is closed.
	hold *zklock.Hold
	err  error
	foul error
}

// lock starts p's Lock, with the type under test.
func (a *arena) lock(p *party, opts ...zklock.LockOption) *attempt {
	return a.start(a.kind.subject(p.Client, a.path, opts...))
}

// challenge starts p's Lock, with a type that the one under test excludes.
func (a *arena) challenge(p *party) *attempt { return a.start(a.kind.rival(p.Client, a.path)) }

func (a *arena) start(l zklock.Locker) *attempt {
	ctx, cancel := context.WithCancel(a.t.Context())
	at := &attempt{t: a.t, cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(at.done)
		if at.hold, at.err = l.Lock(ctx); at.err == nil {
			at.foul = a.admit(at.hold)
		}
	}()
	return at
}

// admit looks at contexts only. Hold.Err would read the clocks and end a lapsed
// hold there and then, and so hide that its holder had not been told.
func (a *arena) admit(hold *zklock.Hold) (foul error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, earlier := range a.holds {
		if earlier.Context().Err() == nil {
			foul = fmt.Errorf("%s at %s was granted while an earlier hold's context was live", a.kind.name, a.path)
		}
	}
	if a.kind.fences && hold.Token() <= a.token {
		foul = errors.Join(foul, fmt.Errorf("%s at %s: token %d follows %d", a.kind.name, a.path, hold.Token(), a.token))
	}
	a.holds, a.token = []*zklock.Hold{hold}, hold.Token()
	return foul
}

// excuse lets the next hold overlap the present one, for a test that takes the
// lock away by hand.
func (a *arena) excuse() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.holds = nil
}

// granted waits for the hold, and fails the test if the referee objected to it.
func (at *attempt) granted() *zklock.Hold {
	at.t.Helper()
	receive(at.t, at.done, "the lock")
	require.NoError(at.t, at.err)
	require.NoError(at.t, at.foul)
	return at.hold
}

// pass waits for the hold and releases it.
func (at *attempt) pass() {
	at.t.Helper()
	require.NoError(at.t, at.granted().Unlock())
}

// result waits without limit, and returns Lock's error.
func (at *attempt) result() error {
	<-at.done
	return at.err
}

// queued waits until p's present session has a node in the arena, and returns at.
func (a *arena) queued(p *party, at *attempt) *attempt {
	a.t.Helper()
	await(a.t, "a place in the queue", func() bool { return len(a.nodesOf(p)) > 0 })
	return at
}

func (a *arena) nodesOf(p *party) []string {
	a.t.Helper()
	return a.tree.nodes(a.t, a.path)[p.session.Load()]
}

// awaitOneHolder waits until the only nodes are those of one hold of p's, and
// returns them.
func (a *arena) awaitOneHolder(p *party) (nodes []string) {
	a.t.Helper()
	await(a.t, "the nodes of exactly one hold", func() bool {
		bySession := a.tree.nodes(a.t, a.path)
		nodes = bySession[p.session.Load()]
		return len(bySession) == 1 && len(nodes) == len(a.kind.dirs)
	})
	return nodes
}

func (a *arena) awaitEmpty() {
	a.t.Helper()
	await(a.t, "every node to go", func() bool { return len(a.tree.nodes(a.t, a.path)) == 0 })
}

// parked starts p's Lock on an arena that is held, and returns once the server
// has the watch that it waits on.
func (a *arena) parked(p *party, link *zklocktest.Link) *attempt {
	a.t.Helper()
	trap := link.Trap(zklocktest.HoldBack, a.watchesTheLine)
	at := a.lock(p)
	receive(a.t, trap.Sprung(), "the watch")
	trap.Release()
	p.ping(a.t)
	return at
}

// watchesTheLine matches a watch in the first directory that a holder has a node in.
func (a *arena) watchesTheLine(r zklocktest.Request) bool {
	return watches(r) && strings.HasPrefix(r.Ops[0].Path, a.path+a.kind.dirs[0])
}
