// Package queue is the one waiting line under every lock type.
//
// A ticket is an ephemeral sequential node, and the permission to serve several
// calls of this client in turn once that node is first in line. A line is one
// directory's calls and tickets. The recipe itself is ticket.awaitTurn.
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
	"github.com/zklock/zklock/internal/znode"
)

// Errors that reach users.
var (
	ErrLocked        = errors.New("zklock: locked by another")
	ErrLimitMismatch = errors.New("zklock: semaphore limit mismatch")
)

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

// A Spec describes a node. Calls can share a ticket if their specs are equal.
type Spec struct {
	Marker znode.Marker
	Owner  string
	Limit  int  // of a semaphore
	Solo   bool // the ticket serves one call
	Kazoo  bool
	Linger time.Duration
}

// A Queue is all the lines of one client.
type Queue struct {
	pool *session.Pool
	// halfWindow is how long a ticket stays open, and how long calls gather.
	halfWindow time.Duration
	warn       func(message, dir string, err error)

	closed  atomic.Bool
	live    sync.WaitGroup // tickets that are not retired
	running sync.WaitGroup // the goroutines of tickets
	sweeper sweeper
	// parentsSeen has the parents of the directories first listed since the last
	// sweep, which saves a new key one round trip.
	parentsSeen sync.Map

	mu    sync.Mutex
	lines map[string]*line
}

// New returns a queue that owns pool. warn must not block.
func New(pool *session.Pool, fairnessWindow time.Duration, warn func(message, dir string, err error)) *Queue {
	q := &Queue{pool: pool, halfWindow: fairnessWindow / 2, warn: warn}
	q.sweeper.start(q)
	return q
}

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

// Drain fails waiting and future calls, and waits until the holders have
// released or ctx ends.
func (q *Queue) Drain(ctx context.Context) error {
	q.closed.Store(true)
	q.eachLine((*line).failWaiters)
	return waitFor(ctx, &q.live)
}

// Close fails the waiters, tells the holders, gives them time to release, and
// closes the sessions.
func (q *Queue) Close() {
	q.closed.Store(true)
	q.eachLine(func(l *line) {
		l.failWaiters()
		for _, t := range l.tickets {
			t.tell(errClosed)
		}
	})
	grace, cancel := context.WithTimeout(context.Background(), unlockGrace)
	defer cancel()
	allReleased := waitFor(grace, &q.live) == nil

	tidy, cancel := context.WithTimeout(context.Background(), tidyGrace)
	defer cancel()
	if q.pool.Unreachable(tidyGrace) {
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
