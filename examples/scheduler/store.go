package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
)

const schema = `
CREATE TABLE IF NOT EXISTS tasks (id INTEGER PRIMARY KEY, worker TEXT, done BOOLEAN NOT NULL DEFAULT FALSE);
CREATE TABLE IF NOT EXISTS fences (path TEXT PRIMARY KEY, token BIGINT NOT NULL);
CREATE TABLE IF NOT EXISTS idempotency_keys (task INTEGER PRIMARY KEY);
-- A task's effect. It has no unique key, so that a repeat would show.
CREATE TABLE IF NOT EXISTS payments (task INTEGER NOT NULL, worker TEXT NOT NULL);`

var errStale = errors.New("stale token: a later lock holder has written")

type store struct{ db *sql.DB }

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

type assignment struct {
	task   int
	worker string
}

// assign gives each idle worker the first unfinished task that no live worker has.
func (s store) assign(ctx context.Context, token int64, alive []string) ([]assignment, error) {
	aliveJSON, err := json.Marshal(alive)
	if err != nil {
		return nil, err
	}
	var assigned []assignment
	err = s.fenced(ctx, schedulerLock, token, func(tx *sql.Tx) error {
		for _, worker := range alive {
			var task int
			err := tx.QueryRowContext(ctx, `
				UPDATE tasks SET worker = ?1
				WHERE id = (SELECT min(id) FROM tasks WHERE NOT done
				            AND (worker IS NULL OR worker NOT IN (SELECT value FROM json_each(?2))))
				AND NOT EXISTS (SELECT 1 FROM tasks WHERE NOT done AND worker = ?1)
				RETURNING id`, worker, string(aliveJSON)).Scan(&task)
			if err == nil {
				assigned = append(assigned, assignment{task, worker})
			} else if !errors.Is(err, sql.ErrNoRows) {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return assigned, nil
}

// next returns the unfinished task that is assigned to worker, if there is one.
func (s store) next(ctx context.Context, worker string) (task int, ok bool, err error) {
	var id sql.Null[int]
	err = s.db.QueryRowContext(ctx, `SELECT min(id) FROM tasks WHERE NOT done AND worker = ?`, worker).Scan(&id)
	return id.V, id.Valid, err
}

// begin shuts out the task's earlier holders, and reports whether one of them finished it.
func (s store) begin(ctx context.Context, token int64, task int) (done bool, err error) {
	err = s.fenced(ctx, taskLock(task), token, func(tx *sql.Tx) error {
		return tx.QueryRowContext(ctx, `SELECT done FROM tasks WHERE id = ?`, task).Scan(&done)
	})
	return done, err
}

// pay is the task's effect. The task's id is its idempotency key, since that is the same on every
// attempt and the token is not.
func (s store) pay(ctx context.Context, token int64, task int, worker string) error {
	return s.fenced(ctx, taskLock(task), token, func(tx *sql.Tx) error {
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
	return s.fenced(ctx, taskLock(task), token, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `UPDATE tasks SET done = TRUE WHERE id = ?`, task)
		return err
	})
}

func (s store) unfinished(ctx context.Context) (count int, err error) {
	err = s.db.QueryRowContext(ctx, `SELECT count(*) FROM tasks WHERE NOT done`).Scan(&count)
	return count, err
}

// add creates the tasks 1 to count.
func (s store) add(ctx context.Context, count int) error {
	_, err := s.db.ExecContext(ctx, `
		WITH RECURSIVE ids (id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM ids WHERE id < ?)
		INSERT INTO tasks (id) SELECT id FROM ids`, count)
	return err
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
