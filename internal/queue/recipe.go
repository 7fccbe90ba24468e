package queue

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/zklock/zklock/internal/session"
	"github.com/zklock/zklock/internal/znode"
)

// unwatchedHold is how long a ticket holds before it watches its own node. Most
// are gone by then, and save the request; the rest still hear of a Break
// within 100 ms.
const unwatchedHold = 20 * time.Millisecond

// run is the ticket's goroutine.
func (t *ticket) run() {
	l := t.line
	prefixes, bytes := t.prefixes()
	var err error
	if t.session, err = l.queue.pool.Reserve(bytes); err == nil {
		if err = t.awaitTurn(prefixes); err == nil {
			err = t.guard()
		}
	} else {
		t.update(func() { l.drawing = false })
	}
	t.update(func() { t.finish(err) })
	if t.session != nil {
		t.removalErr = t.remove()
		t.session.Release(bytes, t.stuck)
	}
	t.update(func() {
		delete(l.leaving, t.id)
		t.tell(errRemoved) // frees its place in the lease's context
		close(t.gone)
	})
}

// awaitTurn is the recipe: create a node, list the directory, and watch the
// nearest node that blocks ours, until none does.
func (t *ticket) awaitTurn(prefixes []string) error {
	seen, err := t.create(prefixes)
	t.update(func() { t.line.drawing = false })
	for err == nil {
		if len(seen.own) < len(prefixes) {
			return errRemoved
		}
		if err := CheckLimit(seen.others, t.spec.Limit); err != nil {
			return err
		}
		if blocker, blocked := znode.Blocker(seen.own[0], seen.others, t.spec.Limit); blocked {
			err = t.awaitChange(blocker, seen)
		} else if lease := t.session.Lease(); lease == nil {
			err = t.session.AwaitLease(t.wanted)
		} else {
			return t.begin(lease, seen)
		}
		if err == nil {
			// Any permit's release may be the one, so a permit watches them all.
			seen, err = t.list(t.wanted, t.spec.Limit > 0)
		}
	}
	return err
}

// CheckLimit compares a semaphore's limit with the one that its nodes record.
func CheckLimit(nodes []znode.Node, limit int) error {
	if limit == 0 {
		return nil
	}
	if theirs := znode.EstablishedLimit(nodes); theirs != 0 && theirs != limit {
		return fmt.Errorf("%w: ours is %d, but it is held with a limit of %d", ErrLimitMismatch, limit, theirs)
	}
	return nil
}

// awaitChange returns when it is worth listing again.
func (t *ticket) awaitChange(blocker znode.Node, seen listing) error {
	spoiled := t.session.Spoiled()
	select {
	case <-spoiled:
		// The blocker may be a stuck node that goes only when this session does.
		return session.ErrEnded
	default:
	}
	if leaving := t.noteBlocker(blocker, seen); leaving != nil {
		return t.await(leaving, nil, nil)
	}
	if t.spec.Limit > 0 {
		if seen.changed == nil {
			return t.wanted.Err()
		}
		return t.await(seen.changed, spoiled, nil)
	}
	watch, err := t.session.Watch(t.wanted, t.line.dir+"/"+blocker.Name)
	if errors.Is(err, session.ErrNoNode) {
		return nil
	}
	if err != nil {
		return err
	}
	return t.await(watch.Changed, spoiled, nil)
}

// noteBlocker takes line.mu. If the listing shows a ticket of this client that
// is on its way out, that is nobody to wait for, and the result closes when it is
// gone. Otherwise this ticket is blocked, and its impatient calls fail.
func (t *ticket) noteBlocker(blocker znode.Node, seen listing) (gone <-chan struct{}) {
	t.update(func() {
		for _, leaving := range seen.leaving {
			if leaving.id == blocker.ID() || t.spec.Limit > 0 {
				gone = leaving.gone
				return
			}
		}
		t.blocked = true
		t.line.failEach(&t.waiting, ErrLocked, func(c *Call) bool { return c.impatient })
	})
	return gone
}

// await waits for one of three channels, while the ticket and its session last.
func (t *ticket) await(a, b, c <-chan struct{}) error {
	select {
	case <-a:
	case <-b:
	case <-c:
	case <-t.wanted.Done():
		return t.wanted.Err()
	case <-t.session.Done():
		return t.session.Err()
	}
	return nil
}

// begin starts the turn that the listing has shown. The listing comes after the
// delete of every node that blocked ours, so its pzxid exceeds all their tokens.
func (t *ticket) begin(lease *session.Lease, seen listing) error {
	if seen.pzxid > maxPzxid {
		return fmt.Errorf("%w: the ensemble's zxid %#x no longer fits in a token", znode.ErrTooLarge, seen.pzxid)
	}
	t.update(func() {
		t.crowded = t.isAwaited(seen)
		t.grant(lease, seen.pzxid)
	})
	return t.wanted.Err() // a ticket that was retired meanwhile has no turn to guard
}

func (t *ticket) isAwaited(seen listing) bool {
	return slices.ContainsFunc(seen.others, func(n znode.Node) bool { return znode.Conflict(t.spec.Marker.Mode(), n.Mode) })
}

// guard watches over the ticket's turn until it is retired or its node is gone.
func (t *ticket) guard() error {
	if t.spec.Linger <= 0 {
		brief, cancel := context.WithTimeout(t.wanted, unwatchedHold)
		<-brief.Done()
		cancel()
	}
	var err error
	for err == nil {
		err = t.watchOwn()
	}
	if errors.Is(err, session.ErrNoNode) {
		return errRemoved
	}
	if t.wanted.Err() != nil || t.session.Err() != nil {
		return err
	}
	// It could no longer hear of a Break. The node stays until its holders are out.
	t.update(func() {
		t.tell(fmt.Errorf("%w: cannot watch its node: %w", session.ErrLost, err))
		t.line.requeue(t)
	})
	return t.await(nil, nil, nil)
}

// watchOwn acts on the present state of the ticket's nodes, and of its directory
// if it may linger, and waits for the next change.
func (t *ticket) watchOwn() error {
	var nodeChanged [2]<-chan struct{}
	for i, path := range t.nodes[:min(len(t.nodes), len(nodeChanged))] {
		watch, err := t.session.Watch(t.wanted, path)
		if err != nil {
			return err
		}
		nodeChanged[i] = watch.Changed
		if isRevocation(watch.Data, watch.Version) {
			t.update(func() {
				t.line.requeue(t)
				t.revoke()
			})
		}
	}
	dirChanged, err := t.watchForRivals()
	if err != nil {
		return err
	}
	return t.await(nodeChanged[0], nodeChanged[1], dirChanged)
}

// watchForRivals ends the lingering once someone queues behind the ticket.
func (t *ticket) watchForRivals() (dirChanged <-chan struct{}, err error) {
	if t.spec.Linger <= 0 || t.crowded { // only this goroutine writes crowded
		return nil, nil //nolint:nilnil // a nil channel never fires
	}
	t.update(func() { t.alone = false })
	seen, err := t.list(t.wanted, true)
	if err != nil {
		return nil, err
	}
	t.update(func() {
		t.crowded = t.isAwaited(seen)
		t.alone = !t.crowded
		t.retireIfIdle()
	})
	return seen.changed, nil
}

// finish retires the ticket, whose goroutine has stopped because of err.
func (t *ticket) finish(err error) {
	switch {
	case errors.Is(err, errRemoved):
		t.vanished(err)
	case errors.Is(err, session.ErrEnded):
		t.vanished(fmt.Errorf("%w: %w", session.ErrLost, err))
	default:
		t.spent = true
		t.line.failEach(&t.waiting, err, nil)
		t.retire()
	}
}
