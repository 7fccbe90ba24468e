// Package session keeps ZooKeeper sessions alive and says for how long they are
// sure to be. It batches and repeats their requests, and shares their watches.
package session

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/zklock/zklock/internal/bell"
	"github.com/zklock/zklock/internal/wire"
	"github.com/zklock/zklock/internal/zkconn"
)

// A Session is one ZooKeeper session, across any number of links. It is never
// reopened, so a node that it created is always its own.
type Session struct {
	pool    *Pool
	conn    *zkconn.Conn
	born    time.Time
	ctx     context.Context // ends with the session, with the reason
	cancel  context.CancelCauseFunc
	beatNow bell.Bell
	outbox  outbox
	watches watchTable
	stuck   context.Context // ends once it has a node that it cannot remove
	stick   context.CancelFunc

	// pool.mu guards these.
	reserved int
	retiring bool // it closes with its last node

	mu        sync.Mutex
	id        int64
	link      *zkconn.Link  // nil while disconnected
	proof     *proof        // of the latest link
	nextState State         // what the next link is reported as
	timeout   time.Duration // the shortest negotiated; 0 before the first link
	writeTime time.Duration
	wroteAt   time.Time // when the last acknowledged write was sent
	unfit     error     // why it can have no nodes
	lease     *Lease
	changed   chan struct{}
}

// start begins to connect after pause, and returns at once.
func start(pool *Pool, firstState State, pause time.Duration) *Session {
	s := &Session{pool: pool, born: time.Now(), nextState: firstState, beatNow: bell.New(), changed: make(chan struct{})}
	s.ctx, s.cancel = context.WithCancelCause(context.Background())
	s.stuck, s.stick = context.WithCancel(context.Background())
	s.outbox.session, s.outbox.ready = s, bell.New()
	s.conn = zkconn.Open(&pool.ensemble, handler{s}, pause)
	pool.running.Go(s.keepAlive)
	pool.running.Go(func() {
		s.outbox.pump()
		pool.sessionEnded()
	})
	pool.running.Go(func() {
		<-s.ctx.Done()
		s.conn.Close()
	})
	return s
}

// A handler is a session as its zkconn.Conn sees it.
type handler struct{ *Session }

func (h handler) Event(e wire.Event) { h.watches.fire(e) }
func (h handler) End(reason error)   { h.end(reason) }

func (h handler) Up(l *zkconn.Link) {
	h.outbox.open(l)
	h.mu.Lock()
	defer h.mu.Unlock()
	if l.Timeout < h.timeout && h.lease != nil {
		h.lease.cancel(fmt.Errorf("%w: %s shortened the session timeout to %v", ErrLost, l.Server, l.Timeout))
	}
	if h.timeout > 0 {
		h.beatNow.Ring()
	}
	if h.timeout == 0 || l.Timeout < h.timeout {
		h.timeout = l.Timeout
	}
	hops := 1
	if l.Observers {
		hops = 2 // this may be one that follows a follower
	}
	h.link, h.id, h.proof = l, l.Session, newProof(l.Handshake, h.timeout, hops)
	h.broadcastLocked()
	h.pool.notify(Event{State: h.nextState, Server: l.Server, SessionID: l.Session})
	h.nextState = Reconnected
}

func (h handler) Down(l *zkconn.Link) {
	h.mu.Lock()
	h.link = nil
	h.mu.Unlock()
	h.outbox.close()
	h.watches.fireAll()
	if h.ctx.Err() == nil {
		h.pool.notify(Event{State: Disconnected, Server: l.Server, SessionID: l.Session, Err: l.Err()})
	}
}

// end finishes the session. Holders are told before the server is.
func (s *Session) end(reason error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return
	}
	if s.lease != nil {
		s.lease.cancel(fmt.Errorf("%w: %w", ErrLost, reason))
	}
	if errors.Is(reason, zkconn.ErrExpired) {
		s.pool.notify(Event{State: Expired, SessionID: s.id})
	}
	s.cancel(reason)
}

// Done is closed when the session has ended.
func (s *Session) Done() <-chan struct{} { return s.ctx.Done() }

// Err returns why the session has ended, or nil.
func (s *Session) Err() error { return context.Cause(s.ctx) }

// Timeout returns the negotiated session timeout, or 0 before the first link.
func (s *Session) Timeout() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.timeout
}

// WriteTime returns how long writes have lately taken.
func (s *Session) WriteTime() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.writeTime
}

// UsualWriteTime returns how long a write may take on servers that keep up.
func (s *Session) UsualWriteTime() time.Duration {
	const jitter = 2 * time.Millisecond
	s.outbox.mu.Lock()
	defer s.outbox.mu.Unlock()
	return 2*s.outbox.quickest + jitter
}

// Outage returns ErrUnavailable if the connection is broken, or the server has kept
// us waiting for so much longer than usual, and otherwise nil.
func (s *Session) Outage(longer time.Duration) error {
	s.mu.Lock()
	l, fresh := s.link, s.timeout == 0
	s.mu.Unlock()
	switch {
	case l != nil && l.Overdue() > longer:
		return fmt.Errorf("%w: %s does not answer", zkconn.ErrUnavailable, l.Server)
	case l != nil, fresh && time.Since(s.born) <= longer:
		return nil
	default:
		// Only its words: a reason such as a timeout must not pass for the caller's own.
		return fmt.Errorf("%w: %s", zkconn.ErrUnavailable, strings.ReplaceAll(s.conn.Reasons().Error(), "\n", "; "))
	}
}

func (s *Session) broadcastLocked() {
	close(s.changed)
	s.changed = make(chan struct{})
}

// await waits until ready, which it calls with mu held, reports true.
func (s *Session) await(ctx context.Context, ready func() bool) error {
	for s.ctx.Err() == nil && ctx.Err() == nil {
		s.mu.Lock()
		ok, changed := ready(), s.changed
		s.mu.Unlock()
		if ok {
			return nil
		}
		select {
		case <-changed:
		case <-s.ctx.Done():
		case <-ctx.Done():
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return s.Err()
}

// AwaitConnection waits until requests can be sent.
func (s *Session) AwaitConnection(ctx context.Context) error {
	return s.await(ctx, func() bool { return s.link != nil && s.link.Err() == nil })
}
