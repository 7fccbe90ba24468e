// Package session keeps ZooKeeper sessions alive and says for how long they are
// sure to be. It is the only importer of go-zookeeper, whose quirks end here.
package session

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/go-zookeeper/zk"
)

// closeGrace is how long a server gets to confirm that the session is closed.
const closeGrace = 500 * time.Millisecond

// A Session is one ZooKeeper session, across any number of connections. It is
// never reopened, so a node that it created is always its own.
type Session struct {
	pool   *Pool
	config *Config
	conn   *zk.Conn
	born   time.Time
	ctx    context.Context // ends with the session, with the reason
	cancel context.CancelCauseFunc

	linkCtx   context.Context // outlives ctx a little, for the closing request
	stopLinks context.CancelFunc
	parked    chan struct{} // the client's loop waits in hosts.Next
	unparked  chan struct{}
	beatNow   chan struct{}
	writes    writeQueue
	watches   watchTable

	// go-zookeeper's connection loop owns these.
	dialer   *dialer
	newest   *link
	lastSeen time.Time // when the last established link broke
	greeting State     // what the next handshake is reported as

	reserved int // pool.mu guards it
	spoiled  context.Context
	spoil    context.CancelFunc

	mu         sync.Mutex
	id         int64
	link       *link // nil while disconnected
	authorized bool
	timeout    time.Duration // the shortest negotiated; 0 before the first handshake
	lease      *Lease
	changed    chan struct{}
}

// start begins to connect and returns at once.
func start(pool *Pool, greeting State) *Session {
	s := &Session{
		pool: pool, config: &pool.config, born: time.Now(), greeting: greeting,
		dialer:     newDialer(&pool.config),
		authorized: pool.config.Digest == nil,
		beatNow:    make(chan struct{}, 1),
		changed:    make(chan struct{}),
		parked:     make(chan struct{}, 1),
		unparked:   make(chan struct{}),
		writes:     writeQueue{ready: make(chan struct{}, 1)},
	}
	s.ctx, s.cancel = context.WithCancelCause(context.Background())
	s.spoiled, s.spoil = context.WithCancel(context.Background())
	s.linkCtx, s.stopLinks = context.WithCancel(context.Background())
	// Connect fails only for an empty list or a failing host provider.
	conn, events, _ := zk.Connect([]string{"ensemble"}, s.config.Timeout,
		zk.WithHostProvider(hosts{s}), zk.WithDialer(s.dial), zk.WithEventCallback(s.onEvent),
		zk.WithLogger(silent{}), zk.WithLogInfo(false))
	s.conn = conn
	pool.running.Go(s.keepAlive)
	for range writers {
		pool.running.Go(s.writeBatches)
	}
	pool.running.Go(func() {
		<-s.ctx.Done()
		pool.sessionEnded()
		s.disconnect()
		for range events { // closed once the client's goroutines are gone
		}
	})
	return s
}

type silent struct{}

func (silent) Printf(string, ...any) {}

// hosts leaves the choice of server to the dialer. Its one job is to ask for a
// pause once the session has ended, since only then does the client look
// whether it has been closed.
type hosts struct{ session *Session }

func (hosts) Init([]string) error { return nil }
func (hosts) Len() int            { return 1 }
func (hosts) Connected()          {}

func (h hosts) Next() (server string, pause bool) {
	if h.session.ctx.Err() == nil {
		return "", false
	}
	signal(h.session.parked)
	<-h.session.unparked
	return "", true
}

func (s *Session) dial(string, string, time.Duration) (net.Conn, error) {
	// Left to itself, the client would open a new session after expiry.
	if err := s.Err(); err != nil {
		return nil, err
	}
	timeout := s.Timeout()
	away := time.Since(s.lastSeen)
	limit := maxPatience
	if away < timeout/2 {
		limit = timeout / 8 // a lease may be running out
	}
	l, err := s.dialer.dial(s.ctx, limit)
	if err != nil {
		if untrusted, _ := s.dialer.explain(); untrusted {
			signal(s.pool.untrusted)
		}
		return nil, err
	}
	// Servers turn away a client that has seen a later zxid than theirs. A rebuilt
	// ensemble would do so for ever, and never say that the session is gone.
	if s.newest != nil && away < 2*timeout {
		l.zxid = s.newest.zxid
	}
	s.newest = l
	stop := context.AfterFunc(s.linkCtx, func() { l.fail(ErrClosed) })
	s.pool.running.Go(func() {
		l.pump()
		<-l.ctx.Done()
		stop()
	})
	return l, nil
}

// onEvent runs on the client's own goroutines, and must not block.
func (s *Session) onEvent(event zk.Event) {
	if event.Type != zk.EventSession {
		s.watches.fire(event)
		return
	}
	switch event.State {
	case zk.StateHasSession:
		s.linkUp(s.newest)
	case zk.StateDisconnected:
		s.linkDown(s.newest)
	case zk.StateExpired:
		s.end(errExpired)
		s.newest.fail(errExpired)
	default:
	}
}

func (s *Session) linkUp(l *link) {
	s.mu.Lock()
	if l.timeout < s.timeout && s.lease != nil {
		s.lease.cancel(fmt.Errorf("%w: %s shortened the session timeout to %v", ErrLost, l.to, l.timeout))
	}
	if s.timeout == 0 || l.timeout < s.timeout {
		s.timeout = l.timeout
	}
	l.timeout = s.timeout
	l.established()
	s.link, s.id = l, l.sessionID
	s.broadcast()
	s.mu.Unlock()
	s.config.Notify(Event{State: s.greeting, Server: l.to.String(), SessionID: l.sessionID})
	if s.greeting = Reconnected; !s.lastSeen.IsZero() {
		signal(s.beatNow)
	}
}

func (s *Session) linkDown(l *link) {
	s.mu.Lock()
	wasUp := s.link != nil
	s.link = nil
	s.mu.Unlock()
	if s.ctx.Err() != nil {
		return
	}
	if !wasUp {
		reason := context.Cause(l.ctx)
		if errors.Is(reason, errHungUp) {
			reason = fmt.Errorf("%w (has it no quorum, too many connections, or other TLS settings?)", reason)
		}
		s.dialer.failed(l.to, reason)
		return
	}
	s.lastSeen = time.Now()
	if l.answered.Load() {
		s.dialer.reset()
	}
	s.config.Notify(Event{State: Disconnected, Server: l.to.String(), SessionID: l.sessionID, Err: context.Cause(l.ctx)})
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
	if errors.Is(reason, errExpired) {
		s.config.Notify(Event{State: Expired, SessionID: s.id})
	}
	s.cancel(reason)
}

// disconnect closes the session at the server, if that can be done promptly.
func (s *Session) disconnect() {
	grace := closeGrace
	if s.Timeout() == 0 || s.Unreachable(closeGrace) {
		// Close waits a second for a reply, unless the client's loop finds the request
		// queued on its way out of hosts.Next. So hold the loop there for a moment.
		s.stopLinks()
		<-s.parked
		grace = 10 * time.Millisecond
	}
	stop := sync.OnceFunc(func() {
		s.stopLinks()
		close(s.unparked)
	})
	defer time.AfterFunc(grace, stop).Stop()
	s.conn.Close()
	stop()
}

// Done is closed when the session has ended.
func (s *Session) Done() <-chan struct{} { return s.ctx.Done() }

// Err returns why the session has ended, or nil.
func (s *Session) Err() error { return context.Cause(s.ctx) }

// Timeout returns the negotiated session timeout, or 0 before the first handshake.
func (s *Session) Timeout() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.timeout
}

// Unreachable reports whether the connection is broken, or the server has kept
// us waiting for longer than patience.
func (s *Session) Unreachable(patience time.Duration) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.link != nil {
		return s.link.silence() > patience
	}
	return s.timeout > 0 || time.Since(s.born) > patience
}

// broadcast wakes await. The caller holds mu.
func (s *Session) broadcast() {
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
	_, err := s.awaitLink(ctx)
	return err
}

func (s *Session) awaitLink(ctx context.Context) (l *link, err error) {
	err = s.await(ctx, func() bool {
		l = s.link
		return s.authorized && l != nil && l.ctx.Err() == nil
	})
	return l, err
}
