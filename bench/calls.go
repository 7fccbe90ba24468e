package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/zklock/zklock"
)

func quantiles(prefix string, h *histogram) []figure {
	return []figure{timeFigure(prefix+"p50", h.quantile(0.5)), timeFigure(prefix+"p99", h.quantile(0.99))}
}

// timeCalls repeats call for half a sample's length. What call returns, if not nil, undoes it and is not timed.
func (env probeEnv) timeCalls(prefix string, call func() (undo func() error, err error)) ([]figure, error) {
	h := new(histogram)
	for first := time.Now(); ; {
		start := time.Now()
		undo, err := call()
		h.add(time.Since(start))
		if err == nil && undo != nil {
			err = undo()
		}
		if err != nil || time.Since(first) >= env.config.Sample/2 {
			return quantiles(prefix, h), err
		}
	}
}

func probeTryLock(ctx context.Context, env probeEnv) ([]figure, error) {
	lock := env.client.Mutex(env.path())
	free, err := env.timeCalls("free: ", func() (func() error, error) {
		held, err := lock.TryLock(ctx)
		return func() error { return held.Unlock() }, err
	})
	if err != nil {
		return nil, err
	}

	rival, err := zklock.Connect(ctx, env.server())
	if err != nil {
		return nil, err
	}
	defer func() { _ = rival.Close() }()
	held, err := rival.Mutex(env.path()).Lock(ctx)
	if err != nil {
		return nil, err
	}
	busy, err := env.timeCalls("held by another client: ", func() (func() error, error) {
		_, err := lock.TryLock(ctx)
		if errors.Is(err, zklock.ErrLocked) {
			return nil, nil //nolint:nilnil // Nothing to undo.
		}
		if err == nil {
			err = errExclusion
		}
		return nil, err
	})
	return append(free, busy...), errors.Join(err, held.Unlock())
}

func probeReentry(ctx context.Context, env probeEnv) ([]figure, error) {
	lock := env.client.ReentrantMutex(env.path())
	held, err := lock.Lock(ctx)
	if err != nil {
		return nil, err
	}
	figures, err := env.timeCalls("", func() (func() error, error) { return nil, lockAndUnlock(held.Context(), lock) })
	return figures, errors.Join(err, held.Unlock())
}

func probeContenders(ctx context.Context, env probeEnv) (figures []figure, err error) {
	const readers = 10
	for i := range readers {
		// Readers with different owners cannot share a ticket.
		held, lockErr := env.client.RWMutex(env.path(), zklock.WithOwner("reader "+strconv.Itoa(i))).RLock(ctx)
		if lockErr != nil {
			return nil, lockErr
		}
		defer func() { err = errors.Join(err, held.Unlock()) }()
	}
	return env.timeCalls("", func() (func() error, error) {
		found, err := env.client.Contenders(ctx, env.path())
		if err == nil && len(found) != readers {
			err = fmt.Errorf("found %d contenders, not %d", len(found), readers)
		}
		return nil, err
	})
}

func probeConnect(ctx context.Context, env probeEnv) ([]figure, error) {
	return env.timeCalls("", func() (func() error, error) {
		client, err := zklock.Connect(ctx, env.server())
		return func() error { return client.Close() }, err
	})
}

func runProgram(ctx context.Context, name string, args ...string) error {
	if output, err := child(ctx, name, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", filepath.Base(name), err, output)
	}
	return nil
}

func probeRun(ctx context.Context, env probeEnv) ([]figure, error) {
	binary := filepath.Join(env.dir, "zklock")
	if _, err := os.Stat(binary); err != nil {
		if err := runProgram(ctx, "go", "build", "-C", "..", "-o", binary, "./cmd/zklock"); err != nil {
			return nil, err
		}
	}
	return env.timeCalls("", func() (func() error, error) {
		return nil, runProgram(ctx, binary, "run", "--servers", env.server(), env.path(), "--", "true")
	})
}
