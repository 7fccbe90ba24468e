// Package zklock provides distributed locks on ZooKeeper: a mutex, a reentrant
// mutex, a read-write mutex, a semaphore, a lock on several paths and an election,
// all of which share their paths with Apache Curator.
//
// Follow these rules:
//
//   - Make one [Client] per process with [Connect], and close it on the way out.
//   - Every Lock returns a [Hold] of its own. Unlock that, usually with defer.
//   - The context given to Lock bounds only the wait. Do the guarded work under
//     [Hold.Context], which ends before anyone else can get the lock.
//   - A paused process cannot be told anything. Pass [Hold.Token] to the store
//     that the lock guards, and have it refuse a token below the last it saw.
//   - Build paths from users' text with [Path].
//   - Test errors with [errors.Is].
//
// [Do] wraps the second and third rule in one call, and [Lead] repeats that after a loss.
package zklock
