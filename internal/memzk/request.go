package memzk

import (
	"maps"
	"slices"

	"github.com/zklock/zklock/internal/jute"
)

// answer carries out one request. Its reply follows the notifications that the request caused.
func (s *Server) answer(c *conn, d *jute.Decoder) {
	xid, op := d.Int32(), opcode(d.Int32())
	c.session.expiry.Reset(c.session.timeout)
	body, outcome := s.execute(c, op, d)
	if !d.Truncated {
		c.send(append(replyHeader(xid, s.zxid, outcome), body...))
	}
	if d.Truncated || op == opClose || outcome == statusUnimplemented {
		s.hangUp(c)
	}
}

func (s *Server) execute(c *conn, op opcode, d *jute.Decoder) (jute.Record, status) {
	switch op {
	case opPing, opSetAuth:
		return nil, statusOK
	case opClose:
		s.endSession(c.session)
		return nil, statusOK
	case opSync:
		return jute.Record{}.Text(d.Text()), statusOK
	case opSetWatches:
		s.setWatches(c, d)
		return nil, statusOK
	case opExists, opGetData, opGetChildren2:
		return s.read(c, op, d.Text(), d.Bool())
	case opMulti:
		if changes, ok := decodeMulti(d); ok {
			return s.multi(c, changes), statusOK
		}
	case opMultiRead:
		return s.multiRead(c, d), statusOK
	default:
		if single, ok := decodeChange(d, op); ok {
			results, failure := s.commit(c.session.id, single)
			if failure != statusOK {
				return nil, failure
			}
			return results[0].body, statusOK
		}
	}
	return nil, statusUnimplemented
}

func (s *Server) read(c *conn, op opcode, path string, watching bool) (jute.Record, status) {
	n := s.nodes[path]
	if watching && (n != nil || op == opExists) {
		c.watches[watch{path, op == opGetChildren2}] = struct{}{}
	}
	switch {
	case n == nil:
		return nil, statusNoNode
	case op == opGetData:
		return appendStat(jute.Record{}.Bytes(n.data), n), statusOK
	case op == opGetChildren:
		return childNames(n), statusOK
	case op == opGetChildren2:
		return appendStat(childNames(n), n), statusOK
	default:
		return appendStat(jute.Record{}, n), statusOK
	}
}

// childNames gives no order that a client could come to rely on, since ZooKeeper promises none.
func childNames(n *node) jute.Record {
	return jute.Record{}.Texts(slices.Collect(maps.Keys(n.children)))
}

// multiRead lets each read fail by itself.
func (s *Server) multiRead(c *conn, d *jute.Decoder) (body jute.Record) {
	for op, more := d.MultiHeader(); more; op, more = d.MultiHeader() {
		if result, outcome := s.read(c, opcode(op), d.Text(), d.Bool()); outcome == statusOK {
			body = append(body.MultiHeader(op, int32(outcome)), result...)
		} else {
			body = appendFailure(body, outcome)
		}
	}
	return body.MultiEnd()
}

func appendFailure(body jute.Record, outcome status) jute.Record {
	return body.MultiHeader(int32(opError), int32(outcome)).Int32(int32(outcome))
}

// multi answers a failure with an error result for every change: OK before the one that failed,
// and a runtime inconsistency after it. The reply's own header reports success either way.
func (s *Server) multi(c *conn, changes []change) jute.Record {
	results, failure := s.commit(c.session.id, changes...)
	var body jute.Record
	for i := range changes {
		outcome := statusOK
		switch {
		case failure == statusOK:
			body = append(body.MultiHeader(int32(results[i].op), int32(statusOK)), results[i].body...)
			continue
		case i == len(results):
			outcome = failure
		case i > len(results):
			outcome = statusRuntimeInconsistency
		}
		body = appendFailure(body, outcome)
	}
	return body.MultiEnd()
}
