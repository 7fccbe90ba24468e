package session

import (
	"errors"
	"fmt"

	"github.com/go-zookeeper/zk"

	"github.com/zklock/zklock/internal/znode"
)

// Errors that reach users.
var (
	ErrUnavailable = errors.New("zklock: ZooKeeper is unavailable")
	ErrLost        = errors.New("zklock: lock lost")
	ErrClosed      = errors.New("zklock: client closed")
	ErrPermission  = errors.New("zklock: permission denied")
)

// Outcomes of a request that the queue acts on.
var (
	// ErrEnded means that the session is over, and its nodes with it.
	ErrEnded = errors.New("the session has ended")
	// ErrNoReply means that the connection broke: a write may or may not happen.
	ErrNoReply    = errors.New("the connection broke before the reply")
	ErrNoNode     = zk.ErrNoNode
	ErrNodeExists = zk.ErrNodeExists
)

var errExpired = fmt.Errorf("%w: it expired", ErrEnded)

// authRequired is how go-zookeeper words the code of a server that enforces
// authentication, for which it has no error value.
const authRequired = "unknown error: -124"

// translate turns an error of go-zookeeper into one of this package.
func translate(err error) error {
	switch {
	case err == nil, errors.Is(err, ErrNoNode):
		return err
	case errors.Is(err, zk.ErrConnectionClosed), errors.Is(err, zk.ErrNoServer),
		errors.Is(err, zk.ErrClosing), errors.Is(err, zk.ErrSessionMoved):
		return ErrNoReply
	case errors.Is(err, zk.ErrSessionExpired):
		return errExpired
	case errors.Is(err, zk.ErrNoAuth):
		return fmt.Errorf("%w by a node's ACL", ErrPermission)
	case errors.Is(err, zk.ErrInvalidACL):
		return fmt.Errorf("%w: the server refuses the ACL for new nodes", ErrPermission)
	case errors.Is(err, zk.ErrAuthFailed):
		return fmt.Errorf("%w: the server refuses digest credentials", ErrPermission)
	case err.Error() == authRequired:
		return fmt.Errorf("%w: the server requires authentication", ErrPermission)
	case errors.Is(err, zk.ErrNoChildrenForEphemerals):
		return fmt.Errorf("%w: it lies at or below an ephemeral node", znode.ErrInvalidPath)
	default:
		return err
	}
}
