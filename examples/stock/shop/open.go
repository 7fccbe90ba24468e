package shop

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"

	_ "modernc.org/sqlite" // Pure Go, so the examples need no C compiler.
)

// Open returns a store in the SQLite file at path, creating it if need be. Several processes may open
// the same file. The caller closes the store's DB.
func Open(ctx context.Context, path string) (Store, error) {
	db, err := sql.Open("sqlite", "file:"+url.PathEscape(path)+"?_txlock=immediate&_pragma=busy_timeout(30000)&_pragma=journal_mode(wal)")
	if err != nil {
		return Store{}, err
	}
	// SQLite has one writer at a time and makes the others poll. Goroutines queue better in the pool.
	db.SetMaxOpenConns(1)
	if _, err := db.ExecContext(ctx, Schema); err != nil {
		return Store{}, errors.Join(fmt.Errorf("open database %q: %w", path, err), db.Close())
	}
	return Store{DB: db}, nil
}
