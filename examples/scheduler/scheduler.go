package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/zklock/zklock"
)

// retryPause is how long a worker that has failed a task gets no other.
const retryPause = time.Second

// A term is one scheduler's time in office. It starts from the store, so it needs nothing from the last.
type term struct {
	node
	token int64
	todo  chan int // the unfinished tasks that no worker has
	left  atomic.Int64
}

// schedule keeps every live worker busy until ctx ends, or until it can return errAllDone.
func (n node) schedule(ctx context.Context, token int64) error {
	log.Printf("%s is the scheduler (token %d)", n.name, token)
	tasks, err := n.store.unfinished(ctx, token)
	if err != nil {
		return err
	}
	if len(tasks) == 0 {
		return errAllDone
	}
	t := &term{node: n, token: token, todo: make(chan int, len(tasks))}
	t.left.Store(int64(len(tasks)))
	for _, task := range tasks {
		t.todo <- task
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return t.feedLiveWorkers(ctx, group) })
	return group.Wait()
}

// feedLiveWorkers starts feed when a worker joins, and stops it when that worker is gone.
func (t *term) feedLiveWorkers(ctx context.Context, group *errgroup.Group) error {
	feeding := map[string]context.CancelFunc{} // by address
	for workers, err := range t.locks.Watch(ctx, workersPath) {
		if err != nil {
			return err
		}
		for address, stop := range feeding {
			if !slices.ContainsFunc(workers, func(w zklock.Contender) bool { return w.Owner == address }) {
				log.Printf("%s sees that %s is gone", t.name, address)
				stop()
				delete(feeding, address)
			}
		}
		for _, worker := range workers {
			if feeding[worker.Owner] == nil {
				var alive context.Context
				alive, feeding[worker.Owner] = context.WithCancel(ctx)
				group.Go(func() error { return t.feed(alive, worker.Owner) })
			}
		}
	}
	return nil
}

// feed gives a worker one task after another, until ctx ends. An error ends the term.
func (t *term) feed(ctx context.Context, address string) error {
	for {
		var task int
		select {
		case task = <-t.todo:
		case <-ctx.Done():
			return nil
		}
		// The store refuses a scheduler that has been replaced, even one that has not heard of it.
		if err := t.store.assign(ctx, t.token, task, address); err != nil && ctx.Err() == nil {
			return err
		}
		if err := send(ctx, address, task); err != nil {
			t.todo <- task
			log.Printf("%s takes task %d back: %v", t.name, task, err)
			if sleep(ctx, retryPause) != nil {
				return nil
			}
		} else if t.left.Add(-1) == 0 {
			return errAllDone
		}
	}
}

// send returns nil once the worker has finished the task.
func send(ctx context.Context, address string, task int) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, fmt.Sprintf("http://%s/tasks/%d", address, task), nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusNoContent {
		reason, _ := io.ReadAll(response.Body) // The status alone will do.
		return fmt.Errorf("%s: %q", response.Status, reason)
	}
	return nil
}
