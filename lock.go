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

// A Locker is a lock of any type. Its methods are safe for concurrent use, and
// goroutines exclude each other exactly as processes do.
type Locker interface {
	// Lock waits for the lock, through outages too, until ctx ends. It then
	// returns ctx's error within 100 ms, joined with [ErrUnavailable] if ZooKeeper
	// was out of reach. ctx has no effect on the hold.
	Lock(ctx context.Context) (*Hold, error)
	// TryLock is Lock that waits for no other contender, returning [ErrLocked],
	// and for no outage, returning [ErrUnavailable].
	TryLock(ctx context.Context) (*Hold, error)
}

// unlimited is the maxWait of a lock without WithMaxWait.
const unlimited time.Duration = -1

// A lock is what all lock types have in common. It is immutable once made.
type lock struct {
	client  *Client
	kind    Kind // a label for observers
	name    string
	paths   []string // as the user wrote them
	spec    queue.Spec
	maxWait time.Duration
	err     error // from a bad argument
}

// A taker is a lock type's own part of Lock.
type taker interface {
	take(ctx context.Context, deadline queue.Deadline) (*Hold, error)
}

// newLock returns a lock whose nodes have marker, and wait by the rule of exclusion.
func (c *Client) newLock(kind Kind, marker znode.Marker, paths []string, opts []LockOption) lock {
	l := lock{
		client: c, kind: kind, paths: paths, maxWait: unlimited,
		spec: queue.Spec{Marker: marker, Rule: znode.Exclusion{Mode: marker.Mode()}, Owner: defaultOwner()},
	}
	for _, opt := range opts {
		opt(&l)
	}
	if size := len(l.spec.Owner); size > MaxOwnerBytes {
		l.err = fmt.Errorf("%w: the owner has %d bytes, the limit is %d", ErrTooLarge, size, MaxOwnerBytes)
	}
	if l.spec.Extra > 0 && l.mode() != znode.Permit {
		l.err = errors.New("zklock: WithPermits is for a semaphore")
	}
	for _, path := range paths {
		if err := znode.CheckPath(c.chroot, path); err != nil {
			l.err, l.paths = err, []string{path}
			break
		}
	}
	return l
}

func (l *lock) mode() znode.Mode { return l.spec.Marker.Mode() }

// dir returns the server's name for the lock's ith path.
func (l *lock) dir(i int) string { return l.client.chroot + l.paths[i] }

func (l *lock) lock(ctx context.Context, t taker) (*Hold, error)    { return l.acquire(ctx, t, l.maxWait) }
func (l *lock) tryLock(ctx context.Context, t taker) (*Hold, error) { return l.acquire(ctx, t, 0) }

// acquire surrounds a lock type's take with the checks and the hooks.
func (l *lock) acquire(ctx context.Context, t taker, maxWait time.Duration) (h *Hold, err error) {
	observed := l.client.reporter.waiting(ctx, l, maxWait == 0)
	var deadline queue.Deadline
	if maxWait != unlimited {
		deadline.Time = time.Now().Add(maxWait)
	}
	if err = l.err; err == nil && ctx.Err() != nil {
		err = session.ContextError(ctx, nil)
	} else if err == nil {
		h, err = t.take(ctx, deadline)
	}
	if err != nil {
		err = l.wrap("lock", err)
		observed.gaveUp(err)
		return nil, err
	}
	if ctx.Value(stepsDownKey{}) != nil {
		h.stepDownOnShutdown()
	}
	h.start(observed.granted(ctx, h.Token()), observed)
	return h, nil
}

// queueUp waits in the line of the lock's one path.
func (l *lock) queueUp(ctx context.Context, deadline queue.Deadline) (*Hold, error) {
	call, err := l.client.queue.Acquire(ctx, l.dir(0), &l.spec, deadline)
	if err != nil {
		return nil, err
	}
	return holdOf(l, call), nil
}

// A pathError says which path of several has failed.
type pathError struct {
	path string
	error
}

func (e pathError) Unwrap() error { return e.error }

func (l *lock) wrap(verb string, err error) error {
	if failed, ok := errors.AsType[pathError](err); ok {
		return about(verb, failed.path, failed.error)
	}
	if len(l.paths) == 1 {
		return about(verb, l.paths[0], err)
	}
	if len(l.paths) == 0 {
		return err
	}
	return fmt.Errorf("%s %.200q and %d more: %w", verb, l.paths[0], len(l.paths)-1, err)
}

// about names the call and the path in err, unless that is nil.
func about(verb, path string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %.200q: %w", verb, path, err)
}
