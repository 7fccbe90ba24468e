package zklock

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/zklock/zklock/internal/session"
)

const (
	defaultSessionTimeout = 30 * time.Second
	minSessionTimeout     = 100 * time.Millisecond
	maxSessionTimeout     = math.MaxInt32 * time.Millisecond
	defaultFairnessWindow = 20 * time.Millisecond
	// maxAccessBytes limits the ACL, which goes with every directory created, and
	// the credentials.
	maxAccessBytes = 4 << 10
)

// An Option configures a [Client]. [Connect] reports a bad one.
type Option func(*config)

type config struct {
	session        session.Config
	fairnessWindow time.Duration
	logger         *slog.Logger
	observers      []Observer
	err            error
}

func newConfig(opts []Option) (*config, error) {
	c := &config{session: session.Config{Timeout: defaultSessionTimeout}, fairnessWindow: defaultFairnessWindow}
	for _, opt := range opts {
		opt(c)
	}
	if c.session.ACL == nil && c.session.Digest != nil {
		WithACL(ACL{Scheme: "auth", Perms: PermAll})(c)
	} else if c.session.ACL == nil {
		WithACL(ACL{Scheme: "world", ID: "anyone", Perms: PermAll})(c)
	}
	return c, c.err
}

func (c *config) refuse(format string, args ...any) {
	c.err = errors.Join(c.err, fmt.Errorf(format, args...))
}

// WithSessionTimeout asks for a session timeout; the default is 30 s. A crashed
// holder blocks others for that long, and a holder survives an outage of a
// quarter of it. The server may grant another: see [Client.SessionTimeout].
func WithSessionTimeout(d time.Duration) Option {
	return func(c *config) {
		if c.session.Timeout = d; d < minSessionTimeout || d > maxSessionTimeout {
			c.refuse("zklock: the session timeout %v is not between %v and %v", d, minSessionTimeout, maxSessionTimeout)
		}
	}
}

// WithFairnessWindow sets by how much a call may overtake an earlier call of
// another client; the default is 20 ms. Calls that close together share a znode,
// which is where the speed under contention comes from. With 0 each has its own.
func WithFairnessWindow(d time.Duration) Option {
	return func(c *config) {
		if c.fairnessWindow = d; d < 0 {
			c.refuse("zklock: the fairness window %v is negative", d)
		}
	}
}

// WithTLS connects over TLS. Unless tlsConfig names a server, each certificate
// is checked against the host's name in the connect string. A nil tlsConfig
// trusts the system's roots.
func WithTLS(tlsConfig *tls.Config) Option {
	return func(c *config) {
		if c.session.TLS = tlsConfig.Clone(); tlsConfig == nil {
			c.session.TLS = &tls.Config{MinVersion: tls.VersionTLS12}
		}
	}
}

// WithDigestAuth authenticates every connection with ZooKeeper's digest scheme.
// Unless [WithACL] says otherwise, the nodes that the client creates are then
// closed to everyone else. The scheme sends the password as it is, so use [WithTLS].
func WithDigestAuth(user, password string) Option {
	return func(c *config) {
		c.session.Digest = []byte(user + ":" + password)
		if user == "" || strings.Contains(user, ":") {
			c.refuse("zklock: the digest user is empty or holds a colon")
		}
		if len(c.session.Digest) > maxAccessBytes {
			c.refuse("%w: the credentials pass the limit of %d bytes", ErrTooLarge, maxAccessBytes)
		}
	}
}

// Perm is a set of ZooKeeper permissions.
type Perm int32

// The permissions. Locking takes PermRead, PermCreate and PermDelete;
// [Client.Revoke] takes PermWrite.
const (
	PermRead Perm = 1 << iota
	PermWrite
	PermCreate
	PermDelete
	PermAdmin
	PermAll = PermRead | PermWrite | PermCreate | PermDelete | PermAdmin
)

// An ACL is one entry of an access list, such as {"world", "anyone", PermRead}.
type ACL struct {
	Scheme string
	ID     string
	Perms  Perm
}

// WithACL sets the access list of the nodes and directories that the client
// creates. The default is open to all, or with [WithDigestAuth] closed to others.
func WithACL(acl ...ACL) Option {
	return func(c *config) {
		c.session.ACL = make([]session.ACL, len(acl))
		for i, entry := range acl {
			c.session.ACL[i] = session.ACL{Scheme: entry.Scheme, ID: entry.ID, Perms: int32(entry.Perms)}
		}
		if len(acl) == 0 {
			c.refuse("zklock: the ACL is empty")
		}
		if session.ACLBytes(c.session.ACL) > maxAccessBytes {
			c.refuse("%w: the ACL passes the limit of %d bytes", ErrTooLarge, maxAccessBytes)
		}
	}
}

// WithDialer opens connections with dial, which must return when its context
// ends. It gets each server's host and port unresolved, as a proxy needs them.
// [WithTLS] is applied on top.
func WithDialer(dial func(ctx context.Context, network, address string) (net.Conn, error)) Option {
	return func(c *config) { c.session.Dial = dial }
}

// WithLogger logs lost locks and connection trouble to logger, from a goroutine
// of its own. By default nothing is logged.
func WithLogger(logger *slog.Logger) Option {
	return func(c *config) { c.logger = logger }
}

// WithObserver adds hooks to the client. It may be given more than once.
func WithObserver(observer Observer) Option {
	return func(c *config) { c.observers = append(c.observers, observer) }
}

// A LockOption configures one lock value. Lock reports a bad one.
type LockOption func(*lock)

// WithMaxWait ends a Lock that has waited d for others with [ErrLocked], or with
// [ErrUnavailable] in an outage. However short d is, a free lock is taken; with
// d <= 0 Lock is TryLock.
func WithMaxWait(d time.Duration) LockOption {
	return func(l *lock) { l.maxWait = max(d, 0) }
}

var defaultOwner = sync.OnceValue(func() string {
	host, _ := os.Hostname() // the process id alone is still of use
	return fmt.Sprintf("%s:%d", host, os.Getpid())
})

// WithOwner sets the text that [Client.Contenders] shows for the lock's nodes;
// the default is host:pid. Only calls with the same owner share a znode.
func WithOwner(owner string) LockOption {
	return func(l *lock) { l.spec.Owner = strings.ToValidUTF8(owner, "\uFFFD") }
}

// WithLinger keeps the znode for up to d after Unlock, so that locking again
// costs no round trip, and gives it up as soon as another client is seen to
// queue. Meanwhile others see a holder, and their TryLock can fail. A
// [Semaphore] and [Client.All] never linger.
func WithLinger(d time.Duration) LockOption {
	return func(l *lock) { l.spec.Linger = max(d, 0) }
}

// WithKazoo makes the lock visible to Python's kazoo too, with a second znode.
// It creates the lock's directory as persistent, which kazoo needs. A
// [Semaphore] refuses it, since kazoo's has another layout.
func WithKazoo() LockOption {
	return func(l *lock) { l.spec.Kazoo = true }
}
