package main

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/zklock/zklock"
)

const (
	// refreshInterval is how often a display that follows a lock reads it again.
	refreshInterval = 500 * time.Millisecond
	// parallelReads is how many locks of a tree are read at once.
	parallelReads = 32
)

// A lister carries out "zklock ls".
type lister struct {
	path                   string
	recursive, json, watch bool
}

func newLsCommand(conn *connection) *cobra.Command {
	var l lister
	cmd := &cobra.Command{
		Use:               "ls [flags] PATH",
		Short:             "List a lock's holders and waiters",
		Example:           "  zklock ls /locks/backup\n  zklock ls -r --watch /locks",
		Args:              onePath,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			l.path = args[0]
			return conn.with(cmd.Context(), func(client *zklock.Client) error {
				if l.watch {
					return interruptible(cmd.Context(), catch(forwardedSignals...), func(ctx context.Context) error {
						return l.follow(ctx, client)
					})
				}
				locks, err := l.read(cmd.Context(), client)
				if err != nil {
					return err
				}
				return l.print(locks)
			})
		},
	}
	cmd.Flags().BoolVarP(&l.recursive, "recursive", "r", false, "list every lock at or below PATH")
	cmd.Flags().BoolVar(&l.json, "json", false, "print a JSON array on one line")
	cmd.Flags().BoolVar(&l.watch, "watch", false, "print the list again when it changes, until interrupted")
	return cmd
}

func (l *lister) read(ctx context.Context, client *zklock.Client) (locks []lockState, err error) {
	paths := []string{l.path}
	if l.recursive {
		if paths, err = client.Locks(ctx, l.path); err != nil {
			return nil, err
		}
	}
	locks = make([]lockState, len(paths))
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(parallelReads)
	for i, path := range paths {
		reads.Go(func() error {
			contenders, err := client.Contenders(ctx, path)
			locks[i] = lockState{path, contenders}
			return err
		})
	}
	return locks, reads.Wait()
}

func (l *lister) print(locks []lockState) (err error) {
	var text string
	switch now := time.Now(); {
	case l.json:
		if text, err = formatJSON(locks, now); err != nil {
			return err
		}
	case l.watch:
		text = now.Format(time.DateTime) + "\n" + formatTable(locks, now) + "\n"
	default:
		text = formatTable(locks, now)
	}
	_, err = fmt.Print(text)
	return err
}

// follow prints the list now and after each change, through outages, until ctx ends.
func (l *lister) follow(ctx context.Context, client *zklock.Client) error {
	var shown []lockState // nil when the next list is to be printed whatever it holds
	reachable := true
	for delay := time.Duration(0); sleep(ctx, delay); delay = refreshInterval {
		locks, err := l.read(ctx, client)
		switch {
		case ctx.Err() != nil:
		case errors.Is(err, zklock.ErrUnavailable):
			if reachable {
				warnf("%s; still trying", oneLine(err))
			}
			shown, reachable = nil, false
		case err != nil:
			return err
		case !reflect.DeepEqual(locks, shown):
			if err := l.print(locks); err != nil {
				return err
			}
			shown, reachable = locks, true
		}
	}
	return ctx.Err()
}
