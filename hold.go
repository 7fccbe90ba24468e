package zklock

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/zklock/zklock/internal/queue"
)

// A tenure is one grant from the server's queues, which a hold shares with the
// holds nested in it.
type tenure struct {
	calls   []*queue.Call
	token   int64
	held    context.Context // ends on loss
	revoked context.Context

	mu sync.Mutex // guards the nesting of all its holds
}

// err reads the clocks and returns why the tenure is lost, or nil.
func (t *tenure) err() error {
	for _, call := range t.calls {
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
	tenure   *tenure
	outer    *Hold // the newest hold in the context given to Lock, on any path
	watch    *observation
	ctx      context.Context
	cancel   context.CancelCauseFunc
	unlocked atomic.Bool
	nesting  nesting
}

func newHold(l *lock, t *tenure) *Hold {
	return &Hold{lock: l, tenure: t, nesting: nesting{open: 1}}
}

// start gives the hold its context, with the values of the caller's.
func (h *Hold) start(values context.Context, watch *observation) {
	h.outer, h.watch = holdIn(values), watch
	h.ctx, h.cancel = context.WithCancelCause(&holdContext{h.tenure.held, context.WithoutCancel(values), h})
	watch.holding(h.ctx)
}

type holdKey struct{}

func holdIn(ctx context.Context) *Hold {
	h, _ := ctx.Value(holdKey{}).(*Hold)
	return h
}

// A holdContext ends with one context and has the values of another.
type holdContext struct {
	context.Context
	values context.Context
	hold   *Hold
}

func (c *holdContext) Value(key any) any {
	if key == (holdKey{}) {
		return c.hold
	}
	if value := c.values.Value(key); value != nil {
		return value
	}
	// Through this, package context finds what to link its children to.
	return c.Context.Value(key)
}

// Context returns the context to do the guarded work under. It has the values of
// the one given to Lock, but not its deadline. It ends at Unlock, with the cause
// [ErrUnlocked], or before anyone else can get the lock, with a cause that
// matches [ErrLost], and after [Client.Close] also [ErrClosed].
func (h *Hold) Context() context.Context { return h.ctx }

// Token returns the fencing token. An exclusive hold's is positive and greater
// than that of every earlier hold of the path; a reader's is greater than every
// earlier writer's; a semaphore's fences nothing. A nested hold has its parent's.
func (h *Hold) Token() int64 { return h.tenure.token }

// Err returns nil while the lock is held, and then the cause of the end of
// [Hold.Context]. It reads the clocks itself, so it is right even straight after
// the process was paused or the machine suspended.
func (h *Hold) Err() error {
	if err := h.tenure.err(); err != nil {
		h.cancel(err)
	}
	return context.Cause(h.ctx)
}

// Revoked is closed when someone asks the holder to let go, with [Client.Revoke]
// or Curator's Revoker. The lock stays held until Unlock.
func (h *Hold) Revoked() <-chan struct{} { return h.tenure.revoked.Done() }

// Unlock ends the hold. It returns nil if the lock was held throughout, and
// [ErrLost] if not. A lost hold must be unlocked too: its znode may still be there.
// A second call does nothing and returns [ErrUnlocked].
//
// On a healthy connection the lock is free, or with its next owner, when Unlock
// returns. In an outage it returns within a second, and the release is finished
// in the background.
func (h *Hold) Unlock() error {
	if h.unlocked.Swap(true) {
		return ErrUnlocked
	}
	unreported := h.watch.unlocking()
	_ = h.Err() // ends the context if the lease has run out
	h.cancel(ErrUnlocked)
	err := context.Cause(h.ctx)
	if errors.Is(err, ErrUnlocked) {
		err = nil
	}
	if h.leave() {
		if releaseErr := queue.Release(h.tenure.calls); err == nil {
			err = releaseErr
		}
	}
	if err != nil {
		err = h.lock.wrap("unlock", err)
	}
	h.watch.released(err, unreported)
	return err
}
