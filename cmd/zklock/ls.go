package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/zklock/zklock"
)

// parallelReads is how many locks of a tree are read at once. Each takes a few round trips.
const parallelReads = 2500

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
			if l.path = args[0]; l.path == "/" && !l.recursive {
				return usageErrorf(`/ cannot be a lock: "zklock ls -r /" lists those below it`)
			}
			if !l.watch {
				return conn.with(cmd.Context(), func(client *zklock.Client) error { return l.list(cmd.Context(), client) })
			}
			conn.observer.Connection = reportOutage
			return conn.with(cmd.Context(), func(client *zklock.Client) error {
				return interruptible(cmd.Context(), catch(forwardedSignals...), func(ctx context.Context) error {
					return l.follow(ctx, client)
				})
			})
		},
	}
	cmd.Flags().BoolVarP(&l.recursive, "recursive", "r", false, "list every lock at or below PATH")
	cmd.Flags().BoolVar(&l.json, "json", false, "print a JSON array on one line")
	cmd.Flags().BoolVar(&l.watch, "watch", false, "print the list again when it changes, until interrupted")
	return cmd
}

func (l *lister) list(ctx context.Context, client *zklock.Client) error {
	paths, err := l.paths(ctx, client)
	if err != nil {
		return err
	}
	locks := make([]lockState, len(paths))
	reads, readCtx := errgroup.WithContext(ctx)
	reads.SetLimit(parallelReads)
	for i, path := range paths {
		reads.Go(func() (err error) {
			contenders, err := client.Contenders(readCtx, path)
			locks[i], err = l.state(path, contenders, err)
			return err
		})
	}
	if err := reads.Wait(); err != nil {
		return err
	}
	if err := l.print(locks); err != nil {
		return err
	}
	l.explain(ctx, client, locks)
	return nil
}

// paths returns the locks to list, sorted.
func (l *lister) paths(ctx context.Context, client *zklock.Client) ([]string, error) {
	if l.recursive {
		return client.Locks(ctx, l.path)
	}
	return []string{l.path}, nil
}

// state makes a lockState of a reading. In a tree, one lock that is closed to us must not hide the rest.
func (l *lister) state(path string, contenders []zklock.Contender, err error) (lockState, error) {
	if l.recursive && errors.Is(err, zklock.ErrPermission) {
		return lockState{path: path, denied: true}, nil
	}
	return lockState{path: path, contenders: contenders}, err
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

// explain notes on standard error what the list lacks, or why it is empty.
func (l *lister) explain(ctx context.Context, client *zklock.Client, locks []lockState) {
	empty := true
	for _, lock := range locks {
		empty = empty && !lock.denied && len(lock.contenders) == 0
		if lock.denied {
			warnf("%s is left out: permission denied", lock.path)
		}
		if slices.ContainsFunc(lock.contenders, func(c zklock.Contender) bool { return c.Unreadable }) {
			warnf("%s has contenders whose details may not be read: permission denied", lock.path)
		}
	}
	if empty {
		warnf("%s", explainNobody(ctx, client, l.path, l.recursive))
	}
}

// explainNobody says why path has no holder, as far as it can find out. walked means that none is below it either.
func explainNobody(ctx context.Context, client *zklock.Client, path string, walked bool) string {
	nobody := "nobody holds " + path
	if path != "/" {
		if exists, err := client.Exists(ctx, path); err == nil && !exists {
			return nobody + ", which does not exist: check the name, unless the lock has not been used lately"
		}
	}
	if walked {
		return nobody + " or a lock below it"
	}
	locks, _ := client.Locks(ctx, path) // it only adds to the answer
	if below := slices.DeleteFunc(locks, func(lock string) bool { return lock == path }); len(below) > 0 {
		return fmt.Sprintf(`%s itself, but it has %s below it: see "zklock ls -r %s"`, nobody, count(len(below), "lock"), path)
	}
	return nobody
}
