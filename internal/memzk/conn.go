package memzk

import (
	"bufio"
	"context"
	"net"

	"github.com/zklock/zklock/internal/bell"
	"github.com/zklock/zklock/internal/wire"
)

// A conn is the server's end of a connection. Server.mu guards session, watches and unsent.
type conn struct {
	pipe    net.Conn
	session *session // nil before the handshake
	watches map[watch]struct{}
	unsent  []byte
	wake    bell.Bell // signals that unsent has grown; closed on hanging up
}

// Dial returns a connection to the server that is cut when lifetime ends.
func (s *Server) Dial(lifetime context.Context) (net.Conn, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running.Err() != nil {
		return nil, net.ErrClosed
	}
	client, pipe := net.Pipe()
	c := &conn{pipe: pipe, watches: map[watch]struct{}{}, wake: bell.New()}
	s.conns[c] = struct{}{}
	s.goroutines.Go(func() { s.receive(lifetime, c) })
	s.goroutines.Go(func() { s.transmit(lifetime, c) })
	return client, nil
}

func (s *Server) receive(lifetime context.Context, c *conn) {
	requests := bufio.NewReader(c.pipe)
	if start, _ := requests.Peek(4); string(start) == "ruok" { // the command by which clients time a server
		s.mu.Lock()
		defer s.mu.Unlock()
		c.unsent = []byte("imok")
		if s.connected(c) {
			c.wake <- struct{}{}
		}
		s.hangUp(c)
		return
	}
	for open := true; open; {
		frame, err := wire.ReadFrame(requests, wire.MaxRequestBytes)
		s.mu.Lock()
		switch {
		case err != nil || lifetime.Err() != nil || !s.connected(c):
			s.hangUp(c)
			open = false
		case c.session == nil:
			s.handshake(c, &wire.Decoder{Rest: frame})
		default:
			s.answer(c, &wire.Decoder{Rest: frame})
		}
		s.mu.Unlock()
	}
}

// transmit stands in for a socket's buffer: a write to a pipe blocks until the client reads it,
// which must not happen with Server.mu held.
func (s *Server) transmit(lifetime context.Context, c *conn) {
	cut := func() { _ = c.pipe.Close() }
	defer cut()
	defer context.AfterFunc(lifetime, cut)()
	defer context.AfterFunc(s.running, cut)()
	for range c.wake {
		s.mu.Lock()
		unsent := c.unsent
		c.unsent = nil
		s.mu.Unlock()
		if len(unsent) == 0 {
			continue
		}
		if _, err := c.pipe.Write(unsent); err != nil {
			return
		}
	}
}

func (c *conn) send(frame wire.Record) {
	c.unsent = wire.AppendFrame(c.unsent, frame)
	c.wake.Ring()
}

func (s *Server) connected(c *conn) bool {
	_, ok := s.conns[c]
	return ok
}

// hangUp serves c no further, and closes it once the client has read what was sent.
func (s *Server) hangUp(c *conn) {
	if s.connected(c) {
		delete(s.conns, c)
		close(c.wake)
	}
}
