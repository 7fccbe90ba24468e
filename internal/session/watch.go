package session

import (
	"context"
	"sync"

	"github.com/go-zookeeper/zk"
)

// A Watch is a node as it was read, and the news that it may have changed.
// Changed also closes after a reconnect, but not when the session ends.
type Watch struct {
	Data    []byte
	Version int32
	Changed chan struct{}

	read chan struct{} // closed when the fields are final
	err  error
}

type watchKey struct {
	path     string
	children bool
}

// A watchTable shares one watch per node. A watch cannot be removed, and the
// client keeps a channel for each request until it fires, so callers that gave
// up one after another behind a long hold would otherwise pile up.
type watchTable struct {
	mu      sync.Mutex
	watches map[watchKey]*Watch
}

func (t *watchTable) join(key watchKey) (w *Watch, first bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if w = t.watches[key]; w != nil {
		return w, false
	}
	if t.watches == nil {
		t.watches = map[watchKey]*Watch{}
	}
	w = &Watch{Changed: make(chan struct{}), read: make(chan struct{})}
	t.watches[key] = w
	return w, true
}

func (t *watchTable) drop(key watchKey) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if w := t.watches[key]; w != nil {
		close(w.Changed)
		delete(t.watches, key)
	}
}

func (t *watchTable) fire(event zk.Event) {
	if event.Type != zk.EventNodeChildrenChanged {
		t.drop(watchKey{event.Path, false})
	}
	if event.Type != zk.EventNodeDataChanged {
		t.drop(watchKey{event.Path, true})
	}
}

// Watch reads a node and watches it. A missing node is ErrNoNode and leaves no watch.
func (s *Session) Watch(ctx context.Context, path string) (*Watch, error) {
	key := watchKey{path, false}
	w, first := s.watches.join(key)
	for ; !first; w, first = s.watches.join(key) {
		select {
		case <-w.read:
			if w.err == nil {
				return w, nil
			}
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	defer close(w.read)
	w.err = s.read(ctx, func() error {
		data, stat, _, err := s.conn.GetW(path)
		if err == nil {
			w.Data, w.Version = data, stat.Version
		}
		return err
	})
	if w.err != nil {
		s.watches.drop(key)
		return nil, w.err
	}
	return w, nil
}

// WatchChildren lists a directory afresh and watches for a change to the list.
func (s *Session) WatchChildren(ctx context.Context, dir string) (names []string, stat *Stat, changed <-chan struct{}, err error) {
	key := watchKey{dir, true}
	w, _ := s.watches.join(key)
	err = s.read(ctx, func() (err error) {
		names, stat, _, err = s.conn.ChildrenW(dir)
		return err
	})
	if err != nil {
		s.watches.drop(key)
	}
	return names, stat, w.Changed, err
}
