package edge

import (
	"slices"
	"strings"

	"github.com/zklock/zklock/internal/testbed/proxy"
	"github.com/zklock/zklock/internal/wire"
)

// A matcher picks operations.
type matcher func(wire.Op) bool

func anyOp(wire.Op) bool          { return true }
func createsNode(op wire.Op) bool { return op.Flags&wire.FlagEphemeral != 0 }
func deletes(op wire.Op) bool     { return op.Code == wire.OpDelete }
func watches(op wire.Op) bool     { return op.Watch }
func lists(op wire.Op) bool       { return op.Code == wire.OpGetChildren || op.Code == wire.OpGetChildren2 }

// at narrows match to the paths that start with prefix.
func (match matcher) at(prefix string) matcher {
	return func(op wire.Op) bool { return strings.HasPrefix(op.Path, prefix) && match(op) }
}

func (match matcher) in(m *proxy.Message) bool { return slices.ContainsFunc(m.Ops, match) }

// moveStatusToResults turns the refusal of a multi or a multiRead into a reply that has the status
// among its results: for the first operation that match picks, or for each read.
func moveStatusToResults(reply *proxy.Message, match matcher) {
	request, status := reply.Request, (&wire.Decoder{Rest: reply.Frame}).Header().Status
	if status == wire.OK || request.Code != wire.OpMulti && request.Code != wire.OpMultiRead {
		return
	}
	reply.Fail(wire.OK)
	body, culprit := wire.Record(reply.Frame), slices.IndexFunc(request.Ops, match)
	for i := range request.Ops {
		result := status
		if request.Code == wire.OpMulti && i < culprit {
			result = wire.OK
		} else if request.Code == wire.OpMulti && i > culprit {
			result = wire.RuntimeInconsistency
		}
		body = body.MultiHeader(wire.OpError, result).Int32(int32(result))
	}
	reply.Frame = body.MultiEnd()
}
