package memzk

import "github.com/zklock/zklock/internal/jute"

type eventKind int32

const (
	eventCreated eventKind = iota + 1
	eventDeleted
	eventDataChanged
	eventChildrenChanged
)

type event struct {
	kind eventKind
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
		if e.kind != eventChildrenChanged {
			delete(c.watches, onNode)
		}
		if e.kind == eventChildrenChanged || e.kind == eventDeleted {
			delete(c.watches, onChildren)
		}
		if len(c.watches) < before {
			c.notify(e)
		}
	}
}

func (c *conn) notify(e event) {
	const notificationXid, noZxid, stateConnected = -1, -1, 3
	c.send(replyHeader(notificationXid, noZxid, statusOK).Int32(int32(e.kind)).Int32(stateConnected).Text(e.path))
}

// setWatches restores a reconnected client's watches. One on a node that changed after the zxid
// given fires at once.
func (s *Server) setWatches(c *conn, d *jute.Decoder) {
	seen := d.Int64()
	restore := func(w watch, changed func(*node) bool, kind eventKind) {
		switch n := s.nodes[w.path]; {
		case n == nil && kind != eventCreated:
			c.notify(event{eventDeleted, w.path})
		case n != nil && changed(n):
			c.notify(event{kind, w.path})
		default:
			c.watches[w] = struct{}{}
		}
	}
	for _, path := range d.Texts() {
		restore(watch{path, false}, func(n *node) bool { return n.mzxid > seen }, eventDataChanged)
	}
	for _, path := range d.Texts() {
		restore(watch{path, false}, func(*node) bool { return true }, eventCreated)
	}
	for _, path := range d.Texts() {
		restore(watch{path, true}, func(n *node) bool { return n.pzxid > seen }, eventChildrenChanged)
	}
}
