package zklock

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/zklock/zklock/internal/queue"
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

var errRevoked = errors.New("zklock: the lock was revoked")

// Do locks l, runs fn and unlocks, also when fn panics. fn's context ends with
// ctx, when the lock is lost and when it is revoked.
//
// If the lock was lost, fn's error is joined with [ErrLost]. If it was lost but
// fn succeeded, Do returns [ErrLostAfter].
func Do(ctx context.Context, l Locker, fn func(ctx context.Context, token int64) error) (err error) {
	held, err := l.Lock(ctx)
	if err != nil {
		return err
	}
	defer func() {
		switch unlockErr := held.Unlock(); {
		case unlockErr == nil:
		case err != nil:
			err = errors.Join(err, unlockErr)
		case errors.Is(unlockErr, ErrLost):
			err = fmt.Errorf("%w (%s)", ErrLostAfter, unlockErr.Error())
		}
	}()

	// Derived from the hold, so that a loss reaches fn with no goroutine between.
	work, cancel := context.WithCancelCause(held.Context())
	defer cancel(nil)
	defer context.AfterFunc(held.tenure.revoked, func() { cancel(errRevoked) })()
	deadline, hasDeadline := ctx.Deadline()
	defer context.AfterFunc(ctx, func() {
		if !hasDeadline || !errors.Is(ctx.Err(), context.DeadlineExceeded) {
			cancel(context.Cause(ctx))
		}
	})()
	if hasDeadline {
		var stop context.CancelFunc
		work, stop = context.WithDeadline(work, deadline)
		defer stop()
	}
	return fn(work, held.Token())
}

// Path appends keys of any text to dir, one segment each. Ordinary keys, such as
// "sku-42" or "库存", stay as they are. A slash, a percent sign and whatever
// ZooKeeper refuses become %XX, so different keys never give the same path.
func Path(dir string, keys ...string) string {
	if len(keys) == 0 {
		return dir
	}
	path := strings.TrimSuffix(dir, "/")
	for _, key := range keys {
		path += "/" + znode.Escape(key)
	}
	return path
}

// unlimited is the maxWait of a lock without WithMaxWait.
const unlimited time.Duration = -1

// A lock is what all lock types have in common. It is immutable once made.
type lock struct {
	client  *Client
	kind    Kind
	paths   []string // as the user wrote them
	dirs    []string // below the chroot
	spec    queue.Spec
	maxWait time.Duration
	err     error // from a bad argument
}

func (c *Client) newLock(kind Kind, marker znode.Marker, paths []string, opts []LockOption) lock {
	l := lock{
		client: c, kind: kind, paths: paths, dirs: paths, maxWait: unlimited,
		spec: queue.Spec{Marker: marker, Owner: defaultOwner()},
	}
	for _, opt := range opts {
		opt(&l)
	}
	if size := len(l.spec.Owner); size > MaxOwnerBytes {
		l.err = fmt.Errorf("%w: the owner has %d bytes, the limit is %d", ErrTooLarge, size, MaxOwnerBytes)
	}
	if c.chroot != "" {
		l.dirs = make([]string, len(paths))
	}
	for i, path := range paths {
		if err := znode.CheckPath(c.chroot, path); err != nil {
			l.err, l.paths = err, []string{path}
			break
		}
		l.dirs[i] = c.chroot + path
	}
	return l
}

// acquire is Lock, or with a maxWait of 0 TryLock, for every lock type.
func (l *lock) acquire(ctx context.Context, maxWait time.Duration) (*Hold, error) {
	watch := l.client.reporter.waiting(ctx, l, maxWait == 0)
	h, err := l.take(ctx, maxWait)
	if err != nil {
		err = l.wrap("lock", err)
		watch.gaveUp(err)
		return nil, err
	}
	h.start(watch.granted(ctx, h.Token()), watch)
	return h, nil
}

func (l *lock) take(ctx context.Context, maxWait time.Duration) (*Hold, error) {
	if l.err != nil {
		return nil, l.err
	}
	var giveUp time.Time
	if maxWait != unlimited {
		giveUp = time.Now().Add(maxWait)
	}
	if l.kind == KindSemaphore {
		return l.hold(l.takePermit(ctx, giveUp))
	}
	if h, err := l.reenter(ctx, giveUp); h != nil || err != nil {
		return h, err
	}
	if l.kind == KindAll {
		return l.takeAll(ctx, giveUp)
	}
	return l.hold(l.client.queue.Acquire(ctx, l.dirs[0], l.spec, giveUp))
}

func (l *lock) hold(call *queue.Call, err error) (*Hold, error) {
	if err != nil {
		return nil, err
	}
	return newHold(l, &tenure{calls: []*queue.Call{call}, token: call.Token(), held: call.Held(), revoked: call.Revoked()}), nil
}

func (l *lock) wrap(verb string, err error) error {
	if len(l.paths) == 1 {
		return pathError(verb, l.paths[0], err)
	}
	if len(l.paths) == 0 {
		return err
	}
	return fmt.Errorf("%s %.200q and %d more: %w", verb, l.paths[0], len(l.paths)-1, err)
}

func pathError(verb, path string, err error) error {
	return fmt.Errorf("%s %.200q: %w", verb, path, err)
}
