package main

import (
	"context"
	"errors"
	"log"
	"strconv"
	"sync"
	"time"

	"github.com/zklock/zklock"
)

const (
	schedulerLock = "/zklock-examples/scheduler/leader"
	workersLock   = "/zklock-examples/scheduler/workers"

	pollInterval  = 100 * time.Millisecond
	retryInterval = time.Second
)

func taskLock(id int) string {
	return zklock.Path("/zklock-examples/scheduler/tasks", strconv.Itoa(id))
}

// A node is one process: always a worker, and the scheduler while it holds the scheduler lock.
type node struct {
	name     string // unique among the nodes
	locks    *zklock.Client
	store    store
	taskTime time.Duration
}

// run returns when every task is done or ctx ends.
func (n node) run(ctx context.Context) {
	owner := zklock.WithOwner(n.name)
	var roles sync.WaitGroup
	roles.Go(func() { n.persist(ctx, n.locks.Mutex(schedulerLock, owner), n.schedule) })
	// Every worker holds a read lock on one path, so its contenders are the workers that are alive.
	roles.Go(func() { n.persist(ctx, n.locks.RWMutex(workersLock, owner).RLocker(), n.work) })
	roles.Wait()
}

// persist runs role under lock until it succeeds, queueing again after a loss or any other failure.
func (n node) persist(ctx context.Context, lock zklock.Locker, role func(context.Context, int64) error) {
	for {
		err := do(ctx, lock, role)
		if err == nil || ctx.Err() != nil {
			return
		}
		log.Printf("%s will try again: %v", n.name, err)
		if sleep(ctx, retryInterval) != nil {
			return
		}
	}
}

func (n node) schedule(ctx context.Context, token int64) error {
	log.Printf("%s is the scheduler (token %d)", n.name, token)
	return n.untilAllDone(ctx, func() error {
		workers, err := n.locks.Contenders(ctx, workersLock)
		if err != nil {
			return err
		}
		var alive []string
		for _, worker := range workers {
			alive = append(alive, worker.Owner)
		}
		assigned, err := n.store.assign(ctx, token, alive)
		for _, a := range assigned {
			log.Printf("%s assigned task %d to %s", n.name, a.task, a.worker)
		}
		return err
	})
}

func (n node) work(ctx context.Context, _ int64) error {
	return n.untilAllDone(ctx, func() error {
		task, ok, err := n.store.next(ctx, n.name)
		if err != nil || !ok {
			return err
		}
		// An assignment is only advice: a worker that was taken for dead may still be at this task.
		return do(ctx, n.locks.Mutex(taskLock(task), zklock.WithOwner(n.name)), func(ctx context.Context, token int64) error {
			return n.runTask(ctx, token, task)
		})
	})
}

func (n node) runTask(ctx context.Context, token int64, task int) error {
	if done, err := n.store.begin(ctx, token, task); err != nil || done {
		return err
	}
	log.Printf("%s started task %d", n.name, task)
	if err := sleep(ctx, n.taskTime); err != nil {
		return err
	}
	// The effect and the record of it are two commits, as when the effect is in another system.
	// If this process dies between them the task runs again, and the idempotency key absorbs that.
	if err := n.store.pay(ctx, token, task, n.name); err != nil {
		return err
	}
	if err := n.store.finish(ctx, token, task); err != nil {
		return err
	}
	log.Printf("%s finished task %d", n.name, task)
	return nil
}

func (n node) untilAllDone(ctx context.Context, step func() error) error {
	for {
		if left, err := n.store.unfinished(ctx); err != nil || left == 0 {
			return err
		}
		if err := step(); err != nil {
			return err
		}
		if err := sleep(ctx, pollInterval); err != nil {
			return err
		}
	}
}

// do is zklock.Do for fenced work: once the store has accepted it, a later loss changes nothing.
func do(ctx context.Context, lock zklock.Locker, fn func(context.Context, int64) error) error {
	if err := zklock.Do(ctx, lock, fn); !errors.Is(err, zklock.ErrLostAfter) {
		return err
	}
	return nil
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
