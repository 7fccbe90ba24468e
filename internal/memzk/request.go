package memzk

import (
	"maps"
	"slices"
)

// answer carries out one request. Its reply follows the notifications that the request caused.
func (s *Server) answer(c *conn, d *decoder) {
	xid, op := d.int32(), opcode(d.int32())
	c.session.expiry.Reset(c.session.timeout)
	body, outcome := s.execute(c, op, d)
	if !d.truncated {
		c.send(append(replyHeader(xid, s.zxid, outcome), body...))
	}
	if d.truncated || op == opClose || outcome == statusUnimplemented {
		s.hangUp(c)
	}
}

func (s *Server) execute(c *conn, op opcode, d *decoder) (record, status) {
	switch op {
	case opPing, opSetAuth:
		return nil, statusOK
	case opClose:
		s.endSession(c.session)
		return nil, statusOK
	case opSync:
		return record{}.text(d.text()), statusOK
	case opSetWatches:
		s.setWatches(c, d)
		return nil, statusOK
	case opExists, opGetData, opGetChildren2:
		return s.read(c, op, d.text(), d.bool())
	case opMulti:
		if changes, ok := d.multi(); ok {
			return s.multi(c, changes), statusOK
		}
	default:
		if single, ok := d.change(op); ok {
			results, failure := s.commit(c.session.id, single)
			if failure != statusOK {
				return nil, failure
			}
			return results[0].body, statusOK
		}
	}
	return nil, statusUnimplemented
}

func (s *Server) read(c *conn, op opcode, path string, watching bool) (record, status) {
	n := s.nodes[path]
	if watching && (n != nil || op == opExists) {
		c.watches[watch{path, op == opGetChildren2}] = struct{}{}
	}
	switch {
	case n == nil:
		return nil, statusNoNode
	case op == opGetData:
		return record{}.bytes(n.data).stat(n), statusOK
	case op == opGetChildren2:
		// ZooKeeper promises no order, so none is given that a client could come to rely on.
		return record{}.texts(slices.Collect(maps.Keys(n.children))).stat(n), statusOK
	default:
		return record{}.stat(n), statusOK
	}
}

// multi answers a failure with an error result for every change: OK before the one that failed,
// and a runtime inconsistency after it. The reply's own header reports success either way.
func (s *Server) multi(c *conn, changes []change) record {
	results, failure := s.commit(c.session.id, changes...)
	var body record
	for i := range changes {
		outcome := statusOK
		switch {
		case failure == statusOK:
			body = append(body.multiHeader(results[i].op, false, statusOK), results[i].body...)
			continue
		case i == len(results):
			outcome = failure
		case i > len(results):
			outcome = statusRuntimeInconsistency
		}
		body = body.multiHeader(opError, false, outcome).int32(int32(outcome))
	}
	return body.multiHeader(opError, true, -1)
}
