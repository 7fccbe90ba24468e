package zklock

import (
	"errors"

	"github.com/zklock/zklock/internal/queue"
	"github.com/zklock/zklock/internal/session"
	"github.com/zklock/zklock/internal/zkconn"
	"github.com/zklock/zklock/internal/znode"
)

// Errors, for use with [errors.Is].
var (
	// ErrLocked means that TryLock, or Lock past its [WithMaxWait], would have
	// had to wait for someone.
	ErrLocked = queue.ErrLocked
	// ErrUnavailable means that ZooKeeper was out of reach.
	ErrUnavailable = zkconn.ErrUnavailable
	// ErrLost means that the lock is not, or may not be, held any more.
	ErrLost = session.ErrLost
	// ErrLostAfter is from [Do]: the function succeeded, but the lock was lost
	// before it was released. The work is done, so do not simply repeat it. It
	// does not match ErrLost.
	ErrLostAfter = errors.New("zklock: work done, but the lock was lost before its release")
	// ErrUnlocked means that the hold has been unlocked.
	ErrUnlocked = errors.New("zklock: already unlocked")
	// ErrDeadlock means that the call would wait for a hold in its own context.
	ErrDeadlock = errors.New("zklock: deadlock")
	// ErrClosed means that the client is closed or shutting down.
	ErrClosed = session.ErrClosed
	// ErrInvalidPath means that the path cannot name a lock.
	ErrInvalidPath = znode.ErrInvalidPath
	// ErrPermission means that the server denied a request.
	ErrPermission = zkconn.ErrPermission
	// ErrLimitMismatch means that the semaphore is held with another limit.
	ErrLimitMismatch = znode.ErrLimitMismatch
	// ErrInvalidLimit means that a semaphore's limit, or the data of a limit's node, is
	// no limit, or that [WithPermits] asks for what can never be granted.
	ErrInvalidLimit = errors.New("zklock: invalid limit")
	// ErrNotFound is from [Client.Limit]: no limit has been set.
	ErrNotFound = errors.New("zklock: not found")
	// ErrIncompatible means that the path has a contender that cannot see this lock, so
	// that both could hold. Its text says what to use.
	ErrIncompatible = znode.ErrIncompatible
	// ErrRevoked is from [Do]: someone has asked the holder to let go.
	ErrRevoked = errors.New("zklock: the lock was revoked")
	// ErrNoLeader means that an [Election] has no candidate.
	ErrNoLeader = errors.New("zklock: no leader")
	// ErrTooLarge means that a limit such as [MaxPathBytes] was passed. No other
	// hold is affected.
	ErrTooLarge = znode.ErrTooLarge
)

// Limits. Past one of them Lock returns [ErrTooLarge].
const (
	// MaxPathBytes limits a path, its chroot included, to 4,096 bytes.
	MaxPathBytes = znode.MaxPathBytes
	// MaxPathDepth limits the segments of a path, its chroot included, to 64.
	MaxPathDepth = znode.MaxPathDepth
	// MaxOwnerBytes limits the text given to [WithOwner] to 16 KiB.
	MaxOwnerBytes = 16 << 10
	// MaxAllPaths limits the different paths in one [Client.All].
	MaxAllPaths = 1000
	// MaxPermits limits [WithPermits]. Each permit is a node, and together, with their
	// paths, owners and ACLs, those of one call may have 512 KiB.
	MaxPermits = 1000
	// MaxNodeBytes limits the nodes that a client has at one time, held or
	// waiting, to 4 MiB. Each counts as its lock's path and 61 bytes or so. They
	// are spread over up to 8 sessions of 512 KiB.
	MaxNodeBytes = session.MaxNodeBytes
)
