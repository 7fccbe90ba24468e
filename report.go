package zklock

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"slices"
	"time"

	"github.com/zklock/zklock/internal/mailbox"
	"github.com/zklock/zklock/internal/session"
)

// flushWait is how long Close waits for a log handler or a hook that is behind.
const flushWait = 100 * time.Millisecond

// A reporter calls users' hooks and log handlers, and shields the client from them.
type reporter struct {
	observers []Observer
	logger    *slog.Logger
	logs      mailbox.Mailbox
	events    mailbox.Mailbox
}

func newReporter(c *config) *reporter {
	r := &reporter{observers: c.observers, logger: c.logger}
	if r.logger != nil {
		r.observers = slices.Insert(r.observers, 0, Observer{Lost: r.logLoss, Revoked: r.logRevocation})
	}
	return r
}

func (r *reporter) flush() {
	ctx, cancel := context.WithTimeout(context.Background(), flushWait)
	defer cancel()
	r.events.Flush(ctx)
	r.logs.Flush(ctx)
}

func (r *reporter) log(ctx context.Context, level slog.Level, message string, args ...any) {
	if r.logger != nil {
		r.logs.Post(func() {
			defer func() { _ = recover() }() // there is nowhere left to report it
			r.logger.Log(ctx, level, "zklock: "+message, args...)
		})
	}
}

func (r *reporter) warn(message, path string, err error) {
	r.log(context.Background(), slog.LevelWarn, message, "path", path, "error", err)
}

func pathsAttr(lock LockInfo) slog.Attr {
	if len(lock.Paths) == 1 {
		return slog.String("path", lock.Paths[0])
	}
	return slog.Any("paths", lock.Paths)
}

func (r *reporter) logLoss(ctx context.Context, lock LockInfo, err error) {
	r.log(ctx, slog.LevelError, "lock lost", pathsAttr(lock), "kind", string(lock.Kind), "error", err)
}

func (r *reporter) logRevocation(ctx context.Context, lock LockInfo) {
	r.log(ctx, slog.LevelWarn, "lock revoked", pathsAttr(lock), "kind", string(lock.Kind))
}

// each calls call for every observer, and survives its panics.
func (r *reporter) each(call func(*Observer)) {
	for i := range r.observers {
		func() {
			defer func() {
				if p := recover(); p != nil {
					r.log(context.Background(), slog.LevelError, "an observer panicked", "panic", p, "stack", string(debug.Stack()))
				}
			}()
			call(&r.observers[i])
		}()
	}
}

func (r *reporter) connectionChanged(e session.Event) {
	if len(r.observers) == 0 {
		return
	}
	ctx, id := context.Background(), fmt.Sprintf("%#x", uint64(e.SessionID))
	switch e.State {
	case session.Disconnected:
		r.log(ctx, slog.LevelWarn, "disconnected", "server", e.Server, "session", id, "error", e.Err)
	case session.Reconnected:
		r.log(ctx, slog.LevelInfo, "reconnected", "server", e.Server, "session", id)
	case session.Expired:
		r.log(ctx, slog.LevelWarn, "session expired", "session", id)
	case session.Connected:
	}
	r.events.Post(func() {
		r.each(func(o *Observer) {
			if o.Connection != nil {
				o.Connection(ConnectionEvent{ConnectionState(e.State), e.Server, e.SessionID, e.Err})
			}
		})
	})
}

// An observation follows one Lock call and its hold. It is nil, and its methods
// do nothing, when nobody observes.
type observation struct {
	reporter       *reporter
	info           LockInfo
	ctx            context.Context
	since          time.Time
	stop           func() bool // takes the reporting of a loss over from the hold's context
	stopRevocation func() bool
	revoked        context.Context
}

func (r *reporter) waiting(ctx context.Context, l *lock, try bool) *observation {
	if len(r.observers) == 0 {
		return nil
	}
	info := LockInfo{Kind: l.kind, Name: l.name, Mode: Mode(l.mode()), Paths: slices.Clone(l.paths), Try: try}
	w := &observation{reporter: r, info: info, ctx: ctx, since: time.Now()}
	r.each(func(o *Observer) {
		if o.Waiting != nil {
			w.adopt(o.Waiting(w.ctx, info))
		}
	})
	return w
}

func (w *observation) adopt(ctx context.Context) {
	if ctx != nil {
		w.ctx = ctx
	}
}

func (w *observation) gaveUp(err error) {
	if w == nil {
		return
	}
	waited := time.Since(w.since)
	w.reporter.each(func(o *Observer) {
		if o.GaveUp != nil {
			o.GaveUp(w.ctx, w.info, waited, err)
		}
	})
}

// granted returns the context whose values the hold takes, in place of ctx.
func (w *observation) granted(ctx context.Context, token int64) context.Context {
	if w == nil {
		return ctx
	}
	now := time.Now()
	w.reporter.each(func(o *Observer) {
		if o.Granted != nil {
			w.adopt(o.Granted(w.ctx, w.info, now.Sub(w.since), token))
		}
	})
	w.ctx, w.since = context.WithoutCancel(w.ctx), now
	return w.ctx
}

func (w *observation) holding(held, revoked context.Context) {
	if w != nil {
		w.revoked, w.stopRevocation = revoked, context.AfterFunc(revoked, w.reportRevocation)
		w.stop = context.AfterFunc(held, func() { w.reportLoss(context.Cause(held)) })
	}
}

func (w *observation) reportLoss(err error) {
	w.reporter.each(func(o *Observer) {
		if o.Lost != nil {
			o.Lost(w.ctx, w.info, err)
		}
	})
}

func (w *observation) reportRevocation() {
	w.reporter.each(func(o *Observer) {
		if o.Revoked != nil {
			o.Revoked(w.ctx, w.info)
		}
	})
}

// unlocking reports whether a loss is still unreported, and now left to released.
func (w *observation) unlocking() bool {
	if w == nil {
		return false
	}
	if w.stopRevocation() && w.revoked.Err() != nil {
		go w.reportRevocation() // the holder was quicker to see it
	}
	return w.stop()
}

func (w *observation) released(err error, unreported bool) {
	if w == nil {
		return
	}
	if unreported && errors.Is(err, ErrLost) {
		go w.reportLoss(err)
	}
	held := time.Since(w.since)
	w.reporter.each(func(o *Observer) {
		if o.Released != nil {
			o.Released(w.ctx, w.info, held, err)
		}
	})
}
