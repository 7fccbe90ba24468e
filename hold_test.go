package zklock_test

import (
	"testing"
	"time"

	"github.com/zklock/zklock/internal/testbed"
	"github.com/zklock/zklock/internal/testbed/proxy"
)

func TestHolderHearsOfChangesMadeByHand(t *testing.T) {
	onBoth(t, func(e *testbed.Env) {
		h := e.Lock(e.Client().Mutex(e.Path))
		node := e.Tree.Ephemerals(e.Path)[0]
		set := func(data string) {
			_, err := e.Tree.Set(node, []byte(data), -1)
			e.NoError(err)
		}
		set("a note")
		e.Busy(e.Client().Mutex(e.Path))
		e.False(testbed.Closed(h.Revoked()))
		set("__REVOKE__")
		e.Within(testbed.Promptly, func() { testbed.Receive(e.T, h.Revoked(), "Curator's revocation") })
		e.Tree.Remove(node)
		e.Within(testbed.Promptly, func() { testbed.RequireLost(e.T, h) })
	})
}

func TestARevokedTicketIsCancelledDuringItsLastListing(t *testing.T) {
	repeatOnFake(t, func(e *testbed.Env) { // a select decides what happens next
		c, holder := e.Client(), e.Client()
		h := e.Lock(holder.Mutex(e.Path))
		waiters := arrive(e, c.Mutex(e.Path), 2, testbed.AWhile)
		line, err := holder.Contenders(e.Ctx, e.Path)
		e.NoError(err)
		_, err = e.Tree.Set(line[1].Node, []byte("__REVOKE__"), -1)
		e.NoError(err)
		e.StillWaiting(waiters...)

		listing, release := e.Link(c).HoldBack(func(m *proxy.Message) bool { return m.Lists(e.Path) })
		e.NoError(h.Unlock())
		testbed.Receive(e.T, listing, "the first waiter's listing")
		e.GiveUp(waiters[0])
		time.AfterFunc(testbed.AWhile, release)
		waiters[1].Pass()
	})
}
