package session

import (
	"context"
	"crypto/tls"
	"net"
	"time"

	"github.com/go-zookeeper/zk"
)

// Config says how to reach an ensemble.
type Config struct {
	Servers []string // host:port
	Timeout time.Duration
	// Dial, if set, gets each server as it is written, and resolves names itself.
	Dial   func(ctx context.Context, network, address string) (net.Conn, error)
	TLS    *tls.Config
	Digest []byte // user:password
	ACL    []ACL  // of every node that is created
	// Notify must not block.
	Notify func(Event)
}

// An ACL is one entry of a node's access list.
type ACL = zk.ACL

// Stat is a node's metadata.
type Stat = zk.Stat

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
func ACLBytes(acl []ACL) int {
	size := 0
	for _, entry := range acl {
		size += 12 + len(entry.Scheme) + len(entry.ID)
	}
	return size
}
