package shop

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
)

// Add puts a new product on sale. It leaves alone one that is on sale already.
func (s Store) Add(ctx context.Context, sku string, quantity int) error {
	_, err := s.DB.ExecContext(ctx, `INSERT INTO stock (sku, quantity) VALUES (?, ?) ON CONFLICT DO NOTHING`, sku, quantity)
	return err
}

// Left returns how many of a product are in stock. It needs no lock, and may be out of date at once.
func (s Store) Left(ctx context.Context, sku string) (int, error) {
	var quantity int
	err := s.DB.QueryRowContext(ctx, `SELECT quantity FROM stock WHERE sku = ?`, sku).Scan(&quantity)
	if errors.Is(err, sql.ErrNoRows) {
		return 0, fmt.Errorf("%q: %w", sku, ErrUnknownSKU)
	}
	return quantity, err
}
