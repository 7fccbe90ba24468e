package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/zklock/zklock"
)

// liveHeap returns the bytes in reachable objects. Goroutine stacks are not among them.
func liveHeap() float64 {
	runtime.GC()
	runtime.GC() // The first only moves what a sync.Pool holds to its victim cache.
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func lockAndUnlock(ctx context.Context, lock zklock.Locker) error {
	held, err := lock.Lock(ctx)
	if err != nil {
		return err
	}
	return held.Unlock()
}

func probeWaiters(waiters int) func(context.Context, probeEnv) ([]figure, error) {
	return func(ctx context.Context, env probeEnv) ([]figure, error) {
		heap, err := heapPerWaiter(ctx, env.client.Mutex(env.path()), waiters)
		if err != nil {
			return nil, err
		}
		e := env.enter(ours, oneLock(1, waiters))
		defer e.leave(ctx)
		s, err := e.measure(ctx, env.config.Sample)
		return []figure{
			timeFigure("time per acquisition", time.Duration(float64(time.Second)/s.Rate)),
			{Name: "heap per waiter", Value: heap, Unit: unitBytes},
		}, err
	}
}

// heapPerWaiter compares goroutines that wait for lock with the same goroutines before they called Lock.
func heapPerWaiter(ctx context.Context, lock zklock.Locker, waiters int) (float64, error) {
	held, err := lock.Lock(ctx)
	if err != nil {
		return 0, err
	}
	var (
		group            errgroup.Group
		started, calling sync.WaitGroup
		gate             = make(chan struct{})
	)
	started.Add(waiters)
	calling.Add(waiters)
	for range waiters {
		group.Go(func() error {
			started.Done()
			<-gate
			calling.Done()
			return lockAndUnlock(ctx, lock)
		})
	}
	started.Wait()
	before := liveHeap()
	close(gate)
	calling.Wait()
	err = pause(ctx, 100*time.Millisecond) // Five fairness windows, for every call to have its ticket.
	after := liveHeap()
	return (after - before) / float64(waiters), errors.Join(err, held.Unlock(), group.Wait())
}

func probeKeys(keys int) func(context.Context, probeEnv) ([]figure, error) {
	return func(ctx context.Context, env probeEnv) ([]figure, error) {
		before, start := liveHeap(), time.Now()
		var (
			group errgroup.Group
			next  atomic.Int64
		)
		for range 64 {
			group.Go(func() error {
				for key := next.Add(1); key <= int64(keys); key = next.Add(1) {
					if err := lockAndUnlock(ctx, env.client.Mutex(env.path()+strconv.FormatInt(key, 10))); err != nil {
						return fmt.Errorf("key %d: %w", key, err)
					}
				}
				return nil
			})
		}
		if err := group.Wait(); err != nil {
			return nil, err
		}
		elapsed := time.Since(start)
		if err := env.zookeeper.awaitEmpty(ctx, env.root); err != nil {
			return nil, err
		}
		return []figure{
			timeFigure("time per acquisition", elapsed/time.Duration(keys)),
			timeFigure("time until the last directory was gone", time.Since(start)-elapsed),
			{Name: "heap per idle lock", Value: (liveHeap() - before) / float64(keys), Unit: unitBytes},
		}, nil
	}
}
