package session

import (
	"errors"

	"github.com/zklock/zklock/internal/wire"
	"github.com/zklock/zklock/internal/zkconn"
)

var errGarbled = errors.New("the server's reply is garbled")

// A batch is the requests of one message: all writes, or all reads.
type batch struct {
	session  *Session
	link     *zkconn.Link
	requests []*Request
}

func (b batch) code() wire.Opcode {
	switch first := b.requests[0]; {
	case first.write:
		return wire.OpMulti
	case len(b.requests) > 1:
		return wire.OpMultiRead
	default:
		return first.ops[0].Code
	}
}

func (b batch) encode() (code wire.Opcode, body wire.Record) {
	body = make(wire.Record, 0, 192*len(b.requests))
	if code = b.code(); code != wire.OpMulti && code != wire.OpMultiRead {
		return code, body.Op(b.requests[0].ops[0])
	}
	for _, r := range b.requests {
		for _, op := range r.ops {
			op.ACL = b.session.pool.acl
			body = body.MultiHeader(op.Code, -1).Op(op)
		}
	}
	return code, body.MultiEnd()
}

// settle runs on the goroutine that reads the link, so it is ordered with watch events.
func (b batch) settle(reply zkconn.Reply) {
	err := zkconn.StatusError(reply.Status)
	if reply.Body == nil {
		err = zkconn.ErrNoReply
	} else if err == nil {
		err = b.decode(reply.Body)
	}
	first := b.requests[0]
	if first.ops[0].Code == wire.OpCheck && errors.Is(err, zkconn.ErrDenied) && reply.Status == wire.OK {
		err = nil // the leader checks the session first, and commits the refusal
	}
	switch {
	case err == nil && (first.write || first.ops[0].Code == wire.OpSync):
		b.session.record(exchange{reply.Sent, reply.Answered}, first.write)
	case errors.Is(err, zkconn.ErrNoReply):
		b.link.Break(zkconn.ErrUnfit)
	case err != nil && len(b.requests) > 1 && !errors.Is(err, zkconn.ErrThrottled):
		// One has failed them all, and the reply is silent about the rest.
		for _, r := range b.requests {
			r.batching, r.Results = alone, nil
			b.session.outbox.push(r)
		}
		return
	}
	for _, r := range b.requests {
		outcome := err
		if err == nil && !r.write {
			outcome = zkconn.StatusError(r.Result().Status)
		}
		r.Zxid, r.MayStray = reply.Zxid, b.link.Observers && errors.Is(err, zkconn.ErrNoReply)
		b.session.watches.note(r, outcome)
		r.finish(outcome)
	}
}

// decode fills in the results, and returns the error of a write that has failed.
func (b batch) decode(body *wire.Decoder) error {
	code := b.code()
	for _, r := range b.requests {
		r.Results = make([]wire.Result, 0, len(r.ops))
		for _, op := range r.ops {
			if code == wire.OpMulti || code == wire.OpMultiRead {
				op.Code, _ = body.MultiHeader()
			}
			result := body.Result(op.Code)
			r.Results = append(r.Results, result)
			if body.Truncated {
				b.link.Break(errGarbled)
				return zkconn.ErrNoReply
			}
			if err := zkconn.StatusError(result.Status); r.write && err != nil || errors.Is(err, zkconn.ErrNoReply) {
				return err
			}
		}
	}
	return nil
}
