package session

import (
	"context"
	"errors"
	"time"

	"github.com/go-zookeeper/zk"
)

// keepAlive sends the credentials, then beats eight times a session timeout and
// straight after each reconnect.
func (s *Session) keepAlive() {
	if err := s.authorize(); err != nil {
		s.end(err)
		return
	}
	if s.AwaitConnection(s.ctx) != nil {
		return
	}
	timer := time.NewTimer(s.Timeout() / 8)
	defer timer.Stop()
	for {
		select {
		case <-timer.C:
		case <-s.beatNow:
		case <-s.ctx.Done():
			return
		}
		timer.Reset(s.Timeout() / 8)
		// A beat that fails is no event: the lease runs out unless one succeeds.
		if s.pool.inUse(s) {
			_ = s.Barrier(s.ctx)
		} else {
			_, _ = s.Stat(s.ctx, "/")
		}
	}
}

// authorize sends the credentials once. From then on the client sends them
// itself, before anything else on each connection.
func (s *Session) authorize() error {
	for s.config.Digest != nil {
		var l *link
		if err := s.await(context.Background(), func() bool { l = s.link; return l != nil && l.ctx.Err() == nil }); err != nil {
			return err
		}
		_, err := s.call(l, func() error { return s.conn.AddAuth("digest", s.config.Digest) })
		if err == nil {
			s.mu.Lock()
			s.authorized = true
			s.broadcast()
			s.mu.Unlock()
		}
		if !errors.Is(err, ErrNoReply) {
			return err
		}
	}
	return nil
}

// Barrier completes one write that changes nothing. It proves that the session
// is alive, which no read does, and that every earlier write has either
// happened or never will.
func (s *Session) Barrier(ctx context.Context) error {
	return s.retry(ctx, func(l *link) error {
		sent, err := s.call(l, func() error {
			_, err := s.conn.Multi(&zk.CheckVersionRequest{Path: "/", Version: anyVersion})
			if errors.Is(err, zk.ErrNoAuth) {
				return nil // the leader checks the session first, and commits the refusal
			}
			return err
		})
		if err == nil {
			s.renew(l, sent)
		}
		return err
	})
}
