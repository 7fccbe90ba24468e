package zklock

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/zklock/zklock/internal/inspect"
	"github.com/zklock/zklock/internal/queue"
	"github.com/zklock/zklock/internal/session"
	"github.com/zklock/zklock/internal/zkconn"
)

// A Client is a connection to a ZooKeeper ensemble. It reconnects, and opens a
// new session after expiry, by itself. It is safe for concurrent use, and the
// more goroutines share one, the less each Lock costs.
type Client struct {
	chroot   string
	pool     *session.Pool
	queue    *queue.Queue
	watches  *inspect.Hub
	aclBytes int
	reporter *reporter
	draining context.Context // ends with Shutdown
	drain    context.CancelFunc
	closing  atomic.Bool
	closed   chan struct{}
}

// Connect returns a client once it has a session. servers is a ZooKeeper connect
// string, such as "zk1:2181,zk2:2181/shop".
//
// It keeps trying until ctx ends, or for one session timeout if ctx has no
// deadline. Its error then matches [ErrUnavailable] and gives each server's
// reason. ctx has no effect on the client afterwards.
func Connect(ctx context.Context, servers string, opts ...Option) (*Client, error) {
	config, err := newConfig(opts)
	if err != nil {
		return nil, err
	}
	c := &Client{reporter: newReporter(config), closed: make(chan struct{})}
	if config.session.Servers, c.chroot, err = zkconn.ParseServers(servers); err != nil {
		return nil, fmt.Errorf("zklock: bad connect string: %w", err)
	}
	config.session.Notify = c.reporter.connectionChanged

	ctx, cancel := bounded(ctx, config.session.Timeout)
	defer cancel()
	if c.pool, err = session.Open(ctx, config.session); err != nil {
		c.reporter.flush()
		return nil, err
	}
	config.queue.Chroot, config.queue.Warn = c.chroot, c.reporter.warn
	c.queue, c.watches = queue.New(c.pool, config.queue), &inspect.Hub{Pool: c.pool}
	c.aclBytes = session.ACLBytes(config.session.ACL)
	c.draining, c.drain = context.WithCancel(context.Background())
	return c, nil
}

// bounded gives ctx a timeout unless it has a deadline.
func bounded(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	if _, ok := ctx.Deadline(); ok {
		return ctx, func() {}
	}
	return context.WithTimeout(ctx, timeout)
}

// SessionTimeout returns the timeout that the server has granted. A holder that
// is cut off is told at least an eighth of it before anyone else can get in.
func (c *Client) SessionTimeout() time.Duration { return c.pool.Timeout() }

// Ping completes a write that changes nothing, which shows that a quorum is
// there to grant locks. Like [Connect], it waits out an outage until ctx ends,
// or for one session timeout if ctx has no deadline.
func (c *Client) Ping(ctx context.Context) error {
	return c.do(ctx, func(ctx context.Context, s *session.Session) error { return s.Ping(ctx) })
}

// ask runs one conversation with the server outside any lock.
func (c *Client) ask[T any](ctx context.Context, talk func(context.Context, *session.Session) (T, error)) (T, error) {
	ctx, cancel := bounded(ctx, c.SessionTimeout())
	defer cancel()
	return c.pool.Ask(ctx, talk)
}

// do is ask without an answer.
func (c *Client) do(ctx context.Context, talk func(context.Context, *session.Session) error) error {
	_, err := c.ask(ctx, func(ctx context.Context, s *session.Session) (struct{}, error) {
		return struct{}{}, talk(ctx, s)
	})
	return err
}

// Shutdown fails waiting and future Lock calls with [ErrClosed], revokes the holds of
// [Lead] and of an [Election], lets the holders finish, re-entry included, and then
// closes the client. If ctx ends first it closes the client all the same, and returns
// ctx's error.
func (c *Client) Shutdown(ctx context.Context) error {
	defer c.close()
	c.queue.Refuse()
	c.drain()
	return c.queue.Drain(ctx)
}

// Close fails waiting Lock calls with [ErrClosed], ends the holds' contexts,
// gives the holders 2 s to Unlock, and disconnects, which frees their locks. It
// may be called more than once, and always returns nil.
func (c *Client) Close() error {
	c.close()
	return nil
}

func (c *Client) close() {
	// Not a sync.Once: waiting for its mutex would stop testing/synctest's clock.
	if !c.closing.Swap(true) {
		c.queue.Close()
		close(c.closed)
	}
	<-c.closed
	c.reporter.flush()
}
