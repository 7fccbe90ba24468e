package zklock

import (
	"context"
	"time"

	"github.com/zklock/zklock/internal/session"
)

// An Observer is a set of hooks into a client, any of which may be nil. A hook
// may block, panic or call the client without harm to any other lock or to the
// session; a panic is logged.
type Observer struct {
	// Waiting is called at the start of Lock or TryLock, on the caller's
	// goroutine. The context that it returns goes to GaveUp or Granted.
	Waiting func(ctx context.Context, lock LockInfo) context.Context
	// GaveUp is called when Lock or TryLock is about to return err.
	GaveUp func(ctx context.Context, lock LockInfo, waited time.Duration, err error)
	// Granted is called when Lock or TryLock is about to return a hold. The values
	// of the context that it returns go to [Hold.Context], Lost, Revoked and Released.
	Granted func(ctx context.Context, lock LockInfo, waited time.Duration, token int64) context.Context
	// Lost is called once for a hold that is lost, on a goroutine of its own. It
	// may overlap or follow Released.
	Lost func(ctx context.Context, lock LockInfo, err error)
	// Revoked is called once for a hold that is revoked, likewise.
	Revoked func(ctx context.Context, lock LockInfo)
	// Released is called when the first Unlock is about to return err.
	Released func(ctx context.Context, lock LockInfo, held time.Duration, err error)
	// Connection is called with each change, in order, on a goroutine of its own.
	Connection func(ConnectionEvent)
}

// Kind is a lock's type.
type Kind string

// The kinds.
const (
	KindMutex          Kind = "mutex"
	KindReentrantMutex Kind = "reentrant_mutex"
	KindRWMutex        Kind = "rw_mutex"
	KindSemaphore      Kind = "semaphore"
	KindAll            Kind = "all"
	KindElection       Kind = "election"
)

// LockInfo describes one call of Lock or TryLock.
type LockInfo struct {
	Kind Kind
	// Name is from [WithName], or empty.
	Name string
	Mode Mode
	// Paths has one element, except for [KindAll].
	Paths []string
	Try   bool
}

// ConnectionState is what a [ConnectionEvent] reports.
type ConnectionState string

// The connection states.
const (
	// StateConnected is the client's first connection, or a further session's.
	StateConnected = ConnectionState(session.Connected)
	// StateDisconnected costs no lock by itself.
	StateDisconnected = ConnectionState(session.Disconnected)
	// StateReconnected follows a disconnection, on the same session or a new one.
	StateReconnected = ConnectionState(session.Reconnected)
	// StateExpired means that the session, and every hold on it, is gone.
	StateExpired = ConnectionState(session.Expired)
)

// A ConnectionEvent is a change in the connection of one of a client's sessions.
type ConnectionEvent struct {
	State ConnectionState
	// Server is empty for [StateExpired].
	Server    string
	SessionID int64
	// Err is the reason for [StateDisconnected].
	Err error
}
