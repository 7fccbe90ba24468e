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
)

// keying says which keys a worker locks.
type keying string

const (
	keysShared keying = "shared" // Pick of Keys, drawn anew for every acquisition
	keysOwn    keying = "own"    // one key a worker
	keysFresh  keying = "fresh"  // a key never used before
)

// A workload is a closed loop: every worker locks, holds, unlocks and at once locks again.
type workload struct {
	Clients     int           `json:"clients"`
	PerClient   int           `json:"workers_per_client"`
	Kind        lockKind      `json:"kind"`
	Keying      keying        `json:"keying"`
	Keys        int           `json:"keys"`
	Pick        int           `json:"pick"`
	Limit       int           `json:"limit"` // holders of one key at a time, readers aside
	ReadPercent int           `json:"read_percent"`
	Hold        time.Duration `json:"hold_ns"`
}

func oneLock(clients, perClient int) workload {
	return workload{Clients: clients, PerClient: perClient, Kind: kindMutex, Keying: keysShared, Keys: 1, Pick: 1, Limit: 1}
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

func (w workload) picking(pick, keys int) workload {
	w.Pick, w.Keys = pick, keys
	if pick > 1 {
		w.Kind = kindAll
	}
	return w
}

func (w workload) workers() int { return w.Clients * w.PerClient }

func (w workload) contended() bool { return w.Keying == keysShared && w.workers() > 1 }

// sameKeys reports whether a worker takes the same lock every time.
func (w workload) sameKeys() bool {
	return w.Keying == keysOwn || w.Keying == keysShared && w.Keys == 1
}

// draw appends the keys of a worker's next acquisition, in ascending order, to the empty slice keys.
func (w workload) draw(keys []int, worker int) []int {
	if w.Keying != keysShared {
		return append(keys, worker)
	}
	for len(keys) < w.Pick {
		if key := rand.IntN(w.Keys); !slices.Contains(keys, key) { //nolint:gosec // Spreads load; guards nothing.
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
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
	case p.Keying != keysShared:
		return max(least, 2*p.workers())
	case p.Keys > 1 || p.PerClient >= crowd:
		return max(least, p.Keys, p.workers())
	}
	return least
}

// stride is the number whose multiples may open and close the window. Workers that do not contend are
// served in waves, and a window that cut a wave would miscount by up to one acquisition a worker.
func (p plan) stride() int {
	if p.Keying != keysShared {
		return p.workers()
	}
	return 1
}

func (p plan) path(key, turn int) string {
	if p.Keying == keysFresh {
		return p.dir + "/k" + strconv.Itoa(key) + "-" + strconv.Itoa(p.serial) + "-" + strconv.Itoa(turn)
	}
	return p.dir + "/k" + strconv.Itoa(key)
}
