// Package queue is the one waiting line under every lock. It knows no lock type: a
// Spec says which nodes to create and by which rule to wait.
//
// A call is one caller's place. A ticket is an ephemeral sequential node, and the
// permission to serve several calls of this client in turn once the rule says so. A
// line is one directory's calls and tickets. The recipe itself is ticket.awaitTurn.
//
// Mutexes are taken in this order: a line's, that of its gate's line, Queue.mu or the
// sweeper's, and then those of package session. A method whose name ends in Locked
// needs its line's.
package queue

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zklock/zklock/internal/session"
)

// ErrLocked means that a call would have had to wait for someone.
var ErrLocked = errors.New("zklock: locked by another")

var (
	errRemoved = fmt.Errorf("%w: its node was removed", session.ErrLost)
	errClosed  = fmt.Errorf("%w: %w", session.ErrLost, session.ErrClosed)
)

const (
	// unlockGrace is how long Close waits for holders to unlock.
	unlockGrace = 2 * time.Second
	// tidyGrace is how long Close then spends on removing idle directories.
	tidyGrace = 250 * time.Millisecond
)

// Config configures a Queue.
type Config struct {
	Chroot         string
	FairnessWindow time.Duration
	// TakeTurns lets a line that is jammed go beyond the fairness window.
	TakeTurns bool
	// Warn must not block.
	Warn func(message, dir string, err error)
}

// A Queue is all the lines of one client.
type Queue struct {
	Config
	pool *session.Pool

	closed  atomic.Bool
	live    sync.WaitGroup // tickets that are not leaving
	running sync.WaitGroup // the goroutines of lines and tickets
	sweeper sweeper

	mu    sync.Mutex
	lines map[string]*line
	// parents has directories above lines that have existed, or been asked for, since
	// the last sweep.
	parents map[string]struct{}
}

// New returns a queue that owns pool.
func New(pool *session.Pool, config Config) *Queue {
	q := &Queue{Config: config, pool: pool, parents: map[string]struct{}{}}
	q.sweeper.start(q)
	return q
}

// halfWindow is how long a ticket stays open, and how long calls gather.
func (q *Queue) halfWindow() time.Duration { return q.FairnessWindow / 2 }

// lockLine returns dir's line with its mutex held.
func (q *Queue) lockLine(dir string) (*line, error) {
	for !q.closed.Load() {
		q.mu.Lock()
		l := q.lines[dir]
		if l == nil {
			if q.lines == nil {
				q.lines = map[string]*line{}
				q.sweeper.wake()
			}
			l = &line{queue: q, dir: dir}
			q.lines[dir] = l
		}
		q.mu.Unlock()

		l.mu.Lock()
		if !l.evicted && !q.closed.Load() {
			return l, nil
		}
		l.mu.Unlock()
	}
	return nil, session.ErrClosed
}

// eachLine calls visit with each line's mutex held.
func (q *Queue) eachLine(visit func(*line)) {
	q.mu.Lock()
	lines := slices.Collect(maps.Values(q.lines))
	q.mu.Unlock()
	for _, l := range lines {
		l.mu.Lock()
		visit(l)
		l.mu.Unlock()
	}
}

// Refuse fails waiting and future calls.
func (q *Queue) Refuse() {
	q.closed.Store(true)
	q.eachLine((*line).failWaitersLocked)
}

// Drain follows Refuse, and waits until the holders have released or ctx ends.
func (q *Queue) Drain(ctx context.Context) error { return waitFor(ctx, &q.live) }

// Close fails the waiters, tells the holders, gives them time to release, and
// closes the sessions.
func (q *Queue) Close() {
	q.closed.Store(true)
	q.eachLine(func(l *line) {
		l.failWaitersLocked()
		for _, t := range l.tickets {
			t.loseLocked(errClosed)
		}
	})
	grace, cancel := context.WithTimeout(context.Background(), unlockGrace)
	defer cancel()
	allReleased := waitFor(grace, &q.live) == nil

	tidy, cancel := context.WithTimeout(context.Background(), tidyGrace)
	defer cancel()
	if q.pool.Outage(tidyGrace) != nil {
		cancel()
	} else if allReleased {
		_ = waitFor(tidy, &q.running) // closing the sessions removes what is left
	}
	q.sweeper.stop(tidy)
	q.pool.Close()
	q.running.Wait()
	q.sweeper.running.Wait()
}

func waitFor(ctx context.Context, group *sync.WaitGroup) error {
	done := make(chan struct{})
	go func() {
		group.Wait()
		close(done)
	}()
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
