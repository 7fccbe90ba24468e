package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/zklock/zklock"
)

const watchingClients, watchersEach = 20, 50

// A watchedDriver runs zklock while other clients follow its lock with Watch.
type watchedDriver struct {
	goDriver
	watching []*zklock.Client
}

func (d *watchedDriver) open(ctx context.Context, targets []string, dir string, w workload) error {
	for i := range watchingClients {
		client, err := zklock.Connect(ctx, targets[i%len(targets)])
		if err != nil {
			return err
		}
		d.watching = append(d.watching, client)
	}
	return d.goDriver.open(ctx, targets, dir, w)
}

// run starts the workers once every watcher has seen the free lock, and fails unless all then see it in use.
func (d *watchedDriver) run(ctx context.Context, p plan) (tally, error) {
	ctx, stop := context.WithCancelCause(ctx)
	var (
		starting, watchers sync.WaitGroup
		informed           atomic.Int64
	)
	defer watchers.Wait()
	defer stop(nil)
	for i := range watchingClients * watchersEach {
		starting.Add(1)
		watchers.Go(func() {
			started, sawUse := sync.OnceFunc(starting.Done), sync.OnceFunc(func() { informed.Add(1) })
			defer started()
			for contenders, err := range d.watching[i%watchingClients].Watch(ctx, p.path(0, 0)) {
				if err != nil {
					stop(fmt.Errorf("watch: %w", err))
					return
				}
				if started(); len(contenders) > 0 {
					sawUse()
				}
			}
		})
	}
	starting.Wait()
	t, err := d.goDriver.run(ctx, p)
	if err == nil && informed.Load() < watchingClients*watchersEach {
		err = errors.New("some watchers never saw a contender")
	}
	return t, err
}

func (d *watchedDriver) close() {
	for _, client := range d.watching {
		_ = client.Close()
	}
	d.watching = nil
	d.goDriver.close()
}
