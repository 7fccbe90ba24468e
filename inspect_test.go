package zklock_test

import (
	"context"
	"errors"
	"testing"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
	"github.com/zklock/zklock/internal/testbed/conformance"
)

func TestLocksListsPathsWithContenders(t *testing.T) {
	onBoth(t, func(e *testbed.Env) {
		c := e.Client()
		locks := func(root string) []string {
			found, err := c.Locks(e.Ctx, root)
			e.NoError(err)
			return found
		}
		e.Empty(locks(e.Root))

		e.Tree.Make(e.Root+"/idle/config", "", zk.FlagPersistent)
		e.Lock(c.Semaphore(e.Root+"/pool", 2))
		e.Lock(reader(c, e.Root+"/b/deep/er"))
		e.Lock(c.All([]string{e.Root + "/b", e.Root + "/a"}))
		e.Tree.Make(e.Root+"/kazoo/abc__lock__", "", zk.FlagEphemeralSequential)
		want := []string{e.Root + "/a", e.Root + "/b", e.Root + "/b/deep/er", e.Root + "/kazoo", e.Root + "/pool"}
		e.Equal(want, locks(e.Root))
		e.Equal(want[1:3], locks(e.Root+"/b"))
		if e.Virtual { // The real server has the other tests' locks too.
			e.Equal(want, locks("/"))
		}
	})
}

// inspections returns the errors of the calls that look at or act on a lock from outside.
func inspections(ctx context.Context, c *zklock.Client, path string) []error {
	_, contendersErr := c.Contenders(ctx, path)
	_, locksErr := c.Locks(ctx, path)
	return []error{contendersErr, locksErr, c.Revoke(ctx, path), c.Break(ctx, path)}
}

func TestInspectingAFreeLockChangesNothing(t *testing.T) {
	onBoth(t, func(e *testbed.Env) {
		e.NoError(errors.Join(inspections(e.Ctx, e.Client(), e.Path)...))
		e.Empty(e.Tree.Nodes(e.Root))
	})
}

func TestInspectionRefusesBadPathsUnsent(t *testing.T) {
	onFake(t, func(e *testbed.Env) {
		c := e.Client()
		before := e.Requests(c)
		for path, cause := range conformance.BadPaths {
			for _, err := range inspections(e.Ctx, c, path) {
				e.ErrorIs(err, zklock.ErrInvalidPath)
				e.Regexp(cause, err.Error())
			}
		}
		e.Equal(before, e.Requests(c))
	})
}

func TestInspectionFailsInAnOutageAndAfterClose(t *testing.T) {
	onFake(t, func(e *testbed.Env) {
		c := e.Client()
		e.Link(c).Cut()
		ctx, cancel := context.WithTimeout(e.Ctx, testbed.AWhile)
		defer cancel()
		for _, err := range append(inspections(ctx, c, e.Path), c.Ping(ctx)) {
			e.ErrorIs(err, zklock.ErrUnavailable)
		}
		e.NoError(c.Close())
		for _, err := range append(inspections(e.Ctx, c, e.Path), c.Ping(e.Ctx)) {
			e.ErrorIs(err, zklock.ErrClosed)
		}
	})
}

func TestModeString(t *testing.T) {
	t.Parallel()
	assert.Equal(t, "exclusive", zklock.ModeExclusive.String())
	assert.Equal(t, "shared", zklock.ModeShared.String())
	assert.Equal(t, "permit", zklock.ModePermit.String())
}
