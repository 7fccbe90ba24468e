package fault

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
	"github.com/zklock/zklock/zklocktest"
)

// An arena is one lock and the referee of all calls on it, any two of which must
// exclude each other. At the moment a Lock returns, it checks that the context of
// every earlier hold has ended and that the token has risen.
type arena struct {
	t    *testing.T
	tree testbed.Tree
	kind testbed.LockType
	path string

	mu    sync.Mutex
	holds []*zklock.Hold // whose contexts may be live
	token int64
}

func newArena(t *testing.T, tree testbed.Tree, kind testbed.LockType) *arena {
	return &arena{t: t, tree: tree.For(t), kind: kind, path: testbed.NewPath()}
}

// lock starts p's Lock, with the type under test.
func (a *arena) lock(p *party, opts ...zklock.LockOption) *testbed.Waiter {
	return a.start(a.kind.New(p.Client, a.path, opts...))
}

// challenge starts p's Lock, with a type that the one under test excludes.
func (a *arena) challenge(p *party) *testbed.Waiter { return a.start(a.kind.Rival(p.Client, a.path)) }

// start calls l's Lock in the background. A grant that the referee objects to comes with an error.
func (a *arena) start(l zklock.Locker) *testbed.Waiter {
	return testbed.Start(a.t.Context(), a.t, func(ctx context.Context) (*zklock.Hold, error) {
		hold, err := l.Lock(ctx)
		if err == nil {
			err = a.admit(hold)
		}
		return hold, err
	})
}

// admit looks at contexts only. Hold.Err would read the clocks and end a lapsed
// hold there and then, and so hide that its holder had not been told.
func (a *arena) admit(hold *zklock.Hold) (foul error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, earlier := range a.holds {
		if earlier.Context().Err() == nil {
			foul = fmt.Errorf("%s at %s was granted while an earlier hold's context was live", a.kind.Name, a.path)
		}
	}
	if a.kind.Fences() && hold.Token() <= a.token {
		foul = errors.Join(foul, fmt.Errorf("%s at %s: token %d follows %d", a.kind.Name, a.path, hold.Token(), a.token))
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

// queued waits until p's present session has a node in the arena, and returns at.
func (a *arena) queued(p *party, at *testbed.Waiter) *testbed.Waiter {
	a.t.Helper()
	testbed.Await(a.t, "a place in the queue", func() bool { return len(a.nodesOf(p)) > 0 })
	return at
}

// nodes returns the arena's ephemeral nodes, by session.
func (a *arena) nodes() map[int64][]string {
	a.t.Helper()
	return a.tree.BySession(a.kind.Paths(a.path)...)
}

func (a *arena) nodesOf(p *party) []string {
	a.t.Helper()
	return a.nodes()[p.session.Load()]
}

// awaitOneHolder waits until the only nodes are those of one hold of p's, and
// returns them.
func (a *arena) awaitOneHolder(p *party) (nodes []string) {
	a.t.Helper()
	testbed.Await(a.t, "the nodes of exactly one hold", func() bool {
		bySession := a.nodes()
		nodes = bySession[p.session.Load()]
		return len(bySession) == 1 && len(nodes) == len(a.kind.Dirs(a.path))
	})
	return nodes
}

func (a *arena) awaitEmpty() {
	a.t.Helper()
	testbed.Await(a.t, "every node to go", func() bool { return len(a.nodes()) == 0 })
}

// parked starts p's Lock on an arena that is held, and returns once the server
// has the watch that it waits on.
func (a *arena) parked(p *party, link *zklocktest.Link) *testbed.Waiter {
	a.t.Helper()
	trap := link.Trap(zklocktest.HoldBack, a.watchesTheLine)
	at := a.lock(p)
	testbed.Receive(a.t, trap.Sprung(), "the watch")
	trap.Release()
	p.ping(a.t)
	return at
}

// joinsTheLine matches a create in the first directory that a holder has a node in. All sends those
// of its paths in any order, and only the first gives it a place that it keeps.
func (a *arena) joinsTheLine(r zklocktest.Request) bool {
	return slices.ContainsFunc(r.Ops, func(op zklocktest.Op) bool {
		return op.Kind == zklocktest.OpCreate && strings.HasPrefix(op.Path, a.kind.Dirs(a.path)[0]+"/")
	})
}

// watchesTheLine matches a watch in the first directory that a holder has a node in.
func (a *arena) watchesTheLine(r zklocktest.Request) bool {
	return watches(r) && strings.HasPrefix(r.Ops[0].Path, a.kind.Dirs(a.path)[0])
}
