package main

import (
	"context"
	"errors"
	"log"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/zklock/zklock"
)

// work runs the tasks that schedulers send, until ctx ends.
func (n node) work(ctx context.Context) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /tasks/{id}", n.serveTask)
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	defer server.Close()
	ctx, fail := context.WithCancelCause(ctx)
	go func() { fail(server.Serve(listener)) }()

	// Every worker holds a read lock on one path, so its contenders are the workers that are alive.
	// Lead takes the lock again whenever it is lost.
	address := listener.Addr().String()
	member := n.locks.RWMutex(workersPath, zklock.WithOwner(address)).RLocker()
	return zklock.Lead(ctx, member, func(ctx context.Context, _ int64) error {
		log.Printf("%s works at %s", n.name, address)
		<-ctx.Done()
		return context.Cause(ctx)
	})
}

func (n node) serveTask(w http.ResponseWriter, r *http.Request) {
	task, err := strconv.Atoi(r.PathValue("id"))
	if err != nil {
		http.Error(w, "a task's id is a number", http.StatusBadRequest)
		return
	}
	// An assignment is only advice: a worker that was taken for dead may still be at this task.
	lock := n.locks.Mutex(taskPath(task), zklock.WithOwner(n.name))
	err = zklock.Do(r.Context(), lock, func(ctx context.Context, token int64) error { return n.runTask(ctx, token, task) })
	// Once the store has accepted fenced work, a later loss changes nothing.
	if err != nil && !errors.Is(err, zklock.ErrLostAfter) {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	w.WriteHeader(http.StatusNoContent)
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
