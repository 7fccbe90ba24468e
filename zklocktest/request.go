package zklocktest

import (
	"encoding/binary"
	"slices"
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
	codeMulti = 14
	codeClose = -11
)

var opKinds = map[int32]OpKind{
	1: OpMakeDir, 15: OpMakeDir, 19: OpMakeDir, 2: OpDelete, 3: OpExists, 4: OpGetData,
	5: OpSetData, 8: OpChildren, 12: OpChildren, 11: OpPing, 13: OpCheck,
}

func decodeRequest(frame []byte) (xid int32, r Request) {
	d := &decoder{rest: frame}
	xid, code := d.int32(), d.int32()
	if code != codeMulti {
		return xid, Request{[]Op{d.op(code)}}
	}
	for len(d.rest) > 0 {
		code, done := d.int32(), d.bool()
		if d.int32(); done {
			break
		}
		r.Ops = append(r.Ops, d.op(code))
	}
	return xid, r
}

// decodeSession reads the reply to a handshake. The id is 0 if the session has expired.
func decodeSession(frame []byte) (id int64, password []byte) {
	d := &decoder{rest: frame}
	d.take(8) // the protocol's version and the timeout
	return int64(binary.BigEndian.Uint64(d.take(8))), d.bytes()
}

// A decoder reads zeros past the end of its frame.
type decoder struct{ rest []byte }

func (d *decoder) take(n int) []byte {
	if n > len(d.rest) {
		d.rest = nil
		return make([]byte, min(n, 8))
	}
	field := d.rest[:n]
	d.rest = d.rest[n:]
	return field
}

func (d *decoder) int32() int32  { return int32(binary.BigEndian.Uint32(d.take(4))) }
func (d *decoder) bool() bool    { return d.take(1)[0] != 0 }
func (d *decoder) bytes() []byte { return d.take(max(int(d.int32()), 0)) }

func (d *decoder) op(code int32) Op {
	kind, known := opKinds[code]
	if !known {
		return Op{Kind: OpOther}
	}
	op := Op{Kind: kind, Path: string(d.bytes())}
	switch kind {
	case OpMakeDir:
		d.bytes()
		for entries := d.int32(); entries > 0 && len(d.rest) > 0; entries-- {
			_, _, _ = d.int32(), d.bytes(), d.bytes()
		}
		if flags := d.int32(); flags == 1 || flags == 3 {
			op.Kind = OpCreate
		}
	case OpSetData:
		_, _ = d.bytes(), d.int32()
	case OpDelete, OpCheck:
		d.int32()
	default:
		op.Watch = d.bool()
	}
	return op
}

// encode writes numbers, and strings and byte slices with their lengths, as
// ZooKeeper does on the wire and on disk.
func encode(out []byte, fields ...any) []byte {
	for _, field := range fields {
		if text, ok := field.(string); ok {
			field = []byte(text)
		}
		if data, ok := field.([]byte); ok {
			out = binary.BigEndian.AppendUint32(out, uint32(len(data)))
		}
		out, _ = binary.Append(out, binary.BigEndian, field) // callers pass fixed-size values
	}
	return out
}
