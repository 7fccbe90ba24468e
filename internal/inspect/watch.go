package inspect

import (
	"context"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/zklock/zklock/internal/bell"
	"github.com/zklock/zklock/internal/session"
)

// While a line keeps changing, the pause between readings doubles, so that watchers
// cost a busy lock little. The first change after a quiet time is read at once.
const (
	firstPause = 10 * time.Millisecond
	maxPause   = 500 * time.Millisecond
)

// A Hub lets all of a client's watchers of a path share one feed.
type Hub struct {
	Pool *session.Pool

	mu    sync.Mutex // guards the feeds too
	feeds map[string]*feed
}

// A feed follows one path, on a goroutine of its own.
type feed struct {
	stop     context.CancelFunc
	refresh  bell.Bell // a watcher has joined, and wants a new reading
	watchers int
	begun    int // readings
	latest   *reading
}

// A reading is what a feed has found. next is closed when there is a newer one.
type reading struct {
	number  int
	changes int // how often the line has differed from the one before
	line    []Contender
	err     error
	next    chan struct{}
}

// Watch yields the contenders at path at once and after each change. It ends with an
// error, or when its loop does. The slices are shared, and must not be changed.
func (h *Hub) Watch(ctx context.Context, path string) iter.Seq2[[]Contender, error] {
	return func(yield func([]Contender, error) bool) {
		f, stale := h.join(path)
		defer h.leave(path, f)
		for changes := -1; ctx.Err() == nil; {
			h.mu.Lock()
			r := f.latest
			h.mu.Unlock()
			if r.err != nil {
				yield(nil, r.err)
				return
			}
			if r.number > stale && r.changes != changes {
				if changes = r.changes; !yield(r.line, nil) {
					return
				}
			}
			select {
			case <-r.next:
			case <-ctx.Done():
			}
		}
		yield(nil, session.ContextError(ctx, nil))
	}
}

// join also returns the number of the last reading that began too early for the newcomer.
func (h *Hub) join(path string) (f *feed, stale int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if f = h.feeds[path]; f == nil || f.latest.err != nil {
		ctx, stop := context.WithCancel(context.Background())
		f = &feed{stop: stop, refresh: bell.New(), latest: &reading{next: make(chan struct{})}}
		if h.feeds == nil {
			h.feeds = map[string]*feed{}
		}
		h.feeds[path] = f
		go func() {
			_, err := h.Pool.Ask(ctx, func(ctx context.Context, s *session.Session) (struct{}, error) {
				return struct{}{}, h.follow(ctx, s, path, f)
			})
			h.publish(f, 0, nil, err)
		}()
	}
	f.watchers++
	f.refresh.Ring()
	return f, f.begun
}

func (h *Hub) leave(path string, f *feed) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if f.watchers--; f.watchers == 0 {
		if f.stop(); h.feeds[path] == f {
			delete(h.feeds, path)
		}
	}
}

// follow reads until ctx or the session ends. The session's watches keep each node's
// data until that changes.
func (h *Hub) follow(ctx context.Context, s *session.Session, path string, f *feed) error {
	r := reader{s, s.NewWatcher()}
	defer r.watcher.Close()
	for pause, joined := firstPause, true; ; r.watcher.Reset() {
		h.mu.Lock()
		f.begun++
		number := f.begun
		select {
		case <-f.refresh:
			joined = true
		default:
		}
		h.mu.Unlock()
		if joined {
			if err := s.Sync(ctx); err != nil {
				return err
			}
		}
		line, err := r.read(ctx, path)
		if err != nil {
			return err
		}
		h.publish(f, number, line, nil)

		rested := time.Now().Add(pause)
		joined, err = f.await(ctx, s, r.watcher.Changed)
		if time.Until(rested) <= 0 {
			pause = firstPause
		} else if err == nil && !joined {
			pause = min(2*pause, maxPause)
			joined, err = f.await(ctx, s, time.After(time.Until(rested)))
		}
		if err != nil {
			return err
		}
	}
}

// await waits for news, or reports that a watcher has joined.
func (f *feed) await[T any](ctx context.Context, s *session.Session, news <-chan T) (joined bool, err error) {
	select {
	case <-news:
		return false, nil
	case <-f.refresh:
		return true, nil
	case <-ctx.Done():
		return false, ctx.Err()
	case <-s.Done():
		return false, s.Err()
	}
}

func (h *Hub) publish(f *feed, number int, line []Contender, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	last := f.latest
	for i, c := range line {
		if !c.erased {
			continue
		}
		if at := slices.IndexFunc(last.line, func(before Contender) bool { return before.Nodes[0] == c.Nodes[0] }); at >= 0 {
			line[i].Owner = last.line[at].Owner
		}
	}
	f.latest = &reading{number, last.changes, line, err, make(chan struct{})}
	if !slices.EqualFunc(line, last.line, Contender.looksLike) {
		f.latest.changes++
	}
	close(last.next)
}

func (c Contender) looksLike(other Contender) bool {
	return slices.Equal(c.Nodes, other.Nodes) && c.Owner == other.Owner && c.Holding == other.Holding && c.Revoked == other.Revoked
}
