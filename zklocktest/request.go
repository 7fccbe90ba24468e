package zklocktest

import (
	"cmp"
	"slices"

	"github.com/zklock/zklock/internal/wire"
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
	OpSync     OpKind = "sync"
	OpAuth     OpKind = "auth"  // digest credentials, or a step of SASL
	OpOther    OpKind = "other" // setWatches, close and the rest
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
	return r.Has(OpPing) || len(r.Ops) == 1 && r.Ops[0].Path == "/" && (r.Has(OpCheck) || r.Has(OpSync) || r.Has(OpExists))
}

// Greeting reports whether the request is one of those that start every connection:
// authentication, and the reads of /zookeeper/config that tell what the server is.
func (r Request) Greeting() bool {
	return r.Has(OpAuth) || len(r.Ops) == 1 && r.Has(OpGetData) && r.Ops[0].Path == "/zookeeper/config"
}

var opKinds = map[wire.Opcode]OpKind{
	wire.OpCreate: OpMakeDir, wire.OpCreate2: OpMakeDir, wire.OpCreateContainer: OpMakeDir,
	wire.OpDelete: OpDelete, wire.OpExists: OpExists, wire.OpGetData: OpGetData, wire.OpSetData: OpSetData,
	wire.OpGetChildren: OpChildren, wire.OpGetChildren2: OpChildren, wire.OpPing: OpPing, wire.OpCheck: OpCheck,
	wire.OpSync: OpSync, wire.OpAuth: OpAuth, wire.OpSASL: OpAuth,
}

func decodeRequest(frame []byte) (xid int32, r Request) {
	d := &wire.Decoder{Rest: frame}
	xid, code := d.Int32(), wire.Opcode(d.Int32())
	for _, op := range d.Ops(code) {
		r.Ops = append(r.Ops, describe(op))
	}
	return xid, r
}

// decodeSession reads the reply to a handshake. The id is 0 if the session has expired.
func decodeSession(frame []byte) (id int64, password []byte) {
	welcome := (&wire.Decoder{Rest: frame}).Welcome()
	return welcome.Session, welcome.Password
}

func describe(op wire.Op) Op {
	kind := cmp.Or(opKinds[op.Code], OpOther)
	if op.Flags == wire.FlagEphemeral || op.Flags == wire.FlagEphemeral|wire.FlagSequential {
		kind = OpCreate
	}
	return Op{Kind: kind, Path: op.Path, Watch: op.Watch}
}
