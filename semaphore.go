package zklock

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/zklock/zklock/internal/queue"
	"github.com/zklock/zklock/internal/session"
	"github.com/zklock/zklock/internal/znode"
)

const (
	// gateTurn is how long Lock stands at the gate before it checks the limit.
	gateTurn = 50 * time.Millisecond
	// gateGrace is how long even an impatient call stands at the gate while a
	// permit is free and nobody gets one.
	gateGrace = time.Second
	// answerGrace is how much longer it waits for the last look at the permits.
	answerGrace = 500 * time.Millisecond
	// maxPermitBytes keeps the write that creates a call's nodes well below 1 MB.
	maxPermitBytes = 512 << 10
)

// A Semaphore names a lock with a limited number of permits. Each Lock takes one, or as
// many as [WithPermits] says; it is not reentrant. It does not exclude the other lock
// types on its path.
//
// It has the layout of Curator's InterProcessSemaphoreV2: each permit is a node, a
// lease, and leases are created while holding a mutex, the gate.
type Semaphore struct{ lock lock }

// Semaphore returns the semaphore at path. All clients must give the same limit, and
// one that differs from the present holders gets [ErrLimitMismatch]. It does no I/O;
// Lock reports a bad argument, such as a limit below 1.
func (c *Client) Semaphore(path string, limit int, opts ...LockOption) *Semaphore {
	s := c.newSemaphore(path, limit, opts)
	l, want := &s.lock, s.lock.spec.Nodes()
	// A lease counts once few enough are ahead of it, so it can wait without the gate.
	l.spec.Limit, l.spec.Rule = limit, znode.Permits{Limit: limit, Want: want}
	if limit < 1 {
		l.err = fmt.Errorf("%w: a semaphore's limit must be at least 1, not %d", ErrInvalidLimit, limit)
	} else if want > limit && l.err == nil {
		l.err = fmt.Errorf("%w: WithPermits asks for %d, but the limit is %d", ErrInvalidLimit, want, limit)
	}
	return s
}

// SharedSemaphore returns the semaphore at path whose limit is kept at limitPath, as
// Curator's SharedCount keeps it. If none is there, Lock stores initial. [Client.SetLimit]
// changes it for all clients.
//
// A call that wants more permits than the limit waits for a raise, and so do those
// behind it. It does no I/O; Lock reports a bad argument.
func (c *Client) SharedSemaphore(path, limitPath string, initial int, opts ...LockOption) *Semaphore {
	s := c.newSemaphore(path, initial, opts)
	l := &s.lock
	// After a cut, its place in line does not show whether a lease holds. So, as with
	// Curator, only the one whose maker has the gate may be waiting.
	l.spec.Limit, l.spec.KeepGate = znode.MovingLimit, true
	l.spec.Rule, l.spec.Source = nil, sharedLimit{c.chroot + limitPath, initial, l.spec.Nodes()}
	if err := errors.Join(znode.CheckPath(c.chroot, limitPath), checkLimit(initial)); err != nil {
		l.err = about("keep the limit at", limitPath, err)
	}
	return s
}

func (c *Client) newSemaphore(path string, limit int, opts []LockOption) *Semaphore {
	s := &Semaphore{c.newLock(KindSemaphore, znode.Lease, []string{path}, opts)}
	l, spec := &s.lock, &s.lock.spec
	want := max(spec.Extra+1, 1)
	spec.Root, spec.Gate = l.dir(0), l.dir(0)+"/"+znode.GateDir
	spec.Sharing, spec.Width, spec.Linger = queue.ShareInJam, max(limit/want, 1), 0
	const nameAndRecordBytes = 128
	switch {
	case l.err != nil:
	case spec.Kazoo:
		l.err = errors.New("zklock: WithKazoo cannot make a semaphore exclude kazoo's, which has another layout")
	case want > MaxPermits:
		l.err = fmt.Errorf("%w: WithPermits asks for %d, and one call may have %d", ErrTooLarge, want, MaxPermits)
	case want*(len(spec.Root)+len(spec.Owner)+c.aclBytes+nameAndRecordBytes) > maxPermitBytes:
		l.err = fmt.Errorf("%w: with this path and owner, the nodes of %d permits pass %d bytes", ErrTooLarge, want, maxPermitBytes)
	}
	return s
}

// Lock waits for its permits: see [Locker].
func (s *Semaphore) Lock(ctx context.Context) (*Hold, error) { return s.lock.lock(ctx, s) }

// TryLock takes its permits if they are free: see [Locker].
func (s *Semaphore) TryLock(ctx context.Context) (*Hold, error) { return s.lock.tryLock(ctx, s) }

func (s *Semaphore) leasesDir() string { return s.lock.spec.Root + "/" + znode.LeasesDir }

func (s *Semaphore) take(ctx context.Context, deadline queue.Deadline) (*Hold, error) {
	call, err := s.lock.client.queue.Join(s.leasesDir(), &s.lock.spec, deadline.Stance())
	if err != nil {
		return nil, err
	}
	// A caller with the wrong limit should not have to get through the gate to hear it.
	waiting, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer time.AfterFunc(gateTurn, func() {
		if s.lock.spec.Limit > 0 && call.AtGate() {
			if _, err := s.prospect(waiting, gateGrace); errors.Is(err, ErrLimitMismatch) {
				cancel(err)
			}
		}
	}).Stop()

	// Whoever holds the gate while there is room is only passing through, and is no
	// reason to give up.
	movedAt := time.Now()
	var lastSeen *prospect
	graceLeft := func() time.Duration { // another call may have done the asking so far
		return gateGrace - min(time.Since(movedAt), time.Since(call.LastTurn()))
	}
	err = call.Wait(waiting, deadline, func() error {
		found, err := s.prospect(ctx, max(graceLeft(), 0)+answerGrace)
		if errors.Is(err, ErrUnavailable) && graceLeft() > 0 {
			return nil
		}
		if lastSeen != nil && found != *lastSeen {
			movedAt = time.Now()
		}
		if lastSeen = &found; err == nil && (!found.room || graceLeft() <= 0) {
			return ErrLocked
		}
		return err
	})
	if err == nil {
		return holdOf(&s.lock, call), nil
	}
	if queue.GiveBack(call); errors.Is(context.Cause(waiting), ErrLimitMismatch) {
		return nil, context.Cause(waiting)
	}
	return nil, err
}

// A prospect is what a newcomer would find.
type prospect struct {
	room   bool   // it would get its permits at once
	newest string // the name of the last lease
}

func (s *Semaphore) prospect(ctx context.Context, limit time.Duration) (prospect, error) {
	look, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	spec := &s.lock.spec
	found, err := s.lock.client.ask(look, func(ctx context.Context, on *session.Session) (found prospect, err error) {
		if err := on.Sync(ctx); err != nil {
			return found, err
		}
		leases, _, err := queue.ReadLine(ctx, on, s.leasesDir(), on.List(s.leasesDir(), 0))
		if err != nil {
			return found, err
		}
		if len(leases) > 0 {
			found.newest = leases[len(leases)-1].Name
		}
		w := on.NewWatcher()
		defer w.Reset()
		rule, err := spec.RuleInForce(ctx, on, w)
		found.room = rule != nil && rule.Judge(leases).Turn()
		return found, errors.Join(err, spec.Check(leases))
	})
	if err != nil && look.Err() != nil && ctx.Err() == nil {
		return found, ErrUnavailable
	}
	return found, err
}
