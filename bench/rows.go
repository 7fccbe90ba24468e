package main

import (
	"slices"
	"time"
)

// A method is how a row is measured, and which table shows it.
type method int

const (
	methodLoop     method = iota // the rate of a closed loop
	methodSale                   // an open loop, at multiples of the best peer's closed loop
	methodOverload               // an open loop, at multiples of the most that zklock itself serves
	methodCeiling                // the highest load with a p99 wait under ceilingWait
	methodLatency                // the time of calls that never meet
	methodHandOver               // the time between two holders of a closed loop
)

// A row is a workload and the contenders that have a lock for it.
type row struct {
	name       string
	title      string
	method     method
	workload   workload
	contenders []contender
	loads      []float64 // multiples that the table shows
	curve      []float64 // multiples that are sampled once, for the chart or to find the most that is served
	pacing     pacing    // for methodLatency
	// extra rows are cheaper: on loopback they run on one server only, and in zones they have one round.
	extra bool
}

func (p profile) rows() []row {
	if p == threeZones {
		return zoneRows
	}
	return loopbackRows
}

func peersAnd(more ...contender) []contender { return slices.Concat([]contender{ours}, peers, more) }

func mutexesAnd(more ...contender) []contender { return append(peersAnd(redSync), more...) }

const (
	ms        = time.Millisecond
	orderHold = 1500 * time.Microsecond
)

// sale is a hot lock. Its closed loop has two callers for each client, which is enough to keep a peer busy.
func sale(clients int) workload { return oneLock(clients, 2).holding(orderHold).waiting(time.Second) }

func shape(name, title string, w workload) row {
	return row{name: name, title: title, method: methodSale, workload: w, contenders: peersAnd(), loads: []float64{4}, extra: true}
}

func overload(name, title string, w workload) row {
	w.Workers = 20 * w.Clients
	return row{
		name: name, title: title, method: methodOverload, workload: w, contenders: []contender{ours},
		loads: []float64{20}, curve: []float64{2, 4}, extra: true,
	}
}

func latency(name, title string, paths int, p pacing, contenders []contender) row {
	w := oneLock(9, 1).picking(paths, paths).waiting(time.Second)
	return row{name: name, title: title, method: methodLatency, workload: w, pacing: p, contenders: contenders}
}

var zoneRows = []row{
	{
		name: "sale", title: "One lock, holding 1.5 ms", method: methodSale, workload: sale(9),
		contenders: mutexesAnd(syncMutex), loads: []float64{4, 20}, curve: []float64{0.5, 1, 2, 8},
	},
	{
		name: "owners", title: "The same, an owner for each call", method: methodSale, workload: sale(9).withOwners(),
		contenders: peersAnd(), loads: []float64{4},
	},
	{
		name: "cart", title: "`All` of the hot item and the buyer's key", method: methodSale, workload: sale(9).keyed(keysCart, 100_000),
		contenders: peersAnd(), loads: []float64{4},
	},
	shape("sale-3", "One lock, 3 clients", sale(3)),
	shape("sale-30", "One lock, 30 clients", sale(30)),
	shape("sale-100ms", "One lock, a deadline of 100 ms", sale(9).waiting(100*ms)),
	shape("sale-hold-30ms", "One lock, holding 30 ms", sale(9).holding(30*ms)),
	{
		name: "zipf", title: "1,000 items by Zipf, carts of 1–5, holding 2 ms", method: methodCeiling,
		workload: sale(9).holding(2*ms).keyed(keysZipf, 1000), contenders: peersAnd(),
	},
	overload("overload-mutex", "Mutex, holding 1.5 ms", sale(9)),
	overload("overload-read-write", "Read-write, 80% reads, holding 5 ms", sale(9).reading(80).holding(5*ms)),
	overload("overload-semaphore", "Semaphore of 5, holding 5 ms", sale(9).permitting(5).holding(5*ms)),
	overload("overload-all", "`All` of the hot item and the buyer's key, holding 1.5 ms", sale(9).keyed(keysCart, 100_000)),
	overload("overload-all-first", "The same, but the hot item sorts first", sale(9).keyed(keysLead, 100_000)),
	{name: "27x1", title: "27 × 1, one lock, holding 1 ms", workload: oneLock(27, 1).holding(ms), contenders: mutexesAnd(watched)},
	{name: "permits", title: "Semaphore of 40, 120 callers holding 30 ms", workload: wideSemaphore(kindSemaphore), contenders: []contender{ours, curator, kazoo}},
	{name: "shared-limit", title: "The same, with a shared limit", workload: wideSemaphore(kindShared), contenders: []contender{ours, curator}, extra: true},
	{
		// With fewer permits Curator could deadlock, since it takes a call's permits one at a time.
		name: "weights", title: "Semaphore of 30, 27 callers holding 1–3 permits for 30 ms",
		workload: oneLock(9, 3).permitting(30).weighing(3).holding(30 * ms), contenders: []contender{ours, curator}, extra: true,
	},
	{
		name: "election", title: "9 candidates, each resigning after 10 ms", method: methodHandOver,
		workload: oneLock(9, 1).electing().holding(10 * ms), contenders: []contender{ours, curator, etcd},
	},
	latency("free", "Lock a free path", 1, pacing{passes: 5, calls: 9, period: 180 * ms, gap: 20 * ms}, mutexesAnd()),
	latency("cold", "The same, last used 2 s before", 1, pacing{passes: 2, calls: 27, period: 2 * time.Second, gap: 20 * ms}, peersAnd()),
	latency("six", "Lock six free paths with `All`", 6, pacing{passes: 3, calls: 9, period: 405 * ms, gap: 45 * ms}, peersAnd()),
}

func wideSemaphore(kind lockKind) workload {
	w := oneLock(9, 1).permitting(40).holding(30 * ms)
	w.Kind, w.Workers = kind, 120
	return w
}

var loopbackRows = []row{
	{name: "1x50", title: "1 × 50, one lock", workload: oneLock(1, 50), contenders: mutexesAnd(syncMutex)},
	{name: "5x10", title: "5 × 10, one lock", workload: oneLock(5, 10), contenders: mutexesAnd()},
	{name: "hold-1ms", title: "5 × 10, one lock, holding 1 ms", workload: oneLock(5, 10).holding(ms), contenders: mutexesAnd(syncMutex)},
	{name: "1x64", title: "1 × 64, a lock each", workload: lockEach(64, keysOwn), contenders: mutexesAnd(bare)},
	{name: "1x512", title: "1 × 512, a lock each", workload: lockEach(512, keysOwn), contenders: mutexesAnd()},
	{name: "new-key", title: "1 × 64, a new key every time", workload: lockEach(64, keysFresh), contenders: mutexesAnd()},
	// kazoo 2.8.0 cannot take part: its reader waits for a later writer, which waits for the reader.
	{name: "read-write", title: "5 × 10, read-write, 90% reads", workload: oneLock(5, 10).reading(90), contenders: []contender{ours, curator}},
	{name: "semaphore", title: "5 × 10, semaphore of 5", workload: oneLock(5, 10).permitting(5), contenders: []contender{ours, curator, kazoo}},
	{name: "all", title: "5 × 10, `All` of 3 out of 100 keys", workload: oneLock(5, 10).picking(3, 100), contenders: []contender{ours, zkLock, curator, etcd}},
	{name: "50x1", title: "50 × 1, one lock", workload: oneLock(50, 1), contenders: mutexesAnd()},
	{name: "500x1", title: "500 × 1, one lock", workload: oneLock(500, 1), contenders: mutexesAnd()},
	{name: "1x1", title: "1 × 1", workload: oneLock(1, 1), contenders: mutexesAnd(lingering, bare)},
	{name: "2x2", title: "2 × 2, one lock", workload: oneLock(2, 2), contenders: mutexesAnd(), extra: true},
	{name: "10x5-10keys", title: "10 × 5, one of 10 keys", workload: oneLock(10, 5).picking(1, 10), contenders: mutexesAnd(), extra: true},
	{name: "hold-10ms", title: "2 × 3, one lock, holding 10 ms", workload: oneLock(2, 3).holding(10 * ms), contenders: mutexesAnd(), extra: true},
}
