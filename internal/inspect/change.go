package inspect

import (
	"context"
	"errors"
	"fmt"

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
