package session

import (
	"context"
	"errors"
	"time"

	"github.com/go-zookeeper/zk"
)

// call makes one request, and returns a time no later than its sending. If l
// breaks first the request may go out on a later link, whose handshake proves
// at least as much as l could.
func (s *Session) call(l *link, request func() error) (time.Time, error) {
	sent := time.Now()
	raw := request()
	err := translate(raw)
	if err == nil || errors.Is(err, ErrNoNode) || errors.Is(raw, zk.ErrNoAuth) {
		l.noteAnswer(sent)
	}
	if errors.Is(raw, zk.ErrSessionMoved) {
		l.fail(raw)
	}
	if errors.Is(err, errExpired) {
		s.end(err)
	}
	return sent, err
}

// retry repeats attempt, which must be safe to repeat, until it has a reply.
// ctx ends only the wait for a connection: a request in flight is over within
// an eighth of the session timeout unless it straddles an outage.
func (s *Session) retry(ctx context.Context, attempt func(*link) error) error {
	for {
		l, err := s.awaitLink(ctx)
		if err != nil {
			return err
		}
		if err := attempt(l); !errors.Is(err, ErrNoReply) {
			return err
		}
	}
}

func (s *Session) read(ctx context.Context, request func() error) error {
	return s.retry(ctx, func(l *link) error {
		_, err := s.call(l, request)
		return err
	})
}

// Children lists a directory.
func (s *Session) Children(ctx context.Context, dir string) (names []string, stat *Stat, err error) {
	err = s.read(ctx, func() (err error) {
		names, stat, err = s.conn.Children(dir)
		return err
	})
	return names, stat, err
}

// Get reads a node.
func (s *Session) Get(ctx context.Context, path string) (data []byte, stat *Stat, err error) {
	err = s.read(ctx, func() (err error) {
		data, stat, err = s.conn.Get(path)
		return err
	})
	return data, stat, err
}

// Stat reads a node's metadata, or returns ErrNoNode.
func (s *Session) Stat(ctx context.Context, path string) (stat *Stat, err error) {
	err = s.read(ctx, func() (err error) {
		var exists bool
		if exists, stat, err = s.conn.Exists(path); err == nil && !exists {
			return ErrNoNode
		}
		return err
	})
	return stat, err
}

// Sync lets the server catch up with its leader.
func (s *Session) Sync(ctx context.Context) error {
	return s.read(ctx, func() error {
		_, err := s.conn.Sync("/")
		return err
	})
}
