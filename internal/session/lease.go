package session

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"
)

var errLapsed = fmt.Errorf("%w: ZooKeeper did not confirm the session in time", ErrLost)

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

// record notes a round trip through the leader on the present link. A write that
// the quorum has acknowledged also renews the lease.
func (s *Session) record(e exchange, write bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.proof.note(e)
	if !write || s.ctx.Err() != nil {
		return
	}
	s.wroteAt = e.sent
	if took := e.answered.Sub(e.sent); took < s.writeTime/2 || s.writeTime == 0 {
		s.writeTime = took // what it was before is an outlier
	} else {
		s.writeTime += (took - s.writeTime) / 8
	}
	switch lease, deadline := s.leaseLocked(), s.proof.deadline(e); {
	case lease == nil:
		s.lease = newLease(deadline)
		s.pool.running.Go(s.lease.enforce)
		s.broadcastLocked()
	case deadline.After(*lease.deadline.Load()):
		lease.deadline.Store(&deadline)
	}
}
