package proxy

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/zklock/zklock/internal/wire"
)

const (
	// maxFrameBytes is above any listing, and below what TLS or a four-letter word looks like as a length.
	maxFrameBytes = 1 << 28
	// inFlight is how many messages one direction holds before its sender has to wait.
	inFlight    = 1024
	bufferBytes = 16 << 10
)

// A conn is one connection through the proxy.
type conn struct {
	proxy            *Proxy
	network, address string
	ctx              context.Context
	hangUp           context.CancelFunc

	mu         sync.Mutex
	unanswered map[int32]*Message // by xid
}

// carry connects near to the server at address.
func (p *Proxy) carry(ctx context.Context, near net.Conn, network, address string) error {
	server, err := p.upstream(ctx, network, address)
	if err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.cut || p.closed {
		return errors.Join(ErrCut, server.Close())
	}
	p.counts.Connections++
	c := &conn{proxy: p, network: network, address: address, unanswered: map[int32]*Message{}}
	c.ctx, c.hangUp = context.WithCancel(p.conns)
	requests, replies := make(chan *Message, inFlight), make(chan *Message, inFlight)
	p.goroutines.Go(func() { c.receive(ToServer, near, requests) })
	p.goroutines.Go(func() { c.deliver(ToServer, requests, server) })
	p.goroutines.Go(func() { c.receive(ToClient, server, replies) })
	p.goroutines.Go(func() { c.deliver(ToClient, replies, near) })
	p.goroutines.Go(func() {
		<-c.ctx.Done()
		_, _ = near.Close(), server.Close()
	})
	return nil
}

// receive reads ahead of delivery, as a socket's buffer would, so that a delay blocks no sender.
func (c *conn) receive(d Direction, from io.Reader, queue chan<- *Message) {
	defer close(queue)
	reader := bufio.NewReaderSize(from, bufferBytes)
	start, err := reader.Peek(4)
	opaque := err != nil || binary.BigEndian.Uint32(start) > maxFrameBytes
	for first := true; ; first = false {
		m := &Message{Direction: d, Handshake: first && !opaque, conn: c, opaque: opaque}
		if opaque {
			m.Frame, err = readSome(reader)
		} else {
			m.Frame, err = wire.ReadFrame(reader, maxFrameBytes)
		}
		if err != nil {
			return
		}
		m.decode()
		c.proxy.note(m)
		select {
		case queue <- m:
		case <-c.ctx.Done():
			return
		}
	}
}

func readSome(r *bufio.Reader) ([]byte, error) {
	if _, err := r.Peek(1); err != nil {
		return nil, err
	}
	some := make([]byte, r.Buffered())
	_, err := r.Read(some)
	return some, err
}

// note counts m, and sets the time of its delivery.
func (p *Proxy) note(m *Message) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.latency > 0 {
		m.due = time.Now().Add(p.latency)
	}
	size := len(m.Frame)
	if !m.opaque {
		size += 4
	}
	if m.Direction == ToServer {
		p.counts.BytesToServer += size
	} else {
		p.counts.BytesToClient += size
	}
	switch {
	case m.Handshake && m.Direction == ToClient:
		if w := (&wire.Decoder{Rest: m.Frame}).Welcome(); w.Session != 0 {
			p.sessions[w.Session] = session{m.conn.network, m.conn.address, w.Password}
		}
	case m.Xid == wire.XidEvent:
		p.counts.Notifications++
	case m.IsRequest() && m.Code != wire.OpPing:
		p.counts.Requests++
		if m.Heartbeat() {
			p.counts.Heartbeats++
		}
	}
}

// deliver ignores a failure to write. The other direction then reads the end of the connection, and
// passes it on behind what is still on its way.
func (c *conn) deliver(d Direction, queue <-chan *Message, to io.Writer) {
	defer c.hangUp()
	p := c.proxy
	var out []byte
	flush := func() {
		if len(out) > 0 && p.pass(c.ctx, d) {
			_, _ = to.Write(out)
		}
		out = out[:0]
	}
	for m := range queue {
		var hook func(*Message)
		p.locked(func() { hook = p.hook })
		if wait := time.Until(m.due); wait > 0 {
			flush()
			m.Delay(wait)
		}
		if m.Request != nil && m.Request.refusal.Load() != 0 {
			m.Fail(wire.Status(m.Request.refusal.Load()))
		}
		if hook != nil && !m.opaque {
			if flush(); p.pass(c.ctx, d) {
				hook(m)
			}
		}
		if m.opaque {
			out = append(out, m.Frame...)
		} else {
			out = wire.AppendFrame(out, m.Frame)
		}
		if len(queue) == 0 || len(out) >= bufferBytes {
			flush()
		}
	}
	p.pass(c.ctx, d)
}

// pass waits until d is not stalled, and reports whether the connection still lives.
func (p *Proxy) pass(conn context.Context, d Direction) bool {
	for conn.Err() == nil {
		p.mu.Lock()
		stalled, healed := p.stalled&d != 0, p.healed
		p.mu.Unlock()
		if !stalled {
			return true
		}
		select {
		case <-healed:
		case <-conn.Done():
		}
	}
	return false
}
