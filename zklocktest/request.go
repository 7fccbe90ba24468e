package zklocktest

import (
	"slices"

	"github.com/zklock/zklock/internal/jute"
)

// An OpKind is what an operation does.
type OpKind string

// The kinds of operation.
const (
	OpCreate   OpKind = "create" // of an ephemeral node
	OpMakeDir  OpKind = "mkdir"  // a create of any other node
	OpDelete   OpKind = "delete"
	OpSetData  OpKind = "setData"
	OpCheck    OpKind = "check"
	OpExists   OpKind = "exists"
	OpGetData  OpKind = "getData"
	OpChildren OpKind = "children"
	OpPing     OpKind = "ping"
	OpOther    OpKind = "other" // sync, setAuth, setWatches, close and the rest
)

// An Op is one operation of a request.
type Op struct {
	Kind  OpKind
	Path  string
	Watch bool
}

// A Request is one message from a client, other than its handshake. It has one
// operation, unless it is a multi.
type Request struct{ Ops []Op }

// Has reports whether the request has an operation of this kind.
func (r Request) Has(kind OpKind) bool {
	return slices.ContainsFunc(r.Ops, func(op Op) bool { return op.Kind == kind })
}

// Heartbeat reports whether the request only keeps the session alive.
func (r Request) Heartbeat() bool {
	return r.Has(OpPing) || len(r.Ops) == 1 && r.Ops[0].Path == "/" && (r.Has(OpCheck) || r.Has(OpExists))
}

const (
	codeMulti     = 14
	codeMultiRead = 22
	codeClose     = -11
)

var opKinds = map[int32]OpKind{
	1: OpMakeDir, 15: OpMakeDir, 19: OpMakeDir, 2: OpDelete, 3: OpExists, 4: OpGetData,
	5: OpSetData, 8: OpChildren, 12: OpChildren, 11: OpPing, 13: OpCheck,
}

func decodeRequest(frame []byte) (xid int32, r Request) {
	d := &jute.Decoder{Rest: frame}
	xid, code := d.Int32(), d.Int32()
	if code != codeMulti && code != codeMultiRead {
		return xid, Request{[]Op{decodeOp(d, code)}}
	}
	for code, more := d.MultiHeader(); more; code, more = d.MultiHeader() {
		r.Ops = append(r.Ops, decodeOp(d, code))
	}
	return xid, r
}

// decodeSession reads the reply to a handshake. The id is 0 if the session has expired.
func decodeSession(frame []byte) (id int64, password []byte) {
	d := &jute.Decoder{Rest: frame}
	d.Int64() // the protocol's version and the timeout
	return d.Int64(), d.Bytes()
}

func decodeOp(d *jute.Decoder, code int32) Op {
	kind, known := opKinds[code]
	if !known {
		return Op{Kind: OpOther}
	}
	op := Op{Kind: kind, Path: d.Text()}
	switch kind {
	case OpMakeDir:
		d.Bytes()
		for entries := d.Int32(); entries > 0 && !d.Truncated; entries-- {
			_, _, _ = d.Int32(), d.Bytes(), d.Bytes()
		}
		if flags := d.Int32(); flags == 1 || flags == 3 {
			op.Kind = OpCreate
		}
	case OpSetData:
		_, _ = d.Bytes(), d.Int32()
	case OpDelete, OpCheck:
		d.Int32()
	default:
		op.Watch = d.Bool()
	}
	return op
}
