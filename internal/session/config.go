package session

import (
	"errors"

	"github.com/zklock/zklock/internal/wire"
	"github.com/zklock/zklock/internal/zkconn"
)

// Errors that reach users.
var (
	ErrLost   = errors.New("zklock: lock lost")
	ErrClosed = errors.New("zklock: client closed")
)

// Config says how to reach an ensemble, and how to behave there.
type Config struct {
	zkconn.Config
	ACL []wire.ACL // of every node that is created
	// Notify must not block.
	Notify func(Event)
}

// State is what an Event reports.
type State string

// The states.
const (
	Connected    State = "connected"
	Disconnected State = "disconnected"
	Reconnected  State = "reconnected"
	Expired      State = "expired"
)

// An Event is a change in a session's connection.
type Event struct {
	State     State
	Server    string
	SessionID int64
	Err       error
}

// ACLBytes returns about how much acl adds to each create request.
func ACLBytes(acl []wire.ACL) int {
	size := 0
	for _, entry := range acl {
		size += 12 + len(entry.Scheme) + len(entry.ID)
	}
	return size
}
