package zklock_test

import (
	"slices"
	"testing"
	"time"

	"github.com/zklock/zklock"
)

type lockerFunc func(c client, path string, opts ...zklock.LockOption) zklock.Locker

func mutex(c client, path string, opts ...zklock.LockOption) zklock.Locker {
	return c.Mutex(path, opts...)
}

func reentrant(c client, path string, opts ...zklock.LockOption) zklock.Locker {
	return c.ReentrantMutex(path, opts...)
}

func writer(c client, path string, opts ...zklock.LockOption) zklock.Locker {
	return c.RWMutex(path, opts...)
}

func reader(c client, path string, opts ...zklock.LockOption) zklock.Locker {
	return c.RWMutex(path, opts...).RLocker()
}

func semaphoreOf(limit int) lockerFunc {
	return func(c client, path string, opts ...zklock.LockOption) zklock.Locker {
		return c.Semaphore(path, limit, opts...)
	}
}

// allOfTwo locks path and a path that sorts after it.
func allOfTwo(c client, path string, opts ...zklock.LockOption) zklock.Locker {
	return c.All([]string{path + "-too", path}, opts...)
}

func (f lockerFunc) with(extra zklock.LockOption) lockerFunc {
	return func(c client, path string, opts ...zklock.LockOption) zklock.Locker {
		return f(c, path, slices.Concat([]zklock.LockOption{extra}, opts)...)
	}
}

// A kind is a Locker that the conformance suite runs against.
type kind struct {
	name    string
	locker  lockerFunc
	mode    zklock.Mode
	options []zklock.Option
	variant bool // a lock type that is already listed, with other options
	lingers bool
	kazoo   bool
}

// rival returns a lock that excludes both k's and its own like.
func (k kind) rival(c client, path string, opts ...zklock.LockOption) zklock.Locker {
	if k.mode == zklock.ModeShared {
		return writer(c, path, opts...)
	}
	return k.locker(c, path, opts...)
}

func (k kind) rivalMode() zklock.Mode {
	if k.mode == zklock.ModeShared {
		return zklock.ModeExclusive
	}
	return k.mode
}

var kinds = func() []kind {
	const exclusive, shared, permit = zklock.ModeExclusive, zklock.ModeShared, zklock.ModePermit
	linger := zklock.WithLinger(100 * time.Millisecond)
	noWindow := []zklock.Option{zklock.WithFairnessWindow(0)}
	return []kind{
		{name: "Mutex", locker: mutex, mode: exclusive},
		{name: "ReentrantMutex", locker: reentrant, mode: exclusive},
		{name: "Writer", locker: writer, mode: exclusive},
		{name: "Reader", locker: reader, mode: shared},
		{name: "Semaphore", locker: semaphoreOf(1), mode: permit},
		{name: "All", locker: allOfTwo, mode: exclusive},
		{name: "LingeringMutex", locker: lockerFunc(mutex).with(linger), mode: exclusive, variant: true, lingers: true},
		{name: "LingeringReader", locker: lockerFunc(reader).with(linger), mode: shared, variant: true, lingers: true},
		{name: "KazooMutex", locker: lockerFunc(mutex).with(zklock.WithKazoo()), mode: exclusive, variant: true, kazoo: true},
		{name: "KazooReader", locker: lockerFunc(reader).with(zklock.WithKazoo()), mode: shared, variant: true, kazoo: true},
		{name: "NoWindowMutex", locker: mutex, mode: exclusive, variant: true, options: noWindow},
		{name: "NoWindowReader", locker: reader, mode: shared, variant: true, options: noWindow},
	}
}()

// conform runs a test against every kind of Locker, on the real server and on the fake.
func conform(t *testing.T, test func(*env, kind)) {
	t.Parallel()
	for _, k := range kinds {
		t.Run(k.name, func(t *testing.T) {
			onBoth(t, func(e *env) {
				e.options = k.options
				test(e, k)
			})
		})
	}
}
