package znode

import (
	"cmp"
	"strings"
)

// wornFrom is where sequence numbers stop being trusted. The server's counter
// sticks at 2^31-1, and creates that overlap there get numbers from -2^31
// upwards, so without their sign all such numbers lie just around 2^31.
const wornFrom = 1<<31 - 1<<16

// Worn reports whether the node's number is too near the end of the server's
// counter to give its place in line.
func (n Node) Worn() bool { return n.Sequence >= wornFrom }

// Compare orders nodes by arrival.
func Compare(a, b Node) int {
	order := cmp.Compare(a.Sequence, b.Sequence)
	if a.Worn() && b.Worn() {
		order = cmp.Compare(a.Czxid, b.Czxid)
	}
	if order != 0 {
		return order
	}
	return strings.Compare(a.Name, b.Name)
}

// Conflict reports whether two modes stand in each other's way. Permits do, but
// it takes as many of them as the limit to block one.
func Conflict(a, b Mode) bool { return a != Shared || b != Shared }

// Blocker returns the nearest of the nodes that keep self waiting, or false if
// it is self's turn. limit is a semaphore's, and 0 for any other lock.
func Blocker(self Node, others []Node, limit int) (nearest Node, blocked bool) {
	ahead := 0
	for _, other := range others {
		if Conflict(self.Mode, other.Mode) && Compare(other, self) < 0 {
			if ahead == 0 || Compare(other, nearest) > 0 {
				nearest = other
			}
			ahead++
		}
	}
	return nearest, ahead >= max(limit, 1)
}

// EstablishedLimit returns the limit of the oldest node that records one, or 0.
// The oldest decides, so that a newcomer who disagrees fails alone.
func EstablishedLimit(nodes []Node) int {
	var oldest Node
	limit := 0
	for _, node := range nodes {
		if l := node.Limit(); l > 0 && (limit == 0 || Compare(node, oldest) < 0) {
			oldest, limit = node, l
		}
	}
	return limit
}
