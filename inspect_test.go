package zklock_test

import (
	"context"
	"errors"
	"testing"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"

	"github.com/zklock/zklock"
)

func TestLocksListsPathsWithContenders(t *testing.T) {
	onBoth(t, func(e *env) {
		c := e.client()
		locks := func(root string) []string {
			found, err := c.Locks(e.ctx, root)
			e.NoError(err)
			return found
		}
		e.Empty(locks(e.root))

		e.create(e.root+"/idle/config", "", zk.FlagPersistent)
		e.lock(c.Semaphore(e.root+"/pool", 2))
		e.lock(reader(c, e.root+"/b/deep/er"))
		e.lock(c.All([]string{e.root + "/b", e.root + "/a"}))
		e.create(e.root+"/kazoo/abc__lock__", "", zk.FlagEphemeralSequential)
		want := []string{e.root + "/a", e.root + "/b", e.root + "/b/deep/er", e.root + "/kazoo", e.root + "/pool"}
		e.Equal(want, locks(e.root))
		e.Equal(want[1:3], locks(e.root+"/b"))
		if e.virtual { // The real server has the other tests' locks too.
			e.Equal(want, locks("/"))
		}
	})
}

// inspections returns the errors of the calls that look at or act on a lock from outside.
func inspections(ctx context.Context, c client, path string) []error {
	_, contendersErr := c.Contenders(ctx, path)
	_, locksErr := c.Locks(ctx, path)
	return []error{contendersErr, locksErr, c.Revoke(ctx, path), c.Break(ctx, path)}
}

func TestInspectingAFreeLockChangesNothing(t *testing.T) {
	onBoth(t, func(e *env) {
		e.NoError(errors.Join(inspections(e.ctx, e.client(), e.path)...))
		e.Empty(e.nodes(e.root))
	})
}

func TestInspectionRefusesBadPathsUnsent(t *testing.T) {
	onFake(t, func(e *env) {
		c := e.client()
		before := c.link.requests.Load()
		for path, cause := range badPaths {
			for _, err := range inspections(e.ctx, c, path) {
				e.ErrorIs(err, zklock.ErrInvalidPath)
				e.Regexp(cause, err.Error())
			}
		}
		e.Equal(before, c.link.requests.Load())
	})
}

func TestInspectionFailsInAnOutageAndAfterClose(t *testing.T) {
	onFake(t, func(e *env) {
		c := e.client()
		c.link.setUp(false)
		ctx, cancel := context.WithTimeout(e.ctx, aWhile)
		defer cancel()
		for _, err := range append(inspections(ctx, c, e.path), c.Ping(ctx)) {
			e.ErrorIs(err, zklock.ErrUnavailable)
		}
		e.NoError(c.Close())
		for _, err := range append(inspections(e.ctx, c, e.path), c.Ping(e.ctx)) {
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
