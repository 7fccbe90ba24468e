package main

import (
	"context"

	"github.com/zklock/zklock"
)

func dialZklock(opts ...zklock.LockOption) dialFunc {
	return func(ctx context.Context, server string, w workload) (goClient, error) {
		client, err := zklock.Connect(ctx, server)
		if err != nil {
			return goClient{}, err
		}
		maker := func(paths []string, read bool) locker {
			var lock zklock.Locker
			switch w.Kind {
			case kindMutex:
				lock = client.Mutex(paths[0], opts...)
			case kindSemaphore:
				lock = client.Semaphore(paths[0], w.Limit, opts...)
			case kindAll:
				lock = client.All(paths, opts...)
			case kindReadWrite:
				rw := client.RWMutex(paths[0], opts...)
				if lock = rw; read {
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
