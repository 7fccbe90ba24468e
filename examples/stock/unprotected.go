package main

import (
	"context"
	"time"

	"github.com/zklock/zklock/examples/stock/shop"
)

// defences lists what -no-lock turns off. Dropping only the lock would show nothing:
// the store's transaction and its version check each prevent an oversell too.
const defences = "the lock, the fence, the transaction, the version check and the idempotency key"

// buyUnprotected is the bug that the example guards against. Do not copy it.
func buyUnprotected(ctx context.Context, store shop.Store, order shop.Order) error {
	remaining := map[string]int{}
	for sku, wanted := range order.Items {
		left, err := store.Left(ctx, sku)
		if err != nil {
			return err
		}
		if left < wanted {
			return shop.ErrSoldOut
		}
		remaining[sku] = left - wanted
	}
	time.Sleep(100 * time.Millisecond) // Stands for a call to a payment service, and makes the race easy to hit.
	for sku, quantity := range remaining {
		if _, err := store.DB.ExecContext(ctx, `UPDATE stock SET quantity = ? WHERE sku = ?`, quantity, sku); err != nil {
			return err
		}
	}
	return nil
}
