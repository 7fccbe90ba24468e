package main

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/test/chaos/internal/history"
	"github.com/zklock/zklock/test/chaos/internal/workload"
)

// windDown stops the clients and records what they leave behind. It looks for nodes while their sessions are still open,
// since closing a session would remove the evidence.
func (r *run) windDown(ctx context.Context) error {
	r.recorder.printf("stopping")
	r.askClients(ctx, "its workload did not stop", (*process).stopWork, func(i int) bool { return r.recorder.client(i).idle })
	clean, err := r.awaitEmpty(ctx, "outlived the workload", func(ephemerals, _ []string) []string { return ephemerals })
	if err != nil {
		return err
	}
	r.askClients(ctx, "it did not exit", (*process).dismiss, func(int) bool { return false })
	if !clean {
		return context.Cause(ctx)
	}
	if err := r.takeEveryLock(ctx); err != nil {
		return err
	}
	_, err = r.awaitEmpty(ctx, "outlived the clients", func(ephemerals, directories []string) []string {
		return append(ephemerals, directories...)
	})
	return err
}

// askClients asks each client for something, and waits until it has obeyed or exited.
func (r *run) askClients(ctx context.Context, failure string, ask func(*process) error, obeyed func(i int) bool) {
	var asking sync.WaitGroup
	for i := range r.clients {
		asking.Go(func() {
			p := r.clients[i].Load()
			err := ask(p)
			if err == nil {
				err = await(ctx, failure, func() bool { return obeyed(i) || closed(p.done) })
			}
			if err != nil && ctx.Err() == nil {
				r.recorder.add(i, history.Report{Complaint: err.Error()})
			}
		})
	}
	asking.Wait()
}

// awaitEmpty waits until choose finds nothing in the tree, and otherwise records what it finds.
func (r *run) awaitEmpty(ctx context.Context, offence string, choose func(ephemerals, directories []string) []string) (bool, error) {
	var left []string
	var listErr error
	err := await(ctx, "nodes did not go", func() bool {
		ephemerals, directories, err := r.tree.list(workload.Root)
		left, listErr = choose(ephemerals, directories), err
		return err == nil && len(left) == 0
	})
	if err == nil || ctx.Err() != nil || listErr != nil {
		return err == nil, errors.Join(context.Cause(ctx), listErr)
	}
	for _, path := range left {
		r.leftover("%s %s", path, offence)
	}
	return false, nil
}

// takeEveryLock shows that every lock is free. It also hands the directories that killed clients have left to a client
// that will remove them: the server would, but only one level a minute.
func (r *run) takeEveryLock(ctx context.Context) error {
	client, err := zklock.Connect(ctx, r.ensemble.Servers())
	if err != nil {
		return err
	}
	for key, lock := range workload.EveryLock(client) {
		hold, err := lock.TryLock(ctx)
		if err == nil {
			err = hold.Unlock()
		}
		if errors.Is(err, zklock.ErrLocked) {
			r.leftover("%s is still locked", key)
		} else if err != nil {
			return errors.Join(err, client.Close())
		}
	}
	return client.Close()
}

func (r *run) leftover(format string, args ...any) {
	r.recorder.edit(func(h *history.History) { h.Leftovers = append(h.Leftovers, fmt.Sprintf(format, args...)) })
}
