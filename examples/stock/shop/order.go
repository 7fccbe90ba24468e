package shop

import (
	"errors"
	"fmt"
)

// ErrInvalidOrder means that an order lacks a key or items, or has a quantity below 1.
var ErrInvalidOrder = errors.New("invalid order")

// An Order asks for one or more products.
type Order struct {
	Key   string         // idempotency key: chosen by the customer, and the same on every retry
	Items map[string]int // quantity by SKU
}

func (o Order) validate() error {
	if o.Key == "" {
		return fmt.Errorf("%w: no idempotency key", ErrInvalidOrder)
	}
	if len(o.Items) == 0 {
		return fmt.Errorf("%w: no items", ErrInvalidOrder)
	}
	for sku, quantity := range o.Items {
		if quantity < 1 {
			return fmt.Errorf("%w: quantity of %q is %d, below 1", ErrInvalidOrder, sku, quantity)
		}
	}
	return nil
}
