package shop

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// Schema creates the tables of a Store.
const Schema = `
CREATE TABLE IF NOT EXISTS stock (
	sku      TEXT PRIMARY KEY,
	quantity BIGINT NOT NULL CHECK (quantity >= 0),
	version  BIGINT NOT NULL DEFAULT 0, -- raised by every change of quantity
	fence    BIGINT NOT NULL DEFAULT 0  -- the greatest token that has written to the row
);
CREATE TABLE IF NOT EXISTS orders (
	idempotency_key TEXT PRIMARY KEY,
	items           TEXT NOT NULL
);`

// Reasons why Deduct changed nothing.
var (
	ErrSoldOut    = errors.New("sold out")
	ErrUnknownSKU = errors.New("unknown product")
	ErrKeyReused  = errors.New("idempotency key belongs to an order with other items")
	ErrStale      = errors.New("stale token: a later lock holder has written")
	ErrConflict   = errors.New("stock changed between read and write")
)

// A Store keeps stock and orders in a database that has the tables of [Schema].
type Store struct{ DB *sql.DB }

// Deduct records a valid order and takes its items out of stock, in one transaction.
// Repeating an order that is already recorded does nothing and returns nil.
func (s Store) Deduct(ctx context.Context, token int64, order Order) error {
	tx, err := s.DB.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // Does nothing after Commit.

	if isNew, err := record(ctx, tx, order); err != nil || !isNew {
		return err
	}
	for _, sku := range slices.Sorted(maps.Keys(order.Items)) {
		if err := take(ctx, tx, token, sku, order.Items[sku]); err != nil {
			return fmt.Errorf("%q: %w", sku, err)
		}
	}
	return tx.Commit()
}

// record claims the order's idempotency key, and reports whether it is new.
func record(ctx context.Context, tx *sql.Tx, order Order) (bool, error) {
	items, err := json.Marshal(order.Items) // Sorts the keys, so equal orders give equal text.
	if err != nil {
		return false, err
	}
	isNew, err := changed(tx.ExecContext(ctx,
		`INSERT INTO orders (idempotency_key, items) VALUES (?, ?) ON CONFLICT DO NOTHING`, order.Key, string(items)))
	if err != nil || isNew {
		return isNew, err
	}
	var earlier string
	err = tx.QueryRowContext(ctx, `SELECT items FROM orders WHERE idempotency_key = ?`, order.Key).Scan(&earlier)
	if err == nil && earlier != string(items) {
		err = ErrKeyReused
	}
	return false, err
}

func take(ctx context.Context, tx *sql.Tx, token int64, sku string, wanted int) error {
	// Stamp before reading: from here on, no earlier holder can change what is read.
	// It is <= and not <, because one hold may write several times.
	_, err := tx.ExecContext(ctx, `UPDATE stock SET fence = ? WHERE sku = ? AND fence <= ?`, token, sku, token)
	if err != nil {
		return err
	}
	var quantity int
	var version, fence int64
	err = tx.QueryRowContext(ctx, `SELECT quantity, version, fence FROM stock WHERE sku = ?`, sku).
		Scan(&quantity, &version, &fence)
	switch {
	case errors.Is(err, sql.ErrNoRows):
		return ErrUnknownSKU
	case err != nil:
		return err
	case fence != token:
		return ErrStale
	case quantity < wanted:
		return ErrSoldOut
	}
	return write(ctx, tx, sku, quantity-wanted, version)
}

// write is the last line of defence: it refuses to overwrite a row that has changed since it was read.
func write(ctx context.Context, tx *sql.Tx, sku string, quantity int, version int64) error {
	written, err := changed(tx.ExecContext(ctx,
		`UPDATE stock SET quantity = ?, version = version + 1 WHERE sku = ? AND version = ?`, quantity, sku, version))
	if err == nil && !written {
		return ErrConflict
	}
	return err
}

func changed(result sql.Result, err error) (bool, error) {
	if err != nil {
		return false, err
	}
	rows, err := result.RowsAffected()
	return rows > 0, err
}
