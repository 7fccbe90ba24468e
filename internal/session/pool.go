package session

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/zklock/zklock/internal/wire"
	"github.com/zklock/zklock/internal/zkconn"
	"github.com/zklock/zklock/internal/znode"
)

const (
	// maxSessionBytes bounds the paths of one session's nodes. Closing a session
	// is one transaction that lists them all, and one that outgrows the servers'
	// buffers takes the whole ensemble down (ZOOKEEPER-4306).
	maxSessionBytes = 512 << 10
	maxSessions     = 8
	// MaxNodeBytes bounds the paths of all the nodes of a pool.
	MaxNodeBytes = maxSessions * maxSessionBytes

	// While sessions expire younger than shortLife, each waits longer for its start.
	shortLife = 2 * time.Second
	maxDelay  = time.Second
)

var errSpare = fmt.Errorf("%w: it was no longer needed", zkconn.ErrEnded)

// A Pool is the sessions of one client: one at all times, replaced when it
// expires, and more while the client's nodes do not fit in it.
type Pool struct {
	ensemble zkconn.Ensemble
	acl      []wire.ACL
	notify   func(Event)
	running  sync.WaitGroup

	mu       sync.Mutex
	sessions []*Session
	timeout  time.Duration
	delay    time.Duration
	closed   bool
}

// Open returns once the pool has a session.
func Open(ctx context.Context, config Config) (*Pool, error) {
	p := &Pool{ensemble: zkconn.Ensemble{Config: config.Config}, acl: config.ACL, notify: config.Notify}
	p.mu.Lock()
	s := p.growLocked(Connected)
	p.mu.Unlock()
	err := s.AwaitConnection(ctx)
	if err == nil {
		p.Timeout()
		return p, nil
	}
	if s.Err() == nil {
		err = errors.Join(zkconn.ErrUnavailable, s.conn.Reasons(), err)
	}
	p.Close()
	return nil, err
}

func (p *Pool) growLocked(firstState State) *Session {
	s := start(p, firstState, p.delay)
	p.sessions = append(p.sessions, s)
	return s
}

// Reserve returns a session with room for nodes whose paths have so many bytes.
// It may not be connected yet. Release gives the room back.
func (p *Pool) Reserve(bytes int) (*Session, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, ErrClosed
	}
	p.pruneLocked()
	full := len(p.sessions) == maxSessions
	at := slices.IndexFunc(p.sessions, func(s *Session) bool {
		return s.stuck.Err() == nil && (full || !s.retiring) && s.reserved+bytes <= maxSessionBytes
	})
	switch {
	case at >= 0:
	case full || bytes > maxSessionBytes:
		return nil, fmt.Errorf("%w: the paths of this client's nodes add up to the limit of %d bytes", znode.ErrTooLarge, MaxNodeBytes)
	default:
		at = len(p.sessions)
		p.growLocked(Connected)
	}
	p.sessions[at].reserved += bytes
	return p.sessions[at], nil
}

// AwaitUse is AwaitConnection for one who has reserved so many bytes. It returns
// zkconn.ErrEnded if s has yet to be accepted and an earlier session has room by now.
func (s *Session) AwaitUse(ctx context.Context, bytes int) error {
	for s.Timeout() == 0 {
		attempt, cancel := context.WithTimeout(ctx, maxDelay/4)
		err := s.AwaitConnection(attempt)
		expired := attempt.Err() != nil && ctx.Err() == nil
		if cancel(); err == nil || !expired {
			return err
		}
		p := s.pool
		p.mu.Lock()
		roomy := slices.ContainsFunc(p.sessions[:max(slices.Index(p.sessions, s), 0)], func(o *Session) bool {
			return !o.retiring && o.reserved+bytes <= maxSessionBytes
		})
		p.mu.Unlock()
		if roomy {
			return errSpare
		}
	}
	return s.AwaitConnection(ctx)
}

// Release undoes Reserve.
func (s *Session) Release(bytes int) {
	p := s.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if s.reserved -= bytes; s.reserved == 0 && (s.retiring || s != p.firstLocked() && s.Timeout() == 0) {
		s.end(errSpare)
	}
}

func (p *Pool) firstLocked() *Session {
	if len(p.sessions) == 0 {
		return nil
	}
	return p.sessions[0]
}

// Retire makes a session that has room reserved take no new nodes if that can be
// helped, and close when its last is gone. That removes any that it does not know of.
func (s *Session) Retire() {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	s.retiring = true
}

// Stick is Retire for a session with a node that it cannot remove.
func (s *Session) Stick() {
	s.stick()
	s.Retire()
}

// Stuck is closed by Stick. Waiters must then leave, as they may be behind that node.
func (s *Session) Stuck() <-chan struct{} { return s.stuck.Done() }

// Go runs f, which must return when the session ends, and makes Pool.Close wait for it.
func (s *Session) Go(f func()) { s.pool.running.Go(f) }

// Any returns a session for requests that create no node of its own.
func (p *Pool) Any() (*Session, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, ErrClosed
	}
	if p.pruneLocked(); len(p.sessions) == 0 {
		p.growLocked(Reconnected)
	}
	return p.sessions[0], nil
}

// pruneLocked forgets the sessions that have ended, and sees that one is left
// unless the server has refused our credentials.
func (p *Pool) pruneLocked() {
	var reason error
	p.sessions = slices.DeleteFunc(p.sessions, func(s *Session) bool {
		if reason = s.Err(); errors.Is(reason, zkconn.ErrExpired) && time.Since(s.born) < shortLife {
			p.delay = min(2*p.delay+10*time.Millisecond, maxDelay)
		} else if reason != nil {
			p.delay = 0
		}
		return reason != nil
	})
	if len(p.sessions) == 0 && errors.Is(reason, zkconn.ErrEnded) && !p.closed {
		p.growLocked(Reconnected)
	}
}

func (p *Pool) sessionEnded() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.pruneLocked()
}

// inUse reports whether s has nodes. If not, and it is a further session, it ends.
func (p *Pool) inUse(s *Session) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s.reserved == 0 && slices.IndexFunc(p.sessions, func(o *Session) bool { return o == s || !o.retiring }) != slices.Index(p.sessions, s) {
		s.end(errSpare)
	}
	return s.reserved > 0
}

// Outage is Session.Outage for the session that Any returns.
func (p *Pool) Outage(longer time.Duration) error {
	p.mu.Lock()
	s := p.firstLocked()
	p.mu.Unlock()
	if s == nil {
		return nil
	}
	return s.Outage(longer)
}

// Behind reports whether the servers have lately failed to keep up with the writes.
func (p *Pool) Behind() bool {
	p.mu.Lock()
	s := p.firstLocked()
	p.mu.Unlock()
	return s != nil && s.WriteTime() > s.UsualWriteTime()
}

// Timeout returns the shortest session timeout that a server has granted.
func (p *Pool) Timeout() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.sessions {
		if t := s.Timeout(); t > 0 && (p.timeout == 0 || t < p.timeout) {
			p.timeout = t
		}
	}
	return p.timeout
}

// Close ends every session and waits for the pool's goroutines.
func (p *Pool) Close() {
	p.mu.Lock()
	p.closed = true
	for _, s := range p.sessions {
		s.end(ErrClosed)
	}
	p.mu.Unlock()
	p.running.Wait()
}
