package workload

import (
	"fmt"
	"slices"

	"github.com/zklock/zklock"
)

// Clients is the number of client processes.
const Clients = 5

// Root is the directory of every lock.
const Root = "/chaos"

const (
	busyLimit = 2 // of BusySemaphore
	longLimit = 1 // of each of LongSemaphores
)

// BusySemaphore is wanted by every client for short holds.
const BusySemaphore = Root + "/permits"

var (
	// BusyKeys are wanted by every client for short holds.
	BusyKeys = numbered("busy", 4)
	// LongKeys has a key for each client, which that client holds through faults while two others wait.
	LongKeys = numbered("long", Clients)
	// LongSemaphores are to semaphores what LongKeys are to the other locks.
	LongSemaphores = numbered("long-permit", Clients)

	// homeKeys has a key for each client, on which it lingers and others call now and then.
	homeKeys = numbered("home", Clients)
	// idleKeys are used so seldom that their directories are removed in between.
	idleKeys = numbered("idle", 12)
)

func numbered(name string, n int) []string {
	keys := make([]string, n)
	for i := range keys {
		keys[i] = fmt.Sprintf("%s/%s-%d", Root, name, i)
	}
	return keys
}

// SteadyKeys returns the keys that somebody wants all the time.
func SteadyKeys() []string {
	return slices.Concat(BusyKeys, homeKeys, LongKeys, LongSemaphores, []string{BusySemaphore})
}

// QueueKeys returns every key that is not a semaphore's.
func QueueKeys() []string { return slices.Concat(BusyKeys, homeKeys, LongKeys, idleKeys) }

// EveryLock returns a lock for every key, by key.
func EveryLock(c *zklock.Client) map[string]zklock.Locker {
	locks := map[string]zklock.Locker{BusySemaphore: c.Semaphore(BusySemaphore, busyLimit)}
	for _, key := range LongSemaphores {
		locks[key] = c.Semaphore(key, longLimit)
	}
	for _, key := range QueueKeys() {
		locks[key] = c.Mutex(key)
	}
	return locks
}
