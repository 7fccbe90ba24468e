package zklocktest

import (
	"context"
	"slices"
	"sync"
)

// An Action is what a [Trap] does to the request that springs it.
type Action uint8

// The actions. After a cut, the link stays cut until [Link.Heal].
const (
	// CutBefore cuts the link, so that the request never reaches the server.
	CutBefore Action = iota
	// CutAfter lets the server handle the request, and cuts the link in place of
	// delivering the reply.
	CutAfter
	// HoldBack keeps the request, and those behind it, until [Trap.Release].
	HoldBack
)

// A Trap is a fault that waits for one request.
type Trap struct {
	link     *Link
	action   Action
	match    func(Request) bool
	sprung   chan struct{}
	released chan struct{}
	release  func()
	cut      func()
}

// Trap applies action to the next request that match approves of. match is
// called for one request at a time, so it may count them; it must not use the link.
func (l *Link) Trap(action Action, match func(Request) bool) *Trap {
	t := &Trap{link: l, action: action, match: match, sprung: make(chan struct{}), released: make(chan struct{})}
	t.release = sync.OnceFunc(func() { close(t.released) })
	t.cut = sync.OnceFunc(func() {
		l.Cut()
		close(t.sprung)
	})
	l.mu.Lock()
	defer l.mu.Unlock()
	l.traps = append(l.traps, t)
	return t
}

// Sprung is closed once the link is cut, or the request is being held.
func (t *Trap) Sprung() <-chan struct{} { return t.sprung }

// Release lets a held request through. It disarms a trap that no request has
// matched yet, and reports whether it was one.
func (t *Trap) Release() (unused bool) {
	t.release()
	t.link.mu.Lock()
	defer t.link.mu.Unlock()
	before := len(t.link.traps)
	t.link.traps = slices.DeleteFunc(t.link.traps, func(armed *Trap) bool { return armed == t })
	return len(t.link.traps) < before
}

func (t *Trap) hold(conn context.Context) {
	close(t.sprung)
	select {
	case <-t.released:
	case <-conn.Done():
	}
}

// inspect returns the trap that request springs, if any. One that was left in the
// buffer of a connection that has ended is not observed, and springs none.
func (l *Link) inspect(conn context.Context, request Request) *Trap {
	l.mu.Lock()
	observe := l.observe
	l.mu.Unlock()
	if observe != nil && conn.Err() == nil {
		observe(request)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for i, t := range l.traps {
		if conn.Err() == nil && t.match(request) {
			l.traps = slices.Delete(l.traps, i, i+1)
			return t
		}
	}
	return nil
}
