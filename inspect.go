package zklock

import (
	"context"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/zklock/zklock/internal/queue"
	"github.com/zklock/zklock/internal/session"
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
	// Node is the path of its znode, below the chroot.
	Node string
	// Owner is the znode's data: any text, from any client. A revocation
	// overwrites it, and leaves it empty here.
	Owner string
	Mode  Mode
	// Since is when it began to queue, by the server's clock.
	Since   time.Time
	Holding bool
	Revoked bool

	twin string // the name of its second znode, from WithKazoo
}

// Contenders returns the holders and then the waiters of the lock at path, of
// any type and from any client library. It waits out an outage as [Client.Ping] does.
func (c *Client) Contenders(ctx context.Context, path string) ([]Contender, error) {
	var line []queue.Contender
	err := znode.CheckPath(c.chroot, path)
	if err == nil {
		line, err = ask(ctx, c, func(ctx context.Context, s *session.Session) ([]queue.Contender, error) {
			return queue.Contenders(ctx, s, c.chroot+path)
		})
	}
	if err != nil {
		return nil, pathError("list", path, err)
	}
	contenders := make([]Contender, len(line))
	for i, t := range line {
		contenders[i] = Contender{
			Node: strings.TrimPrefix(t.Nodes[0], c.chroot), Owner: t.Owner, Mode: Mode(t.Mode),
			Since: t.Since, Holding: t.Holding, Revoked: t.Revoked,
		}
		if len(t.Nodes) > 1 {
			contenders[i].twin = znode.Base(t.Nodes[1])
		}
	}
	return contenders, nil
}

// Locks returns, sorted, the paths at or below root that have contenders. root
// may be "/". It reads every znode there, and passes over those that it may not.
func (c *Client) Locks(ctx context.Context, root string) ([]string, error) {
	dir := c.chroot
	if root != "/" {
		if err := znode.CheckPath(c.chroot, root); err != nil {
			return nil, pathError("list", root, err)
		}
		dir += root
	}
	paths, err := ask(ctx, c, func(ctx context.Context, s *session.Session) ([]string, error) {
		return queue.Locks(ctx, s, dir)
	})
	if err != nil {
		return nil, pathError("list", root, err)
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
// RevocationListener called. Without a holder it does nothing.
func (c *Client) Revoke(ctx context.Context, path string) error {
	return c.changeHolders(ctx, "revoke", path, queue.Revoke)
}

// Break removes the present holders of the lock at path, so that the next in line
// gets in at once. It overrides exclusion and fencing: a holder hears of it only
// afterwards, within 100 ms if it is connected. Prefer [Client.Revoke].
func (c *Client) Break(ctx context.Context, path string) error {
	return c.changeHolders(ctx, "break", path, queue.Break)
}

// BreakContenders is [Client.Break] for exactly these contenders, as
// [Client.Contenders] returned them, so that it cannot hit a holder that came
// later. One that has left is passed over.
func (c *Client) BreakContenders(ctx context.Context, contenders ...Contender) error {
	var nodes []string
	for _, contender := range contenders {
		dir, name := path.Split(contender.Node)
		if err := znode.CheckContender(c.chroot, strings.TrimSuffix(dir, "/"), name); err != nil {
			return pathError("break", contender.Node, err)
		}
		nodes = append(nodes, c.chroot+contender.Node)
		if contender.twin != "" {
			nodes = append(nodes, c.chroot+dir+contender.twin)
		}
	}
	return c.tell(ctx, func(ctx context.Context, s *session.Session) error {
		return queue.ChangeNodes(ctx, s, nodes, session.Delete)
	})
}

func (c *Client) changeHolders(ctx context.Context, verb, path string, change func(context.Context, *session.Session, string) error) error {
	err := znode.CheckPath(c.chroot, path)
	if err == nil {
		err = c.tell(ctx, func(ctx context.Context, s *session.Session) error { return change(ctx, s, c.chroot+path) })
	}
	if err != nil {
		return pathError(verb, path, err)
	}
	return nil
}
