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

// look is read for a query, which may travel with others instead of alone.
func (s *Session) look(ctx context.Context, q *query, alone func() error) error {
	return s.retry(ctx, func(l *link) error {
		if l.reads.share(l, q, &s.pool.noMultiRead) {
			return q.err
		}
		if l.ctx.Err() != nil {
			return ErrNoReply // the client would keep the request for as long as the outage lasts
		}
		_, err := s.call(l, alone)
		return err
	})
}

// Children lists a directory. The stat is no older than the names.
func (s *Session) Children(ctx context.Context, dir string) ([]string, *Stat, error) {
	return s.list(ctx, &query{path: dir, wantNames: true, wantNode: true})
}

// Names is Children without the stat.
func (s *Session) Names(ctx context.Context, dir string) ([]string, error) {
	names, _, err := s.list(ctx, &query{path: dir, wantNames: true})
	return names, err
}

func (s *Session) list(ctx context.Context, q *query) ([]string, *Stat, error) {
	err := s.look(ctx, q, func() (err error) {
		q.names, q.stat, err = s.conn.Children(q.path)
		return err
	})
	return q.names, q.stat, err
}

// Get reads a node.
func (s *Session) Get(ctx context.Context, path string) ([]byte, *Stat, error) {
	q := &query{path: path, wantNode: true}
	err := s.look(ctx, q, func() (err error) {
		q.data, q.stat, err = s.conn.Get(path)
		return err
	})
	return q.data, q.stat, err
}

// Stat reads a node's metadata, or returns ErrNoNode.
func (s *Session) Stat(ctx context.Context, path string) (*Stat, error) {
	q := &query{path: path, wantNode: true}
	err := s.look(ctx, q, func() (err error) {
		var exists bool
		if exists, q.stat, err = s.conn.Exists(path); err == nil && !exists {
			return ErrNoNode
		}
		return err
	})
	return q.stat, err
}

// Sync lets the server catch up with its leader.
func (s *Session) Sync(ctx context.Context) error {
	return s.read(ctx, func() error {
		_, err := s.conn.Sync("/")
		return err
	})
}
