package queue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/zklock/zklock/internal/session"
	"github.com/zklock/zklock/internal/znode"
)

// A Contender is one ticket, of any client.
type Contender struct {
	Nodes   []string // paths: more than one if it has a twin
	Owner   string
	Mode    znode.Mode
	Since   time.Time
	Holding bool
	Revoked bool

	node    znode.Node
	session int64
	czxid   int64
}

// Ask runs a conversation with the server that is safe to repeat, on a new
// session if need be, and returns as soon as ctx ends.
func Ask[T any](ctx context.Context, q *Queue, talk func(context.Context, *session.Session) (T, error)) (T, error) {
	type answer struct {
		value T
		err   error
	}
	answered := make(chan answer, 1)
	go func() {
		a := answer{err: session.ErrEnded}
		for errors.Is(a.err, session.ErrEnded) {
			var s *session.Session
			if s, a.err = q.pool.Any(); a.err == nil {
				a.value, a.err = talk(ctx, s)
			}
		}
		answered <- a
	}()
	select {
	case a := <-answered:
		if a.err == nil || ctx.Err() == nil {
			return a.value, a.err
		}
	case <-ctx.Done():
	}
	var none T
	if q.pool.Unreachable(shortSilence) {
		return none, fmt.Errorf("%w: %w", ContextError(ctx), session.ErrUnavailable)
	}
	return none, ContextError(ctx)
}

// Nodes returns the contenders among dir's children, unordered.
func Nodes(ctx context.Context, s *session.Session, dir string) ([]znode.Node, error) {
	nodes, _, _, err := listContenders(ctx, s, dir, false)
	if errors.Is(err, session.ErrNoNode) {
		return nil, nil
	}
	return nodes, err
}

// Contenders returns the tickets of the lock or semaphore at path, in order.
func Contenders(ctx context.Context, s *session.Session, path string) ([]Contender, error) {
	if err := s.Sync(ctx); err != nil {
		return nil, err
	}
	dirs := [...]string{path, path + "/" + znode.GateDir, path + "/" + znode.LeasesDir}
	var lines [len(dirs)][]Contender
	err := inParallel([]int{0, 1, 2}, func(i int) (err error) {
		lines[i], err = readLine(ctx, s, dirs[i])
		return err
	})
	if err != nil {
		return nil, err
	}
	markHolders(lines[0])
	return append(lines[0], semaphoreLine(lines[1], lines[2])...), nil
}

// readLine reads dir's tickets in order.
func readLine(ctx context.Context, s *session.Session, dir string) ([]Contender, error) {
	nodes, err := Nodes(ctx, s, dir)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(nodes, znode.Compare)
	var tickets []*Contender
	for _, node := range nodes {
		if len(tickets) == 0 || tickets[len(tickets)-1].node.ID() != node.ID() {
			tickets = append(tickets, &Contender{node: node, Mode: node.Mode})
		}
		c := tickets[len(tickets)-1]
		c.Nodes = append(c.Nodes, dir+"/"+node.Name)
	}
	err = inParallel(tickets, func(c *Contender) error {
		data, stat, err := s.Get(ctx, c.Nodes[0])
		if errors.Is(err, session.ErrNoNode) {
			return nil
		}
		if err != nil {
			return err
		}
		c.Since, c.session, c.czxid = time.UnixMilli(stat.Ctime), stat.EphemeralOwner, stat.Czxid
		if c.Revoked = isRevocation(data, stat.Version); !c.Revoked {
			c.Owner = string(data)
		}
		return nil
	})
	var line []Contender
	for _, c := range tickets {
		if !c.Since.IsZero() { // else it has left meanwhile
			line = append(line, *c)
		}
	}
	return line, err
}

// isRevocation looks at the version too, since an owner may have any name.
func isRevocation(data []byte, version int32) bool {
	return version > 0 && string(data) == znode.Revocation
}

func markHolders(line []Contender) {
	for i := range line {
		if i > 0 && znode.Conflict(line[0].Mode, line[i].Mode) {
			return
		}
		line[i].Holding = true
	}
}

// semaphoreLine joins a semaphore's two directories. Whoever holds the gate
// creates a lease and keeps the gate until that lease is within the limit.
func semaphoreLine(gate, leases []Contender) []Contender {
	line := slices.DeleteFunc(leases, func(c Contender) bool { return c.Mode != znode.Permit })
	if len(line) == 0 {
		return nil // whatever has the gate's name belongs to no semaphore in use
	}
	for i := range line {
		line[i].Holding = line[i].node.Limit() == 0 || i < line[i].node.Limit()
	}
	last := &line[len(line)-1]
	if len(gate) > 0 && gate[0].session == last.session && gate[0].czxid < last.czxid {
		gate = gate[1:]
		// Curator records no limit, but one lease alone is always within it.
		last.Holding = last.Holding && (last.node.Limit() > 0 || len(line) == 1)
	}
	for _, c := range gate {
		c.Mode = znode.Permit
		line = append(line, c)
	}
	return line
}

// Revoke asks the present holders of path to let go.
func Revoke(ctx context.Context, s *session.Session, path string) error {
	return changeHolders(ctx, s, path, func(node string) session.Op { return session.SetData(node, znode.Revocation) })
}

// Break removes the nodes of the present holders of path.
func Break(ctx context.Context, s *session.Session, path string) error {
	return changeHolders(ctx, s, path, session.Delete)
}

func changeHolders(ctx context.Context, s *session.Session, path string, op func(node string) session.Op) error {
	line, err := Contenders(ctx, s, path)
	if err != nil {
		return err
	}
	var nodes []string
	for _, c := range line {
		if c.Holding {
			nodes = append(nodes, c.Nodes...)
		}
	}
	return ChangeNodes(ctx, s, nodes, op)
}

// ChangeNodes applies op to each of nodes that is still there.
func ChangeNodes(ctx context.Context, s *session.Session, nodes []string, op func(node string) session.Op) error {
	if err := s.AwaitConnection(ctx); err != nil {
		return err
	}
	switch err := writeEach(s, nodes, op); {
	case errors.Is(err, session.ErrNoNode):
		return nil // that holder has left by itself
	case errors.Is(err, session.ErrEnded):
		// Not to be repeated from the start: that could hit the next holder.
		return fmt.Errorf("%w: %s", session.ErrUnavailable, err.Error())
	default:
		return err
	}
}

// Locks returns the sorted paths at or below root, which is "" for the whole
// tree, that have contenders. It passes over directories that we may not read.
func Locks(ctx context.Context, s *session.Session, root string) ([]string, error) {
	if err := s.Sync(ctx); err != nil {
		return nil, err
	}
	var mu sync.Mutex
	var locks, semaphores []string
	for level := []string{root}; len(level) > 0; {
		var next []string
		err := inParallel(level, func(dir string) error {
			names, err := s.Names(ctx, cmp.Or(dir, "/"))
			if errors.Is(err, session.ErrNoNode) || dir != root && errors.Is(err, session.ErrPermission) {
				return nil
			}
			mu.Lock()
			defer mu.Unlock()
			for _, name := range names {
				switch node, ok := znode.Parse(name); {
				case !ok:
					next = append(next, dir+"/"+name)
				case node.Mode == znode.Permit && dir != root && znode.Base(dir) == znode.LeasesDir:
					semaphores = append(semaphores, znode.Parent(dir))
				default:
					locks = append(locks, dir)
				}
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		level = next
	}
	slices.Sort(semaphores)
	locks = slices.DeleteFunc(locks, func(dir string) bool {
		parent, isGate := strings.CutSuffix(dir, "/"+znode.GateDir)
		_, ofSemaphore := slices.BinarySearch(semaphores, parent)
		return dir == "" || isGate && ofSemaphore
	})
	return slices.Compact(slices.Sorted(slices.Values(append(locks, semaphores...)))), nil
}
