package workload

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/test/chaos/internal/history"
	"github.com/zklock/zklock/test/chaos/internal/store"
)

// lookEvery is how often a holder looks at its context while it stays.
const lookEvery = 100 * time.Millisecond

// excusedErrors are the ways in which a Lock may fail under faults.
var excusedErrors = []error{context.Canceled, context.DeadlineExceeded, zklock.ErrLocked, zklock.ErrUnavailable, zklock.ErrLost}

// holder is a hold and its record. One goroutine uses it.
type holder struct {
	w      *Worker
	hold   *zklock.Hold
	record history.Hold
}

// acquire returns nil if the call gave up.
func (w *Worker) acquire(ctx context.Context, l lock, parent history.HoldID) *holder {
	called := history.Now()
	hold, err := l.acquire(ctx)
	if err != nil {
		w.reportFailure(l, err)
		return nil
	}
	return w.begin(l, hold, parent, called)
}

func (w *Worker) reportFailure(l lock, err error) {
	if slices.ContainsFunc(excusedErrors, func(excused error) bool { return errors.Is(err, excused) }) {
		w.Report(history.Report{GaveUp: true})
	} else {
		w.complain("%s on %s: %v", l.kind, l.keys, err)
	}
}

// begin records a hold that has just been granted.
func (w *Worker) begin(l lock, hold *zklock.Hold, parent history.HoldID, called history.Instant) *holder {
	granted := history.Now()
	h := &holder{w: w, hold: hold, record: history.Hold{
		ID: w.FirstID + history.HoldID(w.holds.Add(1)), Parent: parent, Client: w.Index,
		Kind: l.kind, Mode: l.mode, Permits: l.permits, Limit: l.limit, Owner: l.owner, Keys: l.keys,
		Token: hold.Token(), Called: called, Granted: granted,
	}}
	h.look()
	h.report()
	return h
}

// use takes a lock, works under it for d and releases it. It reports whether it got the lock.
func (w *Worker) use(ctx context.Context, l lock, d time.Duration) bool {
	h := w.acquire(ctx, l, 0)
	if h != nil {
		h.work(ctx, d)
		h.release()
	}
	return h != nil
}

func (w *Worker) complain(format string, args ...any) {
	w.Report(history.Report{Complaint: fmt.Sprintf(format, args...)})
}

func (h *holder) report() { h.w.Report(history.Report{Hold: &h.record}) }

// look reads the clock and then the context, so that a delay in between can only shorten the recorded life.
// It asks Err only at first and after a gap, such as a pause: Err reads the clocks, and would cover for a late timer.
func (h *holder) look() bool {
	now := history.Now()
	if h.hold.Context().Err() != nil {
		return false
	}
	if now.Sub(h.record.Live) > 10*lookEvery && h.hold.Err() == nil {
		h.record.Held = now
	}
	h.record.Live = now
	return true
}

// stay keeps the hold for d, or until it is lost or ctx ends.
func (h *holder) stay(ctx context.Context, d time.Duration) {
	for end := time.Now().Add(d); time.Now().Before(end) && Sleep(ctx, min(lookEvery, time.Until(end))) && h.look(); {
		h.report()
	}
}

// work reads each key, stays for d, and under an exclusive hold writes each key back plus one.
// It writes even if the lock was lost meanwhile, as a careless program would: the fence must make that harmless.
func (h *holder) work(ctx context.Context, d time.Duration) {
	if h.record.Mode == history.Permit {
		h.stay(ctx, d)
		return
	}
	op, outcome := store.Read, history.Incremented
	if h.record.Mode == history.Shared {
		op, outcome = store.Peek, history.Read
	}
	accesses := make([]history.Access, len(h.record.Keys))
	for i, key := range h.record.Keys {
		accesses[i] = history.Access{Key: key, Outcome: outcome, Called: history.Now()}
		accesses[i].Value = h.apply(op, 0, &accesses[i])
	}
	h.stay(ctx, d)
	for i, access := range accesses {
		if access.Outcome == history.Incremented {
			h.apply(store.Write, access.Value+1, &accesses[i])
		}
	}
	h.record.Accesses = accesses
}

// apply sends one request as part of access, and returns the counter's value.
func (h *holder) apply(op store.Op, value int64, access *history.Access) int64 {
	reply, err := h.w.Store.Apply(access.Key, store.Request{Op: op, Hold: h.record.ID, Token: h.record.Token, Value: value})
	if err != nil {
		panic(err) // A history with gaps must not pass.
	}
	access.Returned = history.Now()
	if reply.Refused {
		access.Outcome = history.Refused
	}
	return reply.Value
}

func (h *holder) release() {
	live := h.look()
	err := h.hold.Unlock()
	h.record.Lost = errors.Is(err, zklock.ErrLost)
	if !h.record.Lost && (err != nil || !live) {
		h.w.complain("hold %d of %s: Unlock returned %v (its context was live: %t)", h.record.ID, h.record.Keys, err, live)
	}
	h.report()
}

// Sleep reports whether d passed before ctx ended.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return ctx.Err() == nil
	}
}
