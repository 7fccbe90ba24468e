package main

import (
	"context"
	"slices"
	"uuid"

	"github.com/zklock/zklock"
)

func dialZklock(opts ...zklock.LockOption) dialFunc {
	return func(ctx context.Context, servers, dir string, w workload) (goClient, error) {
		client, err := zklock.Connect(ctx, servers)
		if err != nil {
			return goClient{}, err
		}
		maker := func(c claim) locker {
			opts := opts
			if w.Owners {
				opts = append(slices.Clip(opts), zklock.WithOwner(uuid.New().String()))
			}
			if c.permits > 1 {
				opts = append(slices.Clip(opts), zklock.WithPermits(c.permits))
			}
			var lock zklock.Locker
			switch w.Kind {
			case kindMutex:
				lock = client.Mutex(c.paths[0], opts...)
			case kindSemaphore:
				lock = client.Semaphore(c.paths[0], w.Limit, opts...)
			case kindShared:
				lock = client.SharedSemaphore(c.paths[0], dir+"/limit", w.Limit, opts...)
			case kindElection:
				lock = client.Election(c.paths[0], opts...)
			case kindAll:
				lock = client.All(c.paths, opts...)
			case kindReadWrite:
				rw := client.RWMutex(c.paths[0], opts...)
				if lock = rw; c.read {
					lock = rw.RLocker()
				}
			}
			return &zklockLocker{lock: lock}
		}
		return sharing(maker, func() { _ = client.Close() }), nil
	}
}

type zklockLocker struct {
	lock zklock.Locker
	held *zklock.Hold
}

func (l *zklockLocker) Lock(ctx context.Context) (err error) {
	l.held, err = l.lock.Lock(ctx)
	return err
}

func (l *zklockLocker) Unlock() error { return l.held.Unlock() }
