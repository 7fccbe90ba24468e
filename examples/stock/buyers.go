package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/examples/internal/sqlite"
	"github.com/zklock/zklock/examples/stock/shop"
)

type outcome string

const (
	bought  outcome = "bought"
	soldOut outcome = "sold out"
	gaveUp  outcome = "gave up waiting"
	failed  outcome = "failed"
)

// A result is what a buying process tells its parent about one order.
type result struct {
	Order   shop.Order
	Process int
	Outcome outcome
	Error   string // if it failed
}

// runBuyers is one buying process. It writes a newline when it is ready, starts when its input
// is closed, and then writes a result in JSON for each of its buyers.
func (c *config) runBuyers(ctx context.Context) error {
	db, err := sqlite.Open(ctx, c.db, shop.Schema)
	if err != nil {
		return err
	}
	defer db.Close()
	store := shop.Store{DB: db}

	buy := func(ctx context.Context, order shop.Order) error { return buyUnprotected(ctx, store, order) }
	if !c.noLock {
		client, err := zklock.Connect(ctx, c.servers)
		if err != nil {
			return err
		}
		defer client.Close()
		buy = shop.Buyer{Locks: client, Store: store, MaxWait: c.wait}.Buy
	}

	if _, err := os.Stdout.WriteString("\n"); err != nil {
		return err
	}
	if _, err := io.Copy(io.Discard, os.Stdin); err != nil {
		return err
	}

	var buyers errgroup.Group
	var mu sync.Mutex // guards out
	out := json.NewEncoder(os.Stdout)
	for buyer := c.process - 1; buyer < c.buyers; buyer += c.processes {
		order := c.order(buyer)
		buyers.Go(func() error {
			r := newResult(order, buy(ctx, order))
			mu.Lock()
			defer mu.Unlock()
			return out.Encode(r)
		})
	}
	return buyers.Wait()
}

func newResult(order shop.Order, err error) result {
	r := result{Order: order, Process: os.Getpid()}
	switch {
	case err == nil:
		r.Outcome = bought
	case errors.Is(err, shop.ErrSoldOut):
		r.Outcome = soldOut
	case errors.Is(err, zklock.ErrLocked):
		r.Outcome = gaveUp
	default:
		r.Outcome, r.Error = failed, err.Error()
	}
	return r
}
