package session

import (
	"errors"
	"sync"

	"github.com/zklock/zklock/internal/bell"
	"github.com/zklock/zklock/internal/wire"
	"github.com/zklock/zklock/internal/zkconn"
)

// expectedData is a guess at the size of a node that is watched.
const expectedData = 4 << 10

type watchKey struct {
	path     string
	children bool
}

// A watch is one that the server has, and who waits for it to fire.
type watch struct {
	read     []wire.Result // the node, if the request that set the watch has read it
	watchers map[*Watcher]struct{}
}

// A watchTable shares a session's watches. They all count as fired when a link
// breaks, so no change can be missed, and their watchers set them again.
type watchTable struct {
	mu      sync.Mutex // guards the watchers' keys too
	watches map[watchKey]*watch
}

// A Watcher hears of a change to anything that it has read. One goroutine uses it.
type Watcher struct {
	session *Session
	// Changed is signalled after a change, and when a link breaks.
	Changed bell.Bell
	keys    map[watchKey]struct{}
}

// NewWatcher returns a watcher of nothing. It must be Reset or closed after use.
func (s *Session) NewWatcher() *Watcher { return &Watcher{session: s, Changed: bell.New()} }

// Get is Session.Get with a watch. It asks nothing about a node that is already
// watched. A missing node leaves no watch.
func (w *Watcher) Get(path string) *Request {
	r := w.newRead(wire.OpGetData, path, expectedData)
	t := &w.session.watches
	t.mu.Lock()
	if known := t.watches[watchKey{path, false}]; known != nil && known.read != nil {
		t.subscribeLocked(w, watchKey{path, false}, known)
		r.Results, r.done = known.read, make(chan struct{})
		t.mu.Unlock()
		r.finish(nil)
		return r
	}
	t.mu.Unlock()
	return r.submit()
}

// List is Session.List with a watch.
func (w *Watcher) List(dir string, children int) *Request {
	return w.newRead(wire.OpGetChildren, dir, listingBytes(children)).submit()
}

// Stat is Session.Stat with a watch, which a missing node gets too.
func (w *Watcher) Stat(path string) *Request { return w.newRead(wire.OpExists, path, 0).submit() }

func (w *Watcher) newRead(code wire.Opcode, path string, replyBytes int) *Request {
	r := w.session.newRead(wire.Op{Code: code, Path: path, Watch: true}, replyBytes)
	r.watcher = w
	return r
}

// Reset makes w a watcher of nothing. The server keeps its watches until they fire.
func (w *Watcher) Reset() { w.reset(func(watchKey) {}) }

// Close is Reset that also has the server drop the watches that nobody else needs.
func (w *Watcher) Close() {
	var unused []watchKey
	w.reset(func(key watchKey) { unused = append(unused, key) })
	for _, key := range unused {
		op := wire.Op{Code: wire.OpRemoveWatches, Path: key.path, Flags: wire.FlagDataWatch}
		if key.children {
			op.Flags = wire.FlagChildWatch
		}
		w.session.newRead(op, 0).submit()
	}
	w.session.outbox.ready.Ring()
}

func (w *Watcher) reset(unused func(watchKey)) {
	t := &w.session.watches
	t.mu.Lock()
	defer t.mu.Unlock()
	for key := range w.keys {
		known := t.watches[key]
		if delete(known.watchers, w); len(known.watchers) == 0 {
			unused(key)
		}
	}
	clear(w.keys)
	w.Changed.Hush()
}

// note records the watch that a reply shows to be set, or removed.
func (t *watchTable) note(r *Request, err error) {
	op := r.ops[0]
	set := op.Watch && (err == nil || op.Code == wire.OpExists && errors.Is(err, zkconn.ErrNoNode))
	if !set && op.Code != wire.OpRemoveWatches {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if !set {
		t.fireLocked(watchKey{op.Path, op.Flags == wire.FlagChildWatch}) // someone may have just joined it
		return
	}
	key := watchKey{op.Path, op.Code == wire.OpGetChildren}
	if t.watches == nil {
		t.watches = map[watchKey]*watch{}
	}
	if t.watches[key] == nil {
		t.watches[key] = &watch{watchers: map[*Watcher]struct{}{}}
	}
	if op.Code == wire.OpGetData {
		t.watches[key].read = r.Results
	}
	t.subscribeLocked(r.watcher, key, t.watches[key])
}

func (t *watchTable) subscribeLocked(w *Watcher, key watchKey, to *watch) {
	if w.keys == nil {
		w.keys = map[watchKey]struct{}{}
	}
	to.watchers[w], w.keys[key] = struct{}{}, struct{}{}
}

func (t *watchTable) fire(e wire.Event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if e.Kind != wire.ChildrenChanged {
		t.fireLocked(watchKey{e.Path, false})
	}
	if e.Kind == wire.ChildrenChanged || e.Kind == wire.Deleted {
		t.fireLocked(watchKey{e.Path, true})
	}
}

func (t *watchTable) fireAll() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for key := range t.watches {
		t.fireLocked(key)
	}
}

func (t *watchTable) fireLocked(key watchKey) {
	if known := t.watches[key]; known != nil {
		for w := range known.watchers {
			delete(w.keys, key)
			w.Changed.Ring()
		}
		if delete(t.watches, key); len(t.watches) == 0 {
			t.watches = nil // an emptied map would keep its size
		}
	}
}
