package zklock

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/zklock/zklock/internal/session"
	"github.com/zklock/zklock/internal/zkconn"
	"github.com/zklock/zklock/internal/znode"
)

// limitBytes is the size of a stored limit: an int32, most significant byte first.
const limitBytes = 4

func encodeLimit(limit int) string { return string(binary.BigEndian.AppendUint32(nil, uint32(limit))) }

func decodeLimit(data string) (int, error) {
	// Someone who types 1000 at the node does not mean 825,241,648.
	typed := !strings.ContainsFunc(data, func(r rune) bool { return r > '~' || r < ' ' && !strings.ContainsRune("\t\r\n", r) })
	if len(data) != limitBytes || typed || data[0] >= 0x80 {
		return 0, fmt.Errorf("%w: the data %.40q is not a limit as SetLimit and Curator's SharedCount store it", ErrInvalidLimit, data)
	}
	return int(binary.BigEndian.Uint32([]byte(data))), nil
}

func checkLimit(limit int) error {
	if limit < 0 || limit > math.MaxInt32 {
		return fmt.Errorf("%w: %d is not between 0 and %d", ErrInvalidLimit, limit, math.MaxInt32)
	}
	if _, err := decodeLimit(encodeLimit(limit)); err != nil {
		return fmt.Errorf("%w: %d would be stored as bytes that pass for text; choose one below 150,000,000", ErrInvalidLimit, limit)
	}
	return nil
}

// SetLimit stores the limit of the [Client.SharedSemaphore]s that name limitPath. A raise
// lets waiters in at once, a cut takes no permit away, and 0 lets nobody further in.
// It overwrites no data other than a limit, and returns [ErrInvalidLimit] instead.
func (c *Client) SetLimit(ctx context.Context, limitPath string, limit int) error {
	_, err := c.askAbout(ctx, "set the limit at", limitPath, func(ctx context.Context, s *session.Session, path string) (none struct{}, err error) {
		if err := checkLimit(limit); err != nil {
			return none, err
		}
		for {
			data, err := readData(ctx, s, path)
			if errors.Is(err, ErrNotFound) {
				err = createWithParents(ctx, s, path, encodeLimit(limit))
			} else if err == nil {
				if _, err = decodeLimit(data); err == nil || data == "" {
					err = s.Write(session.SetData(path, encodeLimit(limit))).Settle(ctx)
				}
			}
			if !errors.Is(err, zkconn.ErrNodeExists) && !errors.Is(err, zkconn.ErrNoNode) {
				return none, err
			}
		}
	})
	return err
}

// Limit returns the limit that is stored at limitPath, or [ErrNotFound].
func (c *Client) Limit(ctx context.Context, limitPath string) (int, error) {
	return c.askAbout(ctx, "read the limit at", limitPath, func(ctx context.Context, s *session.Session, path string) (int, error) {
		data, err := readData(ctx, s, path)
		if err != nil {
			return 0, err
		}
		return decodeLimit(data)
	})
}

func readData(ctx context.Context, s *session.Session, path string) (string, error) {
	if err := s.Sync(ctx); err != nil {
		return "", err
	}
	read := s.Get(path, limitBytes)
	if err := read.Settle(ctx); errors.Is(err, zkconn.ErrNoNode) {
		return "", ErrNotFound
	} else if err != nil {
		return "", err
	}
	return read.Result().Text, nil
}

// createWithParents creates nodes that stay.
func createWithParents(ctx context.Context, s *session.Session, path, data string) error {
	for {
		err := s.Write(session.Create(path, data)).Settle(ctx)
		if !errors.Is(err, zkconn.ErrNoNode) {
			return err
		}
		if err := createWithParents(ctx, s, znode.Parent(path), ""); err != nil && !errors.Is(err, zkconn.ErrNodeExists) {
			return err
		}
	}
}

// A sharedLimit is the queue.RuleSource of a SharedSemaphore.
type sharedLimit struct {
	path          string
	initial, want int
}

func (l sharedLimit) Read(ctx context.Context, s *session.Session, w *session.Watcher) (znode.Rule, error) {
	for {
		read := w.Get(l.path)
		err := read.Settle(ctx)
		if errors.Is(err, zkconn.ErrNoNode) {
			if err = createWithParents(ctx, s, l.path, encodeLimit(l.initial)); err == nil || errors.Is(err, zkconn.ErrNodeExists) {
				continue
			}
		}
		limit := 0
		if err == nil {
			limit, err = decodeLimit(read.Result().Text)
		}
		if err != nil || limit < l.want {
			return nil, about("read the limit at", l.path, err)
		}
		return znode.Permits{Limit: limit, Want: l.want}, nil
	}
}
