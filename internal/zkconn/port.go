package zkconn

import (
	"bytes"
	"net"
	"time"

	"github.com/zklock/zklock/internal/wire"
)

// A port is a connection as go-zookeeper sees it. The client's first Read finds a
// server for its handshake, and its second one serves the link until that breaks.
//
// The client waits a second for the reply to its closing request, whether or not it
// has a connection. So once the Conn is closing, a port stays open without a link,
// and answers by itself.
type port struct {
	net.Conn // nil: the client calls only the methods below
	conn     *Conn
	hello    *wire.Hello
	link     *Link // nil if the Conn is closing
	welcomed bool
	unread   bytes.Buffer
	closing  chan int32 // the xid of the closing request
}

func newPort(c *Conn) *port { return &port{conn: c, closing: make(chan int32, 1)} }

// Write takes one whole frame.
func (p *port) Write(frame []byte) (int, error) {
	d := &wire.Decoder{Rest: bytes.Clone(frame[4:])}
	if p.hello == nil {
		p.hello = new(d.Hello())
		return len(frame), nil
	}
	xid, code := d.Int32(), wire.Opcode(d.Int32())
	if l := p.link; l != nil && l.greeted.Load() {
		l.Queue(code, nil, func(Reply) {
			if code == wire.OpClose {
				l.Break(net.ErrClosed)
			}
		})
		l.Flush()
	}
	if code == wire.OpClose {
		p.closing <- xid
	}
	return len(frame), nil
}

func (p *port) Read(b []byte) (int, error) {
	switch {
	case p.unread.Len() > 0:
	case !p.welcomed:
		p.welcome()
	default:
		if p.link != nil {
			p.conn.serve(p.link)
		}
		if p.conn.ctx.Err() == nil {
			select {
			case <-p.conn.moored:
				return 0, p.link.Err()
			default:
			}
		}
		p.unread.Write(wire.AppendFrame(nil, wire.Record{}.Header(wire.Header{Xid: <-p.closing})))
	}
	return p.unread.Read(b)
}

func (p *port) welcome() {
	welcome := wire.Welcome{TimeoutMillis: p.hello.TimeoutMillis, Session: -1}
	if l := p.conn.connect(*p.hello); l != nil {
		p.link, welcome = l, wire.Welcome{TimeoutMillis: int32(l.Timeout.Milliseconds()), Session: l.Session, Password: l.password}
	}
	p.welcomed = true
	p.unread.Write(wire.AppendFrame(nil, wire.Record{}.Welcome(welcome)))
	p.conn.moored <- p
}

// The link is over whenever the client closes a port, and has deadlines of its own.

func (*port) Close() error                     { return nil }
func (*port) SetReadDeadline(time.Time) error  { return nil }
func (*port) SetWriteDeadline(time.Time) error { return nil }
