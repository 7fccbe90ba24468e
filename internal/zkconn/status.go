package zkconn

import (
	"errors"
	"fmt"

	"github.com/zklock/zklock/internal/wire"
	"github.com/zklock/zklock/internal/znode"
)

// Errors that reach users.
var (
	ErrUnavailable = errors.New("zklock: ZooKeeper is unavailable")
	ErrPermission  = errors.New("zklock: permission denied")
)

// Outcomes of a request that its maker acts on.
var (
	// ErrEnded means that the session is over, and its nodes with it.
	ErrEnded   = errors.New("the session has ended")
	ErrExpired = fmt.Errorf("%w: it expired", ErrEnded)
	// ErrNoReply means that a write may or may not happen.
	ErrNoReply = errors.New("the connection broke before the reply")
	// ErrThrottled means that the server has done nothing, and may later.
	ErrThrottled  = errors.New("the server is shedding load")
	ErrNoNode     = errors.New("the node does not exist")
	ErrNodeExists = errors.New("the node exists")
	// ErrDenied is a refusal by one node, where ErrPermission may be one by the server.
	ErrDenied       = fmt.Errorf("%w by a node's ACL", ErrPermission)
	ErrLocalSession = errors.New("zklock: the server keeps sessions local, and such a session can hold no lock: " +
		"set localSessionsUpgradingEnabled=true, or localSessionsEnabled=false")
)

func refusal(words string) error { return errors.New("zklock: ZooKeeper refused: " + words) }

// statusErrors has every code of KeeperException.Code.
var statusErrors = map[wire.Status]error{
	wire.ConnectionLoss:   ErrNoReply,
	wire.OperationTimeout: ErrNoReply,
	wire.RequestTimeout:   ErrNoReply,
	wire.SessionMoved:     ErrNoReply,
	wire.NotReadOnly:      ErrNoReply,
	wire.Throttled:        ErrThrottled,
	wire.SessionExpired:   ErrExpired,
	wire.UnknownSession:   ErrExpired,

	wire.NoNode:                  ErrNoNode,
	wire.NodeExists:              ErrNodeExists,
	wire.NoAuth:                  ErrDenied,
	wire.EphemeralOnLocalSession: ErrLocalSession,
	wire.InvalidACL:              fmt.Errorf("%w: the server refuses the ACL for new nodes", ErrPermission),
	wire.AuthFailed:              fmt.Errorf("%w: the server refuses the credentials", ErrPermission),
	wire.AuthRequired:            fmt.Errorf("%w: the server requires authentication, such as SASL", ErrPermission),
	wire.NoChildrenForEphemerals: fmt.Errorf("%w: it lies at or below an ephemeral node", znode.ErrInvalidPath),
	wire.QuotaExceeded:           fmt.Errorf("%w: the quota of the path is used up", znode.ErrTooLarge),

	// Paths are checked beforehand, which leaves containers, new in 3.5, as the cause.
	wire.BadArguments:         refusal("it finds the arguments invalid; ZooKeeper 3.5 or later is needed"),
	wire.Unimplemented:        refusal("it lacks the operation; ZooKeeper 3.5 or later is needed"),
	wire.SystemError:          refusal("it had an internal error"),
	wire.RuntimeInconsistency: refusal("it found its state inconsistent"),
	wire.DataInconsistency:    refusal("it found its data inconsistent"),
	wire.MarshallingError:     refusal("it could not decode the request"),
	wire.NewConfigNoQuorum:    refusal("its new configuration has no quorum"),
	wire.ReconfigInProgress:   refusal("it is being reconfigured"),
	wire.ReconfigDisabled:     refusal("reconfiguration is disabled"),
	wire.APIError:             refusal("it finds the request wrong"),
	wire.BadVersion:           refusal("the node has changed"),
	wire.NotEmpty:             refusal("the node has children"),
	wire.InvalidCallback:      refusal("it finds the callback invalid"),
	wire.NoWatcher:            refusal("there is no such watch"),
}

// StatusError returns the error for a status, or nil for wire.OK.
func StatusError(status wire.Status) error {
	if err := statusErrors[status]; err != nil || status == wire.OK {
		return err
	}
	return refusal(fmt.Sprintf("its status %d is newer than this client", status))
}
