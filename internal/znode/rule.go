package znode

import "slices"

// A Rule says whose turn it is. Values of it can be compared.
type Rule interface {
	// Judge takes the nodes that are ahead of a contender, in order.
	Judge(ahead []Node) Verdict
}

// A Verdict is a contender's turn, or what it has to watch.
type Verdict struct {
	// Blockers is empty if it is the contender's turn. Otherwise at least one of these
	// has to leave first.
	Blockers []Node
	// WatchAll says that one watch on the directory is cheaper than one on each blocker.
	WatchAll bool
	// Holder is the newest node that holds, which shows whether the line moves.
	Holder Node
}

// Turn reports whether the contender holds.
func (v Verdict) Turn() bool { return len(v.Blockers) == 0 }

// Conflict reports whether two modes stand in each other's way. Permits do, but
// it takes as many of them as the limit to block one.
func Conflict(a, b Mode) bool { return a != Shared || b != Shared }

// Exclusion is the rule for a mutex, a reader, a writer and an election: wait for
// the nearest node that conflicts.
type Exclusion struct{ Mode Mode }

// Judge implements Rule.
func (e Exclusion) Judge(ahead []Node) Verdict {
	for i, node := range slices.Backward(ahead) {
		if Conflict(e.Mode, node.Mode) {
			return Verdict{Blockers: ahead[i : i+1], Holder: ahead[0]}
		}
	}
	return Verdict{}
}

// Permits is the rule for a semaphore: each node is a permit, and ours must be among
// the first Limit. Whoever waits has its nodes in line, so nobody overtakes it.
type Permits struct{ Limit, Want int }

// fewWatches is how many blockers are cheaper to watch than their directory.
const fewWatches = 4

// Judge implements Rule. It does not apply while Want exceeds Limit.
func (p Permits) Judge(ahead []Node) Verdict {
	room := p.Limit - p.Want
	if len(ahead) <= room {
		return Verdict{}
	}
	// Of any room+1 nodes ahead, one has to leave. With the nearest, a release wakes
	// no more waiters than there are permits, however long the line is.
	blockers := ahead[len(ahead)-room-1:]
	return Verdict{
		Blockers: blockers, Holder: ahead[min(len(ahead), p.Limit)-1],
		WatchAll: len(blockers) > fewWatches && len(ahead) < 2*len(blockers),
	}
}
