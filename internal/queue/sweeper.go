package queue

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/zklock/zklock/internal/session"
	"github.com/zklock/zklock/internal/znode"
)

const (
	// dirMark is the data of the directories that zklock creates as containers.
	// The server does not say which nodes are containers, and no other directory
	// is ours to remove.
	dirMark = "zklock"
	// sweepInterval is how long, at least, an idle line and its directory stay.
	sweepInterval = 500 * time.Millisecond
)

// The sweeper forgets idle lines and removes their directories. The server
// would remove them too, but too slowly for a lock per key.
type sweeper struct {
	queue    *Queue
	running  sync.WaitGroup
	hasLines chan struct{}
	hasDirs  chan struct{} // closed when no more will come
	quit     chan struct{}

	mu   sync.Mutex
	dirs map[string]struct{}
}

func (w *sweeper) start(q *Queue) {
	w.queue, w.quit = q, make(chan struct{})
	w.hasLines, w.hasDirs = make(chan struct{}, 1), make(chan struct{}, 1)
	// Two goroutines, since lines must be forgotten also while an outage holds up
	// the removals.
	w.running.Go(w.evictLines)
	w.running.Go(func() {
		for range w.hasDirs {
			w.removeDirs()
		}
	})
}

func (w *sweeper) wake() { signal(w.hasLines) }

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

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
		if !stale || len(l.tickets)+len(l.leaving)+l.gathering.Len() > 0 {
			return
		}
		l.evicted = true
		q.mu.Lock()
		delete(q.lines, l.dir)
		q.mu.Unlock()
		if l.dirOurs {
			w.add(l.dir)
		}
	})
	q.parentsSeen.Clear()
	signal(w.hasDirs)
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.lines) == 0 {
		q.lines = nil // an emptied map would keep its size
	} else {
		w.wake()
	}
}

func (w *sweeper) add(dir string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.dirs == nil {
		w.dirs = map[string]struct{}{}
	}
	w.dirs[dir] = struct{}{}
}

func (w *sweeper) addParent(dir string) {
	if parent := znode.Parent(dir); parent != "" {
		w.add(parent)
	}
}

func (w *sweeper) take() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	dirs := slices.Collect(maps.Keys(w.dirs))
	w.dirs = nil
	return dirs
}

// removeDirs removes the noted directories that are empty and ours, and then
// their parents likewise. One that it fails on is in use, or the server's to remove.
func (w *sweeper) removeDirs() {
	for dirs := w.take(); len(dirs) > 0; dirs = w.take() {
		s, err := w.queue.pool.Any()
		if err != nil {
			return
		}
		var mu sync.Mutex
		var empty []string
		_ = inParallel(dirs, func(dir string) error {
			data, stat, err := s.Get(context.Background(), dir)
			if errors.Is(err, session.ErrNoNode) {
				w.addParent(dir) // the server was quicker, but it takes a minute for each level
			} else if err == nil && string(data) == dirMark && stat.NumChildren == 0 {
				mu.Lock()
				defer mu.Unlock()
				empty = append(empty, dir)
			}
			return nil
		})
		_ = writeEach(s, empty, session.Delete)
		for _, dir := range empty {
			w.addParent(dir)
		}
	}
}
