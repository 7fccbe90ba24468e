// Package zkconn connects a session to an ensemble: it finds a server, authenticates,
// and carries requests in order. It is the only importer of go-zookeeper.
package zkconn

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zklock/zklock/internal/wire"
)

// closeGrace is how long a server gets to confirm that the session is closed.
const closeGrace = 500 * time.Millisecond

// Config says how to reach an ensemble.
type Config struct {
	Servers []string // host:port
	Timeout time.Duration
	// Dial, if set, gets each server as it is written, and resolves names itself.
	Dial   func(ctx context.Context, network, address string) (net.Conn, error)
	TLS    *tls.Config
	Digest []byte                                                       // user:password
	SASL   func(ctx context.Context, host string) (SASLExchange, error) // see zklock.SASLMechanism
}

// An Ensemble is a Config, and what a client's sessions have learnt about its servers.
type Ensemble struct {
	Config
	reached        atomic.Bool
	lacksMultiRead atomic.Bool
}

// A Handler hears what becomes of a Conn. Its methods are called one at a time,
// and must not block.
type Handler interface {
	// Up hands over a link, which carries requests until Down.
	Up(*Link)
	Down(*Link)
	Event(wire.Event)
	// End says that the session has expired, or that the server has refused us.
	End(reason error)
}

// A Conn is one session's connection, over any number of links. It never opens a
// second session.
//
// go-zookeeper keeps the session: it asks for it, resumes it after a broken link,
// pings and closes it. Other requests go past it, since it cannot keep them in order,
// has no multiRead, and names few status codes.
type Conn struct {
	ensemble *Ensemble
	handler  Handler
	dialer   *dialer
	client   *zk.Conn
	events   <-chan zk.Event
	ctx      context.Context // ends when no further link is wanted
	cancel   context.CancelFunc
	running  sync.WaitGroup
	// moored has the port that the client is reading from. Whoever takes it out
	// decides how the port ends: with its link, or with Close.
	moored chan *port

	// The client's loop owns these.
	zxid     int64     // the newest seen
	lastSeen time.Time // when the last link broke
	timeout  time.Duration
}

// Open begins to connect after pause, and returns at once.
func Open(e *Ensemble, handler Handler, pause time.Duration) *Conn {
	c := &Conn{ensemble: e, handler: handler, moored: make(chan *port, 1)}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.dialer = newDialer(c.ctx, &e.Config, &c.running, pause)
	const bufferBytes = 512 // the client sees only handshakes and headers
	// Connect fails only for an empty list or a failing host provider.
	c.client, c.events, _ = zk.Connect([]string{"ensemble"}, e.Timeout,
		zk.WithDialer(func(string, string, time.Duration) (net.Conn, error) { return newPort(c), nil }),
		zk.WithHostProvider(anyHost{}), zk.WithLogger(silent{}), zk.WithLogInfo(false),
		zk.WithMaxBufferSize(bufferBytes), zk.WithMaxConnBufferSize(bufferBytes))
	return c
}

type silent struct{}

func (silent) Printf(string, ...any) {}

// anyHost leaves the choice of server, and the pauses, to the dialer.
type anyHost struct{}

func (anyHost) Init([]string) error  { return nil }
func (anyHost) Len() int             { return 1 }
func (anyHost) Connected()           {}
func (anyHost) Next() (string, bool) { return "", false }

// connect returns a link on which a server has accepted hello, or nil if there
// will be no more.
func (c *Conn) connect(hello wire.Hello) *Link {
	for c.ctx.Err() == nil {
		away, limit := time.Since(c.lastSeen), maxPatience
		if away < c.timeout/2 {
			limit = c.timeout / 8 // a lease may be running out
		}
		// Servers turn away a client that has seen a later zxid than theirs. A rebuilt
		// ensemble would do so for ever, and never say that the session is gone.
		if hello.Zxid = 0; away < 2*c.timeout {
			hello.Zxid = c.zxid
		}
		l, err := c.dialer.pass(hello, limit)
		if l != nil {
			return l
		}
		if err == nil && !c.ensemble.reached.Load() {
			if untrusted, reasons := c.dialer.reasons.explain(); untrusted {
				err = errors.Join(ErrUnavailable, reasons)
			}
		}
		if err != nil {
			c.end(err)
		}
	}
	return nil
}

// serve delivers l's messages until it breaks.
func (c *Conn) serve(l *Link) {
	defer l.drain()
	stop := context.AfterFunc(c.ctx, func() { l.Break(net.ErrClosed) })
	err := l.greet(c.ensemble)
	if stop(); err != nil {
		l.Break(err)
		// Resuming renews the session before any check of credentials, so trying
		// again would keep alive the nodes that we can no longer remove.
		if c.dialer.reasons.set(l.target, err); errors.Is(err, ErrPermission) {
			c.end(err)
		}
		return
	}
	l.greeted.Store(true)
	c.ensemble.reached.Store(true)
	c.handler.Up(l)
	messages := 0
	for onEvent := c.handler.Event; l.deliver(onEvent) == nil; {
		messages++
	}
	c.zxid, c.timeout, c.lastSeen = max(c.zxid, l.zxid), l.Timeout, time.Now()
	c.dialer.lost(l, messages > 0 && !errors.Is(l.Err(), ErrUnfit))
	c.handler.Down(l)
}

func (c *Conn) end(reason error) {
	c.cancel()
	c.handler.End(reason)
}

// Reasons says why each server has last failed.
func (c *Conn) Reasons() error {
	_, reasons := c.dialer.reasons.explain()
	return reasons
}

// Close closes the session at the server, if that can be done promptly, and waits
// for the connection's goroutines.
func (c *Conn) Close() {
	c.cancel()
	if l := (<-c.moored).link; l != nil {
		grace := closeGrace
		if l.Overdue() > closeGrace {
			grace = 0
		}
		defer time.AfterFunc(grace, func() { l.Break(net.ErrClosed) }).Stop()
	}
	c.client.Close()
	for range c.events { // closed once the client's goroutines are gone
	}
	c.running.Wait()
}
