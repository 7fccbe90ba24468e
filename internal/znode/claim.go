package znode

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
)

// The errors that Claim.Check wraps.
var (
	ErrLimitMismatch = errors.New("zklock: semaphore limit mismatch")
	ErrIncompatible  = errors.New("zklock: incompatible lock on the same path")
)

// MovingLimit is the Limit of a claim whose limit is kept in a node of its own.
const MovingLimit = -1

// A Claim is what one contender asks for, as its nodes tell every other client.
type Claim struct {
	Marker Marker
	Limit  int  // of a semaphore, and otherwise 0
	Extra  int  // nodes beyond the first: Curator counts one for each permit
	Kazoo  bool // a twin makes it visible to kazoo
}

// Prefixes returns the names of the claim's nodes, up to their sequence numbers.
func (c Claim) Prefixes(id string) []string {
	stem := idPrefix + id
	if c.Limit != 0 {
		stem += limitPrefix + strconv.Itoa(max(c.Limit, 0))
	}
	prefixes := slices.Repeat([]string{stem + "-" + string(c.Marker)}, 1+c.Extra)
	switch {
	case !c.Kazoo:
		return prefixes
	case c.Marker.Mode() == Shared:
		return append(prefixes, stem+string(kazooReader))
	default:
		return append(prefixes, stem+string(kazooWriter))
	}
}

// Nodes returns how many nodes the claim has.
func (c Claim) Nodes() int {
	if c.Kazoo {
		return c.Extra + 2
	}
	return c.Extra + 1
}

// NameBytes returns the length of all their names, or a little more.
func (c Claim) NameBytes() int {
	each := len(idPrefix) + idBytes + len("-") + len(c.Marker) + SequenceDigits
	if c.Limit != 0 {
		each += len(limitPrefix) + len(strconv.Itoa(c.Limit))
	}
	if c.Kazoo {
		each += len(kazooReader) - len(Mutex)
	}
	return c.Nodes() * each
}

// Company returns a claim that Check treats as it does c, and that is equal for all such.
func (c Claim) Company() Claim {
	if c.Extra = 0; c.Marker != Latch {
		c.Marker = Mutex
	}
	return c
}

// Check reports a node in an ordered line that the claim cannot share a path with.
func (c Claim) Check(line []Node) error {
	if c.Limit != 0 {
		// The oldest decides, so that a newcomer who disagrees fails alone.
		at := slices.IndexFunc(line, func(n Node) bool { return n.Limit() > 0 })
		if c.Limit > 0 && at >= 0 && line[at].Limit() != c.Limit {
			return fmt.Errorf("%w: ours is %d, but it is held with a limit of %d", ErrLimitMismatch, c.Limit, line[at].Limit())
		}
		return nil
	}
	for _, node := range line {
		var advice string
		switch kazoo := node.Marker.kazoo(); {
		case kazoo && !c.Kazoo && node.ID() == node.Name:
			advice = "is kazoo's, which cannot see this lock: use WithKazoo"
		case node.Marker == Latch && c.Marker != Latch:
			advice = "is that of an Election or of Curator's LeaderLatch, which cannot see this lock: use an Election"
		case node.Marker != Latch && c.Marker == Latch && !kazoo:
			advice = "is that of a lock or of Curator's LeaderSelector, which cannot see an Election: use a Mutex"
		default:
			continue
		}
		return fmt.Errorf("%w: the node %.100q %s", ErrIncompatible, node.Name, advice)
	}
	return nil
}
