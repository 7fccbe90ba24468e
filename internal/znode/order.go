package znode

import (
	"cmp"
	"slices"
	"strings"
)

// wornFrom is where sequence numbers stop being trusted. The server's counter sticks
// at 2^31-1, and creates that overlap there get numbers from -2^31 upwards. That of
// ZooKeeper 3.5 wraps, and goes through all the negative numbers.
const wornFrom = 1<<31 - 1<<16

// Worn reports whether the node's number fails to give its place in line.
func (n Node) Worn() bool { return n.Sequence >= wornFrom || n.Sequence < 0 }

// Compare orders nodes by arrival.
func Compare(a, b Node) int {
	// Within one write, worn nodes go by their ids, which zklock gives out in order.
	place := func(n Node) int64 {
		if n.Worn() {
			return wornFrom
		}
		return n.Sequence
	}
	if order := cmp.Or(cmp.Compare(a.Czxid, b.Czxid), cmp.Compare(place(a), place(b))); order != 0 {
		return order
	}
	return strings.Compare(a.Name, b.Name)
}

// Contenders parses the children of a directory, drops the unrelated ones, and orders
// the rest. If any is worn, the caller must fill in every Czxid and sort them again.
func Contenders(children []string) (nodes []Node, worn bool) {
	// Sorting numbers that carry an index is several times as fast as sorting nodes.
	parsed, keys := make([]Node, 0, len(children)), make([]uint64, 0, len(children))
	for _, name := range children {
		if node, ok := Parse(name); ok {
			keys = append(keys, uint64(node.Sequence)<<32|uint64(len(parsed)))
			parsed, worn = append(parsed, node), worn || node.Worn()
		}
	}
	slices.Sort(keys)
	nodes = make([]Node, len(keys))
	tied := false
	for i, key := range keys {
		nodes[i] = parsed[uint32(key)]
		tied = tied || i > 0 && nodes[i-1].Sequence == nodes[i].Sequence
	}
	if tied {
		slices.SortFunc(nodes, Compare)
	}
	return nodes, worn
}

// Find returns where the nodes with the given names, which came from one write, start
// in an ordered line. It reports false unless all are there.
func Find(line []Node, names []string) (at int, found bool) {
	first, _ := Parse(names[0])
	if len(line) > 0 && line[0].Czxid != 0 {
		at = slices.IndexFunc(line, func(n Node) bool { return n.ID() == first.ID() })
	} else {
		at, _ = slices.BinarySearchFunc(line, first, Compare)
	}
	end := at + len(names)
	return at, at >= 0 && end <= len(line) && line[at].ID() == first.ID() && line[end-1].ID() == first.ID()
}
