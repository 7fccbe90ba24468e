package zklockfake

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/zklock/zklock"
)

// liveHolds follows the holds of a fake's clients, so that Lose and Crash can wait until they have been told.
type liveHolds struct {
	mu    sync.Mutex
	holds []*liveHold
}

type liveHold struct {
	link  *link // of its client
	paths []string
	ended chan struct{}
}

type liveHoldKey struct{}

func (l *liveHolds) observer(via *link) zklock.Observer {
	return zklock.Observer{
		Granted: func(ctx context.Context, lock zklock.LockInfo, _ time.Duration, _ int64) context.Context {
			hold := &liveHold{link: via, paths: lock.Paths, ended: make(chan struct{})}
			l.mu.Lock()
			defer l.mu.Unlock()
			l.holds = append(l.holds, hold)
			return context.WithValue(ctx, liveHoldKey{}, hold)
		},
		Lost:     func(ctx context.Context, _ zklock.LockInfo, _ error) { l.end(ctx) },
		Released: func(ctx context.Context, _ zklock.LockInfo, _ time.Duration, _ error) { l.end(ctx) },
	}
}

func (l *liveHolds) end(ctx context.Context) {
	hold, _ := ctx.Value(liveHoldKey{}).(*liveHold)
	l.mu.Lock()
	defer l.mu.Unlock()
	if i := slices.Index(l.holds, hold); i >= 0 {
		l.holds = slices.Delete(l.holds, i, i+1)
		close(hold.ended)
	}
}

func (l *liveHolds) where(match func(*liveHold) bool) []*liveHold {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(l.holds), func(h *liveHold) bool { return !match(h) })
}
