package inspect

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/zklock/zklock/internal/queue"
	"github.com/zklock/zklock/internal/session"
	"github.com/zklock/zklock/internal/wire"
	"github.com/zklock/zklock/internal/zkconn"
	"github.com/zklock/zklock/internal/znode"
)

// A Change is what is done to each node of a contender.
type Change func(node string) wire.Op

// Revoke asks a node's holder to let go.
func Revoke(node string) wire.Op { return session.SetData(node, znode.Revocation) }

// Break removes a node.
func Break(node string) wire.Op { return session.Delete(node) }

// Holders applies the change to the present holders of path.
func (change Change) Holders(ctx context.Context, s *session.Session, path string) error {
	if err := s.Sync(ctx); err != nil {
		return err
	}
	line, err := reader{session: s}.read(ctx, path)
	if err != nil {
		return err
	}
	var nodes []string
	for _, c := range line {
		if c.Holding {
			nodes = append(nodes, c.Paths()...)
		}
	}
	return change.Nodes(ctx, s, nodes)
}

// Nodes applies the change to each of nodes that is still there.
func (change Change) Nodes(ctx context.Context, s *session.Session, nodes []string) error {
	if err := s.AwaitConnection(ctx); err != nil {
		return err
	}
	for _, node := range nodes {
		if change(node).Code == wire.OpSetData {
			if err := checkWritable(ctx, s, node); err != nil {
				return err
			}
		}
	}
	writes := make([]*session.Request, len(nodes))
	for i, node := range nodes {
		writes[i] = s.Write(change(node))
	}
	for _, err := range session.SettleAll(ctx, writes) {
		if errors.Is(err, zkconn.ErrEnded) {
			// Not to be repeated from the start: that could hit the next holder.
			return fmt.Errorf("%w: %s", zkconn.ErrUnavailable, err.Error())
		}
		if err != nil && !errors.Is(err, zkconn.ErrNoNode) { // else it has left by itself
			return err
		}
	}
	return nil
}

// checkWritable refuses a candidate's node that is a LeaderLatch's, or that one watches.
// LeaderLatch.checkLeadership heeds only a delete, and does not watch again after any
// other event, so that latch would wait for ever.
func checkWritable(ctx context.Context, s *session.Session, path string) error {
	dir, name := znode.Parent(path), znode.Base(path)
	if node, _ := znode.Parse(name); node.Marker != znode.Latch {
		return nil
	}
	line, _, err := queue.ReadLine(ctx, s, dir, s.List(dir, 0))
	line = slices.DeleteFunc(line, func(n znode.Node) bool { return n.Marker != znode.Latch })
	if at, found := znode.Find(line, []string{name}); found && slices.ContainsFunc(line[at:min(at+2, len(line))], znode.Node.MayBeCurators) {
		return fmt.Errorf("%w: Curator's LeaderLatch heeds no revocation, and stops waiting for a node whose data changes: "+
			"use Break, or stop the leader", znode.ErrIncompatible)
	}
	return err
}
