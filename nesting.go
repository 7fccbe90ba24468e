package zklock

import (
	"container/list"
	"context"
	"fmt"
	"slices"

	"github.com/zklock/zklock/internal/queue"
	"github.com/zklock/zklock/internal/session"
	"github.com/zklock/zklock/internal/znode"
)

// nesting is a hold's place in the tree of re-entries. grant.mu guards it.
type nesting struct {
	parent *Hold
	// open counts the hold itself, until Unlock, and the open holds directly in it.
	// A hold keeps its siblings out for as long as it is open.
	open     int
	children map[string]*list.List // of *Hold, by path, in order of arrival
	place    *list.Element
	admitted bool
	turn     chan struct{} // closed on admission, if it had to wait
}

// holdAround returns the innermost hold that ctx has on any of the lock's paths, or nil.
func (l *lock) holdAround(ctx context.Context) *Hold {
	for outer := HoldFrom(ctx); outer != nil; outer = outer.liveOuter() {
		if outer.lock.overlaps(l) && outer.heldBy(ctx) {
			return outer
		}
	}
	return nil
}

// refuseReentry is for a lock that would wait for itself.
func (l *lock) refuseReentry(ctx context.Context) error {
	if l.holdAround(ctx) != nil {
		return fmt.Errorf("%w: the context already holds this lock, which is not reentrant", ErrDeadlock)
	}
	return nil
}

// reenter returns a hold nested in the one that ctx has on the lock's path, or
// nil and no error if it has none.
func (l *lock) reenter(ctx context.Context, deadline queue.Deadline) (*Hold, error) {
	for outer := l.holdAround(ctx); outer != nil; outer = l.holdAround(ctx) {
		if outer.lock.mode() == znode.Shared && l.mode() != znode.Shared {
			return nil, fmt.Errorf("%w: the context holds this lock for reading, which cannot be upgraded", ErrDeadlock)
		}
		h := newHold(l, outer.grant)
		if !h.enter(outer) {
			continue
		}
		if err := h.awaitSiblings(ctx, deadline); err != nil {
			queue.GiveBack(h.leave()...)
			return nil, err
		}
		h.revoked = outer.revoked
		return h, nil
	}
	return nil, nil //nolint:nilnil // no hold to re-enter is not an error
}

// heldBy reports whether ctx still holds what h took. A hold of several paths keeps
// them all, once unlocked, while a hold nested on one of them lasts.
func (h *Hold) heldBy(ctx context.Context) bool {
	if !h.unlocked.Load() || len(h.lock.paths) == 1 {
		return !h.unlocked.Load()
	}
	for newer := HoldFrom(ctx); newer != nil; newer = newer.liveOuter() {
		if newer.grant == h.grant && !newer.unlocked.Load() {
			return true
		}
	}
	return false
}

// liveOuter returns the next hold outwards that may still hold something. It unlinks
// those that it passes, so that locking hand over hand keeps no trail.
func (h *Hold) liveOuter() *Hold {
	first := h.outer.Load()
	outer := first
	for outer != nil && outer.unlocked.Load() && (len(outer.lock.paths) == 1 || outer.grant.over.Load()) {
		outer = outer.outer.Load()
	}
	if outer != first {
		h.outer.Store(outer)
	}
	return outer
}

func (l *lock) overlaps(other *lock) bool {
	return l.client == other.client && l.mode() != znode.Permit &&
		slices.ContainsFunc(other.paths, func(path string) bool {
			_, found := slices.BinarySearch(l.paths, path)
			return found
		})
}

// enter queues h in parent, unless that has just been released.
func (h *Hold) enter(parent *Hold) bool {
	h.grant.mu.Lock()
	defer h.grant.mu.Unlock()
	p, path := &parent.nesting, h.lock.paths[0]
	if p.open == 0 {
		return false
	}
	if p.children == nil {
		p.children = map[string]*list.List{}
	}
	if p.children[path] == nil {
		p.children[path] = list.New()
	}
	p.open++
	h.nesting.parent, h.nesting.place = parent, p.children[path].PushBack(h)
	if h.nesting.admitted = h.mayEnterLocked(); !h.nesting.admitted {
		h.nesting.turn = make(chan struct{})
	}
	return true
}

func holdAt(e *list.Element) *Hold {
	return e.Value.(*Hold) //nolint:forcetypeassert // the lists hold nothing else
}

// mayEnterLocked reports whether h is first among its siblings, or a reader behind readers.
func (h *Hold) mayEnterLocked() bool {
	ahead := h.nesting.place.Prev()
	return ahead == nil || holdAt(ahead).nesting.admitted && !znode.Conflict(holdAt(ahead).lock.mode(), h.lock.mode())
}

func (h *Hold) awaitSiblings(ctx context.Context, deadline queue.Deadline) error {
	if h.nesting.turn != nil {
		select {
		case <-h.nesting.turn:
		case <-h.grant.held.Done():
		case <-deadline.Passed():
			return ErrLocked
		case <-ctx.Done():
			return session.ContextError(ctx, nil)
		}
	}
	return h.grant.err()
}

// leave takes h out of the tree. If it was the last one in it, the grant is over, and
// leave returns its calls.
func (h *Hold) leave() (calls []*queue.Call) {
	h.grant.mu.Lock()
	defer h.grant.mu.Unlock()
	for ; ; h = h.nesting.parent {
		n := &h.nesting
		if n.open--; n.open > 0 {
			return nil
		}
		if n.parent == nil {
			calls, h.grant.calls = h.grant.calls, nil
			h.grant.over.Store(true)
			return calls
		}
		next := n.place.Next()
		n.parent.nesting.children[h.lock.paths[0]].Remove(n.place)
		for ; next != nil && !holdAt(next).nesting.admitted && holdAt(next).mayEnterLocked(); next = next.Next() {
			sibling := &holdAt(next).nesting
			sibling.admitted = true
			close(sibling.turn)
		}
	}
}
