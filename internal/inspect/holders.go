package inspect

import (
	"slices"

	"github.com/zklock/zklock/internal/znode"
)

// group joins the nodes of one claim, and a writer of Curator's with the reader that it
// has put in its own place in line.
func group(dir string, nodes []znode.Node) (line []Contender) {
	for _, node := range nodes {
		if len(line) > 0 {
			last := &line[len(line)-1]
			first := last.Nodes[0]
			if first.ID() == node.ID() || first.Sequence == node.Sequence && !node.Worn() && first.Marker == znode.Writer {
				last.Nodes = append(last.Nodes, node)
				continue
			}
			if first.Sequence == node.Sequence && !node.Worn() && node.Marker == znode.Writer {
				last.Nodes, last.Mode = []znode.Node{node, first}, node.Mode
				continue
			}
		}
		line = append(line, Contender{Dir: dir, Nodes: []znode.Node{node}, Mode: node.Mode})
	}
	return line
}

// markHolders asks each contender's rule.
func markHolders(line []Contender) []Contender {
	var ahead []znode.Node
	for i, c := range line {
		var rule znode.Rule = znode.Exclusion{Mode: c.Mode}
		limit := c.Nodes[0].Limit()
		if c.Mode == znode.Permit {
			rule = znode.Permits{Limit: max(limit, len(c.Nodes)), Want: len(c.Nodes)}
		}
		// A lease that records no limit waits only while its maker holds the gate.
		line[i].Holding = c.Mode == znode.Permit && limit == 0 || rule.Judge(ahead).Turn()
		ahead = append(ahead, c.Nodes...)
	}
	return line
}

// semaphoreLine joins a semaphore's two directories.
func semaphoreLine(gate, leases []Contender) []Contender {
	line := markHolders(slices.DeleteFunc(leases, func(c Contender) bool { return c.Mode != znode.Permit }))
	if len(line) == 0 {
		return nil // whatever has the gate's name belongs to no semaphore in use
	}
	last := &line[len(line)-1]
	if len(gate) > 0 && gate[0].Stat.EphemeralOwner == last.Stat.EphemeralOwner && gate[0].Stat.Czxid < last.Stat.Czxid {
		gate = gate[1:]
		// Curator records no limit, but one lease alone is within any that is not a pause.
		first := last.Nodes[0]
		last.Holding = last.Holding && (first.Limit() > 0 || len(line) == 1 && !first.HasMovingLimit())
	}
	for _, c := range gate {
		c.Mode = znode.Permit
		line = append(line, c)
	}
	return line
}
