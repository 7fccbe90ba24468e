package session

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"
)

var errLapsed = fmt.Errorf("%w: ZooKeeper did not confirm the session in time", ErrLost)

// A proof gathers what one connection shows about the session's expiry time.
// docs/guarantees.md derives the rule.
type proof struct {
	// reported is the send time of the handshake, or of a later request that the
	// server has had a quarter of the timeout to report to its leader.
	reported time.Time
	recent   []exchange // oldest first
}

type exchange struct{ sent, answered time.Time }

// note records an answered request. It keeps only a few, which errs early.
func (p *proof) note(sent, answered time.Time, timeout time.Duration) {
	if n := len(p.recent); n > 0 && answered.Sub(p.recent[n-1].answered) < timeout/64 {
		return
	}
	p.recent = append(p.recent, exchange{sent, answered})
	if len(p.recent) > 64 { // spans the whole timeout
		p.recent = p.recent[1:]
	}
}

// deadline returns until when the session is sure to live, with an eighth of
// the timeout to spare, given that a write sent at s has been acknowledged.
func (p *proof) deadline(s time.Time, timeout time.Duration) time.Time {
	touched := p.reported
	for _, e := range p.recent {
		if s.Sub(e.answered) < timeout/4 {
			break
		}
		if e.sent.After(touched) {
			touched = e.sent
		}
	}
	byWrite, byTouch := s.Add(timeout/2), touched.Add(timeout*7/8)
	// The machine may have been suspended in between, which only the wall clock shows.
	return byWrite.Add(min(0, byTouch.Sub(byWrite), byTouch.Round(0).Sub(byWrite.Round(0))))
}

// A Lease is an unbroken stretch of time in which the session is known to be
// alive. Once over it stays over, even if the session turns out to have survived.
type Lease struct {
	ctx      context.Context
	cancel   context.CancelCauseFunc
	deadline atomic.Pointer[time.Time]
}

func newLease(deadline time.Time) *Lease {
	l := new(Lease)
	l.ctx, l.cancel = context.WithCancelCause(context.Background())
	l.deadline.Store(&deadline)
	return l
}

// Context ends with the lease. Its cause matches ErrLost.
func (l *Lease) Context() context.Context { return l.ctx }

// Valid reads the clocks, and ends the lease if its time is up. The monotonic
// clock stands still while the machine is suspended, so the wall clock counts too.
func (l *Lease) Valid() bool {
	deadline, now := *l.deadline.Load(), time.Now()
	if !now.Before(deadline) || now.UnixNano() >= deadline.UnixNano() {
		l.cancel(errLapsed)
	}
	return l.ctx.Err() == nil
}

// enforce ends the lease on time when nobody asks.
func (l *Lease) enforce() {
	for l.Valid() {
		select {
		case <-time.After(time.Until(*l.deadline.Load())):
		case <-l.ctx.Done():
		}
	}
}

// Lease returns the current lease, or nil if it has no time left.
func (s *Session) Lease() *Lease {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.leaseLocked()
}

func (s *Session) leaseLocked() *Lease {
	if s.lease == nil || !s.lease.Valid() {
		return nil
	}
	return s.lease
}

// AwaitLease waits until there is a lease.
func (s *Session) AwaitLease(ctx context.Context) error {
	return s.await(ctx, func() bool { return s.leaseLocked() != nil })
}

// renew follows a write that began on l at sent and went through the quorum.
func (s *Session) renew(l *link, sent time.Time) {
	deadline := l.leaseDeadline(sent)
	s.mu.Lock()
	defer s.mu.Unlock()
	switch lease := s.leaseLocked(); {
	case s.ctx.Err() != nil:
	case lease == nil:
		s.lease = newLease(deadline)
		s.pool.running.Go(s.lease.enforce)
		s.broadcast()
	case deadline.After(*lease.deadline.Load()):
		lease.deadline.Store(&deadline)
	}
}
