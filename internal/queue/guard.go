package queue

import (
	"errors"
	"fmt"
	"time"

	"github.com/zklock/zklock/internal/session"
	"github.com/zklock/zklock/internal/zkconn"
	"github.com/zklock/zklock/internal/znode"
)

// unwatchedHold is how long a ticket holds before it watches its own node. Most
// are gone by then, and save the request; the rest still hear of a Break
// within 100 ms.
const unwatchedHold = 20 * time.Millisecond

// tentativeHold is the same for a Yielding call, for which a rival may be waiting.
const tentativeHold = 2 * time.Millisecond

// guard watches over the ticket's turn until it is leaving or its node is gone.
func (t *ticket) guard(w *session.Watcher) (err error) {
	w.Reset()
	unwatchedUntil := time.Now().Add(unwatchedHold)
	if t.isTentative() {
		t.pause(tentativeHold)
	}
	for err = t.wanted.Err(); err == nil; w.Reset() {
		t.wake.Hush()
		if !t.isTentative() { // else the listing for rivals shows our node
			if t.spec.Linger <= 0 {
				t.pause(time.Until(unwatchedUntil))
			}
			if err = t.wanted.Err(); err == nil {
				err = t.watchOwnNodes(w)
			}
		}
		if err == nil {
			err = t.watchForRivals(w)
		}
		if err == nil {
			err = t.await(w.Changed)
		}
	}
	if errors.Is(err, zkconn.ErrNoNode) || errors.Is(err, errRemoved) {
		return errRemoved
	}
	if t.wanted.Err() == nil && t.session.Err() == nil {
		// It could no longer hear of a Break. The node stays until its holders are out.
		t.line.update(func() {
			t.loseLocked(fmt.Errorf("%w: cannot watch its node: %w", session.ErrLost, err))
			t.line.requeueLocked(t)
		})
		for err = nil; err == nil; {
			err = t.await(nil)
		}
	}
	return err
}

// pause ends early if the ticket is leaving.
func (t *ticket) pause(d time.Duration) {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-t.wanted.Done():
		}
	}
}

// watchOwnNodes acts on a revocation, and writes back the owner that it has replaced.
func (t *ticket) watchOwnNodes(w *session.Watcher) error {
	reads := make([]*session.Request, len(t.names))
	for i, name := range t.names {
		reads[i] = w.Get(t.line.dir + "/" + name)
	}
	if err := errors.Join(session.SettleAll(t.wanted, reads)...); err != nil {
		return err
	}
	for i, read := range reads {
		if node := read.Result(); !znode.IsRevocation(node.Text, node.Stat.Version) {
			continue
		}
		t.line.update(func() {
			t.line.requeueLocked(t)
			t.revoke()
		})
		if t.spec.Owner != znode.Revocation && t.wanted.Err() == nil {
			_ = t.session.Write(session.SetData(t.line.dir+"/"+t.names[i], t.spec.Owner)).Settle(t.wanted) // the ACL may forbid it
		}
	}
	return nil
}

// watchForRivals tells a ticket that may linger or yield when someone queues behind it.
func (t *ticket) watchForRivals(w *session.Watcher) error {
	l := t.line
	l.mu.Lock()
	curious := !t.awaited && (t.spec.Linger > 0 || t.isTentativeLocked())
	t.alone = false
	l.mu.Unlock()
	if !curious {
		return nil
	}
	nodes, _, err := ReadLine(t.wanted, t.session, l.dir, w.List(l.dir, 0))
	if err != nil {
		return err
	}
	at, found := znode.Find(nodes, t.names)
	if !found {
		return errRemoved
	}
	l.update(func() {
		t.awaited = sight{rest: nodes[at:]}.awaits(t)
		if t.alone = !t.awaited && t.spec.Linger > 0; t.awaited {
			t.leaveIfIdleLocked()
		}
	})
	return nil
}
