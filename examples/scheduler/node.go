package main

import (
	"context"
	"errors"
	"log"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/zklock/zklock"
)

const (
	electionPath = "/zklock-examples/scheduler/leader"
	workersPath  = "/zklock-examples/scheduler/workers"
)

func taskPath(id int) string {
	return zklock.Path("/zklock-examples/scheduler/tasks", strconv.Itoa(id))
}

// errAllDone ends a scheduler's term, and with that its node's other roles.
var errAllDone = errors.New("every task is done")

// A node is one process: always a worker, and the scheduler while it leads.
type node struct {
	name     string
	locks    *zklock.Client
	store    store
	taskTime time.Duration
}

// run returns when ctx ends, or when the node has led and found every task done. So at the end
// the nodes lead and leave one after another.
func (n node) run(ctx context.Context) error {
	roles, ctx := errgroup.WithContext(ctx)
	roles.Go(func() error {
		return zklock.Lead(ctx, n.locks.Election(electionPath, zklock.WithOwner(n.name)), n.schedule)
	})
	roles.Go(func() error { return n.work(ctx) })
	roles.Go(func() error { return n.follow(ctx) })
	if err := roles.Wait(); !errors.Is(err, errAllDone) {
		return err
	}
	return nil
}

// follow reports each new leader.
func (n node) follow(ctx context.Context) error {
	var leader string
	for candidates, err := range n.locks.Watch(ctx, electionPath) {
		if err != nil {
			return err
		}
		if len(candidates) > 0 && candidates[0].Owner != leader {
			if leader = candidates[0].Owner; leader != n.name && leader != "" {
				log.Printf("%s follows %s", n.name, leader)
			}
		}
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
