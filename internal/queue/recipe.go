package queue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/zklock/zklock/internal/session"
	"github.com/zklock/zklock/internal/zkconn"
	"github.com/zklock/zklock/internal/znode"
)

// run is the goroutine of a ticket whose nodes createNodes has made. first is the
// listing that was sent behind them, if any.
func (t *ticket) run(first *listing) {
	w := t.session.NewWatcher()
	err := t.awaitTurn(w, first)
	if err == nil {
		err = t.guard(w)
	}
	w.Reset()
	t.line.update(func() { t.finishLocked(err) })
	t.removalErr = t.awaitDeletes()
	t.awaitGateNode()
	t.line.update(t.forgetLocked)
}

// awaitTurn is the recipe. The node has been created: list the directory, order the
// nodes, and watch those that the rule says are in the way, until none is.
func (t *ticket) awaitTurn(w *session.Watcher, first *listing) error {
	if len(t.names) < t.spec.Nodes() {
		return errRemoved // before a lost reply could be made up for
	}
	if err := t.awaitOwnTickets(); err != nil {
		return err
	}
	for watchAll := false; ; first = nil {
		w.Reset()
		t.wake.Hush() // whoever sent it wants a listing, which follows
		seen, err := t.look(first, w, watchAll)
		if err != nil {
			return err
		}
		// The rule comes second. While it is read, the nodes ahead can only become fewer.
		switch rule, ruleErr := t.spec.RuleInForce(t.wanted, t.session, w); {
		case ruleErr != nil:
			return ruleErr
		case rule == nil:
			t.noteBlocked(seen)
			err = t.await(w.Changed)
		case rule.Judge(seen.ahead).Turn():
			if lease := t.session.Lease(); lease != nil {
				return t.begin(lease, seen)
			}
			err = t.session.AwaitLease(t.wanted)
		default:
			watchAll, err = t.awaitChange(w, rule, seen, watchAll)
		}
		if err != nil {
			return err
		}
	}
}

// awaitOwnTickets waits for the phase contending.
func (t *ticket) awaitOwnTickets() error {
	l := t.line
	for checked := false; ; checked = true {
		l.mu.Lock()
		phase := t.phase
		stranger := phase == queued && l.tickets[0].spec.Company() != t.spec.Company()
		l.mu.Unlock()
		if phase != queued {
			return t.wanted.Err()
		}
		if stranger && !checked { // it should not have to reach the front to hear that it is wrong here
			if _, err := t.read(l.list(t.session, nil)); err != nil {
				return err
			}
		} else if err := t.await(nil); err != nil {
			return err
		}
	}
}

// awaitChange returns when it is worth listing again, and says whether that listing
// is to watch the directory. watched says whether the last one did.
func (t *ticket) awaitChange(w *session.Watcher, rule znode.Rule, seen sight, watched bool) (watchAll bool, err error) {
	// A ticket of this client that is on its way out is nobody to wait for.
	staying, going := seen.withoutLeaving()
	verdict := rule.Judge(staying)
	if t.line.update(func() { t.noteLookLocked(cmp.Or(verdict.Holder, seen.rest[0]), len(staying)) }); verdict.Turn() {
		return false, t.await(going.gone)
	}
	verdict.WatchAll = verdict.WatchAll && len(seen.rest) < max(longLine, recheckShare*len(seen.ahead)) // each change costs a listing
	if t.noteBlocked(seen); verdict.WatchAll && !watched {
		return true, t.wanted.Err()
	}
	if !watched && t.wanted.Err() == nil {
		watches := make([]*session.Request, len(verdict.Blockers))
		for i, blocker := range verdict.Blockers {
			watches[i] = w.Get(t.line.dir + "/" + blocker.Name)
		}
		if err := errors.Join(session.SettleAll(t.wanted, watches)...); errors.Is(err, zkconn.ErrNoNode) {
			return false, nil
		} else if err != nil {
			return false, err
		}
	}
	return verdict.WatchAll, t.await(w.Changed)
}

// noteBlocked fails the impatient calls that the listing shows to have to wait.
func (t *ticket) noteBlocked(seen sight) {
	l := t.line
	l.update(func() {
		if t.phase != contending {
			return
		}
		t.blocked, l.contestedAt = true, time.Now()
		t.withdrawLocked()
		for c := range l.impatient {
			switch own := c.ticket; {
			case own == nil, own == t, own.phase == queued && own.created <= seen.zxid:
				l.failLocked(c, ErrLocked)
			case own.phase == queued:
				t.wake.Ring() // the listing is older than that call
			}
		}
	})
}

// await waits for news or a wake-up, while the ticket and its session last.
func (t *ticket) await(news <-chan struct{}) error {
	var stuck <-chan struct{}
	if t.lease == nil { // only this goroutine sets it
		stuck = t.session.Stuck()
	}
	select {
	case <-news: // the turn may be next, and callers can get ready while a listing confirms it
		t.line.mu.Lock()
		t.line.callUpLocked()
		t.line.mu.Unlock()
	case <-t.wake:
	case <-stuck:
		return zkconn.ErrEnded // what is in the way may go only when this session does
	case <-t.wanted.Done():
		return t.wanted.Err()
	case <-t.session.Done():
		return t.session.Err()
	}
	return nil
}

// begin starts the turn that the listing has shown. That came after the delete of
// every node that was in the way, so its zxid exceeds all their tokens.
func (t *ticket) begin(lease *session.Lease, seen sight) error {
	if seen.zxid > maxZxid {
		return fmt.Errorf("%w: the ensemble's zxid %#x no longer fits in a token", znode.ErrTooLarge, seen.zxid)
	}
	l := t.line
	l.update(func() {
		if t.noteLookLocked(seen.rest[0], 0); t.phase != contending {
			return
		}
		t.awaited = t.spec.mode() != znode.Permit && seen.awaits(t)
		if t.becomeHoldingLocked(lease, seen.zxid); l.headLocked() == nil {
			l.seen = sight{}
		} else {
			// A ticket that waits for t does better to list right behind t's delete.
			l.seen.granted = l.seen.zxid == seen.zxid && !t.spec.excludes(l.headLocked().spec)
		}
	})
	return t.wanted.Err() // a ticket that has left meanwhile has no turn to guard
}

// finishLocked makes the ticket leave, because its goroutine has met err.
func (t *ticket) finishLocked(err error) {
	l := t.line
	switch {
	case t.phase == leaving:
	case errors.Is(err, errRemoved):
		t.loseLocked(err)
		l.requeueLocked(t)
	case errors.Is(err, zkconn.ErrEnded):
		t.loseLocked(fmt.Errorf("%w: %w", session.ErrLost, err))
		l.requeueLocked(t)
	default:
		t.closed = true
		if l.failEachLocked(&t.calls, err, nil); l.jammed {
			l.failEachLocked(&l.gathering, err, t.spec.covers)
		}
	}
	t.becomeLeavingLocked()
}

// awaitDeletes waits for the ticket's nodes to go, however long that takes. It returns
// what the last holder should hear about it.
func (t *ticket) awaitDeletes() (result error) {
	for _, err := range session.SettleAll(context.Background(), t.removal) {
		switch {
		case err == nil, errors.Is(err, session.ErrClosed):
		case errors.Is(err, zkconn.ErrNoNode):
			result = errRemoved
		case t.session.Err() != nil:
			return fmt.Errorf("%w: %w", session.ErrLost, err)
		default:
			t.session.Stick()
			t.line.queue.Warn("cannot remove a lock's node; it will go with its session", t.line.dir, err)
			return err
		}
	}
	return result
}
