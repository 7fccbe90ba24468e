package memzk

import (
	"bytes"
	"crypto/rand"
	"time"

	"github.com/zklock/zklock/internal/wire"
)

const passwordBytes = 16

type session struct {
	id       int64
	password []byte
	timeout  time.Duration
	expiry   *time.Timer // reset by every request
	conn     *conn       // the latest connection, which may have ended
}

// handshake opens a session or resumes one, and grants the timeout that the client asks for.
func (s *Server) handshake(c *conn, d *wire.Decoder) {
	hello := d.Hello()
	millis, id, password := hello.TimeoutMillis, hello.Session, hello.Password
	timeout := time.Duration(millis) * time.Millisecond
	owner := s.sessions[id]
	switch {
	case d.Truncated:
		s.hangUp(c)
		return
	case id == 0:
		owner = s.openSession(timeout)
	case owner == nil || !bytes.Equal(password, owner.password):
		// A session id and a timeout of zero are how a server says "expired".
		c.send(wire.Record{}.Welcome(wire.Welcome{Password: make([]byte, passwordBytes)}))
		s.hangUp(c)
		return
	default:
		s.hangUp(owner.conn)
	}
	owner.conn, owner.timeout, c.session = c, timeout, owner
	owner.expiry.Reset(timeout)
	c.send(wire.Record{}.Welcome(wire.Welcome{TimeoutMillis: millis, Session: owner.id, Password: owner.password}))
}

func (s *Server) openSession(timeout time.Duration) *session {
	s.zxid++
	id := s.zxid
	opened := &session{id: id, password: []byte(rand.Text()[:passwordBytes])}
	opened.expiry = time.AfterFunc(timeout, func() { s.Expire(id) })
	s.sessions[id] = opened
	return opened
}

// endSession forgets a session and removes its ephemeral nodes in one transaction.
func (s *Server) endSession(ended *session) {
	ended.expiry.Stop()
	delete(s.sessions, ended.id)
	s.deleteWhere(func(n *node) bool { return n.owner == ended.id })
}

// Expire ends a session as its timeout would. It does nothing if there is no such session.
func (s *Server) Expire(sessionID int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if expired := s.sessions[sessionID]; expired != nil {
		s.endSession(expired)
		s.hangUp(expired.conn)
	}
}
