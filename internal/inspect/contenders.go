// Package inspect looks at locks from outside, and takes them away. It asks the rules
// of package znode who holds, as the queue does.
package inspect

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/zklock/zklock/internal/queue"
	"github.com/zklock/zklock/internal/session"
	"github.com/zklock/zklock/internal/wire"
	"github.com/zklock/zklock/internal/zkconn"
	"github.com/zklock/zklock/internal/znode"
)

const (
	// ownerBytes is a guess at the size of a contender's data.
	ownerBytes = 256
	// restoreWait is how long a revoked holder gets to write its owner back.
	restoreWait = 100 * time.Millisecond
)

// A Contender is one claim, of any client.
type Contender struct {
	Dir        string
	Nodes      []znode.Node // more than one for a twin, several permits or a downgrade
	Owner      string
	Mode       znode.Mode
	Stat       wire.Stat // of the first node
	Holding    bool
	Revoked    bool
	Unreadable bool
	erased     bool // a revocation stands in place of its owner
}

// Paths returns those of the contender's nodes.
func (c Contender) Paths() []string {
	paths := make([]string, len(c.Nodes))
	for i, node := range c.Nodes {
		paths[i] = c.Dir + "/" + node.Name
	}
	return paths
}

// Contenders returns those of the lock or semaphore at path, in order.
func Contenders(ctx context.Context, s *session.Session, path string) ([]Contender, error) {
	if err := s.Sync(ctx); err != nil {
		return nil, err
	}
	erased := func(c Contender) bool { return c.erased && c.Holding }
	line, err := reader{session: s}.read(ctx, path)
	if !slices.ContainsFunc(line, erased) {
		return line, err
	}
	r := reader{s, s.NewWatcher()}
	defer r.watcher.Close()
	for enough := time.After(restoreWait); ; r.watcher.Reset() {
		if line, err = r.read(ctx, path); !slices.ContainsFunc(line, erased) {
			return line, err
		}
		select {
		case <-r.watcher.Changed:
		case <-enough:
			return line, nil
		}
	}
}

// A reader reads lines, and watches all that it has read if it has a watcher.
type reader struct {
	session *session.Session
	watcher *session.Watcher
}

func (r reader) list(dir string) *session.Request {
	if r.watcher != nil {
		return r.watcher.List(dir, 0)
	}
	return r.session.List(dir, 0)
}

func (r reader) get(path string) *session.Request {
	if r.watcher != nil {
		return r.watcher.Get(path)
	}
	return r.session.Get(path, ownerBytes)
}

func (r reader) read(ctx context.Context, path string) ([]Contender, error) {
	listing := r.list(path)
	err := listing.Settle(ctx)
	if errors.Is(err, zkconn.ErrNoNode) && r.watcher != nil {
		if err = r.watcher.Stat(path).Settle(ctx); err == nil {
			return r.read(ctx, path) // it has just appeared
		}
	}
	if errors.Is(err, zkconn.ErrNoNode) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	dirs, listings := []string{path}, []*session.Request{listing}
	if slices.Contains(listing.Result().Names, znode.LeasesDir) {
		dirs = append(dirs, path+"/"+znode.GateDir, path+"/"+znode.LeasesDir)
		listings = append(listings, r.list(dirs[1]), r.list(dirs[2]))
		_ = session.SettleAll(ctx, listings) // none may be left on its way; readLine has their errors
	}
	var lines [3][]Contender
	for i, dir := range dirs {
		if lines[i], err = r.readLine(ctx, dir, listings[i]); err != nil {
			return nil, err
		}
	}
	return append(markHolders(lines[0]), semaphoreLine(lines[1], lines[2])...), nil
}

// readLine returns dir's contenders in order.
func (r reader) readLine(ctx context.Context, dir string, listing *session.Request) ([]Contender, error) {
	nodes, _, err := queue.ReadLine(ctx, r.session, dir, listing)
	if err != nil {
		return nil, err
	}
	line := group(dir, nodes)
	reads := make([]*session.Request, len(line))
	for i, c := range line {
		reads[i] = r.get(dir + "/" + c.Nodes[0].Name)
	}
	present := line[:0]
	for i, err := range session.SettleAll(ctx, reads) {
		c := line[i]
		switch {
		case errors.Is(err, zkconn.ErrNoNode):
			continue // it has left meanwhile
		case errors.Is(err, zkconn.ErrDenied):
			c.Unreadable = true
		case err != nil:
			return nil, err
		default:
			node := reads[i].Result()
			if c.Stat, c.erased = node.Stat, znode.IsRevocation(node.Text, node.Stat.Version); !c.erased {
				c.Owner = node.Text
			}
			c.Revoked = c.erased || node.Stat.Version > 1 // the second write is the holder's own
		}
		present = append(present, c)
	}
	return present, nil
}
