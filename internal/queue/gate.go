package queue

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/zklock/zklock/internal/session"
	"github.com/zklock/zklock/internal/wire"
	"github.com/zklock/zklock/internal/znode"
)

// A pass is a ticket's way through its Spec.Gate.
type pass struct {
	call *Call   // in the gate's line; nil if none is needed, or no longer
	err  error   // from joining that
	left *ticket // the gate's ticket, if the end of call made it leave
}

// joinGateLocked gives a drawn ticket its place at the gate, if it needs one.
func (t *ticket) joinGateLocked() {
	if spec := t.spec; spec.Gate != "" && (spec.KeepGate || t.line.gated) && t.pass.call == nil {
		// Those who only pass through can do so together.
		mutex := &Spec{Marker: znode.Mutex, Rule: znode.Exclusion{}, Owner: spec.Owner, Root: spec.Root, Together: !spec.KeepGate}
		if t.pass.call, t.pass.err = t.line.queue.Join(spec.Gate, mutex, Patient); t.pass.err == nil {
			t.line.gate = t.pass.call.line
		}
	}
}

// awaitGate waits until a drawn ticket may create its nodes.
func (t *ticket) awaitGate() error {
	t.line.mu.Lock()
	p := t.pass
	t.line.mu.Unlock()
	if p.call == nil {
		return p.err
	}
	select {
	case <-p.call.done:
		return p.call.err
	case <-t.wanted.Done():
		return t.wanted.Err()
	}
}

// passesWithLocked reports whether t's nodes may be created together with head's.
func (t *ticket) passesWithLocked(head *ticket) bool {
	if t.pass.call == nil || head.pass.call == nil {
		return t.pass.call == head.pass.call && t.pass.err == nil && t.spec.Gate == head.spec.Gate
	}
	return isClosed(t.pass.call.done) && t.pass.call.err == nil
}

// skipGateLocked returns operations that succeed only if the gate's directory is missing,
// or nil if the ticket needs none. Nobody is at the gate then, so a write that has them
// is as good as one made while holding it.
func (t *ticket) skipGateLocked() []wire.Op {
	if t.spec.Gate == "" || t.pass.call != nil {
		return nil
	}
	return []wire.Op{session.Create(t.spec.Gate, ""), session.Delete(t.spec.Gate)}
}

func (t *ticket) leaveGateLocked() {
	if c := t.pass.call; c != nil {
		left, _ := c.leave(false)
		t.pass = pass{left: left}
	}
}

func (t *ticket) gateNodeGone() <-chan struct{} {
	t.line.mu.Lock()
	defer t.line.mu.Unlock()
	if t.pass.left == nil {
		return nil
	}
	return t.pass.left.gone
}

// awaitGateNode lets the ticket's release wait for its node at the gate as well.
func (t *ticket) awaitGateNode() {
	if t.spec.Gate == "" {
		return
	}
	if gone := t.gateNodeGone(); gone != nil {
		<-gone
	}
}

// awaitGateOpen waits a while for the node at the gate to go. Until it has, others
// take the call for a waiter.
func (c *Call) awaitGateOpen(ctx context.Context) {
	if gone := c.ticket.gateNodeGone(); gone != nil {
		select {
		case <-gone:
		case <-ctx.Done():
		case <-time.After(releaseWait):
		}
	}
}

// askToStay returns stay's error for an impatient call at the gate. One call asks for the
// whole line, since a crowd's questions would hold up the gate.
func (c *Call) askToStay(stay func() error) error {
	l := c.line
	l.mu.Lock()
	if l.asker != nil && l.asker != c && l.asker.place != nil {
		l.mu.Unlock()
		return nil
	}
	l.asker = c
	concerned := slices.Collect(maps.Keys(l.impatient))
	l.mu.Unlock()
	err := stay()
	if err == nil || !c.AtGate() {
		return nil
	}
	if errors.Is(err, ErrLocked) {
		l.update(func() {
			for _, other := range concerned {
				if other != c && other.place != nil && other.spec.equal(c.spec) && (other.ticket == nil || other.ticket.phase == drawn) {
					l.failLocked(other, err)
				}
			}
		})
	}
	return err
}

// AtGate reports whether the call waits for others at its gate.
func (c *Call) AtGate() bool {
	l := c.line
	l.mu.Lock()
	defer l.mu.Unlock()
	t := c.ticket
	if t == nil {
		t = l.headLocked()
	}
	if c.place == nil || t == nil || t.pass.call == nil {
		return false
	}
	at := t.pass.call
	at.line.mu.Lock()
	defer at.line.mu.Unlock()
	return at.place != nil && at.line.waitsForOthersLocked(at)
}

// LastTurn returns when a ticket of the call's line last got its turn.
func (c *Call) LastTurn() time.Time {
	c.line.mu.Lock()
	defer c.line.mu.Unlock()
	return c.line.turnAt
}
