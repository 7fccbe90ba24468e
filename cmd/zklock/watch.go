package main

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/zklock/zklock"
)

const (
	// searchInterval is the pause between two searches of a tree for locks that have come or gone.
	searchInterval = 500 * time.Millisecond
	// printInterval is the least time between two lists, so that a busy lock does not flood the screen.
	printInterval = 100 * time.Millisecond
)

// A watchlist has the newest state of each of a changing set of locks.
type watchlist struct {
	lister  *lister
	client  *zklock.Client
	fail    context.CancelCauseFunc
	changed chan struct{}
	running sync.WaitGroup

	mu    sync.Mutex
	locks map[string]*watchedLock
}

type watchedLock struct {
	stop  context.CancelFunc
	state *lockState // nil until it has been read
}

// follow prints the list now and after each change, through outages, until ctx ends.
func (l *lister) follow(ctx context.Context, client *zklock.Client) error {
	ctx, cancel := context.WithCancelCause(ctx)
	w := &watchlist{lister: l, client: client, fail: cancel, changed: make(chan struct{}, 1), locks: map[string]*watchedLock{}}
	defer w.running.Wait()
	defer cancel(nil)
	w.running.Go(func() { w.search(ctx) })

	var shown []lockState // nil until the first list
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-w.changed:
		}
		locks, complete := w.snapshot()
		if !complete || reflect.DeepEqual(locks, shown) {
			continue
		}
		if err := l.print(locks); err != nil {
			return err
		}
		if shown == nil {
			l.explain(ctx, client, locks)
		}
		shown = locks
		sleep(ctx, printInterval)
	}
}

// search keeps the set of locks up to date. It has to poll: before ZooKeeper 3.6 no watch covers a tree.
func (w *watchlist) search(ctx context.Context) {
	for {
		switch paths, err := w.lister.paths(ctx, w.client); {
		case err == nil:
			w.update(func() { w.setLocked(ctx, paths) })
		case !errors.Is(err, zklock.ErrUnavailable) && !errors.Is(err, context.DeadlineExceeded):
			w.fail(err)
		}
		if !w.lister.recursive || !sleep(ctx, searchInterval) {
			return
		}
	}
}

// setLocked makes the sorted paths the ones that are watched.
func (w *watchlist) setLocked(ctx context.Context, paths []string) {
	for path, lock := range w.locks {
		if _, found := slices.BinarySearch(paths, path); !found {
			lock.stop()
			delete(w.locks, path)
		}
	}
	for _, path := range paths {
		if w.locks[path] == nil {
			ctx, stop := context.WithCancel(ctx)
			lock := &watchedLock{stop: stop}
			w.locks[path] = lock
			w.running.Go(func() { w.watch(ctx, path, lock) })
		}
	}
}

func (w *watchlist) watch(ctx context.Context, path string, lock *watchedLock) {
	for contenders, err := range w.client.Watch(ctx, path) {
		switch state, err := w.lister.state(path, contenders, err); {
		case err == nil:
			w.update(func() { lock.state = &state })
		case ctx.Err() == nil:
			w.fail(err)
		}
	}
}

func (w *watchlist) update(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
	select {
	case w.changed <- struct{}{}:
	default:
	}
}

// snapshot returns the locks that are not free, and whether each watched lock has been read.
func (w *watchlist) snapshot() (locks []lockState, complete bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	locks = []lockState{}
	for _, path := range slices.Sorted(maps.Keys(w.locks)) {
		switch state := w.locks[path].state; {
		case state == nil:
			return nil, false
		case len(state.contenders) > 0 || state.denied:
			locks = append(locks, *state)
		}
	}
	return locks, true
}

// reportOutage says when a watched list may be out of date, and when no longer.
func reportOutage(event zklock.ConnectionEvent) {
	switch event.State {
	case zklock.StateDisconnected:
		warnf("disconnected from %s, so the list may be out of date; still trying", event.Server)
	case zklock.StateReconnected:
		warnf("connected again, to %s", event.Server)
	}
}
