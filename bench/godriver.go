package main

import (
	"context"
	"sync"

	"golang.org/x/sync/errgroup"
)

// A goClient is one connection of a contender that runs in this process.
type goClient struct {
	newWorker func() (lockMaker, error)
	close     func()
}

// A dialFunc connects a client to a connect string, for a workload whose paths are under dir.
type dialFunc func(ctx context.Context, servers, dir string, w workload) (goClient, error)

// A workerPool keeps one client's idle makers, since each of etcd's has a session.
type workerPool struct {
	goClient

	mu   sync.Mutex
	idle []lockMaker
}

func (p *workerPool) put(maker lockMaker) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, maker)
}

func (p *workerPool) take() (lockMaker, error) {
	p.mu.Lock()
	if last := len(p.idle) - 1; last >= 0 {
		defer p.mu.Unlock()
		maker := p.idle[last]
		p.idle = p.idle[:last]
		return maker, nil
	}
	p.mu.Unlock()
	return p.newWorker()
}

func (p *workerPool) lend(use func(lockMaker) error) error {
	maker, err := p.take()
	if err != nil {
		return err
	}
	defer p.put(maker)
	return use(maker)
}

// goDriver runs the contenders that are written in Go.
type goDriver struct {
	dial  dialFunc
	pools []*workerPool // by client
}

func (d *goDriver) open(ctx context.Context, targets []string, dir string, w workload) error {
	d.pools = make([]*workerPool, w.Clients)
	err := inParallel(w.Clients, func(i int) error {
		client, err := d.dial(ctx, targets[i%len(targets)], dir, w)
		d.pools[i] = &workerPool{goClient: client}
		return err
	})
	if err != nil {
		return err
	}
	return inParallel(w.Workers, func(worker int) error {
		pool := d.pools[worker%w.Clients]
		maker, err := pool.newWorker()
		pool.put(maker)
		return err
	})
}

func (d *goDriver) run(ctx context.Context, p plan) (tally, error) {
	makers := make([]lockMaker, p.Workers)
	for worker := range makers {
		makers[worker] = d.pools[worker%p.Clients].idle[worker/p.Clients]
	}
	return runWorkers(ctx, p, makers)
}

func (d *goDriver) offer(ctx context.Context, s schedule) (outcome, error) {
	return runCalls(ctx, s, d.pools)
}

func (d *goDriver) close() {
	_ = inParallel(len(d.pools), func(i int) error {
		if closeClient := d.pools[i].close; closeClient != nil {
			closeClient()
		}
		return nil
	})
	d.pools = nil
}

// setupConcurrency keeps connection attempts within the servers' listen backlog.
const setupConcurrency = 32

func inParallel(n int, f func(i int) error) error {
	var group errgroup.Group
	group.SetLimit(setupConcurrency)
	for i := range n {
		group.Go(func() error { return f(i) })
	}
	return group.Wait()
}
