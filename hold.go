package zklock

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/zklock/zklock/internal/queue"
)

// A grant is one turn in the server's queues, which a hold shares with the holds
// nested in it.
type grant struct {
	token   int64
	held    context.Context // ends on loss
	revoked context.Context
	over    atomic.Bool

	mu    sync.Mutex    // guards the nesting of all its holds too; no other is taken under it
	calls []*queue.Call // nil once over, so that a context that is kept keeps little
}

// err reads the clocks and returns why the grant is lost, or nil.
func (g *grant) err() error {
	g.mu.Lock()
	calls := g.calls
	g.mu.Unlock()
	for _, call := range calls {
		if err := call.Err(); err != nil {
			return err
		}
	}
	return nil
}

// A Hold is one acquisition of a lock. It is good for that one only, so a
// goroutine that has lost the lock can never release its successor's. Its
// methods are safe for concurrent use.
type Hold struct {
	lock     *lock
	grant    *grant
	outer    atomic.Pointer[Hold] // a hold in the context given to Lock, on any path
	observed *observation
	parent   holdContext // of ctx
	ctx      context.Context
	cancel   context.CancelCauseFunc
	revoked  context.Context
	stepDown func() bool // if set, Shutdown revokes the hold until this is called
	unlocked atomic.Bool
	nesting  nesting
}

func newHold(l *lock, g *grant) *Hold {
	return &Hold{lock: l, grant: g, revoked: g.revoked, nesting: nesting{open: 1}}
}

// holdOf returns a hold of call's turn. It allocates once, which a hand-over in memory notices.
func holdOf(l *lock, call *queue.Call) *Hold {
	both := &struct {
		Hold
		own grant
	}{
		Hold{lock: l, revoked: call.Revoked(), nesting: nesting{open: 1}},
		grant{calls: []*queue.Call{call}, token: call.Token(), held: call.Held(), revoked: call.Revoked()},
	}
	both.grant = &both.own
	return &both.Hold
}

// stepDownOnShutdown is for a hold that has not started.
func (h *Hold) stepDownOnShutdown() {
	if h.stepDown == nil {
		var revoke context.CancelFunc
		h.revoked, revoke = context.WithCancel(h.revoked)
		h.stepDown = context.AfterFunc(h.lock.client.draining, revoke)
	}
}

// start gives the hold its context, with the values of the caller's.
func (h *Hold) start(values context.Context, observed *observation) {
	if outer := HoldFrom(values); outer != nil {
		if h.outer.Store(outer); values == outer.ctx {
			values = outer.parent.values // the same values, without keeping that hold
		}
	}
	h.parent = holdContext{h.grant.held, values, h}
	h.ctx, h.cancel = context.WithCancelCause(&h.parent)
	h.observed = observed
	observed.holding(h.ctx, h.revoked)
}

type holdKey struct{}

// HoldFrom returns the hold whose context ctx is, or is derived from, and otherwise nil.
// With it, a function under [Do] that winds down after a revocation can still notice a
// loss, in [Hold.Context].
func HoldFrom(ctx context.Context) *Hold {
	h, _ := ctx.Value(holdKey{}).(*Hold)
	return h
}

// A holdContext ends with the grant, and has the values of another context.
type holdContext struct {
	context.Context
	values context.Context
	hold   *Hold
}

func (c *holdContext) Value(key any) any {
	switch key.(type) {
	case holdKey:
		return c.hold
	case stepsDownKey:
		return nil // it is not meant for locks that are taken under this one
	}
	// The grant's only value is the one by which package context finds a cause, and what
	// to link children to. It must hide that of the caller's context.
	if value := c.Context.Value(key); value != nil {
		return value
	}
	return c.values.Value(key)
}

// Context returns the context to do the guarded work under. It has the values of
// the one given to Lock, but not its deadline. It ends at Unlock, with the cause
// [ErrUnlocked], or before anyone else can get the lock, with a cause that
// matches [ErrLost], and after [Client.Close] also [ErrClosed].
func (h *Hold) Context() context.Context { return h.ctx }

// Token returns the fencing token. An exclusive hold's is positive and greater
// than that of every earlier hold of the path; a reader's is greater than every
// earlier writer's; a semaphore's fences nothing. A nested hold has its parent's.
func (h *Hold) Token() int64 { return h.grant.token }

// Err returns nil while the lock is held, and then the cause of the end of
// [Hold.Context]. It reads the clocks itself, so it is right even straight after
// the process was paused or the machine suspended.
func (h *Hold) Err() error {
	if err := h.grant.err(); err != nil {
		h.cancel(err)
	}
	return context.Cause(h.ctx)
}

// Revoked is closed when someone asks the holder to let go, with [Client.Revoke]
// or Curator's Revoker, and for a leader by [Client.Shutdown]. The lock
// stays held until Unlock.
func (h *Hold) Revoked() <-chan struct{} { return h.revoked.Done() }

// Unlock ends the hold. It returns nil if the lock was held throughout, and
// [ErrLost] if not. A lost hold must be unlocked too: its znode may still be there.
// A second call, or one on a nil hold, does nothing and returns [ErrUnlocked].
//
// On a healthy connection the lock is free, or with its next owner, when Unlock
// returns. In an outage it returns within a second, and the release is finished
// in the background. If the ACL forbids the delete it returns [ErrPermission], and the
// lock comes free once the session's other locks have been released.
func (h *Hold) Unlock() error {
	if h == nil {
		return fmt.Errorf("%w: the hold is nil, so Lock has failed", ErrUnlocked)
	}
	if h.unlocked.Swap(true) {
		return ErrUnlocked
	}
	if h.stepDown != nil {
		h.stepDown()
	}
	unreported := h.observed.unlocking()
	h.cancel(cmp.Or(h.grant.err(), ErrUnlocked))
	err := context.Cause(h.ctx)
	if errors.Is(err, ErrUnlocked) {
		err = nil
	}
	if releaseErr := queue.Release(h.leave()...); err == nil {
		err = releaseErr
	}
	if err != nil {
		err = h.lock.wrap("unlock", err)
	}
	h.liveOuter()
	h.observed.released(err, unreported)
	return err
}
