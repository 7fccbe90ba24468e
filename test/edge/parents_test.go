package edge

import (
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/zklock/zklock/internal/testbed"
	"github.com/zklock/zklock/internal/testbed/proxy"
	"github.com/zklock/zklock/internal/wire"
)

// awaitReaper returns once the server has removed empty containers that are nested deeper than any test's.
func awaitReaper(e *testbed.Env) {
	e.T.Helper()
	top := testbed.NewPath()
	dir := top
	for range 6 {
		_, err := e.Tree.CreateContainer(dir, nil, zk.FlagContainer, zk.WorldACL(zk.PermAll))
		e.NoError(err)
		dir += "/deeper"
	}
	e.Tree.Remove(e.Tree.Make(dir, "", zk.FlagPersistent))
	e.AwaitNone(e.Tree.Nodes, top)
}

func store(e *testbed.Env, node string, data []byte) {
	e.T.Helper()
	_, err := e.Tree.Set(node, data, -1)
	e.NoError(err)
}

func TestParentThatSomeoneHasWrittenToStays(t *testing.T) {
	t.Parallel()
	for name, write := range map[string]func(e *testbed.Env, parent string){
		"data":    func(e *testbed.Env, parent string) { store(e, parent, []byte("settings")) },
		"no data": func(e *testbed.Env, parent string) { store(e, parent, nil) },
		"the same data": func(e *testbed.Env, parent string) {
			data, _, err := e.Tree.Get(parent)
			e.NoError(err)
			store(e, parent, data)
		},
		"an ACL": func(e *testbed.Env, parent string) {
			_, err := e.Tree.SetACL(parent, zk.WorldACL(zk.PermAll&^zk.PermWrite), -1)
			e.NoError(err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			onReal(t, func(e *testbed.Env) {
				c := e.Client()
				for _, l := range testbed.LockTypes {
					app := e.Root + "/" + l.Name
					hold := e.Lock(l.New(c, app+"/locks/x"))
					write(e, app)
					e.NoError(hold.Unlock())
				}
				for _, l := range testbed.LockTypes {
					e.AwaitNone(e.Tree.Nodes, e.Root+"/"+l.Name+"/locks")
				}
				e.NoError(c.Close())
				awaitReaper(e)
				for _, l := range testbed.LockTypes {
					e.True(e.Tree.Has(e.Root+"/"+l.Name), l.Name)
				}
			})
		})
	}
}

func TestParentWithDataOutlivesACrashedClient(t *testing.T) {
	eachType(t, func(e *testbed.Env, l testbed.LockType) {
		c := e.Client()
		e.Lock(l.New(c, e.Root+"/locks/x"))
		store(e, e.Root, []byte("settings"))
		e.Link(c).Cut()
		e.Expire(c)
		awaitReaper(e)
		e.True(e.Tree.Has(e.Root))
	})
}

func TestParentThatIsWrittenToDuringItsRemovalStays(t *testing.T) {
	onReal(t, func(e *testbed.Env) {
		c := e.Client()
		removing, release := e.Link(c).HoldBack(matcher(func(op wire.Op) bool { return deletes(op) && op.Path == e.Root }).in)
		e.NoError(testbed.Pass(e.Ctx, c.Mutex(e.Path)))
		testbed.Receive(e.T, removing, "the parent's removal")
		store(e, e.Root, []byte("settings"))
		release()
		e.NoError(c.Close())
		e.True(e.Tree.Has(e.Root))
	})
}

func TestChrootIsNeverRemoved(t *testing.T) {
	eachType(t, func(e *testbed.Env, l testbed.LockType) {
		chroot := e.Root + "/shop"
		c := testbed.Real(e.Server.Address + chroot).Connect(e.T)
		e.NoError(testbed.Pass(e.Ctx, l.New(c, "/locks/x")))
		e.AwaitNone(e.Tree.Nodes, chroot+"/locks")
		e.NoError(c.Close())

		// Nor by a client to which it is an ordinary parent.
		c = e.Client()
		e.NoError(testbed.Pass(e.Ctx, l.New(c, chroot+"/locks/x")))
		e.AwaitNone(e.Tree.Nodes, chroot+"/locks")
		e.NoError(c.Close())
		awaitReaper(e)
		e.True(e.Tree.Has(chroot))
	})
}

func TestParentsThatNobodyHasWrittenToAreRemoved(t *testing.T) {
	eachType(t, func(e *testbed.Env, l testbed.LockType) {
		e.NoError(testbed.Pass(e.Ctx, l.New(e.Client(), e.Root+"/app/locks/x")))
		e.AwaitNone(e.Tree.Nodes, e.Root)
	})
}

func TestParentNeedNotBeReadable(t *testing.T) {
	eachType(t, func(e *testbed.Env, l testbed.LockType) {
		parent := testbed.NewPath()
		_, err := e.Tree.Create(parent, nil, zk.FlagPersistent, zk.WorldACL(zk.PermCreate|zk.PermDelete))
		e.NoError(err)
		c := e.Client()
		// As servers answer from 3.8.4 and 3.9.2 on.
		e.Link(c).Intercept(func(m *proxy.Message) {
			if m.Request != nil && m.Request.Code == wire.OpExists && m.Request.Ops[0].Path == parent {
				m.Fail(wire.NoAuth)
			}
		})
		for _, path := range []string{parent + "/x", parent + "/app/locks/x"} {
			hold := e.Lock(l.New(c, path))
			e.Busy(l.Rival(e.Client(), path))
			e.NoError(hold.Unlock())
		}
		e.AwaitNone(e.Tree.Nodes, parent+"/app")
	})
}
