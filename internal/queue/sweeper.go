package queue

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/zklock/zklock/internal/bell"
	"github.com/zklock/zklock/internal/session"
	"github.com/zklock/zklock/internal/wire"
	"github.com/zklock/zklock/internal/zkconn"
	"github.com/zklock/zklock/internal/znode"
)

// sweepInterval is how long, at least, an idle line and its directory stay.
const sweepInterval = 500 * time.Millisecond

// The sweeper forgets idle lines and removes their directories. The server
// would remove them too, but too slowly for a lock per key.
type sweeper struct {
	queue    *Queue
	running  sync.WaitGroup
	hasLines bell.Bell
	hasDirs  bell.Bell // closed when no more will come
	quit     chan struct{}

	mu   sync.Mutex
	dirs map[string]bool // whether we made each
}

func (w *sweeper) start(q *Queue) {
	w.queue, w.quit = q, make(chan struct{})
	w.hasLines, w.hasDirs = bell.New(), bell.New()
	// Two goroutines, since lines must be forgotten also while an outage holds up
	// the removals.
	w.running.Go(w.evictLines)
	w.running.Go(func() {
		for range w.hasDirs {
			w.removeDirs()
		}
	})
}

func (w *sweeper) wake() { w.hasLines.Ring() }

// stop makes a last sweep, and waits for it until ctx ends.
func (w *sweeper) stop(ctx context.Context) {
	close(w.quit)
	_ = waitFor(ctx, &w.running) // the server removes the rest
}

func (w *sweeper) evictLines() {
	defer close(w.hasDirs)
	var due <-chan time.Time
	for {
		select {
		case <-w.hasLines:
			due = time.After(sweepInterval)
		case <-due:
			w.evict(false)
		case <-w.quit:
			w.evict(true)
			return
		}
	}
}

// evict forgets the lines that have been idle since the last time, or all idle ones.
func (w *sweeper) evict(all bool) {
	q := w.queue
	q.eachLine(func(l *line) {
		stale := all || !l.used
		l.used = false
		if !stale || len(l.tickets)+len(l.leaving)+l.gathering.Len()+l.absent > 0 || (l.creating || l.underWay > 0) && !all {
			return
		}
		l.evicted = true
		q.mu.Lock()
		delete(q.lines, l.dir)
		q.mu.Unlock()
		if l.dirState != dirUntouched {
			w.add(l.dir, l.dirState == dirMade)
		}
	})
	w.hasDirs.Ring()
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.parents = map[string]struct{}{}; len(q.lines) == 0 {
		q.lines = nil // an emptied map would keep its size
	} else {
		w.wake()
	}
}

// add notes a directory that may be empty and ours. One that we have made is known to
// be small, so it can be read without a look at its size.
func (w *sweeper) add(dir string, made bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.dirs == nil {
		w.dirs = map[string]bool{}
	}
	if len(dir) > len(w.queue.Chroot) {
		w.dirs[dir] = made
	}
}

func (w *sweeper) sweepSoon(dir string) {
	w.add(dir, false)
	w.wake()
}

func (w *sweeper) take() map[string]bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	dirs := w.dirs
	w.dirs = nil
	return dirs
}

// removeDirs removes the noted directories that are empty and ours, and then their
// parents likewise. One that it fails on is in use, and its user's to remove.
func (w *sweeper) removeDirs() {
	for noted := w.take(); len(noted) > 0; noted = w.take() {
		s, err := w.queue.pool.Any()
		if err != nil {
			return
		}
		var unknown, small []string
		for dir, made := range noted {
			if made {
				small = append(small, dir)
			} else {
				unknown = append(unknown, dir)
			}
		}
		small = append(small, w.sift(unknown, s.Stat, func(r wire.Result) bool { return isUntouched(r.Stat) })...)
		read := func(dir string) *session.Request { return s.Get(dir, len(dirMark)) }
		ours := w.sift(small, read, func(r wire.Result) bool { return r.Text == dirMark && isUntouched(r.Stat) })
		remove := func(dir string) *session.Request { return s.Write(session.DeleteUnwritten(dir)) }
		for _, dir := range w.sift(ours, remove, nil) {
			w.add(znode.Parent(dir), false)
		}
	}
}

// isUntouched reports whether a directory is empty, and may be as we made it.
func isUntouched(stat wire.Stat) bool {
	return stat.NumChildren == 0 && stat.Version == 0 && stat.Aversion == 0 && int(stat.DataLength) == len(dirMark)
}

// sift makes a request for each directory, and returns those whose result passes.
func (w *sweeper) sift(dirs []string, ask func(string) *session.Request, passes func(wire.Result) bool) (passed []string) {
	const atOnce = 512 // callers' requests wait behind these
	for chunk := range slices.Chunk(dirs, atOnce) {
		requests := make([]*session.Request, len(chunk))
		for i, dir := range chunk {
			requests[i] = ask(dir)
		}
		for i, err := range session.SettleAll(context.Background(), requests) {
			switch {
			case errors.Is(err, zkconn.ErrNoNode):
				w.add(znode.Parent(chunk[i]), false) // the server was quicker, but leaves the parents to us
			case errors.Is(err, zkconn.ErrEnded):
				w.add(chunk[i], false)
			case err == nil && (passes == nil || passes(requests[i].Result())):
				passed = append(passed, chunk[i])
			}
		}
	}
	return passed
}
