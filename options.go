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
	"unicode"

	"github.com/zklock/zklock/internal/queue"
	"github.com/zklock/zklock/internal/session"
	"github.com/zklock/zklock/internal/wire"
	"github.com/zklock/zklock/internal/zkconn"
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
	session   session.Config
	queue     queue.Config
	logger    *slog.Logger
	observers []Observer
	err       error
}

func newConfig(opts []Option) (*config, error) {
	c := &config{
		session: session.Config{Timeout: defaultSessionTimeout},
		queue:   queue.Config{FairnessWindow: defaultFairnessWindow, TakeTurns: true},
	}
	for _, opt := range opts {
		opt(c)
	}
	if c.session.ACL == nil && (c.session.Digest != nil || c.session.SASL != nil) {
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
//
// Without this option, clients take turns instead while a lock is jammed by more calls
// than hand-overs can serve. With it, the window holds then too.
func WithFairnessWindow(d time.Duration) Option {
	return func(c *config) {
		if c.queue.FairnessWindow, c.queue.TakeTurns = d, false; d < 0 {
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
//
// The password must not be empty, and both must be ASCII: a server hashes them in its
// own character set, where other characters may all become question marks.
func WithDigestAuth(user, password string) Option {
	return func(c *config) {
		c.session.Digest = []byte(user + ":" + password)
		if user == "" || strings.Contains(user, ":") {
			c.refuse("zklock: the digest user is empty or holds a colon")
		}
		if password == "" {
			c.refuse("zklock: the digest password is empty")
		}
		if strings.ContainsFunc(user+password, func(r rune) bool { return r > unicode.MaxASCII }) {
			c.refuse("zklock: the digest user or password is not ASCII, which a server may hash as question marks")
		}
		if len(c.session.Digest) > maxAccessBytes {
			c.refuse("%w: the credentials pass the limit of %d bytes", ErrTooLarge, maxAccessBytes)
		}
	}
}

// A SASLMechanism is a way to authenticate, such as the Kerberos of package zklockkrb5.
type SASLMechanism interface {
	// Start is called before each connection to host, as the connect string names it,
	// and must return when ctx ends. An error that matches [ErrPermission] is final;
	// any other counts as an outage.
	Start(ctx context.Context, host string) (SASLExchange, error)
}

// A SASLExchange authenticates one connection.
type SASLExchange interface {
	// Step is called first with nil, and then with each token from the server. It
	// reports done once it has verified the server; a response is then still sent,
	// unless it is nil. Step must not block.
	Step(challenge []byte) (response []byte, done bool, err error)
}

// WithSASL authenticates every connection with m, after TLS and before any request.
// Unless [WithACL] says otherwise, the nodes that the client creates are then closed
// to everyone else.
func WithSASL(m SASLMechanism) Option {
	return func(c *config) {
		if m == nil {
			c.refuse("zklock: the SASL mechanism is nil")
			return
		}
		c.session.SASL = func(ctx context.Context, host string) (zkconn.SASLExchange, error) { return m.Start(ctx, host) }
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
// creates. The default is open to all, or with credentials closed to others.
func WithACL(acl ...ACL) Option {
	return func(c *config) {
		c.session.ACL = make([]wire.ACL, len(acl))
		for i, entry := range acl {
			c.session.ACL[i] = wire.ACL{Scheme: entry.Scheme, ID: entry.ID, Perms: int32(entry.Perms)}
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
// the default is host:pid. Only calls with the same owner share a znode, except in a
// jam, when a node shows the owner of one of the calls that it serves.
func WithOwner(owner string) LockOption {
	return func(l *lock) { l.spec.Owner = strings.ToValidUTF8(owner, "\uFFFD") }
}

// WithName gives the lock a short name for [LockInfo] and so for metrics, such as
// "stock". Unlike paths, names should be few.
func WithName(name string) LockOption {
	return func(l *lock) { l.name = name }
}

// WithPermits makes each Lock of a [Semaphore] take n permits, all or none. Calls enter
// in order of arrival, so one that wants many is not overtaken by those that want few.
func WithPermits(n int) LockOption {
	return func(l *lock) {
		if l.spec.Extra = n - 1; n < 1 {
			l.err = fmt.Errorf("%w: WithPermits needs at least 1, not %d", ErrInvalidLimit, n)
		}
	}
}

// WithLinger keeps the znode for up to d after Unlock, so that locking again
// costs no round trip, and gives it up as soon as another client is seen to
// queue. Meanwhile others see a holder, and their TryLock can fail. A
// [Semaphore], an [Election] and [Client.All] never linger.
func WithLinger(d time.Duration) LockOption {
	return func(l *lock) { l.spec.Linger = max(d, 0) }
}

// WithKazoo makes the lock visible to Python's kazoo too, with a second znode.
// It creates the lock's directory as persistent, which kazoo needs. A
// [Semaphore] refuses it, since kazoo's has another layout.
func WithKazoo() LockOption {
	return func(l *lock) { l.spec.Kazoo = true }
}
