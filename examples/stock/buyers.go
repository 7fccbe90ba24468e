package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/zklock/zklock"
	"github.com/zklock/zklock/examples/stock/shop"
)

type outcome string

const (
	bought  outcome = "bought"
	soldOut outcome = "sold out"
	gaveUp  outcome = "gave up waiting"
	failed  outcome = "failed"
)

// A job is what a buying process is given to do.
type job struct {
	Servers  string // empty to buy without any defence
	Database string
	MaxWait  time.Duration
	Visits   []visit
}

// A visit is an order, and how long after the start of the sale it is placed.
type visit struct {
	After time.Duration
	Order shop.Order
}

// A result is what a buying process tells its parent about one order.
type result struct {
	Order   shop.Order
	Process int
	Took    time.Duration
	Outcome outcome
	Error   string // if it failed
}

// runBuyers is one buying process. It reads a job in JSON, writes a newline when it is ready, starts when its
// input is closed, and then writes a result in JSON for each of its buyers.
func runBuyers(ctx context.Context) error {
	var j job
	if err := json.NewDecoder(os.Stdin).Decode(&j); err != nil {
		return fmt.Errorf("-child is for the demo itself, which sends it a job: %w", err)
	}
	store, err := shop.Open(ctx, j.Database)
	if err != nil {
		return err
	}
	defer store.DB.Close()

	buy := func(ctx context.Context, order shop.Order) error { return buyUnprotected(ctx, store, order) }
	if j.Servers != "" {
		client, err := zklock.Connect(ctx, j.Servers)
		if err != nil {
			return err
		}
		defer client.Close()
		buy = shop.Buyer{Locks: client, Store: store, MaxWait: j.MaxWait}.Buy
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
	for _, v := range j.Visits {
		buyers.Go(func() error {
			select {
			case <-time.After(v.After):
			case <-ctx.Done():
				return context.Cause(ctx)
			}
			start := time.Now()
			r := newResult(v.Order, buy(ctx, v.Order))
			r.Took = time.Since(start)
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
