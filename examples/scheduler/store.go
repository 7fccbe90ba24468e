package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"

	_ "modernc.org/sqlite" // Pure Go, so the example needs no C compiler.
)

const schema = `
CREATE TABLE IF NOT EXISTS tasks (id INTEGER PRIMARY KEY, worker TEXT, done BOOLEAN NOT NULL DEFAULT FALSE);
CREATE TABLE IF NOT EXISTS fences (path TEXT PRIMARY KEY, token BIGINT NOT NULL);
CREATE TABLE IF NOT EXISTS idempotency_keys (task INTEGER PRIMARY KEY);
-- A task's effect. It has no unique key, so that a repeat would show.
CREATE TABLE IF NOT EXISTS payments (task INTEGER NOT NULL, worker TEXT NOT NULL);`

var errStale = errors.New("stale token: a later lock holder has written")

type store struct{ db *sql.DB }

// openStore opens the database at path, and creates what is missing of it and of the tasks 1 to count.
func openStore(ctx context.Context, path string, count int) (store, error) {
	db, err := sql.Open("sqlite", "file:"+url.PathEscape(path)+"?_txlock=immediate&_pragma=busy_timeout(30000)")
	if err != nil {
		return store{}, err
	}
	// SQLite has one writer at a time and makes the others poll. Goroutines queue better in the pool.
	db.SetMaxOpenConns(1)
	if _, err = db.ExecContext(ctx, schema); err == nil {
		_, err = db.ExecContext(ctx, `
			WITH RECURSIVE ids (id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM ids WHERE id < ?)
			INSERT OR IGNORE INTO tasks (id) SELECT id FROM ids`, count)
	}
	if err != nil {
		return store{}, errors.Join(fmt.Errorf("open database %q: %w", path, err), db.Close())
	}
	return store{db}, nil
}

// fenced runs fn in a transaction, unless a later holder of the lock at path has been here.
func (s store) fenced(ctx context.Context, path string, token int64, fn func(*sql.Tx) error) error {
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // Does nothing after Commit.

	var fence int64
	err = tx.QueryRowContext(ctx, `
		INSERT INTO fences (path, token) VALUES (?, ?)
		ON CONFLICT (path) DO UPDATE SET token = max(token, excluded.token) RETURNING token`, path, token).Scan(&fence)
	if err != nil {
		return err
	}
	if fence != token {
		return errStale
	}
	if err := fn(tx); err != nil {
		return err
	}
	return tx.Commit()
}

// unfinished shuts out the earlier schedulers, and returns the tasks that they left.
func (s store) unfinished(ctx context.Context, token int64) (tasks []int, err error) {
	err = s.fenced(ctx, electionPath, token, func(tx *sql.Tx) error {
		rows, err := tx.QueryContext(ctx, `SELECT id FROM tasks WHERE NOT done ORDER BY id`)
		if err != nil {
			return err
		}
		defer rows.Close()
		for rows.Next() {
			var task int
			if err := rows.Scan(&task); err != nil {
				return err
			}
			tasks = append(tasks, task)
		}
		return rows.Err()
	})
	return tasks, err
}

// assign records which worker has a task.
func (s store) assign(ctx context.Context, token int64, task int, worker string) error {
	return s.fenced(ctx, electionPath, token, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `UPDATE tasks SET worker = ? WHERE id = ?`, worker, task)
		return err
	})
}

// begin shuts out the task's earlier holders, and reports whether one of them finished it.
func (s store) begin(ctx context.Context, token int64, task int) (done bool, err error) {
	err = s.fenced(ctx, taskPath(task), token, func(tx *sql.Tx) error {
		return tx.QueryRowContext(ctx, `SELECT done FROM tasks WHERE id = ?`, task).Scan(&done)
	})
	return done, err
}

// pay is the task's effect. The task's id is its idempotency key, since that is the same on every
// attempt and the token is not.
func (s store) pay(ctx context.Context, token int64, task int, worker string) error {
	return s.fenced(ctx, taskPath(task), token, func(tx *sql.Tx) error {
		claim, err := tx.ExecContext(ctx, `INSERT INTO idempotency_keys (task) VALUES (?) ON CONFLICT DO NOTHING`, task)
		if err != nil {
			return err
		}
		if claimed, err := claim.RowsAffected(); err != nil || claimed == 0 {
			return err
		}
		_, err = tx.ExecContext(ctx, `INSERT INTO payments (task, worker) VALUES (?, ?)`, task, worker)
		return err
	})
}

func (s store) finish(ctx context.Context, token int64, task int) error {
	return s.fenced(ctx, taskPath(task), token, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `UPDATE tasks SET done = TRUE WHERE id = ?`, task)
		return err
	})
}

// audit checks that every task took effect exactly once.
func (s store) audit(ctx context.Context) error {
	var never, repeatedly int
	err := s.db.QueryRowContext(ctx, `
		SELECT count(*) FILTER (WHERE effects = 0), count(*) FILTER (WHERE effects > 1)
		FROM (SELECT count(task) AS effects FROM tasks LEFT JOIN payments ON task = id GROUP BY id)`).Scan(&never, &repeatedly)
	if err == nil && never+repeatedly > 0 {
		return fmt.Errorf("tasks without effect: %d, tasks with more than one: %d", never, repeatedly)
	}
	return err
}
