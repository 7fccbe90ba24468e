package memzk

import "github.com/zklock/zklock/internal/wire"

type event struct {
	kind wire.EventKind
	path string
}

// A watch asks once for news of a node, or of its list of children. It ends with its connection.
type watch struct {
	path     string
	children bool
}

// fire tells each connection that watches for e, once, and removes the watches.
func (s *Server) fire(e event) {
	onNode, onChildren := watch{e.path, false}, watch{e.path, true}
	for c := range s.conns {
		before := len(c.watches)
		if e.kind != wire.ChildrenChanged {
			delete(c.watches, onNode)
		}
		if e.kind == wire.ChildrenChanged || e.kind == wire.Deleted {
			delete(c.watches, onChildren)
		}
		if len(c.watches) < before {
			c.notify(e)
		}
	}
}

func (c *conn) notify(e event) {
	const noZxid = -1
	c.send(replyHeader(wire.XidEvent, noZxid, wire.OK).Event(wire.Event{Kind: e.kind, Path: e.path}))
}

// setWatches restores a reconnected client's watches. One on a node that changed after the zxid
// given fires at once.
func (s *Server) setWatches(c *conn, d *wire.Decoder) {
	seen := d.Int64()
	restore := func(w watch, changed func(*node) bool, kind wire.EventKind) {
		switch n := s.nodes[w.path]; {
		case n == nil && kind != wire.Created:
			c.notify(event{wire.Deleted, w.path})
		case n != nil && changed(n):
			c.notify(event{kind, w.path})
		default:
			c.watches[w] = struct{}{}
		}
	}
	for _, path := range d.Texts() {
		restore(watch{path, false}, func(n *node) bool { return n.mzxid > seen }, wire.DataChanged)
	}
	for _, path := range d.Texts() {
		restore(watch{path, false}, func(*node) bool { return true }, wire.Created)
	}
	for _, path := range d.Texts() {
		restore(watch{path, true}, func(n *node) bool { return n.pzxid > seen }, wire.ChildrenChanged)
	}
}
