package main

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/zklock/zklock"
)

// quietWait is how long a wait goes unreported, so that a free lock costs no output and no request.
const quietWait = 200 * time.Millisecond

// showWait prints who holds path and the place of owner in its line, whenever either changes,
// until stop is called. Nothing is printed after stop returns.
func showWait(ctx context.Context, client *zklock.Client, path, owner string) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var showing sync.WaitGroup
	showing.Go(func() {
		self := waiter{owner: owner}
		var shown string
		for delay := quietWait; sleep(ctx, delay); delay = refreshInterval {
			var state string
			if contenders, err := client.Contenders(ctx, path); err != nil {
				state = oneLine(err)
			} else {
				state = self.describe(contenders)
			}
			if state != "" && state != shown && ctx.Err() == nil {
				warnf("waiting for %s: %s", path, state)
				shown = state
			}
		}
	})
	return func() {
		cancel()
		showing.Wait()
	}
}

// A waiter finds this process among a lock's contenders. Others may have the same owner,
// so it takes the newest such waiter for itself and then follows that node.
type waiter struct{ owner, node string }

// describe says who holds the lock and where w stands, or returns "" if w is not waiting for anyone.
func (w *waiter) describe(contenders []zklock.Contender) string {
	holders, line := splitHolders(contenders)
	place := slices.IndexFunc(line, func(c zklock.Contender) bool { return c.Node == w.node })
	if place < 0 {
		for i, c := range line {
			if c.Owner == w.owner {
				place, w.node = i, c.Node
			}
		}
	}
	if place < 0 || len(holders) == 0 {
		return ""
	}
	others := ""
	if len(holders) > 1 {
		others = fmt.Sprintf(" and %d more", len(holders)-1)
	}
	return fmt.Sprintf("held by %s (%s)%s; number %d in line", ownerText(holders[0]), holders[0].Mode, others, place+1)
}

// sleep waits for d, and reports false if ctx ended first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
