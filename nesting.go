package zklock

import (
	"container/list"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/zklock/zklock/internal/queue"
	"github.com/zklock/zklock/internal/znode"
)

// nesting is a hold's place in the tree of re-entries. tenure.mu guards it.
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

// reenter returns a hold nested in the one that ctx has on the lock's path, or
// nil and no error if it has none.
func (l *lock) reenter(ctx context.Context, giveUp time.Time) (*Hold, error) {
	for outer := holdIn(ctx); outer != nil; outer = outer.outer {
		if !outer.lock.overlaps(l) || !outer.heldBy(ctx) {
			continue
		}
		switch {
		case ctx.Err() != nil:
			return nil, queue.ContextError(ctx)
		case l.kind == KindMutex || l.kind == KindAll:
			return nil, fmt.Errorf("%w: the context already holds this lock, which is not reentrant", ErrDeadlock)
		case outer.lock.mode() == znode.Shared && l.mode() != znode.Shared:
			return nil, fmt.Errorf("%w: the context holds this lock for reading, which cannot be upgraded", ErrDeadlock)
		}
		h := newHold(l, outer.tenure)
		if !h.enter(outer) {
			continue
		}
		if err := h.awaitSiblings(ctx, giveUp); err != nil {
			if h.leave() {
				queue.GiveBack(h.tenure.calls)
			}
			return nil, err
		}
		return h, nil
	}
	return nil, nil //nolint:nilnil // no hold to re-enter is not an error
}

// heldBy reports whether ctx still holds what h took. An All that is unlocked keeps
// all its paths while a hold nested on one of them lasts.
func (h *Hold) heldBy(ctx context.Context) bool {
	if h.lock.kind != KindAll {
		return !h.unlocked.Load()
	}
	for newer := holdIn(ctx); newer != h.outer; newer = newer.outer {
		if newer.tenure == h.tenure && !newer.unlocked.Load() {
			return true
		}
	}
	return false
}

func (l *lock) mode() znode.Mode { return l.spec.Marker.Mode() }

func (l *lock) overlaps(other *lock) bool {
	return l.client == other.client && l.kind != KindSemaphore &&
		slices.ContainsFunc(other.paths, func(path string) bool {
			_, found := slices.BinarySearch(l.paths, path)
			return found
		})
}

// enter queues h in parent, unless that has just been released.
func (h *Hold) enter(parent *Hold) bool {
	h.tenure.mu.Lock()
	defer h.tenure.mu.Unlock()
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
	if h.nesting.admitted = h.mayEnter(); !h.nesting.admitted {
		h.nesting.turn = make(chan struct{})
	}
	return true
}

func holdAt(e *list.Element) *Hold {
	return e.Value.(*Hold) //nolint:forcetypeassert // the lists hold nothing else
}

// mayEnter reports whether h is first among its siblings, or a reader behind readers.
func (h *Hold) mayEnter() bool {
	ahead := h.nesting.place.Prev()
	return ahead == nil || holdAt(ahead).nesting.admitted && !znode.Conflict(holdAt(ahead).lock.mode(), h.lock.mode())
}

func (h *Hold) awaitSiblings(ctx context.Context, giveUp time.Time) error {
	if h.nesting.turn != nil {
		var overdue <-chan time.Time
		if !giveUp.IsZero() {
			overdue = time.After(time.Until(giveUp))
		}
		select {
		case <-h.nesting.turn:
		case <-h.tenure.held.Done():
		case <-overdue:
			return ErrLocked
		case <-ctx.Done():
			return queue.ContextError(ctx)
		}
	}
	return h.tenure.err()
}

// leave takes h out of the tree, and reports whether it was the last one in it.
func (h *Hold) leave() (last bool) {
	h.tenure.mu.Lock()
	defer h.tenure.mu.Unlock()
	for ; ; h = h.nesting.parent {
		n := &h.nesting
		if n.open--; n.open > 0 || n.parent == nil {
			return n.open == 0
		}
		next := n.place.Next()
		n.parent.nesting.children[h.lock.paths[0]].Remove(n.place)
		for ; next != nil && !holdAt(next).nesting.admitted && holdAt(next).mayEnter(); next = next.Next() {
			sibling := &holdAt(next).nesting
			sibling.admitted = true
			close(sibling.turn)
		}
	}
}
