package proxy

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/zklock/zklock/internal/wire"
)

// A Message is one frame on its way. A connection that does not start with a frame, such as TLS or a
// four-letter word, is carried too, but no hook sees it.
type Message struct {
	Direction Direction
	Frame     []byte // without its length; what a hook leaves here is delivered
	Handshake bool   // the first message in each direction, for which the fields below are zero

	Xid  int32
	Code wire.Opcode // of a request
	Ops  []wire.Op   // of a request: one, unless it is a multi or a multiRead
	// Request is what a reply answers, as the client sent it. It is nil for a notification.
	Request *Message

	conn    *conn
	opaque  bool
	due     time.Time
	refusal atomic.Int32 // the status that Refuse has set
}

func (m *Message) decode() {
	if m.Handshake || m.opaque {
		return
	}
	d, c := &wire.Decoder{Rest: m.Frame}, m.conn
	m.Xid = d.Int32()
	c.mu.Lock()
	defer c.mu.Unlock()
	if m.Direction == ToClient {
		m.Request = c.unanswered[m.Xid]
		delete(c.unanswered, m.Xid)
		return
	}
	m.Code = wire.Opcode(d.Int32())
	c.unanswered[m.Xid] = m
	m.Ops = d.Ops(m.Code)
}

// Context ends with the message's connection.
func (m *Message) Context() context.Context { return m.conn.ctx }

// Address returns the server of the message's connection, as it was dialed.
func (m *Message) Address() string { return m.conn.address }

// IsRequest reports whether m is from the client, and not its handshake.
func (m *Message) IsRequest() bool { return m.Direction == ToServer && !m.Handshake && !m.opaque }

// Has reports whether m is a request with an operation of one of these codes.
func (m *Message) Has(codes ...wire.Opcode) bool {
	return slices.ContainsFunc(m.Ops, func(op wire.Op) bool { return slices.Contains(codes, op.Code) })
}

// Lists reports whether m is a request for the children of dir, alone or among other reads.
func (m *Message) Lists(dir string) bool {
	return slices.ContainsFunc(m.Ops, func(op wire.Op) bool {
		return op.Path == dir && (op.Code == wire.OpGetChildren || op.Code == wire.OpGetChildren2)
	})
}

// Heartbeat reports whether m is a request that only keeps the session alive, or the reply to one.
func (m *Message) Heartbeat() bool {
	if m.Request != nil {
		return m.Request.Heartbeat()
	}
	return m.Code == wire.OpPing || len(m.Ops) == 1 && m.Ops[0].Path == "/" && m.Has(wire.OpCheck, wire.OpSync, wire.OpExists)
}

// Delay waits for d, or until the connection ends.
func (m *Message) Delay(d time.Duration) {
	select {
	case <-time.After(d):
	case <-m.conn.ctx.Done():
	}
}

// Cut loses the message and closes its connection.
func (m *Message) Cut() { m.conn.hangUp() }

// SetCode makes a request reach the server under another opcode.
func (m *Message) SetCode(code wire.Opcode) { copy(m.Frame[4:], wire.Record{}.Int32(int32(code))) }

// Fail turns a reply into one that has this status and no body.
func (m *Message) Fail(status wire.Status) {
	header := (&wire.Decoder{Rest: m.Frame}).Header()
	header.Status = status
	m.Frame = wire.Record{}.Header(header)
}

// Refuse keeps a request from taking effect, and answers it with this status in its turn. The server
// gets a harmless read in its place.
func (m *Message) Refuse(status wire.Status) {
	m.refusal.Store(int32(status))
	m.Frame = wire.Record{}.Int32(m.Xid).Int32(int32(wire.OpExists)).Op(wire.Op{Code: wire.OpExists, Path: "/"})
}
