package main

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/spf13/cobra"

	"github.com/zklock/zklock"
)

func newLimitCommand(conn *connection) *cobra.Command {
	return &cobra.Command{
		Use:   "limit LIMITPATH [N]",
		Short: "Show or set a semaphore's shared limit",
		Long: `Show or set the limit that "zklock run --limit-path LIMITPATH" goes by. A raise
lets waiters in at once, a cut takes no permit away, and 0 pauses the semaphore.`,
		Example:           "  zklock limit /limits/restarts 3\n  zklock limit /limits/restarts",
		Args:              cobra.RangeArgs(1, 2),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, path := cmd.Context(), args[0]
			if len(args) == 1 {
				return conn.with(ctx, func(client *zklock.Client) error { return showLimit(ctx, client, path) })
			}
			var limit int
			if err := wholeNumber(&limit, 0, math.MaxInt32)(args[1]); err != nil {
				return usageErrorf("invalid limit %q: %w", args[1], err)
			}
			return conn.with(ctx, func(client *zklock.Client) error { return client.SetLimit(ctx, path, limit) })
		},
	}
}

func showLimit(ctx context.Context, client *zklock.Client, path string) error {
	limit, err := readLimit(ctx, client, path)
	if err == nil {
		_, err = fmt.Println(limit)
	}
	return err
}

func readLimit(ctx context.Context, client *zklock.Client, path string) (int, error) {
	limit, err := client.Limit(ctx, path)
	if errors.Is(err, zklock.ErrNotFound) {
		err = &exitError{exitMissing, fmt.Errorf(`no limit is set at %s: set one with "zklock limit %[1]s N"`, path)}
	}
	return limit, err
}
