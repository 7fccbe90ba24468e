package queue

import (
	"cmp"
	"errors"
	"slices"

	"github.com/zklock/zklock/internal/session"
	"github.com/zklock/zklock/internal/wire"
	"github.com/zklock/zklock/internal/zkconn"
	"github.com/zklock/zklock/internal/znode"
)

// dirMark is the data of the directories that are the sweeper's to remove.
const dirMark = "zklock"

// dirState is what a line knew of its directory a moment ago.
type dirState uint8

const (
	dirUntouched dirState = iota // no write has gone there, so there is nothing to sweep
	dirUnknown
	dirFound
	dirMade // by this line, so it has no data to speak of
)

// findMissingDirs returns the directories that head's nodes lack, outermost first.
// Looking is cheaper than a failed write, which would fail its whole batch. It asks
// after all levels at once, and reads nobody's data.
func (l *line) findMissingDirs(head *ticket) ([]string, error) {
	l.mu.Lock()
	known := l.dirState > dirUnknown
	l.mu.Unlock()
	if known {
		return nil, nil
	}
	q, s := l.queue, head.session
	dirs, looks := []string{l.dir}, []*session.Request{s.List(l.dir, 0)} // unlike a Stat, that can share a message
	q.mu.Lock()
	for dir := znode.Parent(l.dir); !q.knowsParent(dir); dir = znode.Parent(dir) {
		dirs, looks = append(dirs, dir), append(looks, s.Stat(dir))
	}
	q.mu.Unlock()
	for i, err := range session.SettleAll(head.wanted, looks) {
		if err == nil || i > 0 && errors.Is(err, zkconn.ErrDenied) { // only what exists has an ACL
			dirs = dirs[:i]
			break
		}
		if !errors.Is(err, zkconn.ErrNoNode) {
			return nil, err
		}
	}
	slices.Reverse(dirs)
	return dirs, nil
}

// knowsParent needs Queue.mu held.
func (q *Queue) knowsParent(dir string) bool {
	_, known := q.parents[dir]
	return known || dir == ""
}

// withDirsLocked has write queue its request, after the operations that create those of
// missing that no earlier write does.
func (l *line) withDirsLocked(spec *Spec, missing []string, write func([]wire.Op)) {
	if l.dirState > dirUnknown {
		write(nil)
		return
	}
	q := l.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	var ops []wire.Op
	for _, dir := range missing {
		switch {
		case dir != l.dir && q.knowsParent(dir):
		case spec.Kazoo || len(dir) <= len(q.Chroot):
			// A kazoo lock fails for good once its directory has been removed.
			ops = append(ops, session.Create(dir, ""))
		case len(dir) < len(cmp.Or(spec.Root, l.dir)):
			// The server would remove a container whatever a user has stored in it.
			ops = append(ops, session.Create(dir, dirMark))
		default:
			ops = append(ops, session.CreateContainer(dir, dirMark))
		}
	}
	for dir := znode.Parent(l.dir); !q.knowsParent(dir); dir = znode.Parent(dir) {
		q.parents[dir] = struct{}{}
	}
	if l.dirState = dirUnknown; len(missing) > 0 {
		l.dirState = dirMade
	}
	write(ops)
}

// forgetDirsLocked follows a write that has failed.
func (l *line) forgetDirsLocked() {
	l.dirState = dirUnknown
	l.queue.mu.Lock()
	defer l.queue.mu.Unlock()
	for dir := l.dir; dir != ""; dir = znode.Parent(dir) {
		delete(l.queue.parents, dir)
	}
}
