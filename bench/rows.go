package main

import (
	"slices"
	"time"
)

// A target is a least ratio of our rate to another contender's.
type target struct {
	factor  float64
	against contender // or fastestPeer
}

const fastestPeer contender = "fastest peer"

// A goal is what one of our contenders should reach in a row.
type goal struct {
	subject contender
	targets map[int][]target // by number of servers
}

// A row is a workload, the contenders that have a lock for it, and our goals.
type row struct {
	name       string
	title      string
	workload   workload
	contenders []contender
	goals      []goal
	extra      bool // no target: measured on one server only, unless -rows names it
}

func times(factor float64) target { return target{factor, fastestPeer} }

// aim is the goal of zklock with default options: the targets for one server, and for three.
func aim(one []target, three ...target) []goal {
	return []goal{{ours, map[int][]target{1: one, 3: three}}}
}

func mutexesAnd(more ...contender) []contender {
	return slices.Concat([]contender{ours}, peers, []contender{redSync}, more)
}

func extraRow(name, title string, w workload) row {
	return row{name: name, title: title, workload: w, contenders: mutexesAnd(), goals: aim(nil), extra: true}
}

var (
	noSlower  = times(1)
	handOvers = aim([]target{times(200), {20, redSync}}, times(50))
)

var allRows = []row{
	{name: "1x50", title: "1 × 50, one lock", workload: oneLock(1, 50), contenders: mutexesAnd(syncMutex), goals: handOvers},
	{name: "5x10", title: "5 × 10, one lock", workload: oneLock(5, 10), contenders: mutexesAnd(), goals: handOvers},
	{
		name: "hold-1ms", title: "5 × 10, one lock, holding 1 ms",
		workload: oneLock(5, 10).holding(time.Millisecond), contenders: mutexesAnd(syncMutex),
		goals: aim([]target{{2, zkLock}, {0.8, syncMutex}}, target{1.8, zkLock}, noSlower),
	},
	{
		name: "1x64", title: "1 × 64, a lock each", workload: lockEach(64, keysOwn), contenders: mutexesAnd(bare),
		goals: aim([]target{times(2)}, times(1.8)),
	},
	{
		name: "1x512", title: "1 × 512, a lock each", workload: lockEach(512, keysOwn), contenders: mutexesAnd(),
		goals: aim([]target{times(3)}, noSlower),
	},
	{
		name: "new-key", title: "1 × 64, a new key every time", workload: lockEach(64, keysFresh), contenders: mutexesAnd(),
		goals: aim([]target{times(2)}, noSlower),
	},
	{
		// kazoo 2.8.0 cannot take part: its reader waits for a later writer, which waits for the reader.
		name: "read-write", title: "5 × 10, read-write, 90% reads",
		workload: oneLock(5, 10).reading(90), contenders: []contender{ours, curator},
		goals: aim([]target{times(3)}, noSlower),
	},
	{
		name: "semaphore", title: "5 × 10, semaphore of 5",
		workload: oneLock(5, 10).permitting(5), contenders: []contender{ours, curator, kazoo},
		goals: aim([]target{{2, curator}}, noSlower),
	},
	{
		name: "all", title: "5 × 10, All of 3 out of 100 keys",
		workload: oneLock(5, 10).picking(3, 100), contenders: []contender{ours, curator},
		goals: aim([]target{{2, curator}}, noSlower),
	},
	{name: "50x1", title: "50 × 1, one lock", workload: oneLock(50, 1), contenders: mutexesAnd(), goals: aim([]target{noSlower}, noSlower)},
	{name: "500x1", title: "500 × 1, one lock", workload: oneLock(500, 1), contenders: mutexesAnd(), goals: aim([]target{noSlower}, noSlower)},
	{
		name: "1x1", title: "1 × 1", workload: oneLock(1, 1), contenders: mutexesAnd(lingering, bare),
		goals: append(aim([]target{noSlower, {0.9, bare}}, noSlower),
			goal{lingering, map[int][]target{1: {times(100)}, 3: {noSlower}}}),
	},
	extraRow("2x2", "2 × 2, one lock", oneLock(2, 2)),
	extraRow("10x5-10keys", "10 × 5, one of 10 keys", oneLock(10, 5).picking(1, 10)),
	extraRow("hold-10ms", "2 × 3, one lock, holding 10 ms", oneLock(2, 3).holding(10*time.Millisecond)),
}
