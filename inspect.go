package zklock

import (
	"context"
	"errors"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/zklock/zklock/internal/inspect"
	"github.com/zklock/zklock/internal/session"
	"github.com/zklock/zklock/internal/zkconn"
	"github.com/zklock/zklock/internal/znode"
)

// Mode is the access that a contender has or wants.
type Mode int

// The modes.
const (
	ModeExclusive = Mode(znode.Exclusive)
	ModeShared    = Mode(znode.Shared)
	ModePermit    = Mode(znode.Permit) // one of a semaphore's
)

// String returns "exclusive", "shared" or "permit".
func (m Mode) String() string {
	switch m {
	case ModeExclusive:
		return "exclusive"
	case ModeShared:
		return "shared"
	case ModePermit:
		return "permit"
	default:
		return "Mode(" + strconv.Itoa(int(m)) + ")"
	}
}

// A Contender is one place in a lock's queue. One of zklock's may stand for
// several goroutines of its client.
type Contender struct {
	// Node is the path of its first znode, below the chroot.
	Node string
	// Owner is the znode's data: any text, from any client. A revocation overwrites it,
	// and it stays empty here unless the holder is zklock's, which writes it back.
	Owner string
	Mode  Mode
	// Since is when it began to queue, by the server's clock.
	Since     time.Time
	SessionID int64
	Holding   bool
	Revoked   bool
	// Unreadable says that the ACL hides its Owner, Since, SessionID and Revoked.
	Unreadable bool
	// Permits is how many of a semaphore's it has or wants, as far as its nodes show.
	Permits int
	// Limit is the semaphore's, or 0 if its nodes record none, as with a shared limit.
	Limit int

	names string // of its further znodes, with slashes between
}

func (c *Client) contendersOf(line []inspect.Contender) []Contender {
	contenders := make([]Contender, len(line))
	for i, found := range line {
		var names []string
		for _, node := range found.Nodes[1:] {
			names = append(names, node.Name)
		}
		first := found.Nodes[0]
		contenders[i] = Contender{
			Node: strings.TrimPrefix(found.Dir, c.chroot) + "/" + first.Name, names: strings.Join(names, "/"),
			Owner: found.Owner, Mode: Mode(found.Mode), SessionID: found.Stat.EphemeralOwner, Limit: first.Limit(),
			Holding: found.Holding, Revoked: found.Revoked, Unreadable: found.Unreadable,
		}
		if !found.Unreadable {
			contenders[i].Since = time.UnixMilli(found.Stat.Ctime)
		}
		if found.Mode == znode.Permit {
			contenders[i].Permits = len(found.Nodes)
		}
	}
	return contenders
}

// askAbout is ask for a path that a user has given. talk gets the server's name for it.
func (c *Client) askAbout[T any](ctx context.Context, verb, path string, talk func(context.Context, *session.Session, string) (T, error)) (answer T, err error) {
	if err = znode.CheckPath(c.chroot, path); err == nil {
		answer, err = c.ask(ctx, func(ctx context.Context, s *session.Session) (T, error) { return talk(ctx, s, c.chroot+path) })
	}
	return answer, about(verb, path, err)
}

// Contenders returns the holders and then the waiters of the lock at path, of
// any type and from any client library. It waits out an outage as [Client.Ping] does.
func (c *Client) Contenders(ctx context.Context, path string) ([]Contender, error) {
	line, err := c.askAbout(ctx, "list", path, inspect.Contenders)
	if err != nil {
		return nil, err
	}
	return c.contendersOf(line), nil
}

// Exists reports whether there is a znode at path. A lock that is not in use may have none.
func (c *Client) Exists(ctx context.Context, path string) (bool, error) {
	return c.askAbout(ctx, "look for", path, func(ctx context.Context, s *session.Session, path string) (bool, error) {
		err := s.Sync(ctx)
		if err == nil {
			err = s.Stat(path).Settle(ctx)
		}
		if errors.Is(err, zkconn.ErrNoNode) || errors.Is(err, zkconn.ErrDenied) {
			return !errors.Is(err, zkconn.ErrNoNode), nil
		}
		return err == nil, err
	})
}

// Locks returns, sorted, the paths at or below root that have contenders. root
// may be "/". It reads every znode there, and passes over those that it may not.
func (c *Client) Locks(ctx context.Context, root string) ([]string, error) {
	dir := c.chroot
	if root != "/" {
		if err := znode.CheckPath(c.chroot, root); err != nil {
			return nil, about("list", root, err)
		}
		dir += root
	}
	paths, err := c.ask(ctx, func(ctx context.Context, s *session.Session) ([]string, error) {
		return inspect.Locks(ctx, s, dir)
	})
	if err != nil {
		return nil, about("list", root, err)
	}
	locks := paths[:0]
	for _, path := range paths {
		if path != c.chroot { // the root names no lock
			locks = append(locks, strings.TrimPrefix(path, c.chroot))
		}
	}
	return locks, nil
}

// Revoke asks the present holders of the lock at path to let go, and does not
// wait for them. They see [Hold.Revoked] close; Curator's see their
// RevocationListener called. Without a holder it does nothing. It returns
// [ErrIncompatible] for a leader that is, or is followed by, a LeaderLatch of Curator's.
func (c *Client) Revoke(ctx context.Context, path string) error {
	return c.changeHolders(ctx, "revoke", path, inspect.Revoke)
}

// Break removes the present holders of the lock at path, so that the next in line
// gets in at once. It overrides exclusion and fencing: a holder hears of it only
// afterwards, within 100 ms if it is connected. Prefer [Client.Revoke].
func (c *Client) Break(ctx context.Context, path string) error {
	return c.changeHolders(ctx, "break", path, inspect.Break)
}

// BreakContenders is [Client.Break] for exactly these contenders, as
// [Client.Contenders] returned them, so that it cannot hit a holder that came
// later. One that has left is passed over.
func (c *Client) BreakContenders(ctx context.Context, contenders ...Contender) error {
	return c.changeContenders(ctx, "break", contenders, inspect.Break)
}

// RevokeContenders is to [Client.Revoke] what [Client.BreakContenders] is to Break. One
// that is still waiting is asked to let go once it holds.
func (c *Client) RevokeContenders(ctx context.Context, contenders ...Contender) error {
	return c.changeContenders(ctx, "revoke", contenders, inspect.Revoke)
}

func (c *Client) changeContenders(ctx context.Context, verb string, contenders []Contender, change inspect.Change) error {
	var nodes []string
	for _, contender := range contenders {
		dir, name := path.Split(contender.Node)
		if err := znode.CheckContender(c.chroot, strings.TrimSuffix(dir, "/"), name); err != nil {
			return about(verb, contender.Node, err)
		}
		for name := range strings.SplitSeq(path.Join(name, contender.names), "/") {
			nodes = append(nodes, c.chroot+dir+name)
		}
	}
	return c.do(ctx, func(ctx context.Context, s *session.Session) error { return change.Nodes(ctx, s, nodes) })
}

func (c *Client) changeHolders(ctx context.Context, verb, path string, change inspect.Change) error {
	_, err := c.askAbout(ctx, verb, path, func(ctx context.Context, s *session.Session, path string) (struct{}, error) {
		return struct{}{}, change.Holders(ctx, s, path)
	})
	return err
}
