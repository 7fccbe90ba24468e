package queue

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/zklock/zklock/internal/session"
	"github.com/zklock/zklock/internal/znode"
)

// prefixes returns the paths of the ticket's nodes up to their sequence numbers,
// and the room that the nodes take in the transaction that closes their session.
func (t *ticket) prefixes() (paths []string, bytes int) {
	paths = []string{t.line.dir + "/" + znode.Prefix(t.id, t.spec.Marker, t.spec.Limit)}
	if t.spec.Kazoo {
		paths = append(paths, t.line.dir+"/"+znode.TwinPrefix(t.id, t.spec.Marker))
	}
	const lengthAndSign = 5
	for _, path := range paths {
		bytes += len(path) + znode.SequenceDigits + lengthAndSign
	}
	return paths, bytes
}

// create makes the ticket's nodes and returns a listing that shows them. It does
// not return with a write in doubt, even if the ticket is retired meanwhile:
// t.nodes then holds whatever there is to remove.
func (t *ticket) create(prefixes []string) (listing, error) {
	t.line.mu.Lock()
	existing := t.line.existingDir()
	t.line.mu.Unlock()
	for ; ; existing = "" {
		ops, err := t.createOps(prefixes, existing)
		if err != nil {
			return listing{}, err
		}
		t.update(func() { t.sent = time.Now() })
		write := t.session.Submit(ops...)
		write.AwaitSent()
		seen, listErr := t.list(t.wanted, false)
		created, err := write.Wait()
		switch {
		case errors.Is(err, session.ErrNoNode), errors.Is(err, session.ErrNodeExists):
			continue // a directory came or went since we looked
		case err != nil && !errors.Is(err, session.ErrNoReply):
			return listing{}, err
		case len(seen.own) > 0:
			return seen, nil
		case len(created) > 0:
			t.nodes = created
			if listErr != nil {
				return seen, listErr
			}
			return t.list(t.wanted, false) // the first one overtook the write
		}
		if seen, err = t.findLostNodes(); err != nil || len(seen.own) > 0 {
			return seen, err
		}
	}
}

// createOps waits for a connection, and returns the write that creates the
// ticket's nodes and whichever directories they lack below existing. Looking first
// is cheaper than a failed write, which would also fail the others in its batch.
func (t *ticket) createOps(prefixes []string, existing string) (ops []session.Op, err error) {
	for dir := t.line.dir; dir != existing; dir = znode.Parent(dir) {
		if _, err := t.session.Stat(t.wanted, dir); err == nil {
			break
		} else if !errors.Is(err, session.ErrNoNode) {
			return nil, err
		}
		if t.spec.Kazoo {
			// A kazoo lock fails for good once its directory has been removed.
			ops = append(ops, session.CreatePersistent(dir))
		} else {
			ops = append(ops, session.CreateContainer(dir, dirMark))
		}
	}
	slices.Reverse(ops)
	for _, prefix := range prefixes {
		ops = append(ops, session.CreateNode(prefix, t.spec.Owner))
	}
	return ops, t.session.AwaitConnection(t.wanted)
}

// findLostNodes learns what became of a create whose reply is of no use.
// Without the barrier, the nodes could still appear after the listing.
func (t *ticket) findLostNodes() (seen listing, err error) {
	if err = t.session.Barrier(context.Background()); err == nil {
		seen, err = t.list(context.Background(), false)
	}
	t.stuck = err != nil
	return seen, err
}

// A listing is a directory's contenders at one moment.
type listing struct {
	own     []znode.Node // this ticket's, in order
	others  []znode.Node
	pzxid   int64
	changed <-chan struct{} // if a watch was asked for
	leaving []*ticket       // this client's retired tickets that it may show
}

// list reads the directory, and notes any nodes of the ticket in t.nodes.
func (t *ticket) list(ctx context.Context, watch bool) (seen listing, err error) {
	l := t.line
	l.mu.Lock()
	seen.leaving = slices.Collect(maps.Values(l.leaving))
	l.mu.Unlock()

	nodes, stat, changed, err := listContenders(ctx, t.session, l.dir, watch)
	if errors.Is(err, session.ErrNoNode) {
		return listing{}, nil
	}
	if err != nil {
		return listing{}, err
	}
	seen.pzxid, seen.changed = stat.Pzxid, changed
	seen.others = slices.DeleteFunc(nodes, func(node znode.Node) bool {
		if node.ID() != t.id {
			return false
		}
		seen.own = append(seen.own, node)
		if path := l.dir + "/" + node.Name; !slices.Contains(t.nodes, path) {
			t.nodes = append(t.nodes, path)
		}
		return true
	})
	slices.SortFunc(seen.own, znode.Compare)

	l.mu.Lock()
	defer l.mu.Unlock()
	seen.leaving = slices.AppendSeq(seen.leaving, maps.Values(l.leaving))
	if !l.dirSeen {
		l.queue.parentsSeen.Store(znode.Parent(l.dir), nil)
	}
	l.dirSeen, l.dirOurs = true, int(stat.DataLength) == len(dirMark)
	return seen, nil
}

// existingDir returns the line's directory, or else its parent, if that existed a
// moment ago, and otherwise "" for the root.
func (l *line) existingDir() string {
	if l.dirSeen {
		return l.dir
	}
	parent := znode.Parent(l.dir)
	if _, seen := l.queue.parentsSeen.Load(parent); seen {
		return parent
	}
	return ""
}

// listContenders returns dir's contenders, ready for znode.Compare.
func listContenders(ctx context.Context, s *session.Session, dir string, watch bool) (nodes []znode.Node, stat *session.Stat, changed <-chan struct{}, err error) {
	for {
		var names []string
		if watch {
			names, stat, changed, err = s.WatchChildren(ctx, dir)
		} else {
			names, stat, err = s.Children(ctx, dir)
		}
		if err != nil {
			return nil, nil, nil, err
		}
		nodes = znode.Contenders(names)
		// If a node has gone meanwhile, pzxid predates its delete: list again.
		if err = dateWornNodes(ctx, s, dir, nodes); !errors.Is(err, session.ErrNoNode) {
			return nodes, stat, changed, err
		}
	}
}

func dateWornNodes(ctx context.Context, s *session.Session, dir string, nodes []znode.Node) error {
	var worn []*znode.Node
	for i := range nodes {
		if nodes[i].Worn() {
			worn = append(worn, &nodes[i])
		}
	}
	return inParallel(worn, func(node *znode.Node) error {
		stat, err := s.Stat(ctx, dir+"/"+node.Name)
		if err == nil {
			node.Czxid = stat.Czxid
		}
		return err
	})
}

// inParallel pipelines one request per item, a bounded number at a time, and
// returns the first error.
func inParallel[T any](items []T, request func(T) error) error {
	const width = 256
	for chunk := range slices.Chunk(items, width) {
		var group sync.WaitGroup
		errs := make([]error, len(chunk))
		for i, item := range chunk {
			group.Go(func() { errs[i] = request(item) })
		}
		group.Wait()
		for _, err := range errs {
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// remove deletes the ticket's nodes, however long that takes. It returns what
// the last holder should hear about it.
func (t *ticket) remove() error {
	err := writeEach(t.session, t.nodes, session.Delete)
	switch {
	case err == nil, errors.Is(err, session.ErrClosed):
		return nil
	case errors.Is(err, session.ErrNoNode):
		return errRemoved
	case t.session.Err() != nil:
		return fmt.Errorf("%w: %w", session.ErrLost, err)
	default:
		t.stuck = true
		t.line.queue.warn("cannot remove a lock's node; it will go with its session", t.line.dir, err)
		return err
	}
}

// writeEach makes one repeatable write per path. Any other error outranks ErrNoNode.
func writeEach(s *session.Session, paths []string, op func(path string) session.Op) (worst error) {
	writes := make([]*session.Write, len(paths))
	for i, path := range paths {
		writes[i] = s.Submit(op(path))
	}
	for _, write := range writes {
		if err := write.Settle(); err != nil && (worst == nil || errors.Is(worst, session.ErrNoNode)) {
			worst = err
		}
	}
	return worst
}
