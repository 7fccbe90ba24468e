package main

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/zklock/zklock"
)

const (
	// quietWait is how long a wait goes unreported, so that a free lock costs no output and no request.
	quietWait = 200 * time.Millisecond
	// explainTimeout bounds the look at who holds a lock that zklock has given up on.
	explainTimeout = 2 * time.Second
)

// showWait prints who holds path and the place of owner in its line, whenever either changes,
// until stop is called.
func showWait(ctx context.Context, client *zklock.Client, path, owner string) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var showing sync.WaitGroup
	showing.Go(func() {
		if !sleep(ctx, quietWait) {
			return
		}
		self := waiter{owner: owner}
		var shown string
		for contenders, err := range client.Watch(ctx, path) {
			state := self.describe(contenders)
			if err != nil {
				state = oneLine(err)
			}
			if state != "" && state != shown && ctx.Err() == nil {
				remark("waiting for %s: %s", path, state)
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

// describe says who holds the lock and where w stands, or returns "" if w is not waiting.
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
	if place < 0 {
		return ""
	}
	return fmt.Sprintf("%s; number %d in line", describeHolders(holders), place+1)
}

func describeHolders(holders []zklock.Contender) string {
	if len(holders) == 0 {
		return "held by nobody" // a semaphore that is paused
	}
	first := row(holders[0])
	text := fmt.Sprintf("held by %s (%s)", first.ownerText(), first.modeText())
	if len(holders) > 1 {
		text += fmt.Sprintf(" and %d more", len(holders)-1)
	}
	return text
}

// explainBusy returns the error for a lock that zklock has given up on, with its holders if they can be had.
func explainBusy(ctx context.Context, client *zklock.Client, path string) error {
	ctx, cancel := context.WithTimeout(ctx, explainTimeout)
	defer cancel()
	holders, _ := readHolders(ctx, client, path)
	if len(holders) == 0 {
		return fmt.Errorf("%s is locked", path)
	}
	return fmt.Errorf("%s is locked: %s", path, describeHolders(holders))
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
