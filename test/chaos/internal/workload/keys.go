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
	busyLimit     = 2 // of BusySemaphore
	longLimit     = 1 // of each of LongSemaphores
	weightedLimit = 5
	saleLimit     = 2
	// GreatestLimit is the most that the limit at LimitPath is set to.
	GreatestLimit = 4
	// Each client has so many carts that its orders wait for them, and so many buyers that they seldom do.
	carts, buyers = 6, 200
)

const (
	// BusySemaphore is wanted by every client for short holds.
	BusySemaphore = Root + "/permits"
	// ElectionKey has a candidate from every client.
	ElectionKey = Root + "/election"
	// LimitPath has the limit of movingSemaphore. It is not under Root, since it stays.
	LimitPath = Root + "-limit"

	weightedSemaphore = Root + "/weighted"
	movingSemaphore   = Root + "/moving"
	saleKey           = Root + "/sale"
	saleSemaphore     = Root + "/sale-permits"
)

var (
	// BusyKeys are wanted by every client for short holds.
	BusyKeys = numbered("busy", 4)
	// LongKeys has a key for each client, which that client holds through faults while two others wait.
	LongKeys = numbered("long", Clients)
	// LongSemaphores are to semaphores what LongKeys are to the other locks.
	LongSemaphores = numbered("long-permit", Clients)
	// NapKeys has a key for each client, which it takes after it has been idle, while another client wants it too.
	NapKeys = numbered("nap", Clients)

	// cartKeys and buyerKeys have keys for each client that no other wants. The history leaves the buyers' out.
	// Half of them sort before saleKey and half after, which All treats differently.
	cartKeys  = numbered("cart", carts*Clients)
	buyerKeys = [][]string{numbered("buyer", buyers*Clients/2), numbered("shopper", buyers*Clients/2)}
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
	return slices.Concat(BusyKeys, homeKeys, LongKeys, LongSemaphores, NapKeys,
		[]string{BusySemaphore, weightedSemaphore, movingSemaphore, ElectionKey, saleKey})
}

// QueueKeys returns the keys in the history that are not a semaphore's.
func QueueKeys() []string {
	return slices.Concat(BusyKeys, homeKeys, LongKeys, NapKeys, idleKeys, cartKeys, []string{saleKey, ElectionKey})
}

// EveryLock returns a lock for every key, by key.
func EveryLock(c *zklock.Client) map[string]zklock.Locker {
	locks := map[string]zklock.Locker{
		BusySemaphore:     c.Semaphore(BusySemaphore, busyLimit),
		weightedSemaphore: c.Semaphore(weightedSemaphore, weightedLimit),
		saleSemaphore:     c.Semaphore(saleSemaphore, saleLimit),
		movingSemaphore:   c.SharedSemaphore(movingSemaphore, LimitPath, GreatestLimit),
	}
	for _, key := range LongSemaphores {
		locks[key] = c.Semaphore(key, longLimit)
	}
	for _, key := range slices.Concat(QueueKeys(), buyerKeys[0], buyerKeys[1]) {
		locks[key] = c.Mutex(key)
	}
	return locks
}
