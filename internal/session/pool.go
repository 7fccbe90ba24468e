package session

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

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
)

var errSpare = fmt.Errorf("%w: it was no longer needed", ErrEnded)

// A Pool is the sessions of one client: one at all times, replaced when it
// expires, and more while the client's nodes do not fit in it.
type Pool struct {
	config      Config
	running     sync.WaitGroup
	untrusted   chan struct{} // every server's certificate has been refused
	noMultiRead atomic.Bool   // a server has turned one down

	mu       sync.Mutex
	sessions []*Session
	timeout  time.Duration
	closed   bool
}

// Open returns once the pool has a session.
func Open(ctx context.Context, config Config) (*Pool, error) {
	p := &Pool{config: config, untrusted: make(chan struct{}, 1)}
	p.mu.Lock()
	s := p.grow(Connected)
	p.mu.Unlock()

	attempt, giveUp := context.WithCancel(ctx)
	defer giveUp()
	p.running.Go(func() {
		select {
		case <-p.untrusted:
			giveUp()
		case <-attempt.Done():
		}
	})
	err := s.AwaitConnection(attempt)
	giveUp()
	if err == nil {
		p.Timeout()
		return p, nil
	}
	_, reasons := s.dialer.explain()
	p.Close()
	if errors.Is(err, ErrPermission) {
		return nil, err
	}
	return nil, errors.Join(ErrUnavailable, reasons, ctx.Err())
}

func (p *Pool) grow(greeting State) *Session {
	s := start(p, greeting)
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
	p.prune()
	for _, s := range p.sessions {
		if s.spoiled.Err() == nil && s.reserved+bytes <= maxSessionBytes {
			s.reserved += bytes
			return s, nil
		}
	}
	if len(p.sessions) == maxSessions {
		return nil, fmt.Errorf("%w: the paths of this client's nodes add up to the limit of %d bytes", znode.ErrTooLarge, MaxNodeBytes)
	}
	s := p.grow(Connected)
	s.reserved = bytes
	return s, nil
}

// Release undoes Reserve. If a node could not be removed, stuck makes the
// session take no new ones and close when its last is gone, which removes it.
func (s *Session) Release(bytes int, stuck bool) {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	s.reserved -= bytes
	if stuck {
		s.spoil()
	}
	if s.spoiled.Err() != nil && s.reserved == 0 {
		s.end(errSpare)
	}
}

// Spoiled is closed once the session has a stuck node, and waits to be closed.
func (s *Session) Spoiled() <-chan struct{} { return s.spoiled.Done() }

// Any returns a session for requests that create no node of its own.
func (p *Pool) Any() (*Session, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, ErrClosed
	}
	if p.prune(); len(p.sessions) == 0 {
		p.grow(Reconnected)
	}
	return p.sessions[0], nil
}

// prune forgets the sessions that have ended, and sees that one is left unless
// the server has refused our credentials.
func (p *Pool) prune() {
	var reason error
	p.sessions = slices.DeleteFunc(p.sessions, func(s *Session) bool {
		reason = s.Err()
		return reason != nil
	})
	if len(p.sessions) == 0 && errors.Is(reason, ErrEnded) && !p.closed {
		p.grow(Reconnected)
	}
}

func (p *Pool) sessionEnded() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.prune()
}

// inUse reports whether s has nodes. If not, and it is a further session, it ends.
func (p *Pool) inUse(s *Session) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s.reserved == 0 && slices.Index(p.sessions, s) > 0 {
		s.end(errSpare)
	}
	return s.reserved > 0
}

// Unreachable reports whether any session is: see [Session.Unreachable].
func (p *Pool) Unreachable(patience time.Duration) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.ContainsFunc(p.sessions, func(s *Session) bool { return s.Unreachable(patience) })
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
