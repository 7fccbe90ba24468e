package conformance

import (
	"context"
	"time"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/internal/testbed"
)

func contenders(e *testbed.Env, k kind) {
	operator := e.Client()
	e.Empty(e.Line(operator))
	began := time.Now()
	h := e.Lock(k.New(e.Client(), e.Path, zklock.WithOwner("库存 a")))
	second := e.Enqueue(e.Client(), k.Rival, "b")
	e.Enqueue(e.Client(), k.New, "c")
	e.AwaitLine(operator, "库存 a holds", "b waits", "c waits")

	contenders, err := operator.Contenders(e.Ctx, e.Path)
	e.NoError(err)
	for i, mode := range []zklock.Mode{k.Mode, k.RivalMode(), k.Mode} {
		e.Equal(mode, contenders[i].Mode)
		e.Equal(k.Permits, contenders[i].Permits)
		e.WithinRange(contenders[i].Since, began.Add(-time.Second), time.Now().Add(time.Second))
	}
	e.Contains(e.Tree.BySession(e.Path)[contenders[0].SessionID], contenders[0].Node)

	locks, err := operator.Locks(e.Ctx, e.Path)
	e.NoError(err)
	e.Equal([]string{e.Path}, locks)

	e.NoError(h.Unlock())
	second.Granted()
	e.AwaitLine(operator, "b holds", "c waits")
}

func revoke(e *testbed.Env, k kind) {
	operator := e.Client()
	h := e.Lock(k.New(e.Client(), e.Path, zklock.WithOwner("holder")))
	w := e.Enqueue(e.Client(), k.Rival, "waiter")
	e.NoError(operator.Revoke(e.Ctx, e.Path))
	e.Within(testbed.Promptly, func() { testbed.Receive(e.T, h.Revoked(), "the revocation") })

	e.StillWaiting(w)
	e.NoError(h.Context().Err(), "a revocation only asks")
	e.AwaitLine(operator, "holder holds, revoked", "waiter waits")

	e.NoError(h.Unlock())
	next := w.Granted()
	time.Sleep(testbed.AWhile)
	e.False(testbed.Closed(next.Revoked()), "only holders are asked")
}

func revokedTicketServesNobodyFurther(e *testbed.Env, k kind) {
	// So wide a window would let the second call use the first one's ticket.
	c := e.Client(append([]zklock.Option{zklock.WithFairnessWindow(time.Second)}, k.options...)...)
	l := k.New(c, e.Path)
	h := e.Lock(l)
	e.NoError(c.Revoke(e.Ctx, e.Path))
	testbed.Receive(e.T, h.Revoked(), "the revocation")
	w := e.Start(e.Ctx, l)
	testbed.Await(e.T, "a second ticket", func() bool { return len(e.Line(c)) == 2 })
	e.NoError(h.Unlock())
	next := w.Granted()
	time.Sleep(testbed.AWhile)
	e.False(testbed.Closed(next.Revoked()))
}

func breaking(e *testbed.Env, k kind) {
	operator, a := e.Client(), e.Client()
	h := e.Lock(k.New(a, e.Path))
	second := e.Enqueue(a, k.Rival, "second")
	third := e.Enqueue(e.Client(), k.Rival, "third")
	e.NoError(operator.Break(e.Ctx, e.Path))
	e.Within(testbed.Promptly, func() { testbed.RequireLost(e.T, h) })
	// An All that has lost one path keeps its others until it is unlocked.
	e.ErrorIs(h.Unlock(), zklock.ErrLost)
	next := second.Granted()
	e.StillWaiting(third)
	e.NoError(next.Unlock())
	third.Granted()
}

func doEndsOnRevocation(e *testbed.Env, k kind) {
	c := e.Client()
	e.NoError(zklock.Do(e.Ctx, k.New(c, e.Path), func(ctx context.Context, _ int64) error {
		e.NoError(c.Revoke(e.Ctx, e.Path))
		testbed.Receive(e.T, ctx.Done(), "fn's context to end")
		e.ErrorIs(context.Cause(ctx), zklock.ErrRevoked)
		e.NotErrorIs(context.Cause(ctx), zklock.ErrLost)
		return nil
	}))
}

func watch(e *testbed.Env, k kind) {
	sees := e.Watch(e.Client())
	sees()
	h := e.Lock(k.New(e.Client(), e.Path, zklock.WithOwner("a")))
	sees("a holds")
	w := e.Enqueue(e.Client(), k.Rival, "b")
	sees("a holds", "b waits")
	e.NoError(h.Unlock())
	sees("b holds")
	w.Pass()
	sees()
}
