// Package shop sells stock without overselling it. It is the part of the stock example to copy:
// a [Buyer] takes the locks, and a [Store] refuses whoever has lost them.
package shop

import (
	"context"
	"errors"
	"time"

	"github.com/zklock/zklock"
)

// A Deducter takes an order out of stock, for the lock holder with the given token. [Store] is one.
type Deducter interface {
	Deduct(ctx context.Context, token int64, order Order) error
}

// A Buyer places orders. It is safe for concurrent use.
type Buyer struct {
	Locks   *zklock.Client
	Store   Deducter
	MaxWait time.Duration // for the locks of one order
}

// Buy takes all of the order's items or none. It returns nil if the order is placed, by this call
// or an earlier one with the same key, so it is safe to repeat after any error.
func (b Buyer) Buy(ctx context.Context, order Order) error {
	if err := order.validate(); err != nil {
		return err
	}
	err := zklock.Do(ctx, b.locker(order), func(ctx context.Context, token int64) error {
		return b.Store.Deduct(ctx, token, order)
	})
	if errors.Is(err, zklock.ErrLostAfter) {
		return nil // The store accepted the token and committed, so the sale stands.
	}
	return err
}

func (b Buyer) locker(order Order) zklock.Locker {
	var paths []string
	for sku := range order.Items {
		paths = append(paths, LockPath(sku))
	}
	if len(paths) == 1 {
		// All would be right too, but a Mutex hands over between goroutines without a round trip.
		return b.Locks.Mutex(paths[0], zklock.WithMaxWait(b.MaxWait))
	}
	return b.Locks.All(paths, zklock.WithMaxWait(b.MaxWait))
}

// LockPath names the lock of a product. Any text is safe as sku.
func LockPath(sku string) string {
	return zklock.Path("/zklock-examples/stock", sku)
}
