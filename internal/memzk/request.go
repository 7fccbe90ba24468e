package memzk

import (
	"maps"
	"slices"

	"github.com/zklock/zklock/internal/wire"
)

// answer carries out one request. Its reply follows the notifications that the request caused.
func (s *Server) answer(c *conn, d *wire.Decoder) {
	xid, op := d.Int32(), wire.Opcode(d.Int32())
	c.session.expiry.Reset(c.session.timeout)
	body, outcome := s.execute(c, op, d)
	if !d.Truncated {
		c.send(append(replyHeader(xid, s.zxid, outcome), body...))
	}
	if d.Truncated || op == wire.OpClose || outcome == wire.Unimplemented {
		s.hangUp(c)
	}
}

func (s *Server) execute(c *conn, op wire.Opcode, d *wire.Decoder) (wire.Record, wire.Status) {
	switch op {
	case wire.OpPing, wire.OpAuth:
		return nil, wire.OK
	case wire.OpClose:
		s.endSession(c.session)
		return nil, wire.OK
	case wire.OpSync:
		return wire.Record{}.Text(d.Text()), wire.OK
	case wire.OpSetWatches:
		s.setWatches(c, d)
		return nil, wire.OK
	case wire.OpExists, wire.OpGetData, wire.OpGetChildren, wire.OpGetChildren2:
		return s.read(c, op, d.Text(), d.Bool())
	case wire.OpRemoveWatches:
		remove, _ := d.Op(op)
		w := watch{remove.Path, remove.Flags == wire.FlagChildWatch}
		if _, set := c.watches[w]; !set {
			return nil, wire.NoWatcher
		}
		delete(c.watches, w)
		return nil, wire.OK
	case wire.OpMulti:
		if changes, ok := decodeMulti(d); ok {
			return s.multi(c, changes), wire.OK
		}
	case wire.OpMultiRead:
		return s.multiRead(c, d), wire.OK
	default:
		if single, ok := decodeChange(d, op); ok {
			results, failure := s.commit(c.session.id, single)
			if failure != wire.OK {
				return nil, failure
			}
			return results[0].body, wire.OK
		}
	}
	return nil, wire.Unimplemented
}

func (s *Server) read(c *conn, op wire.Opcode, path string, watching bool) (wire.Record, wire.Status) {
	n := s.nodes[path]
	if watching && (n != nil || op == wire.OpExists) {
		c.watches[watch{path, op == wire.OpGetChildren || op == wire.OpGetChildren2}] = struct{}{}
	}
	switch {
	case n == nil:
		return nil, wire.NoNode
	case op == wire.OpGetData:
		return appendStat(wire.Record{}.Bytes(n.data), n), wire.OK
	case op == wire.OpGetChildren:
		return childNames(n), wire.OK
	case op == wire.OpGetChildren2:
		return appendStat(childNames(n), n), wire.OK
	default:
		return appendStat(wire.Record{}, n), wire.OK
	}
}

// childNames gives no order that a client could come to rely on, since ZooKeeper promises none.
func childNames(n *node) wire.Record {
	return wire.Record{}.Texts(slices.Collect(maps.Keys(n.children)))
}

// multiRead lets each read fail by itself. Like ZooKeeper, it ignores a request for a watch.
func (s *Server) multiRead(c *conn, d *wire.Decoder) (body wire.Record) {
	for op, more := d.MultiHeader(); more; op, more = d.MultiHeader() {
		path, _ := d.Text(), d.Bool()
		if result, outcome := s.read(c, op, path, false); outcome == wire.OK {
			body = append(body.MultiHeader(op, outcome), result...)
		} else {
			body = appendFailure(body, outcome)
		}
	}
	return body.MultiEnd()
}

func appendFailure(body wire.Record, outcome wire.Status) wire.Record {
	return body.MultiHeader(wire.OpError, outcome).Int32(int32(outcome))
}

// multi answers a failure with an error result for every change: OK before the one that failed,
// and a runtime inconsistency after it. The reply's own header reports success either way.
func (s *Server) multi(c *conn, changes []change) wire.Record {
	results, failure := s.commit(c.session.id, changes...)
	var body wire.Record
	for i := range changes {
		outcome := wire.OK
		switch {
		case failure == wire.OK:
			body = append(body.MultiHeader(results[i].op, wire.OK), results[i].body...)
			continue
		case i == len(results):
			outcome = failure
		case i > len(results):
			outcome = wire.RuntimeInconsistency
		}
		body = appendFailure(body, outcome)
	}
	return body.MultiEnd()
}

func appendStat(r wire.Record, n *node) wire.Record {
	children := int32(len(n.children))
	// Clients see creations and deletions counted together, although only creations are stored.
	childVersion := 2*n.created - children
	return r.Stat(wire.Stat{
		Czxid: n.czxid, Mzxid: n.mzxid, Pzxid: n.pzxid, Ctime: n.ctime, Mtime: n.mtime, Version: n.version, Cversion: childVersion,
		EphemeralOwner: n.owner, DataLength: int32(len(n.data)), NumChildren: children,
	})
}

func replyHeader(xid int32, zxid int64, s wire.Status) wire.Record {
	return make(wire.Record, 0, 128).Header(wire.Header{Xid: xid, Zxid: zxid, Status: s})
}

// decodeChange reads the body of a write. It reports false if op is not one.
func decodeChange(d *wire.Decoder, code wire.Opcode) (change, bool) {
	op, ok := d.Op(code)
	writes := []wire.Opcode{wire.OpCreate, wire.OpCreateContainer, wire.OpSetData, wire.OpDelete, wire.OpCheck}
	return change{code, op.Path, []byte(op.Data), op.Flags, op.Version}, ok && slices.Contains(writes, code)
}

// decodeMulti reads the body of a multi. It reports false if that holds anything but writes.
func decodeMulti(d *wire.Decoder) ([]change, bool) {
	var changes []change
	for {
		op, more := d.MultiHeader()
		if !more {
			return changes, true
		}
		c, ok := decodeChange(d, op)
		if !ok {
			return nil, false
		}
		changes = append(changes, c)
	}
}
