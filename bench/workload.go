package main

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"time"
)

// lockKind is the type of lock that a workload takes.
type lockKind string

const (
	kindMutex     lockKind = "mutex"
	kindReadWrite lockKind = "read-write"
	kindSemaphore lockKind = "semaphore"
	kindAll       lockKind = "all"
	kindShared    lockKind = "shared-semaphore"
	kindElection  lockKind = "election"
)

// keying says which keys a worker locks.
type keying string

const (
	keysShared keying = "shared" // Pick of Keys, drawn anew for every acquisition
	keysOwn    keying = "own"    // one key a worker
	keysFresh  keying = "fresh"  // a key never used before
	keysCart   keying = "cart"   // one key a worker or call, and then the last of Keys
	keysLead   keying = "lead"   // the first of Keys, and then one key a worker or call; for zklock only
	keysZipf   keying = "zipf"   // one to five of Keys, by Zipf's law; in open loops only
)

// A workload is who asks for which locks. In a closed loop each worker locks, holds, unlocks and at once locks
// again. In an open loop calls arrive by a schedule, and give up at their deadline.
type workload struct {
	Clients     int           `json:"clients"`
	Workers     int           `json:"workers"` // of all the clients
	Kind        lockKind      `json:"kind"`
	Keying      keying        `json:"keying"`
	Keys        int           `json:"keys"`
	Pick        int           `json:"pick"`
	Limit       int           `json:"limit"` // holders of one key at a time, readers aside
	ReadPercent int           `json:"read_percent"`
	Hold        time.Duration `json:"hold_ns"`
	Heaviest    int           `json:"heaviest"` // a client's workers take 1, 2 and so on up to this many permits
	Deadline    time.Duration `json:"deadline_ns"`
	Owners      bool          `json:"owner_for_each_call"`
}

func oneLock(clients, perClient int) workload {
	return workload{Clients: clients, Workers: clients * perClient, Kind: kindMutex, Keying: keysShared, Keys: 1, Pick: 1, Limit: 1, Heaviest: 1}
}

func lockEach(workers int, k keying) workload {
	w := oneLock(1, workers)
	w.Keying, w.Keys = k, workers
	return w
}

func (w workload) holding(d time.Duration) workload {
	w.Hold = d
	return w
}

func (w workload) reading(percent int) workload {
	w.Kind, w.ReadPercent = kindReadWrite, percent
	return w
}

func (w workload) permitting(limit int) workload {
	w.Kind, w.Limit = kindSemaphore, limit
	return w
}

func (w workload) weighing(heaviest int) workload {
	w.Heaviest = heaviest
	return w
}

func (w workload) electing() workload {
	w.Kind = kindElection
	return w
}

func (w workload) picking(pick, keys int) workload {
	w.Pick, w.Keys = pick, keys
	if pick > 1 {
		w.Kind = kindAll
	}
	return w
}

func (w workload) keyed(k keying, keys int) workload {
	w.Kind, w.Keying, w.Keys = kindAll, k, keys
	return w
}

func (w workload) waiting(deadline time.Duration) workload {
	w.Deadline = deadline
	return w
}

func (w workload) withOwners() workload {
	w.Owners = true
	return w
}

// onset is the part of an open loop that comes before its rate is counted.
func (w workload) onset() time.Duration {
	if w.Keying == keysZipf {
		return w.Deadline / 2 // Its loads are judged by their waits alone.
	}
	return max(w.Deadline*3/2, time.Second/2)
}

func (w workload) drawRead(random *rand.Rand) bool {
	return w.ReadPercent > 0 && random.IntN(100) < w.ReadPercent
}

// sameKeys reports whether a worker takes the same lock every time.
func (w workload) sameKeys() bool {
	return w.Keying == keysOwn || w.Keying == keysCart || w.Keying == keysLead || w.Keying == keysShared && w.Keys == 1
}

// draw appends the keys of a worker's next acquisition, in ascending order, to the empty slice keys.
func (w workload) draw(random *rand.Rand, keys []int, worker int) []int {
	pick, next := w.Pick, random.IntN
	switch w.Keying {
	case keysOwn, keysFresh:
		return append(keys, worker)
	case keysCart:
		return append(keys, worker%(w.Keys-1), w.Keys-1)
	case keysLead:
		return append(keys, 0, 1+worker%(w.Keys-1))
	case keysZipf:
		pick, next = 1+random.IntN(5), func(n int) int { return zipfKey(random, n) }
	}
	for len(keys) < pick {
		if key := next(w.Keys); !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

// zipfKey draws one of n keys, the kth most popular in proportion to about 1/k. Popular keys are scattered
// among the others, as a catalogue's are, since locks are taken in order of name.
func zipfKey(random *rand.Rand, n int) int {
	const nearlyOne, prime = 1.0001, 7919
	rank := int(rand.NewZipf(random, nearlyOne, 1, uint64(n-1)).Uint64())
	return (n/2 + rank*prime) % n
}

// A plan is one sample of a workload. The Java and Python drivers follow it as runWorkers does.
type plan struct {
	workload
	dir    string        // parent of the lock paths
	serial int           // differs between samples, to keep fresh keys fresh
	ramp   time.Duration // least time before the window opens
	length time.Duration // least time that it stays open
}

// rampCount is the least number of acquisitions before the window opens: enough for the queue to have
// filled and the directories to exist.
func (p plan) rampCount() int {
	const crowd = 1000 // goroutines that take a while even to make their first calls
	least := max(slowGrants+2, p.Clients/10)
	switch {
	case p.Keying == keysCart, p.Keying == keysLead:
		return max(least, p.Workers)
	case p.Keying != keysShared:
		return max(least, 2*p.Workers)
	case p.Keys > 1 || p.Workers/p.Clients >= crowd:
		return max(least, p.Keys, p.Workers)
	}
	return least
}

// stride is the number whose multiples may open and close the window. Workers that do not contend are
// served in waves, and a window that cut a wave would miscount by up to one acquisition a worker.
func (p plan) stride() int {
	if p.Keying == keysOwn || p.Keying == keysFresh {
		return p.Workers
	}
	return 1
}

func (p plan) path(key, turn int) string {
	if p.Keying == keysFresh {
		return keyPath(p.dir, key) + "-" + strconv.Itoa(p.serial) + "-" + strconv.Itoa(turn)
	}
	return keyPath(p.dir, key)
}

// keyPath gives paths the order of their keys, which have at most five digits.
func keyPath(dir string, key int) string { return dir + "/k" + strconv.Itoa(100_000+key) }
